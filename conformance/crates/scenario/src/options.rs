//! How the caller follows a scenario.

use ocfkit_findings::TimelineEvent;

/// A node, with a command that opens a shell on it.
pub struct NodeShell {
    pub node: String,
    pub command: String,
}

/// Runs while the cluster is kept up.
pub type HoldCallback<'a> = &'a (dyn Fn(&[NodeShell]) + Sync);

/// What the caller wants to see of a scenario while it runs.
pub struct RunOptions<'a> {
    pub on_event: &'a dyn Fn(&TimelineEvent),
    /// Whether the timeline has the notify calls that succeed.
    pub wants_notifications: bool,
    /// Is called at the end, and keeps the cluster up until it returns.
    pub hold: Option<HoldCallback<'a>>,
}
