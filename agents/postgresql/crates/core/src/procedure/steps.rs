//! The steps that every procedure is made of.

use ocf_sdk::{Error, Result};

use crate::model::{Action, Memo, ServerState};
use crate::node::{ActionCall, Node, Purpose};

/// How long a monitor goes on with its upkeep, and how long a connection is waited for.
pub const SHORT_WAIT: u64 = 2000;

pub fn warn(node: &impl Node, error: Error) -> Result {
    node.act(&Action::Warn(error.to_string()))
}

/// Logs a failure that need not end the action.
pub fn warn_on_error(node: &impl Node, outcome: Result) -> Result {
    outcome.or_else(|error| warn(node, error))
}

/// Carries the actions out in turn, up to the first that fails and is not optional.
pub fn perform(node: &impl Node, actions: &[Action]) -> Result {
    for action in actions {
        match node.act(action) {
            Err(error) if action.is_optional() => warn(node, error)?,
            outcome => outcome?,
        }
    }
    Ok(())
}

/// The memo goes first, so that a monitor that is killed halfway leaves no work that the next
/// cannot explain.
pub fn apply_decision(node: &impl Node, old: &Memo, new: &Memo, actions: &[Action]) -> Result {
    if old != new {
        node.save_memo(new)?;
    }
    let outcome = perform(node, actions);
    if outcome.is_err() {
        let _ = node.save_memo(old);
    }
    outcome
}

pub fn update_memo(node: &impl Node, change: impl FnOnce(&mut Memo)) -> Result {
    let mut memo = node.memo();
    change(&mut memo);
    node.save_memo(&memo)
}

/// Asks `is_done` until it holds or `limit` has passed, and says which.
pub fn wait_until(
    node: &impl Node,
    limit: u64,
    mut is_done: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let began = node.now();
    while !is_done()? {
        let waited = node.now() - began;
        if waited >= limit || !node.pause(waited) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A monitor can do without an answer. A change of roles cannot, so it frees a connection for
/// itself.
pub fn query_server(node: &impl Node, call: &ActionCall) -> Result<ServerState> {
    let mut server = ServerState::Stopping;
    wait_until(node, SHORT_WAIT, || {
        server = node.server();
        let must_evict = call.purpose == Purpose::Change && server.is_out_of_connections();
        if must_evict {
            node.act(&Action::EvictIdleClient)?;
        }
        Ok(!must_evict)
    })?;
    Ok(server)
}
