//! How a session is to run.

use std::fmt;
use std::time::Duration;

use ocfkit_ocf::{Action, CloneMode};
use ocfkit_sandbox::Tracing;

use crate::resource_kind::ResourceKind;

#[derive(Clone, Copy, Default)]
pub struct SessionOptions<'a> {
    pub mode: CloneMode,
    pub tracing: Tracing,
    /// The longest wait for one call, unless the user has chosen one.
    pub max_wait: Option<Duration>,
    /// Whether its results count only if they accuse nobody.
    pub is_trial: bool,
    /// The session is cut short if a call has nothing to do for this long, and skipping time
    /// does not help.
    pub patience: Option<Duration>,
    /// Whether time may pass faster while a call and all else only wait.
    pub skips_time: bool,
    /// Decides how a crash is brought about. `None` until it has been detected.
    pub resource_kind: Option<ResourceKind>,
    /// Actions that are known never to return, so that nobody waits for them again.
    pub hanging_actions: &'a [Action],
    /// Whether the user's set-up is left out.
    pub skips_setup: bool,
    /// Whether the session is that of `ocfkit run`. Its transcript keeps every detail, and daemons
    /// lose their pipes as in a cluster.
    pub is_manual: bool,
    pub keeps_all_output: bool,
    /// Whether a script runs with line markers, which may change what it does.
    pub follows_lines: bool,
}

impl SessionOptions<'_> {
    /// Whether the witness watches from the start.
    pub(super) fn has_witness(&self) -> bool {
        let holds_kernel_state = matches!(
            self.resource_kind,
            Some(ResourceKind::KernelState | ResourceKind::ProcessesWithMounts)
        );
        self.is_manual || holds_kernel_state
    }
}

/// The error for an action that was not called, since the options list it among those that hang.
#[derive(Debug)]
pub struct ActionHangs(pub Action);

impl fmt::Display for ActionHangs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} does not return in time", self.0)
    }
}
