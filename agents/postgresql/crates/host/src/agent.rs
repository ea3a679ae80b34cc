//! Pacemaker's actions, each mapped to its procedure.

use ocf_sdk::{Agent, Context, Error, Notification, Operation, Promotable, Result, Score, State};
use ocfkit_pg_core::model::Memo;
use ocfkit_pg_core::node::{ActionCall, Gather, Node, PrimaryRole, Purpose};
use ocfkit_pg_core::procedure::{self, Notice};

use crate::local_node::LocalNode;
use crate::parameters::Postgres;
use crate::{act, gather, processes};

fn other_nodes(cx: &Context, nodes: Vec<&str>) -> Vec<String> {
    nodes
        .into_iter()
        .filter(|node| *node != cx.node())
        .map(String::from)
        .collect()
}

fn action_call(cx: &Context) -> ActionCall {
    let transition = cx.transition();
    let primary = match &transition {
        Some(transition) => match transition.promoted().first() {
            Some(&node) => PrimaryRole::At(node.into()),
            None => PrimaryRole::Vacant,
        },
        None if cx.expects_promoted() => PrimaryRole::At(cx.node().into()),
        None => PrimaryRole::Unknown,
    };
    let purpose = if cx.is_probe() {
        Purpose::Probe
    } else if cx.is_recurring() {
        Purpose::Monitor
    } else if cx.stop_follows() {
        Purpose::Stop
    } else {
        Purpose::Change
    };
    ActionCall {
        primary,
        is_electing: false,
        purpose,
        awaits_streaming: true,
        active_peers: transition.map(|transition| other_nodes(cx, transition.active())),
        node_count: cx.clone_facts().map_or(1, |clone| clone.max as usize),
        timeout_ms: cx.remaining().as_millis() as u64,
    }
}

/// Monitors get no notify lists, so the nodes are noted whenever an action does.
fn note_nodes(local: LocalNode) -> Result {
    let Some(transition) = local
        .cx
        .transition()
        .filter(|transition| !transition.allowed().is_empty())
    else {
        return Ok(());
    };
    let mut memo = local.memo();
    memo.peers = Some(other_nodes(local.cx, transition.allowed()));
    memo.active_peers = other_nodes(
        local.cx,
        [transition.active(), transition.nodes(Operation::Start)].concat(),
    );
    local.save_memo(&memo)
}

/// A streaming standby seldom asks the cluster anything, so a refresh is how an administrator gets
/// its attention.
fn ask_cluster_soon(local: LocalNode) {
    let memo = local.memo();
    if memo.verified_at > 0 || memo.chores_done_at.is_some() {
        let memo = Memo {
            verified_at: 0,
            chores_done_at: None,
            ..memo
        };
        if let Err(error) = local.save_memo(&memo) {
            local.cx.warn(error);
        }
    }
}

impl Agent for Postgres {
    fn observe(&self, cx: &Context) -> Result<State> {
        if cx.is_probe() {
            ask_cluster_soon(LocalNode::new(self, cx));
        }
        let server_cx = cx.within(cx.remaining() * 3 / 4);
        let server = gather::steady_server(LocalNode::new(self, &server_cx));
        let cluster_cx = cx.within(cx.remaining() / 2);
        let observation =
            procedure::observe(&LocalNode::new(self, &cluster_cx), &action_call(cx), server);
        let state = observation.state.clone();
        *self.last_observation.lock() = Some(observation);
        Ok(state)
    }

    fn start(&self, cx: &Context) -> Result {
        ocf_sdk::election::require_notified_clone(cx)?;
        let local = LocalNode::new(self, cx);
        note_nodes(local)?;
        procedure::start(&local, &action_call(cx))
    }

    fn stop(&self, cx: &Context) -> Result {
        procedure::stop(&LocalNode::new(self, cx))
    }

    fn validate(&self) -> Result {
        if !self.node_host.contains("{node}") {
            return Err(Error::everywhere(
                "node_host must contain {node}, as in {node}.example.org",
            ));
        } else if self.keep_dir().starts_with(self.data_dir()) {
            return Err(Error::everywhere(
                "keep_dir must lie outside the data directory",
            ));
        }
        Ok(())
    }

    fn check_host(&self, cx: &Context) -> Result {
        let local = LocalNode::new(self, cx);
        gather::setup::check(local)?;
        if cx.is_validation() {
            gather::setup::review(local)
        } else {
            Ok(())
        }
    }

    fn maintain(&self, cx: &Context) -> Result {
        match self.last_observation.lock().as_mut() {
            Some(observation) => {
                procedure::upkeep(&LocalNode::new(self, cx), &action_call(cx), observation)
            }
            None => Ok(()),
        }
    }
}

impl Promotable for Postgres {
    fn promote(&self, cx: &Context) -> Result {
        let local = LocalNode::new(self, cx);
        note_nodes(local)?;
        procedure::promote(&local, &action_call(cx))
    }

    fn demote(&self, cx: &Context) -> Result {
        let local = LocalNode::new(self, cx);
        procedure::demote(&local, &action_call(cx), cx.stop_follows())?;
        // If a new transition comes between, Pacemaker forgets a restart for changed parameters,
        // and promotes what it finds.
        if cx.stop_follows()
            && cx
                .transition()
                .is_some_and(|transition| transition.includes_us(Operation::Start))
        {
            let call = ActionCall {
                primary: PrimaryRole::Vacant,
                ..action_call(cx)
            };
            if procedure::start(&local, &call).is_err() {
                procedure::stop(&local)?;
            }
        }
        Ok(())
    }

    fn score(&self, cx: &Context, _: &State) -> Result<Score> {
        let Some(observation) = self.last_observation.lock().take() else {
            return Ok(Score::Unchanged);
        };
        if let Some(reason) = &observation.unfit_reason {
            cx.warn(format_args!("not fit for promotion: {reason}"));
        }
        Ok(observation.score)
    }
}

pub fn notify(postgres: &Postgres, cx: &Context, notification: Notification) -> Result {
    let local = LocalNode::new(postgres, cx);
    let is_active = || {
        local.memo().is_joining
            || processes::postmaster(local).is_some_and(|postmaster| postmaster.is_ready())
    };
    let Some(transition) = cx.transition().filter(|_| is_active()) else {
        return Ok(());
    };
    note_nodes(local)?;
    let mut call = action_call(cx);
    let notice = match notification {
        Notification::Before(Operation::Start) => Notice::Starting,
        Notification::After(Operation::Start) => Notice::Started(
            transition
                .nodes(Operation::Start)
                .into_iter()
                .map(String::from)
                .collect(),
        ),
        Notification::After(Operation::Stop) => {
            Notice::Stopped(other_nodes(cx, transition.nodes(Operation::Stop)))
        }
        Notification::Before(Operation::Promote) => Notice::Promoting,
        _ if transition.includes_us(Operation::Promote) => return Ok(()),
        Notification::After(Operation::Promote) => {
            // A floating address arrives only after these notifications.
            call.awaits_streaming = !gather::source::uses_floating_address(local);
            Notice::Promoted
        }
        _ => return Ok(()),
    };
    procedure::notify(&local, &call, notice)
}

pub fn reload(postgres: &Postgres, cx: &Context) -> Result {
    act::reload(LocalNode::new(postgres, cx))
}

pub fn reload_agent(postgres: &Postgres, cx: &Context) -> Result {
    act::refresh_password(LocalNode::new(postgres, cx))
}

pub fn survey(postgres: &Postgres, cx: &Context) -> Result {
    gather::survey::print(LocalNode::new(postgres, cx))
}
