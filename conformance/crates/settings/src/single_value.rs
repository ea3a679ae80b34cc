//! A setting that has one value, of any type that can be parsed and printed.

use std::fmt::{self, Debug, Display};
use std::str::FromStr;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, Visitor};

/// Every `Option<T>` is one, if `T` has `FromStr` and `Display`.
pub trait SingleValue: Debug {
    fn parse(&mut self, text: &str) -> Result<(), String>;

    /// The text that `parse` reads back, unless it is unset.
    fn text(&self) -> Option<String>;
}

impl<T: FromStr<Err: Display> + Display + Debug> SingleValue for Option<T> {
    fn parse(&mut self, text: &str) -> Result<(), String> {
        let value = T::from_str(text).map_err(|error| error.to_string())?;
        *self = Some(value);
        Ok(())
    }

    fn text(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }
}

/// Parses a value while TOML is being read, so that a wrong one is reported with its line.
///
/// It takes only strings, since a number such as `0o077` would lose its spelling.
pub struct ValueReader<'a>(pub &'a mut dyn SingleValue);

impl<'de> DeserializeSeed<'de> for ValueReader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for ValueReader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.0.parse(text).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(toml: &str) -> Result<Option<u8>, toml::de::Error> {
        let mut value = None;
        ValueReader(&mut value).deserialize(toml::de::ValueDeserializer::parse(toml)?)?;
        Ok(value)
    }

    #[test]
    fn a_value_is_parsed_by_its_type_and_a_wrong_one_has_a_place() {
        assert!(
            read("7")
                .unwrap_err()
                .message()
                .ends_with("expected a string")
        );
        assert_eq!(read("'7'").unwrap(), Some(7));
        let error = read("'999'").unwrap_err();
        assert_eq!(error.message(), "number too large to fit in target type");
        assert_eq!(error.span(), Some(0..5));
    }
}
