//! "Could not judge": neither a pass nor a fault of the subject.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What kept a rule that applies from being judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UnjudgedCause {
    /// This machine lacks something, or is overloaded.
    Host,
    /// A command that the user gave does not work.
    Settings,
    /// A limit on waiting or searching ran out.
    Time,
    /// The subject does not get as far as the rule needs, and no failure in the report says why.
    Subject,
    /// The agent asks for something that ocfkit's stand-ins cannot do.
    Checker,
    /// Ctrl-C or SIGTERM ended the run.
    Interrupted,
}

/// The error that says that something could not be judged, and why.
#[derive(Clone, Debug)]
pub struct Unjudged {
    pub cause: UnjudgedCause,
    pub reason: String,
}

impl UnjudgedCause {
    pub fn because(self, reason: impl Into<String>) -> Unjudged {
        Unjudged {
            cause: self,
            reason: reason.into(),
        }
    }
}

/// An error is never the subject's fault, and unless it says otherwise it is the host's.
impl From<anyhow::Error> for Unjudged {
    fn from(error: anyhow::Error) -> Self {
        let cause = error
            .downcast_ref::<Self>()
            .map_or(UnjudgedCause::Host, |unjudged| unjudged.cause);
        cause.because(format!("{error:#}"))
    }
}

impl fmt::Display for Unjudged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Unjudged {}
