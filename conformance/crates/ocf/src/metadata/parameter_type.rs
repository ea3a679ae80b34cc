//! The type of a parameter's value.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The `type` attribute of a parameter's `<content>`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ParameterType {
    /// Also the type of a parameter that declares none.
    #[default]
    String,
    Integer,
    Boolean,
    /// One of the declared options.
    Select,
    /// A type that OCF does not define, as the agent wrote it.
    Other(String),
}

impl ParameterType {
    pub fn parse(text: &str) -> Self {
        match text {
            "string" => Self::String,
            "integer" => Self::Integer,
            "boolean" => Self::Boolean,
            "select" => Self::Select,
            other => Self::Other(other.into()),
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Boolean => "boolean",
            Self::Select => "select",
            Self::Other(text) => text,
        }
    }

    /// Whether OCF defines it.
    pub(crate) fn is_standard(&self) -> bool {
        !matches!(self, Self::Other(_))
    }

    /// Whether it is one of the types for durations that agents use, though OCF has none.
    pub(crate) fn is_duration(&self) -> bool {
        matches!(self.as_str(), "time" | "second")
    }
}

impl fmt::Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl From<String> for ParameterType {
    fn from(text: String) -> Self {
        Self::parse(&text)
    }
}

impl From<ParameterType> for String {
    fn from(value_type: ParameterType) -> Self {
        value_type.as_str().into()
    }
}
