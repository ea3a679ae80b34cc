//! What ocfkit's own TOML formats share: a version, errors by line, and lenient scalars.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};

use crate::document::{Document, Flaw, Span, TextOrigin};
use crate::text::suggestion;

pub const MAX_BYTES: usize = 4 << 20;
const VERSION: i64 = 1;

pub fn read(path: &Path) -> Result<Document> {
    let file = Document::read(path, MAX_BYTES)?;
    Ok(to_document(path, &file.text))
}

/// The text as a document, without a byte order mark or Windows line ends.
pub fn to_document(path: &Path, text: &str) -> Document {
    // A multi-line command must not depend on the editor that saved it.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Document::new(path.to_string_lossy().into(), text, TextOrigin::FileContent)
}

/// Checks the version first, so that a newer file is not refused for its unknown keys.
pub fn parse<T: DeserializeOwned>(document: &Document) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<Spanned<i64>>,
    }
    let Versioned { version } = deserialize(document)?;
    let Some(version) = version else {
        let message = format!("the file must begin with `version = {VERSION}`");
        return Err(error_at(document, 0..0, message));
    };
    if *version.get_ref() != VERSION {
        let message = format!("this ocfkit reads version {VERSION}, not {version}");
        return Err(error_at(document, version.span(), message));
    }
    deserialize(document)
}

fn deserialize<T: DeserializeOwned>(document: &Document) -> Result<T> {
    toml::from_str(&document.text).map_err(|error| {
        let message = error.message();
        let message = with_suggestion(message).unwrap_or_else(|| message.into());
        error_at(document, error.span().unwrap_or_default(), message)
    })
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a suggestion, if one is close.
fn with_suggestion(message: &str) -> Option<String> {
    if !message.starts_with("unknown") {
        return None;
    }
    let mut quoted_names = message.split('`').skip(1).step_by(2);
    let wrong = quoted_names.next()?;
    let hint = suggestion(wrong, quoted_names);
    if hint.is_empty() {
        return None;
    }
    let complaint = message.split(',').next()?;
    Some(format!("{complaint}{hint}"))
}

/// An error that names the file, the line and the column.
pub fn error_at(document: &Document, span: Span, message: impl Into<String>) -> anyhow::Error {
    document.error(&Flaw::at(&span, message))
}

/// A string, whole number or boolean, as the text that an agent gets.
#[derive(Clone)]
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) if !text.contains('\0') => Ok(Self(text)),
            value @ (Value::Integer(_) | Value::Boolean(_)) => Ok(Self(value.to_string())),
            _ => Err(D::Error::custom(
                "expected text in quotes, a whole number or a boolean",
            )),
        }
    }
}

/// Names with their values, such as parameters or environment variables.
pub type Table = BTreeMap<String, Scalar>;

pub fn string_pairs(table: &Table) -> impl Iterator<Item = (String, String)> {
    table
        .iter()
        .map(|(name, value)| (name.clone(), value.0.clone()))
}

/// One string, or a list of them.
#[derive(Clone, Default)]
pub struct OneOrMany(pub Vec<String>);

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(vec![text])),
            other => other
                .try_into()
                .map(Self)
                .map_err(|_| D::Error::custom("expected text in quotes, or a list of such")),
        }
    }
}

/// A duration in a file, as text or as a number of seconds.
#[derive(Clone, Copy)]
pub struct TomlDuration(pub Duration);

impl<'de> Deserialize<'de> for TomlDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Scalar(text) = Scalar::deserialize(deserializer)?;
        parse_duration(&text).map(Self).map_err(D::Error::custom)
    }
}

/// A duration in a file or on the command line. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const SHORTEST: Duration = Duration::from_millis(1);
    const LONGEST: Duration = Duration::from_secs(7 * 86_400);
    let parsed = match text.parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => humantime::parse_duration(text),
    };
    match parsed {
        Ok(duration) if (SHORTEST..=LONGEST).contains(&duration) => Ok(duration),
        _ => Err(format!(
            "{text:?} is not a duration from 1ms to 7 days, such as 30s or 2min"
        )),
    }
}
