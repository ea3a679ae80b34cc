//! The library's error.

use std::fmt::{self, Display};

/// Why there is no report: a mistake in what was asked for, or a host that gives no sandbox.
#[derive(Debug)]
pub struct Error(pub(super) anyhow::Error);

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}
