//! Tells a timeout that is the agent's fault from one that the host or ocfkit caused.

use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_ocf::{Action, duration};
use ocfkit_sandbox::{ExecResult, Termination};

/// Attempts that have taken this long in all are not repeated a second time.
const SECOND_RETRY_LIMIT: Duration = Duration::from_secs(10);

/// The time that a call has.
#[derive(Clone, Copy)]
pub struct TimeLimits {
    /// What Pacemaker would give it.
    pub allowed: Duration,
    /// How long ocfkit waits for it, which may be less.
    pub waited: Duration,
}

/// Tries again while the result is late, since a busy host may be the cause: twice, or once if the
/// attempts take long.
pub fn retry_if_late<T>(
    mut attempt: impl FnMut() -> Result<T>,
    is_late: impl Fn(&T) -> bool,
) -> Result<T> {
    let started_at = Instant::now();
    let mut result = attempt()?;
    if is_late(&result) {
        result = attempt()?;
    }
    if is_late(&result) && started_at.elapsed() < SECOND_RETRY_LIMIT {
        result = attempt()?;
    }
    Ok(result)
}

/// Why a call's timeout says nothing about the agent, if that is so.
pub fn excuse_timeout(
    action: &Action,
    execution: &ExecResult,
    limits: TimeLimits,
) -> Option<Unjudged> {
    if execution.starved {
        let reason = format!("this host is overloaded: {action} timed out waiting for a processor");
        return Some(UnjudgedCause::Host.because(reason));
    }
    if execution.termination == Termination::TimedOut && limits.waited < limits.allowed {
        let waited = duration::format(limits.waited);
        let allowed = duration::format(limits.allowed);
        let reason = format!(
            "ocfkit waited {waited} of the {allowed} that {action} may take; --max-wait {allowed} waits it out"
        );
        return Some(UnjudgedCause::Time.because(reason));
    }
    None
}
