//! What an agent reports of its resource: the state, and the fitness for promotion.

use std::fmt;

/// Pacemaker takes this number for INFINITY.
const MAX_SCORE: u32 = 1_000_000;

/// What [`Agent::observe`](crate::Agent::observe) found. The texts are reasons, for the operator.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Nothing of the service is active. Say so only if that is certain.
    Stopped,
    /// It is ready for use, and not promoted.
    Running,
    /// It is ready for use in the promoted role.
    Promoted,
    /// It is running, but at risk. The cluster shows that and does not recover it.
    Degraded(String),
    /// It is promoted, but at risk.
    DegradedPromoted(String),
    /// Something of it is active but does not work, or not yet.
    Failed(String),
    /// The same, and it may hold the promoted role.
    FailedPromoted(String),
}

impl State {
    /// Whether it is promoted, in whatever health.
    pub fn is_promoted(&self) -> bool {
        matches!(
            self,
            Self::Promoted | Self::DegradedPromoted(_) | Self::FailedPromoted(_)
        )
    }

    /// Whether it is ready for use, in either role.
    pub(crate) fn is_working(&self) -> bool {
        matches!(
            self,
            Self::Running | Self::Promoted | Self::Degraded(_) | Self::DegradedPromoted(_)
        )
    }

    pub(crate) fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::FailedPromoted(_))
    }

    pub(crate) fn reason(&self) -> Option<&str> {
        match self {
            Self::Degraded(reason)
            | Self::DegradedPromoted(reason)
            | Self::Failed(reason)
            | Self::FailedPromoted(reason) => Some(reason),
            _ => None,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => write!(f, "stopped"),
            Self::Running => write!(f, "running"),
            Self::Promoted => write!(f, "promoted"),
            Self::Degraded(reason) => write!(f, "degraded: {reason}"),
            Self::DegradedPromoted(reason) => write!(f, "promoted, but degraded: {reason}"),
            Self::Failed(reason) => write!(f, "failed: {reason}"),
            Self::FailedPromoted(reason) => write!(f, "promoted, but failed: {reason}"),
        }
    }
}

/// How fit an instance is for promotion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Score {
    /// It may be promoted, and the highest number wins. Pacemaker counts up to a million.
    Preference(u32),
    /// It must not be promoted.
    Never,
    /// The score stays as it is, for an agent in which another instance sets it.
    Unchanged,
}

impl Score {
    /// Anything but a number is taken for -INFINITY.
    pub(crate) fn from_attribute(value: &str) -> Self {
        value.parse().map_or(Self::Never, Self::Preference)
    }

    /// `None` if the attribute is to stay as it is.
    pub(crate) fn to_attribute(self) -> Option<String> {
        match self {
            Self::Preference(number) => Some(number.min(MAX_SCORE).to_string()),
            Self::Never => Some("-INFINITY".into()),
            Self::Unchanged => None,
        }
    }
}
