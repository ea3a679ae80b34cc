//! The description of one parameter, which the derive macro builds at compile time.

use crate::context::RawParameters;
use crate::value::{is_among, parse_boolean};
use crate::{Error, Kind, Result, Value};

/// In a default, this stands for the resource's name.
const INSTANCE_PLACEHOLDER: &str = "{instance}";

/// What a field's doc comment and `#[ocf(...)]` say.
#[doc(hidden)]
pub struct Declaration {
    pub name: &'static str,
    pub doc: &'static str,
    pub default: Option<&'static str>,
    pub unique_group: Option<&'static str>,
    pub former_name: Option<&'static str>,
    pub is_reloadable: bool,
    pub is_deprecated: bool,
}

/// A declaration, together with what the field's type implies.
#[doc(hidden)]
pub struct ParameterSpec {
    pub(crate) name: &'static str,
    pub(crate) doc: &'static str,
    pub(crate) kind: Kind,
    /// `None` if it is required.
    pub(crate) default: Option<&'static str>,
    pub(crate) unique_group: Option<&'static str>,
    pub(crate) former_name: Option<&'static str>,
    pub(crate) is_reloadable: bool,
    pub(crate) is_deprecated: bool,
    /// Whether the author gave limits, besides those of the type.
    pub(crate) has_range: bool,
    min: i128,
    max: i128,
}

#[doc(hidden)]
impl ParameterSpec {
    pub const fn new<T: Value>(declaration: Declaration) -> Self {
        let (min, max) = T::LIMITS;
        let default = match declaration.default {
            Some(default) => Some(default),
            None => T::IMPLIED,
        };
        Self {
            name: declaration.name,
            doc: declaration.doc,
            kind: T::KIND,
            default,
            unique_group: declaration.unique_group,
            former_name: declaration.former_name,
            is_reloadable: declaration.is_reloadable,
            is_deprecated: declaration.is_deprecated,
            has_range: false,
            min,
            max,
        }
    }

    #[track_caller]
    pub const fn with_range(mut self, min: Option<i128>, max: Option<i128>) -> Self {
        assert!(
            matches!(self.kind, Kind::Integer),
            "only an integer can have a range"
        );
        self.has_range = true;
        if let Some(min) = min {
            self.min = min;
        }
        if let Some(max) = max {
            self.max = max;
        }
        self
    }

    const fn is_in_range(&self, number: &str) -> bool {
        match i128::from_str_radix(number, 10) {
            Ok(number) => self.min <= number && number <= self.max,
            Err(_) => false,
        }
    }

    /// Why the parameter would refuse its own default, if it would.
    pub const fn default_problem(&self) -> Option<&'static str> {
        match (self.kind, self.default) {
            (Kind::Integer, Some(default)) if !self.is_in_range(default) => {
                Some("this default is not a whole number in the parameter's range")
            }
            (Kind::Boolean, Some(default)) if parse_boolean(default).is_none() => {
                Some("this default is not a boolean")
            }
            (Kind::Select(words), Some(default)) if !is_among(default, words) => {
                Some("this default is not one of the choices, which are in kebab-case")
            }
            (Kind::Secret, Some(_)) => Some("a secret has no default, since metadata is public"),
            _ => None,
        }
    }

    pub(crate) fn describe_range(&self) -> String {
        format!("a whole number from {} to {}", self.min, self.max)
    }

    /// The value that the cluster gives, under either name.
    pub(crate) fn find_value<'a>(&self, given: &'a RawParameters) -> Option<&'a String> {
        let value_of = |name: &str| given.get(name).filter(|text| !text.is_empty());
        value_of(self.name).or_else(|| value_of(self.former_name?))
    }

    pub(crate) fn default_for(&self, instance: &str) -> Option<String> {
        Some(self.default?.replace(INSTANCE_PLACEHOLDER, instance))
    }

    pub(crate) fn default_depends_on_instance(&self) -> bool {
        self.default
            .is_some_and(|default| default.contains(INSTANCE_PLACEHOLDER))
    }

    pub(crate) fn parse<T: Value>(&self, text: &str) -> Result<T> {
        let is_out_of_range =
            self.kind == Kind::Integer && !text.is_empty() && !self.is_in_range(text.trim());
        let expected = match T::parse(text) {
            _ if is_out_of_range => self.describe_range(),
            Err(expected) => expected,
            Ok(_) if text.contains(char::REPLACEMENT_CHARACTER) => "UTF-8 text".into(),
            Ok(value) => return Ok(value),
        };
        let mut message = format!("{} must be {expected}", self.name);
        if self.kind != Kind::Secret {
            message.push_str(&format!(", not {text:?}"));
        }
        Err(Error::everywhere(message))
    }
}
