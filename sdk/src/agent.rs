//! What an author implements.

use crate::{Context, Parameters, Result};

/// What [`Agent::observe`] found. The texts are reasons, for the operator.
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

/// A resource that can be started, stopped and watched. The implementing struct holds its parameters.
pub trait Agent: Parameters + Send + Sync + 'static {
    /// Finds out the state, and changes nothing.
    ///
    /// It serves every monitor and probe, and runs before and after every effect. The software may
    /// be absent, since every node is probed. While the SDK waits for an effect, a failed state or
    /// an error means "not yet".
    fn observe(&self, cx: &Context) -> Result<State>;

    /// Sets the service going, unpromoted.
    ///
    /// It is called only when the resource is stopped and both checks have passed. It need not
    /// wait: the SDK observes until the resource is running.
    fn start(&self, cx: &Context) -> Result;

    /// Ends the service, by force if need be, before [`Context::deadline`].
    ///
    /// It is called in any state but stopped, also when observation fails or hangs. The SDK then
    /// observes until the resource is stopped; if it is, an error from here is only logged.
    fn stop(&self, cx: &Context) -> Result;

    /// Checks the parameters against each other, without looking at the host.
    ///
    /// An error reaches everywhere. It never keeps a resource from being probed or stopped.
    fn validate(&self) -> Result {
        Ok(())
    }

    /// Checks that this host has the programs, files and users that the resource needs.
    ///
    /// It runs before a start, and in validate-all above level 0. An error reaches this host.
    fn check_host(&self, _cx: &Context) -> Result {
        Ok(())
    }

    /// Upkeep after each recurring monitor that finds the resource running or promoted.
    ///
    /// It gets half of the time that is left. An error is logged, and does not fail the monitor.
    fn maintain(&self, _cx: &Context) -> Result {
        Ok(())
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

/// A resource with two roles. [`Definition::promotable`](crate::Definition::promotable) says how it is run.
pub trait Promotable: Agent {
    /// Takes the promoted role. It is called only on a running instance, and the SDK waits for the effect.
    fn promote(&self, cx: &Context) -> Result;

    /// Gives the role up, and keeps running. It is called only on a promoted instance.
    ///
    /// If [`Context::stop_follows`], it may stop the service instead.
    fn demote(&self, cx: &Context) -> Result;

    /// The score of this instance, which is running or promoted.
    ///
    /// The SDK publishes it after each action that leaves the resource so, and deletes it in stop.
    /// For ten minutes after a failed promote it publishes at most 0, so that a peer gets its turn.
    /// After a demote it has Pacemaker write all transient attributes again, since a healed partition can lose scores.
    /// An error here or in publishing is logged, and fails no action.
    fn score(&self, _cx: &Context, state: &State) -> Result<Score> {
        Ok(Score::Preference(if state.is_promoted() { 10 } else { 5 }))
    }

    #[doc(hidden)]
    fn __keeper() -> Option<crate::definition::Keeper<Self>> {
        None
    }
}
