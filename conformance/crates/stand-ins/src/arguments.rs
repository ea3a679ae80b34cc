//! Command lines as Pacemaker's tools read them.

use ocfkit_ocf::{NameScope, Pacemaker, ReleaseChange};

use crate::reply::Refusal;

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    Value,
    MaybeValue,
    /// It is another name for that option.
    Like(&'static str),
}

/// An option's letter (a space if it has none), its long name and what follows it.
pub type Spec = (char, &'static str, Takes);

/// The options that a tool has in any release.
pub struct Syntax {
    pub tool: &'static str,
    pub options: &'static [Spec],
    /// Those that the stand-in does not support, as `NAME` or `NAME/LETTER`.
    pub others: &'static str,
    /// The letters whose value may be joined to them, or begin with a dash.
    pub valued: &'static str,
}

const COMMON: &[Spec] = &[
    ('V', "verbose", Takes::Nothing),
    ('$', "version", Takes::Nothing),
    (' ', "output-as", Takes::Value),
];
const COMMON_OTHERS: &str = "help/h help/? output-to";
const FAMILIES_OF_OTHERS: [&str; 4] = ["help-", "html-", "text-", "xml-"];

#[derive(Default)]
pub struct Arguments {
    /// By their long names, in the order given.
    options: Vec<(&'static str, Option<String>)>,
    /// The words that belong to no option.
    pub strays: Vec<String>,
    pub warnings: String,
    /// Why a word that other releases take was refused.
    pub lack: Option<String>,
}

/// The tools read their arguments before they look at the locale, so only GLib's own variable counts.
fn takes_only_ascii() -> bool {
    std::env::var_os("CHARSET").is_none()
}

impl Syntax {
    /// Whether the tool still has a parser of its own, which takes any text and shortened options.
    fn is_lenient(&self, pacemaker: Pacemaker) -> bool {
        self.tool == "cibadmin" && !pacemaker.has(ReleaseChange::StrictCibadmin)
    }
}

impl Arguments {
    /// Gives each short option a word of its own. That also tears some values apart.
    fn split(&mut self, args: &[String], syntax: &Syntax, pacemaker: Pacemaker) -> Vec<String> {
        let mut words = Vec::new();
        let mut args = args.iter().cloned();
        while let Some(arg) = args.next() {
            let letters = arg
                .strip_prefix('-')
                .filter(|it| !it.is_empty() && !it.starts_with('-'))
                .unwrap_or_default();
            let is_number =
                !letters.starts_with('0') && letters.bytes().all(|it| it.is_ascii_digit());
            if arg == "--" {
                self.strays.extend(args.by_ref());
            } else if is_number
                || (arg == "-INFINITY" && pacemaker.has(ReleaseChange::DetachedInfinity))
            {
                words.push(arg);
            } else {
                if arg == "-INFINITY" {
                    let release = Pacemaker::bringing(ReleaseChange::DetachedInfinity);
                    self.lack = Some(format!(
                        "-INFINITY is taken for options before Pacemaker {release}"
                    ));
                }
                let valued = letters
                    .char_indices()
                    .find(|(_, letter)| syntax.valued.contains(*letter));
                let (letters, joined) =
                    letters.split_at(valued.map_or(letters.len(), |(at, _)| at + 1));
                words.extend(letters.chars().map(|letter| format!("-{letter}")));
                words.extend(valued.and_then(|_| {
                    if joined.is_empty() {
                        args.next()
                    } else {
                        Some(joined.into())
                    }
                }));
                if let Some((_, letter)) = valued.filter(|_| {
                    !joined.is_empty() && pacemaker.has(ReleaseChange::GluedValueWarning)
                }) {
                    self.warnings += &format!(
                        "Deprecated argument format '-{letter}{joined}' used.\nPlease use '-{letter} {joined}' instead.  \
                         Support will be removed in a future release.\n"
                    );
                }
            }
        }
        words
    }

    pub fn read(
        &mut self,
        args: &[String],
        syntax: &Syntax,
        pacemaker: Pacemaker,
    ) -> Result<(), Refusal> {
        let mut words = self.split(args, syntax, pacemaker).into_iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') || word == "-" {
                self.strays.push(word);
                continue;
            }
            let (flag, joined) = word
                .split_once('=')
                .map_or((&*word, None), |(flag, value)| (flag, Some(value.into())));
            let (name, takes) = self.look_up(flag, &word, syntax, pacemaker)?;
            let missing = || Refusal::usage(format!("Missing argument for {flag}"));
            let value = match takes {
                Takes::Value => Some(joined.or_else(|| words.next()).ok_or_else(missing)?),
                Takes::MaybeValue => {
                    joined.or_else(|| words.next_if(|next| !next.starts_with('-')))
                }
                _ => None,
            };
            if value.as_ref().is_some_and(|value| {
                !value.is_ascii() && takes_only_ascii() && !syntax.is_lenient(pacemaker)
            }) {
                return Err(Refusal::usage("Invalid byte sequence in conversion input"));
            }
            self.options.push((name, value));
        }
        Ok(())
    }

    fn look_up(
        &mut self,
        flag: &str,
        word: &str,
        syntax: &Syntax,
        pacemaker: Pacemaker,
    ) -> Result<(&'static str, Takes), Refusal> {
        let is_it = |letter: Option<char>, name: &str| match flag.strip_prefix("--") {
            Some(long) => long == name,
            None => flag.chars().skip(1).eq(letter),
        };
        let supported = syntax
            .options
            .iter()
            .chain(COMMON)
            .find(|it| is_it(Some(it.0), it.1));
        let others = syntax.others.split(' ').chain(COMMON_OTHERS.split(' '));
        let mut others = others.map(|it| it.split_once('/').unwrap_or((it, "")));
        let other = others
            .find(|(name, letter)| is_it(letter.chars().next(), name))
            .map(|(name, _)| name);
        let of_family = flag
            .strip_prefix("--")
            .filter(|long| FAMILIES_OF_OTHERS.iter().any(|it| long.starts_with(it)));
        let unknown = || Refusal::usage(format!("Unknown option {word}"));
        let shortened = flag
            .strip_prefix("--")
            .filter(|_| syntax.is_lenient(pacemaker));
        let long = format!(
            "--{}",
            supported
                .map(|it| it.1)
                .or(other)
                .or(of_family)
                .or(shortened)
                .ok_or_else(unknown)?
        );
        if let Some(lack) = pacemaker.lack(NameScope::Options(syntax.tool), &long) {
            self.lack.get_or_insert(format!("{long} {lack}"));
            return Err(unknown());
        }
        let meant = match supported {
            Some((_, _, Takes::Like(name))) => syntax.options.iter().find(|it| it.1 == *name),
            same => same,
        };
        meant
            .map(|it| (it.1, it.2))
            .ok_or_else(|| Refusal::Unsupported(format!("the option {long}")))
    }

    pub fn has(&self, name: &str) -> bool {
        self.last_of(&[name]).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.options
            .iter()
            .rev()
            .find(|(given, _)| *given == name)?
            .1
            .as_deref()
    }

    /// Which of several commands came last, since that one counts.
    pub fn last_of(&self, names: &[&str]) -> Option<&'static str> {
        self.options
            .iter()
            .rev()
            .map(|(name, _)| *name)
            .find(|name| names.contains(name))
    }

    pub fn wants_xml(&self) -> bool {
        self.value("output-as") == Some("xml")
    }

    /// Refuses a value that is none of these words.
    pub fn choice(
        &self,
        name: &str,
        words: &[&str],
        complaint: impl Fn(&str) -> String,
    ) -> Result<(), Refusal> {
        self.value(name)
            .filter(|value| !words.contains(value))
            .map_or(Ok(()), |value| Err(Refusal::usage(complaint(value))))
    }

    pub fn check_wait(&self) -> Result<(), Refusal> {
        self.choice("wait", &["no", "local", "cluster"], |_| {
            "--wait= must be one of 'no', 'local', 'cluster'".into()
        })
    }

    pub fn pattern(&self) -> Result<Option<regex_lite::Regex>, Refusal> {
        let compile = |pattern: &str| {
            regex_lite::Regex::new(pattern).map_err(|_| Refusal::Unsupported("this pattern".into()))
        };
        self.value("pattern").map(compile).transpose()
    }
}
