//! The types that a parameter can have.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

/// What is shown in the place of a secret.
pub(crate) const SECRET_MASK: &str = "********";

/// How metadata describes a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Text.
    String,
    /// Text that no message may show.
    Secret,
    /// A whole number.
    Integer,
    /// True or false.
    Boolean,
    /// One of these words.
    Select(&'static [&'static str]),
}

/// A type that a parameter can have.
///
/// | Type | Takes |
/// |---|---|
/// | `String`, [`Secret`] | any text |
/// | `PathBuf` | an absolute path |
/// | integers | a whole number that fits |
/// | `bool` | `true`, `yes`, `y`, `on`, `1` and their opposites, in any letter case |
/// | `Duration` | seconds, or a whole number with `ms`, `s`, `min` or `h`, or `PT1M30S` |
/// | `IpAddr`, `Ipv4Addr`, `Ipv6Addr`, `SocketAddr` | an address |
/// | [`HealthCheck`](crate::HealthCheck) | `http://HOST:PORT/PATH` or `tcp://HOST:PORT` |
/// | an enum with [`derive@crate::Choice`] | one of its variants |
/// | `Vec<T>` | values separated by white space |
/// | `Option<T>` | a value, or nothing |
pub trait Value: Sized {
    /// How metadata describes it.
    const KIND: Kind = Kind::String;

    /// What an unset parameter without a default is read from. `None` makes it required.
    #[doc(hidden)]
    const IMPLIED: Option<&'static str> = None;

    /// The numbers that fit.
    #[doc(hidden)]
    const LIMITS: (i128, i128) = (i128::MIN, i128::MAX);

    /// Reads a value. The error says what was expected, such as "a port number".
    fn parse(text: &str) -> Result<Self, String>;
}

/// A password or key. It prints as stars, and no error of the SDK shows it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// The real text. Hand it over in the environment, on standard input or in a
    /// [private file](crate::Context::secret_file), never as an argument.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(SECRET_MASK)
    }
}

impl Value for Secret {
    const KIND: Kind = Kind::Secret;

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Value for PathBuf {
    fn parse(text: &str) -> Result<Self, String> {
        if text.starts_with('/') {
            Ok(text.into())
        } else {
            Err("an absolute path".into())
        }
    }
}

impl Value for bool {
    const KIND: Kind = Kind::Boolean;
    const IMPLIED: Option<&'static str> = Some("false");

    fn parse(text: &str) -> Result<Self, String> {
        parse_boolean(text.trim()).ok_or_else(|| "true or false".into())
    }
}

/// Whether the text is one of the words, in any letter case. Defaults are checked with this at
/// compile time.
pub(crate) const fn is_among(text: &str, words: &[&str]) -> bool {
    match words {
        [] => false,
        [first, rest @ ..] => equals_ignoring_case(text, first) || is_among(text, rest),
    }
}

/// The standard library's comparison is `const` only from Rust 1.89.
const fn equals_ignoring_case(left: &str, right: &str) -> bool {
    if left.len() != right.len() {
        return false;
    }
    let mut index = 0;
    while index < left.len() {
        if !left.as_bytes()[index].eq_ignore_ascii_case(&right.as_bytes()[index]) {
            return false;
        }
        index += 1;
    }
    true
}

pub(crate) const fn parse_boolean(text: &str) -> Option<bool> {
    if is_among(text, &["true", "yes", "y", "on", "1", "ja"]) {
        Some(true)
    } else if is_among(text, &["false", "no", "n", "off", "0"]) {
        Some(false)
    } else {
        None
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            const KIND: Kind = Kind::Integer;
            const LIMITS: (i128, i128) = (<$type>::MIN as i128, <$type>::MAX as i128);

            fn parse(text: &str) -> Result<Self, String> {
                text.trim().parse().map_err(|_| "a whole number".into())
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

macro_rules! addresses {
    ($($type:ty: $expected:literal),*) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Result<Self, String> {
                text.trim().parse().map_err(|_| $expected.into())
            }
        }
    )*};
}
addresses!(
    IpAddr: "an IP address",
    Ipv4Addr: "an IPv4 address",
    Ipv6Addr: "an IPv6 address",
    SocketAddr: "an IP address with a port"
);

impl Value for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let total = match text.strip_prefix("pt") {
            Some(fields) if fields.ends_with(['h', 'm', 's']) => fields
                .split_inclusive(['h', 'm', 's'])
                .map(parse_number_with_unit)
                .sum(),
            _ => parse_number_with_unit(&text),
        };
        total.ok_or_else(|| "a duration, such as 30s or 2min".into())
    }
}

fn parse_number_with_unit(text: &str) -> Option<Duration> {
    let first_non_digit = text.find(|character: char| !character.is_ascii_digit());
    let (number, unit) = text.split_at(first_non_digit.unwrap_or(text.len()));
    let microseconds = match unit.trim_start() {
        "us" | "usec" => 1,
        "ms" | "msec" => 1000,
        "" | "s" | "sec" => 1_000_000,
        "m" | "min" => 60_000_000,
        "h" | "hr" => 3_600_000_000,
        _ => return None,
    };
    let number: u64 = number.parse().ok()?;
    number.checked_mul(microseconds).map(Duration::from_micros)
}

impl<T: Value> Value for Vec<T> {
    const KIND: Kind = if matches!(T::KIND, Kind::Secret) {
        Kind::Secret
    } else {
        Kind::String
    };
    const IMPLIED: Option<&'static str> = Some("");

    fn parse(text: &str) -> Result<Self, String> {
        text.split_whitespace()
            .map(T::parse)
            .collect::<Result<_, _>>()
            .map_err(|expected| format!("a list, each item {expected}"))
    }
}

impl<T: Value> Value for Option<T> {
    const KIND: Kind = T::KIND;
    const IMPLIED: Option<&'static str> = Some("");
    const LIMITS: (i128, i128) = T::LIMITS;

    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(None);
        }
        T::parse(text).map(Some)
    }
}
