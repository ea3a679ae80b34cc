//! What a node does when Pacemaker tells it of the others.

use ocf_sdk::Result;
use ocf_sdk::election::PRIMARY_SCORE;

use super::monitor::observe;
use super::steps::{SHORT_WAIT, wait_until};
use super::{primary, standby};
use crate::model::{Action, ServerState};
use crate::node::{ActionCall, Node, PrimaryRole};

/// A notification about the other nodes.
pub enum Notice {
    Starting,
    Started(Vec<String>),
    Stopped(Vec<String>),
    Promoting,
    Promoted,
}

pub fn notify(node: &impl Node, call: &ActionCall, notice: Notice) -> Result {
    let is_standby = node.memo().is_joining || !node.may_write();
    if is_standby {
        notify_standby(node, call, notice)
    } else {
        notify_primary(node, call, notice)
    }
}

fn notify_standby(node: &impl Node, call: &ActionCall, notice: Notice) -> Result {
    match notice {
        Notice::Promoting => standby::report(node, &call.for_election()),
        Notice::Promoted => standby::follow(node, call),
        // The last of several nodes to start may complete what the others were waiting for.
        Notice::Started(nodes)
            if call.primary == PrimaryRole::Vacant && must_vote(node, &nodes) =>
        {
            standby::report(node, call)?;
            update_score(node, call)
        }
        Notice::Stopped(nodes) if lacks_commits_of(node, &nodes) => {
            withdraw_unless_covered(node, call)
        }
        _ => Ok(()),
    }
}

fn notify_primary(node: &impl Node, call: &ActionCall, notice: Notice) -> Result {
    match notice {
        // A standby whose node was fenced never closes its connection.
        Notice::Stopped(nodes) => {
            primary::perform_if_up(node, call, &[Action::DisconnectStandbys(nodes)])?;
            if node.policy().falls_back {
                primary::upkeep(node, call, None)?;
            }
            Ok(())
        }
        Notice::Starting => {
            let preparations = [Action::ProvideSlots(node.peers()), Action::AllowRewind];
            primary::perform_if_up(node, call, &preparations)
        }
        Notice::Started(_) => primary::upkeep(node, call, None),
        Notice::Promoting | Notice::Promoted => Ok(()),
    }
}

fn update_score(node: &impl Node, call: &ActionCall) -> Result {
    let own_name = node.policy().node;
    let observation = observe(node, call, node.server());
    node.act(&Action::Score(own_name, observation.score))
}

/// A node that started alone has just voted, and a follower need not once the last primary is back
/// and fit.
fn must_vote(node: &impl Node, started: &[String]) -> bool {
    let is_fit_primary = |peer: &String| node.score(peer) == Some(PRIMARY_SCORE);
    let is_decided = || node.memo().is_following && started.iter().any(is_fit_primary);
    started != [node.policy().node] && !is_decided()
}

/// Whether one of these is an asynchronous primary that stays stopped, with commits that this
/// standby has not received.
fn lacks_commits_of(node: &impl Node, stopped: &[String]) -> bool {
    let starts_again = |peer: &String| node.memo().active_peers.contains(peer);
    if node.policy().is_sync || stopped.iter().all(starts_again) {
        return false;
    }
    let server = node.server();
    let Ok(Some(record)) = node.record() else {
        return false;
    };
    let ServerState::Standby(replica) = server else {
        return false;
    };
    stopped.contains(&record.node)
        && replica.received.unwrap_or(replica.replayed) < record.floor.lsn
}

/// Gives up its score unless a peer has what it lacks. A promotion that is refused would count as a
/// failure of this node.
fn withdraw_unless_covered(node: &impl Node, call: &ActionCall) -> Result {
    let call = call.for_election();
    standby::report(node, &call)?;
    let term = node.record()?.map_or(0, |record| record.term);
    let peers = call.active_peers.clone().unwrap_or_default();
    wait_until(node, SHORT_WAIT, || {
        Ok(node.reports(&peers, term)?.len() == peers.len())
    })?;
    update_score(node, &call)
}
