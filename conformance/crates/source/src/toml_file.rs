//! What ocfkit's own TOML formats share: a version, errors by line, and lenient scalars.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};

use crate::document::{Document, Flaw};

pub const MAX_BYTES: usize = 4 << 20;
const VERSION: i64 = 1;

pub fn read(path: &Path) -> Result<Document> {
    Ok(document(path, &Document::read(path, MAX_BYTES)?.text))
}

pub fn document(path: &Path, text: &str) -> Document {
    // A multi-line command must not depend on the editor that saved it.
    Document::new(
        path.to_string_lossy().into(),
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        false,
    )
}

/// A name as a key, in quotes if it needs them.
pub fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare {
        name.into()
    } else {
        serde_json::Value::from(name).to_string()
    }
}

pub fn parse<T: DeserializeOwned>(document: &Document) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<Spanned<i64>>,
    }
    let explain = |error: toml::de::Error| {
        let names: Vec<&str> = error.message().split('`').skip(1).step_by(2).collect();
        let hint = names
            .split_first()
            .filter(|_| error.message().starts_with("unknown"))
            .map(|(wrong, known)| crate::text::suggestion(wrong, known.iter().copied()));
        let message = match hint.filter(|hint| !hint.is_empty()) {
            Some(hint) => format!(
                "{}{hint}",
                error.message().split(',').next().unwrap_or_default()
            ),
            None => error.message().into(),
        };
        mistake(document, error.span().unwrap_or_default(), message)
    };
    match toml::from_str::<Versioned>(&document.text)
        .map_err(explain)?
        .version
    {
        Some(version) if *version.get_ref() == VERSION => {
            toml::from_str(&document.text).map_err(explain)
        }
        Some(other) => Err(mistake(
            document,
            other.span(),
            format!("this ocfkit reads version {VERSION}, not {other}"),
        )),
        None => Err(mistake(
            document,
            0..0,
            format!("the file must begin with `version = {VERSION}`"),
        )),
    }
}

pub fn mistake(
    document: &Document,
    span: Range<usize>,
    message: impl Into<String>,
) -> anyhow::Error {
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

pub type Table = BTreeMap<String, Scalar>;

pub fn strings(table: &Table) -> impl Iterator<Item = (String, String)> {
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

#[derive(Clone, Copy)]
pub struct Time(pub Duration);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        time(&Scalar::deserialize(deserializer)?.0)
            .map(Self)
            .map_err(D::Error::custom)
    }
}

/// A duration in a file or on the command line. A bare number is seconds.
pub fn time(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(7 * 86_400);
    let parsed = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text));
    parsed
        .ok()
        .filter(|time| (Duration::from_millis(1)..=LONGEST).contains(time))
        .ok_or_else(|| {
            format!("{text:?} is not a duration from 1ms to 7 days, such as 30s or 2min")
        })
}
