//! Parses a command line as Pacemaker's tools do.

use ocfkit_ocf::{NameScope, Pacemaker, ReleaseChange};
use regex_lite::Regex;

use crate::output::ToolError;
use crate::syntax::{OptionKind, OptionSpec, Syntax};

struct GivenOption {
    /// The long name.
    name: &'static str,
    value: Option<String>,
}

/// A parsed command line.
#[derive(Default)]
pub struct Arguments {
    /// In the order given.
    options: Vec<GivenOption>,
    pub positionals: Vec<String>,
    /// What the parser prints on standard error.
    pub warnings: String,
    /// Why a word that other releases take was refused.
    pub release_difference: Option<String>,
}

/// The tools parse before they look at the locale, so only GLib's own variable counts.
fn takes_only_ascii() -> bool {
    std::env::var_os("CHARSET").is_none()
}

/// The letters of `-abc`; `None` for any other word, and for a negative number.
fn short_options(arg: &str) -> Option<&str> {
    let letters = arg.strip_prefix('-')?;
    let is_number = !letters.starts_with('0') && letters.bytes().all(|byte| byte.is_ascii_digit());
    (!letters.is_empty() && !letters.starts_with('-') && !is_number).then_some(letters)
}

impl Arguments {
    /// Fills in `self`, so that the warnings and the release difference outlive an error.
    pub fn parse(
        &mut self,
        args: &[String],
        syntax: &Syntax,
        pacemaker: Pacemaker,
    ) -> Result<(), ToolError> {
        let words = self.split_short_options(args, syntax, pacemaker);
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') || word == "-" {
                self.positionals.push(word);
                continue;
            }
            let (flag, joined_value) = match word.split_once('=') {
                Some((flag, value)) => (flag, Some(value.to_owned())),
                None => (word.as_str(), None),
            };
            let option = self.look_up(flag, &word, syntax, pacemaker)?;
            let value = match option.kind {
                OptionKind::WithValue => {
                    let missing = || ToolError::usage(format!("Missing argument for {flag}"));
                    Some(joined_value.or_else(|| words.next()).ok_or_else(missing)?)
                }
                OptionKind::WithOptionalValue => {
                    joined_value.or_else(|| words.next_if(|next| !next.starts_with('-')))
                }
                OptionKind::Flag | OptionKind::Alias(_) => None,
            };
            let is_ascii = value.as_ref().is_none_or(|value| value.is_ascii());
            if !is_ascii && takes_only_ascii() && !syntax.is_lenient(pacemaker) {
                return Err(ToolError::usage(
                    "Invalid byte sequence in conversion input",
                ));
            }
            let name = option.name;
            self.options.push(GivenOption { name, value });
        }
        Ok(())
    }

    /// Gives each short option a word of its own. As in the real tools, that also tears apart
    /// some values that begin with a dash.
    fn split_short_options(
        &mut self,
        args: &[String],
        syntax: &Syntax,
        pacemaker: Pacemaker,
    ) -> Vec<String> {
        let mut words = Vec::new();
        let mut args = args.iter().cloned();
        while let Some(arg) = args.next() {
            if arg == "--" {
                self.positionals.extend(args);
                break;
            }
            if arg == "-INFINITY" {
                if pacemaker.has(ReleaseChange::DetachedInfinity) {
                    words.push(arg);
                    continue;
                }
                let release = Pacemaker::first_with(ReleaseChange::DetachedInfinity);
                self.release_difference = Some(format!(
                    "-INFINITY is taken for options before Pacemaker {release}"
                ));
            }
            let Some(letters) = short_options(&arg) else {
                words.push(arg);
                continue;
            };
            let mut letters = letters.chars();
            while let Some(letter) = letters.next() {
                words.push(format!("-{letter}"));
                if !syntax.letters_with_value.contains(letter) {
                    continue;
                }
                let joined_value = letters.as_str();
                if joined_value.is_empty() {
                    words.extend(args.next());
                } else {
                    words.push(joined_value.into());
                    self.warn_of_joined_value(letter, joined_value, pacemaker);
                }
                break;
            }
        }
        words
    }

    fn warn_of_joined_value(&mut self, letter: char, value: &str, pacemaker: Pacemaker) {
        if pacemaker.has(ReleaseChange::GluedValueWarning) {
            self.warnings += &format!(
                "Deprecated argument format '-{letter}{value}' used.\n\
                 Please use '-{letter} {value}' instead.  \
                 Support will be removed in a future release.\n"
            );
        }
    }

    /// `flag` is `word` without its `=VALUE`.
    fn look_up(
        &mut self,
        flag: &str,
        word: &str,
        syntax: &Syntax,
        pacemaker: Pacemaker,
    ) -> Result<&'static OptionSpec, ToolError> {
        let unknown = || ToolError::usage(format!("Unknown option {word}"));
        let supported = syntax.find_supported(flag);
        let name = match supported {
            Some(option) => option.name,
            None => syntax
                .find_unsupported(flag, pacemaker)
                .ok_or_else(unknown)?,
        };
        let long = format!("--{name}");
        if let Some(reason) = pacemaker.why_unavailable(NameScope::Options(syntax.tool), &long) {
            self.release_difference
                .get_or_insert(format!("{long} {reason}"));
            return Err(unknown());
        }
        supported
            .and_then(|option| syntax.resolve_alias(option))
            .ok_or_else(|| ToolError::unsupported(format!("the option {long}")))
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.name == name)
    }

    /// The value that the option had when it was last given.
    pub fn value(&self, name: &str) -> Option<&str> {
        let option = self.options.iter().rfind(|option| option.name == name)?;
        option.value.as_deref()
    }

    /// Which of several options came last, since that one counts.
    pub fn last_of(&self, names: &[&str]) -> Option<&'static str> {
        let mut given = self.options.iter().map(|option| option.name);
        given.rfind(|name| names.contains(name))
    }

    pub fn wants_xml(&self) -> bool {
        self.value("output-as") == Some("xml")
    }

    pub fn check_wait(&self) -> Result<(), ToolError> {
        match self.value("wait") {
            None | Some("no" | "local" | "cluster") => Ok(()),
            Some(_) => Err(ToolError::usage(
                "--wait= must be one of 'no', 'local', 'cluster'",
            )),
        }
    }

    pub fn pattern(&self) -> Result<Option<Regex>, ToolError> {
        let compiled = self.value("pattern").map(Regex::new).transpose();
        compiled.map_err(|_| ToolError::unsupported("this pattern"))
    }
}
