//! What an author implements.

use crate::roles::ReplicationHooks;
use crate::{Context, Parameters, Result, Score, State};

/// A resource that can be started, stopped and watched. The implementing struct holds its
/// parameters.
pub trait Agent: Parameters + Send + Sync + 'static {
    /// Finds out the state, and changes nothing.
    ///
    /// It serves every monitor and probe, and runs before and after every effect. The software may
    /// be absent, since every node is probed. While the SDK waits for an effect, a failed state or
    /// an error means "not yet", unless the error is [final](crate::Error::into_final).
    fn observe(&self, cx: &Context) -> Result<State>;

    /// Sets the service going, unpromoted.
    ///
    /// It is called only when the resource is stopped and both checks have passed. It need not
    /// wait: the SDK observes until the resource is running.
    fn start(&self, cx: &Context) -> Result;

    /// What is left to do once the service is running, such as announcing an address.
    ///
    /// It follows each call of [`start`](Self::start), and a migration to this node. An error fails
    /// the action; for work that may fail, use [`Context::warn_on_error`].
    fn after_start(&self, _cx: &Context) -> Result {
        Ok(())
    }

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

/// A resource with two roles. [`Definition::promotable`](crate::Definition::promotable) says how it
/// is run.
pub trait Promotable: Agent {
    /// Takes the promoted role. It is called only on a running instance, and the SDK waits for the
    /// effect.
    fn promote(&self, cx: &Context) -> Result;

    /// Gives the role up, and keeps running. It is called only on a promoted instance.
    ///
    /// If [`Context::stop_follows`], it may stop the service instead.
    fn demote(&self, cx: &Context) -> Result;

    /// The score of this instance, which is running or promoted.
    ///
    /// The SDK publishes it after each action that leaves the resource so, and deletes it in stop.
    /// For ten minutes after a failed promote it publishes at most 0, so that a peer gets its turn.
    /// After a demote it has Pacemaker write all transient attributes again, since a healed
    /// partition can lose scores. An error here or in publishing is logged, and fails no action.
    fn score(&self, _cx: &Context, state: &State) -> Result<Score> {
        Ok(Score::Preference(if state.is_promoted() { 10 } else { 5 }))
    }

    #[doc(hidden)]
    fn __replication_hooks() -> Option<ReplicationHooks<Self>> {
        None
    }
}
