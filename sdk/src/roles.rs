//! The functions of a promotable agent, as pointers, so that code for any agent can call them.

use crate::{Context, Result, Score, State};

/// A function of the agent that changes something.
pub(crate) type Handler<A> = fn(&A, &Context) -> Result;

/// The methods of a promotable agent.
#[doc(hidden)]
pub struct Roles<A> {
    pub(crate) promote: Handler<A>,
    pub(crate) demote: Handler<A>,
    pub(crate) score: fn(&A, &Context, &State) -> Result<Score>,
    pub(crate) replication: Option<ReplicationHooks<A>>,
}

/// Where the SDK itself takes part in the actions of a replicated service.
#[doc(hidden)]
pub struct ReplicationHooks<A> {
    pub(crate) before_start: Handler<A>,
    pub(crate) after_stop: Handler<A>,
    pub(crate) on_notification: fn(&A, &Context, &State) -> Result<Score>,
    /// Why an instance that runs is of no use, or at risk.
    pub(crate) problem: fn(&Context) -> Option<String>,
    /// While there is one, the data is incomplete and the service is left to its repair.
    pub(crate) repair_status: fn(&Context) -> Option<String>,
    pub(crate) run_repair: fn(&Context),
    pub(crate) cancel_repair: fn(&Context) -> Result,
}
