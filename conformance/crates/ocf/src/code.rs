//! Exit codes.

use std::fmt;

/// An agent's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub i32);

impl Code {
    pub const SUCCESS: Self = Self(0);
    pub const GENERIC: Self = Self(1);
    pub const ARGS: Self = Self(2);
    pub const UNIMPLEMENTED: Self = Self(3);
    pub const PERMISSION: Self = Self(4);
    pub const INSTALLED: Self = Self(5);
    pub const CONFIGURED: Self = Self(6);
    pub const NOT_RUNNING: Self = Self(7);
    pub(crate) const PROMOTED: Self = Self(8);
    pub const FAILED_PROMOTED: Self = Self(9);
    pub const DEGRADED: Self = Self(190);
    pub const DEGRADED_PROMOTED: Self = Self(191);

    /// What the code means, or `None` if OCF does not define it.
    pub fn meaning(self) -> Option<&'static str> {
        Some(match self {
            Self::SUCCESS => "success",
            Self::GENERIC => "error",
            Self::ARGS => "invalid parameter",
            Self::UNIMPLEMENTED => "unimplemented",
            Self::PERMISSION => "insufficient privileges",
            Self::INSTALLED => "not installed",
            Self::CONFIGURED => "not configured",
            Self::NOT_RUNNING => "not running",
            Self::PROMOTED => "promoted",
            Self::FAILED_PROMOTED => "failed promoted",
            Self::DEGRADED => "degraded",
            Self::DEGRADED_PROMOTED => "degraded promoted",
            _ => return None,
        })
    }

    /// Whether Pacemaker 2.1.3 and later take this result of a probe for "stopped, and not here".
    pub fn masks_probe(self) -> bool {
        matches!(self, Self::ARGS | Self::INSTALLED)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = self.meaning().unwrap_or("not an OCF code");
        write!(f, "{} ({meaning})", self.0)
    }
}
