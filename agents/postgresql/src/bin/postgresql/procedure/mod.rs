//! The course of each action: gather, decide, act, and look again. The simulation runs this same code.

mod archive;
mod monitor;
mod primary;
mod promotion;
mod standby;

pub use monitor::{Observation, observe, upkeep};
use ocf_sdk::Result;
use ocf_sdk::election::PRIMARY_SCORE;
pub use primary::demote;
pub use promotion::promote;
pub use standby::start;

use crate::model::{Action, Memo, Server, Silence};
use crate::node::{Call, Node, Purpose, Role};

/// How long a monitor goes on with its upkeep, and how long a connection is waited for.
const MOMENT: u64 = 2000;

/// A notification about the other nodes.
pub enum Notice {
    Starting,
    Started(Vec<String>),
    Stopped(Vec<String>),
    Promoting,
    Promoted,
}

pub fn stop(node: &impl Node) -> Result {
    let memo = node.memo();
    let may_write = node.may_write();
    perform(node, &[Action::EndRepair, Action::ShutDown])?;
    if memo.is_async_primary || !node.policy().is_sync {
        primary::record_last_commit(node).or_else(|error| warn(node, error))?;
    }
    node.forget();
    let mut withdrawals = vec![if may_write {
        Action::WithdrawLead
    } else {
        Action::WithdrawReport
    }];
    withdrawals.extend(memo.shown.is_some().then_some(Action::Show(None)));
    withdrawals.extend(memo.warning.is_some().then_some(Action::ShowWarning(None)));
    perform(node, &withdrawals).or_else(|error| warn(node, error))
}

pub fn notify(node: &impl Node, call: &Call, notice: Notice) -> Result {
    let is_standby = node.memo().is_joining || !node.may_write();
    match (notice, is_standby) {
        (Notice::Promoting, true) => standby::report(node, &call.electing()),
        (Notice::Promoted, true) => standby::follow(node, call),
        // The last of several nodes to start may complete what the others were waiting for.
        (Notice::Started(nodes), true)
            if call.primary == Role::Vacant && must_vote(node, &nodes) =>
        {
            standby::report(node, call)?;
            node.act(&Action::Score(
                node.policy().node,
                observe(node, call, node.server()).score,
            ))
        }
        (Notice::Stopped(nodes), true) if lacks_commits_of(node, &nodes) => step_back(node, call),
        // A standby whose node was fenced never closes its connection.
        (Notice::Stopped(nodes), false) => {
            primary::perform_if_up(node, call, &[Action::Dismiss(nodes)])?;
            if node.policy().falls_back {
                primary::tend(node, call, None)
            } else {
                Ok(())
            }
        }
        (Notice::Starting, false) => primary::perform_if_up(
            node,
            call,
            &[Action::ProvideSlots(node.peers()), Action::AllowRewind],
        ),
        (Notice::Started(_), false) => primary::tend(node, call, None),
        _ => Ok(()),
    }
}

/// A node that started alone has just voted, and a follower need not once the last primary is back and fit.
fn must_vote(node: &impl Node, started: &[String]) -> bool {
    let is_fit_primary = |peer: &String| node.score(peer) == Some(PRIMARY_SCORE);
    let is_decided = || node.memo().is_following && started.iter().any(is_fit_primary);
    started != [node.policy().node] && !is_decided()
}

/// Whether one of these is an asynchronous primary that stays stopped, with commits that this standby has not received.
fn lacks_commits_of(node: &impl Node, stopped: &[String]) -> bool {
    if node.policy().is_sync
        || stopped
            .iter()
            .all(|peer| node.memo().active_peers.contains(peer))
    {
        return false;
    }
    let (Server::Standby(replica), Ok(Some(record))) = (node.server(), node.record()) else {
        return false;
    };
    stopped.contains(&record.node)
        && replica.received.unwrap_or(replica.replayed) < record.floor.lsn
}

/// Gives up its score unless a peer has what it lacks. A promotion that is refused would count as a failure of this node.
fn step_back(node: &impl Node, call: &Call) -> Result {
    let call = call.electing();
    standby::report(node, &call)?;
    let term = node.record()?.map_or(0, |record| record.term);
    let peers = call.active_peers.clone().unwrap_or_default();
    wait(node, MOMENT, || {
        Ok(node.reports(&peers, term)?.len() == peers.len())
    })?;
    node.act(&Action::Score(
        node.policy().node,
        observe(node, &call, node.server()).score,
    ))
}

fn warn(node: &impl Node, error: ocf_sdk::Error) -> Result {
    node.act(&Action::Warn(error.to_string()))
}

fn perform(node: &impl Node, actions: &[Action]) -> Result {
    for action in actions {
        match node.act(action) {
            Err(error) if action.is_optional() => warn(node, error)?,
            outcome => outcome?,
        }
    }
    Ok(())
}

/// The memo goes first, so that a monitor that is killed halfway leaves no work that the next cannot explain.
fn carry_out(node: &impl Node, old: &Memo, new: &Memo, actions: &[Action]) -> Result {
    if old != new {
        node.remember(new)?;
    }
    perform(node, actions).inspect_err(|_| drop(node.remember(old)))
}

fn amend_memo(node: &impl Node, change: impl FnOnce(&mut Memo)) -> Result {
    let mut memo = node.memo();
    change(&mut memo);
    node.remember(&memo)
}

/// Asks `is_done` until it holds or `limit` has passed, and says which.
fn wait(node: &impl Node, limit: u64, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = node.now();
    while !is_done()? {
        let waited = node.now() - began;
        if waited >= limit || !node.pause(waited) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A monitor can do without an answer. A change of roles cannot, so it makes room for itself.
fn reach_server(node: &impl Node, call: &Call) -> Result<Server> {
    let mut server = Server::Stopping;
    wait(node, MOMENT, || {
        server = node.server();
        let needs_room = call.purpose == Purpose::Change
            && matches!(server, Server::Silent(Silence::NoConnectionsLeft));
        if needs_room {
            node.act(&Action::MakeRoom).map(|()| false)
        } else {
            Ok(true)
        }
    })?;
    Ok(server)
}
