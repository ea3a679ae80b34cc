//! A value, and since when it holds.

use serde::{Deserialize, Serialize, Serializer};

/// A value with the time at which it was first seen, or last sent. It is stored as a pair.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Timed<T> {
    pub value: T,
    pub at: u64,
}

impl<T> Timed<T> {
    pub fn new(value: T, at: u64) -> Self {
        Self { value, at }
    }

    /// Whether it is this same value, and younger than `max_age`.
    pub fn is_current(&self, value: &T, now: u64, max_age: u64) -> bool
    where
        T: PartialEq,
    {
        self.value == *value && now < self.at + max_age
    }
}

impl<T: Serialize> Serialize for Timed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        (&self.value, self.at).serialize(serializer)
    }
}
