//! How far a copy has got.

use std::fmt;

use crate::election::LogPosition;

/// How far a copy of the data has got. A later generation is further than any offset in an earlier
/// one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    generation: u32,
    offset: u64,
}

impl Position {
    /// `generation` is the number that the last primary of this data was given in
    /// [`lead`](crate::Replicated::lead), or 0 if there has been none. `offset` is anything that
    /// grows with each write, and is the same on equal copies.
    ///
    /// A copy with no data is at 0 in both.
    pub fn new(generation: u32, offset: u64) -> Self {
        Self { generation, offset }
    }

    pub(crate) fn offset(self) -> u64 {
        self.offset
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.generation, self.offset)
    }
}

impl LogPosition for Position {
    fn timeline(&self) -> u32 {
        self.generation
    }

    fn parse(text: &str) -> Option<Self> {
        let (generation, offset) = text.split_once(':')?;
        Some(Self::new(generation.parse().ok()?, offset.parse().ok()?))
    }
}
