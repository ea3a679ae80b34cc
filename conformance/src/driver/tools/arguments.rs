//! Command lines as Pacemaker's tools read them.

use std::ffi::OsString;

use lexopt::Arg;

/// Why a stand-in gives no answer.
pub enum Refusal {
    /// The real tool fails too, with this exit code and message.
    Error(u8, String),
    Unsupported(String),
}

pub type Answer = Result<String, Refusal>;

impl Refusal {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Error(64, message.into())
    }

    pub fn no_such_object(message: impl Into<String>) -> Self {
        Self::Error(105, message.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    Value,
    MaybeValue,
}

/// An option's letter (a space if it has none), its long names and what follows it.
pub type Spec = (char, &'static [&'static str], Takes);

/// Options by their first long name, in the order given.
pub struct Arguments(Vec<(&'static str, Option<String>)>);

/// The real tools split such a value into short options, unless it follows a short option or an equals sign.
fn detached(value: OsString) -> Result<OsString, Refusal> {
    match value.as_encoded_bytes() {
        [b'-', first, _, ..] if first.is_ascii_alphabetic() => {
            Err(Refusal::usage(format!("{} is taken for options", value.display())))
        }
        _ => Ok(value),
    }
}

impl Arguments {
    pub fn parse(args: &[String], specs: &[Spec]) -> Result<Self, Refusal> {
        let usage = |error: lexopt::Error| Refusal::usage(error.to_string());
        let mut parser = lexopt::Parser::from_args(args);
        let mut found = Vec::new();
        while let Some(arg) = parser.next().map_err(usage)? {
            let spec = specs.iter().find(|(letter, names, _)| match arg {
                Arg::Short(given) => given == *letter,
                Arg::Long(given) => names.contains(&given),
                Arg::Value(_) => false,
            });
            let (_, names, takes) = match (spec, &arg) {
                (Some(spec), _) => spec,
                (None, Arg::Value(_) | Arg::Short('V') | Arg::Long("verbose")) => continue,
                (None, Arg::Short(letter)) => return Err(Refusal::Unsupported(format!("the option -{letter}"))),
                (None, Arg::Long(name)) => return Err(Refusal::Unsupported(format!("the option --{name}"))),
            };
            let is_long = matches!(arg, Arg::Long(_));
            let value = match takes {
                Takes::Nothing => None,
                Takes::Value if is_long => {
                    Some(parser.optional_value().map_or_else(|| detached(parser.value().map_err(usage)?), Ok)?)
                }
                Takes::Value => Some(parser.value().map_err(usage)?),
                Takes::MaybeValue => parser
                    .optional_value()
                    .or_else(|| parser.try_raw_args()?.next_if(|next| !next.to_string_lossy().starts_with('-'))),
            };
            found.push((names[0], value.map(|value| value.to_string_lossy().into_owned())));
        }
        Ok(Self(found))
    }

    pub fn has(&self, name: &str) -> bool {
        self.last_of(&[name]).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(given, _)| *given == name)?.1.as_deref()
    }

    /// Which of several commands came last, since that one counts.
    pub fn last_of(&self, names: &[&str]) -> Option<&'static str> {
        self.0.iter().rev().map(|(name, _)| *name).find(|name| names.contains(name))
    }
}
