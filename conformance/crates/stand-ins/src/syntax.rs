//! Describes the options that a tool takes.

use ocfkit_ocf::{Pacemaker, ReleaseChange};

/// The letter of an option that has only a long name.
pub const NO_LETTER: char = ' ';

const COMMON_OPTIONS: &[OptionSpec] = &[
    flag('V', "verbose"),
    flag('$', "version"),
    with_value(NO_LETTER, "output-as"),
];
const COMMON_UNSUPPORTED_OPTIONS: &str = "help/h help/? output-to";
const UNSUPPORTED_PREFIXES: [&str; 4] = ["help-", "html-", "text-", "xml-"];

#[derive(Clone, Copy)]
pub enum OptionKind {
    Flag,
    WithValue,
    WithOptionalValue,
    /// Another name for the option with this long name.
    Alias(&'static str),
}

pub struct OptionSpec {
    letter: char,
    pub name: &'static str,
    pub kind: OptionKind,
}

const fn option(letter: char, name: &'static str, kind: OptionKind) -> OptionSpec {
    OptionSpec { letter, name, kind }
}

pub const fn flag(letter: char, name: &'static str) -> OptionSpec {
    option(letter, name, OptionKind::Flag)
}

pub const fn with_value(letter: char, name: &'static str) -> OptionSpec {
    option(letter, name, OptionKind::WithValue)
}

pub const fn with_optional_value(letter: char, name: &'static str) -> OptionSpec {
    option(letter, name, OptionKind::WithOptionalValue)
}

pub const fn alias(letter: char, name: &'static str, target: &'static str) -> OptionSpec {
    option(letter, name, OptionKind::Alias(target))
}

/// The options that a tool has in any release.
pub struct Syntax {
    pub tool: &'static str,
    pub options: &'static [OptionSpec],
    /// Those that the stand-in does not support, as `NAME` or `NAME/LETTER`, with spaces between.
    pub unsupported_options: &'static str,
    /// The letters whose value may be joined to them, or begin with a dash.
    pub letters_with_value: &'static str,
}

impl Syntax {
    /// Whether the tool has a parser of its own, which takes any text and shortened options.
    pub fn is_lenient(&self, pacemaker: Pacemaker) -> bool {
        self.tool == "cibadmin" && !pacemaker.has(ReleaseChange::StrictCibadmin)
    }

    /// Finds an option by `-x` or `--name`.
    pub fn find_supported(&self, written: &str) -> Option<&'static OptionSpec> {
        let mut options = self.options.iter().chain(COMMON_OPTIONS);
        options.find(|option| spells(written, Some(option.letter), option.name))
    }

    /// The long name of an option that the real tool may have, and the stand-in has not.
    pub fn find_unsupported<'a>(&self, written: &'a str, pacemaker: Pacemaker) -> Option<&'a str> {
        let entries = self.unsupported_options.split(' ');
        for entry in entries.chain(COMMON_UNSUPPORTED_OPTIONS.split(' ')) {
            let (name, letter) = entry.split_once('/').unwrap_or((entry, ""));
            if spells(written, letter.chars().next(), name) {
                return Some(name);
            }
        }
        let name = written.strip_prefix("--")?;
        let has_known_prefix = UNSUPPORTED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix));
        (has_known_prefix || self.is_lenient(pacemaker)).then_some(name)
    }

    pub fn resolve_alias(&self, option: &'static OptionSpec) -> Option<&'static OptionSpec> {
        match option.kind {
            OptionKind::Alias(target) => self.options.iter().find(|other| other.name == target),
            _ => Some(option),
        }
    }
}

/// Whether `written` is `-LETTER` or `--NAME`.
fn spells(written: &str, letter: Option<char>, name: &str) -> bool {
    match written.strip_prefix("--") {
        Some(long) => long == name,
        None => written.chars().skip(1).eq(letter),
    }
}
