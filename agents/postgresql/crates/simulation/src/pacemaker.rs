//! Enough of Pacemaker to drive the agent: monitors, recovery, fencing, and transitions with their
//! notifications.

use std::cell::RefCell;

use ocf_sdk::{Result, Score, State};
use ocfkit_pg_core::model::Action;
use ocfkit_pg_core::node::{ActionCall, Gather, Node, PrimaryRole, Purpose};
use ocfkit_pg_core::procedure::{self, Notice};

use crate::history::Flaw;
use crate::machine::Process;
use crate::names::node_name;
use crate::node::SimulatedNode;
use crate::oracle::MonitoredState;
use crate::world::World;

const MONITOR_INTERVAL: u64 = 4000;
const DETECTION: u64 = 5000;
/// The SDK lets the peers go first for this long after a failed promotion.
const PENALTY: u64 = 600_000;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Instance {
    #[default]
    Stopped,
    Running,
    Promoted,
}

/// What Pacemaker knows of a node and of its instance.
#[derive(Clone, Default)]
struct Member {
    instance: Instance,
    has_failed: bool,
    is_fenced: bool,
    lost_at: Option<u64>,
    monitored_at: u64,
    penalty_until: u64,
}

pub struct Pacemaker<'a> {
    world: &'a RefCell<World>,
    members: Vec<Member>,
}

impl<'a> Pacemaker<'a> {
    pub fn new(world: &'a RefCell<World>) -> Self {
        let members = vec![Member::default(); world.borrow().machines.len()];
        Self { world, members }
    }

    fn now(&self) -> u64 {
        self.world.borrow().now
    }

    /// The nodes of which this is true, in a random order.
    fn nodes(&self, is_wanted: impl Fn(usize, &Member) -> bool) -> Vec<usize> {
        let mut nodes: Vec<usize> = (0..self.members.len())
            .filter(|node| is_wanted(*node, &self.members[*node]))
            .collect();
        self.world.borrow_mut().random.shuffle(&mut nodes);
        nodes
    }

    fn active(&self) -> Vec<usize> {
        self.nodes(|_, member| member.instance > Instance::Stopped)
    }

    fn promoted(&self) -> Option<usize> {
        self.members
            .iter()
            .position(|member| member.instance == Instance::Promoted)
    }

    fn is_away(&self, node: usize) -> bool {
        self.now() < self.world.borrow().machines[node].away_until
    }

    /// Runs an action, and says whether it succeeded in time.
    fn run(
        &self,
        node: usize,
        what: &str,
        purpose: Purpose,
        work: impl FnOnce(&SimulatedNode, &ActionCall) -> Result,
    ) -> bool {
        if !self.world.borrow().machines[node].is_reachable() {
            return false;
        }
        let timeout_ms = if purpose == Purpose::Monitor {
            10_000
        } else {
            60_000
        };
        let primary = match self.promoted() {
            Some(primary) if purpose != Purpose::Monitor || primary == node => {
                PrimaryRole::At(node_name(primary))
            }
            _ if purpose == Purpose::Monitor => PrimaryRole::Unknown,
            _ => PrimaryRole::Vacant,
        };
        let mut peers: Vec<String> = self
            .active()
            .into_iter()
            .filter(|peer| *peer != node)
            .map(node_name)
            .collect();
        peers.sort();

        let call = ActionCall {
            primary,
            purpose,
            awaits_streaming: true,
            active_peers: Some(peers),
            node_count: self.members.len(),
            timeout_ms,
            is_electing: false,
        };
        let agent = SimulatedNode {
            world: self.world,
            node,
            deadline: self.now() + timeout_ms,
        };
        let outcome = work(&agent, &call);
        let has_succeeded = outcome.is_ok() && !agent.is_killed();
        let mut world = self.world.borrow_mut();
        if !has_succeeded || purpose != Purpose::Monitor {
            world.trace(node, || match outcome {
                Ok(()) => format!("{what} -> {has_succeeded}"),
                Err(error) => format!("{what} -> {error}"),
            });
        }
        world.machines[node].is_timed_out = false;
        has_succeeded && world.machines[node].is_reachable()
    }

    /// What the SDK does after an effect, and in a monitor.
    fn confirm(&self, agent: &SimulatedNode, call: &ActionCall, instance: Instance) -> Result {
        let mut observation = procedure::observe(agent, call, agent.server());
        match (&observation.state, instance) {
            (State::Running | State::Degraded(_), Instance::Running) => {}
            (State::Promoted | State::DegradedPromoted(_), Instance::Promoted) => {}
            (state, _) => return Err(ocf_sdk::Error::attempt(format!("{state:?}"))),
        }
        if call.purpose == Purpose::Monitor {
            let _ = procedure::upkeep(
                &SimulatedNode {
                    deadline: agent.now() + call.timeout_ms / 2,
                    ..*agent
                },
                call,
                &mut observation,
            );
        }
        let is_penalised = matches!(observation.score, Score::Preference(_))
            && self.now() < self.members[agent.node].penalty_until;
        let score = if is_penalised && instance == Instance::Running {
            Score::Preference(0)
        } else {
            observation.score
        };
        if self.world.borrow().machines[agent.node].score != Some(score)
            && score != Score::Unchanged
        {
            self.world
                .borrow_mut()
                .trace(agent.node, || format!("is {:?}", observation.state));
            let _ = agent.act(&Action::Score(node_name(agent.node), score));
        }
        Ok(())
    }

    fn notify(&self, except: Option<usize>, notice: impl Fn() -> Notice) {
        for node in self
            .active()
            .into_iter()
            .filter(|node| Some(*node) != except)
        {
            self.run(node, "notify", Purpose::Change, |agent, call| {
                procedure::notify(agent, call, notice())
            });
        }
    }

    /// Lets a second pass, and does what has become due.
    pub fn tick(&mut self) {
        self.world.borrow_mut().advance(1000);
        self.update_membership();
        let due = self.nodes(|_, member| {
            member.instance > Instance::Stopped
                && !member.has_failed
                && self.now() >= member.monitored_at + MONITOR_INTERVAL
        });
        for node in due {
            self.monitor(node);
        }
        if self.members.iter().all(|member| member.lost_at.is_none()) {
            let _ = self.transition();
        }
    }

    fn update_membership(&mut self) {
        let world = &mut *self.world.borrow_mut();
        for (node, member) in self.members.iter_mut().enumerate() {
            let machine = &mut world.machines[node];
            if member.is_fenced && world.now >= machine.away_until {
                machine.is_off = false;
                machine.is_cut_off = false;
                machine.is_timed_out = false;
                member.is_fenced = false;
            } else if !member.is_fenced
                && !machine.is_reachable()
                && world.now >= *member.lost_at.get_or_insert(world.now) + DETECTION
            {
                if world.flaw != Some(Flaw::NoFencing) {
                    machine.lose_power();
                }
                machine.leave_cluster();
                *member = Member {
                    is_fenced: true,
                    ..Member::default()
                };
                world.trace(node, || "is fenced".into());
            }
        }
    }

    fn monitor(&mut self, node: usize) {
        let instance = self.members[node].instance;
        let is_primary_with_tools = || {
            let world = self.world.borrow();
            let machine = &world.machines[node];
            machine.process == Process::Primary && world.now >= machine.tools_fail_until
        };
        let was_primary_with_tools = is_primary_with_tools();
        let was_unguarded = self.world.borrow().machines[node].names.is_none();
        let written = self.world.borrow().machines[node].wal.len();
        if self.world.borrow().machines[node].own_record.is_some() {
            self.monitor_cut_off_primary(node, instance);
        }
        let has_succeeded = self.run(node, "monitor", Purpose::Monitor, |agent, call| {
            self.confirm(agent, call, instance)
        });
        let counts = has_succeeded && was_primary_with_tools && is_primary_with_tools();
        self.members[node].has_failed = !has_succeeded;
        self.members[node].monitored_at = self.now();
        if counts {
            let world = &mut *self.world.borrow_mut();
            let followers = world.followers(node);
            let is_healthy = followers
                .iter()
                .all(|follower| world.is_flowing(node, *follower));
            let state = MonitoredState {
                followers,
                is_healthy,
                is_still_unguarded: was_unguarded,
                written,
            };
            world.oracle.on_monitor(state, &world.policy);
        }
    }

    /// Its own executor goes on with the monitors of a node that is cut off.
    fn monitor_cut_off_primary(&self, node: usize, instance: Instance) {
        let call = ActionCall {
            primary: PrimaryRole::At(node_name(node)),
            purpose: Purpose::Monitor,
            timeout_ms: 10_000,
            ..ActionCall::default()
        };
        let agent = SimulatedNode {
            world: self.world,
            node,
            deadline: self.now() + call.timeout_ms,
        };
        let _ = self.confirm(&agent, &call, instance);
    }

    fn best_candidate(&self) -> Option<usize> {
        let scores: Vec<Option<Score>> = self
            .world
            .borrow()
            .machines
            .iter()
            .map(|machine| machine.score)
            .collect();
        let wanted = self.world.borrow().wanted_primary;
        let flaw = self.world.borrow().flaw;
        let weight = |node: usize| match scores[node] {
            Some(Score::Preference(score)) if flaw != Some(Flaw::NoScores) => {
                Some((wanted == Some(node), score, node))
            }
            _ => None,
        };
        self.active()
            .into_iter()
            .filter(|node| !self.is_away(*node))
            .filter_map(weight)
            .max()
            .map(|(.., node)| node)
    }

    /// `None` if a failure or a lost node ends it early.
    fn transition(&mut self) -> Option<()> {
        let leaving = self.nodes(|node, member| {
            member.instance > Instance::Stopped && (member.has_failed || self.is_away(node))
        });
        let wanted = self.world.borrow().wanted_primary;
        if let Some(primary) = self.promoted() {
            let is_unwilling = self.world.borrow().machines[primary].score == Some(Score::Never);
            let is_moved = wanted
                .is_some_and(|wanted| wanted != primary && self.best_candidate() == Some(wanted));
            let gives_way = is_unwilling || is_moved;
            if gives_way || leaving.contains(&primary) {
                self.demote(primary, leaving.contains(&primary))?;
            }
        }
        for &node in &leaving {
            self.stop(node)?;
            self.notify(None, || Notice::Stopped(vec![node_name(node)]));
        }
        let is_down = |node: usize| self.members[node].instance == Instance::Stopped;
        let manual_tasks: Vec<_> = self
            .world
            .borrow_mut()
            .manual_tasks
            .extract_if(.., |(node, _)| is_down(*node))
            .collect();
        for (node, kind) in manual_tasks {
            self.world.borrow_mut().do_manual_task(node, kind);
        }

        let starting = self.nodes(|node, member| {
            member.instance == Instance::Stopped && !member.is_fenced && !self.is_away(node)
        });
        if !starting.is_empty() {
            self.notify(None, || Notice::Starting);
            for &node in &starting {
                self.members[node].instance = Instance::Running;
                let start = |agent: &SimulatedNode, call: &ActionCall| {
                    procedure::start(agent, call)
                        .and_then(|()| self.confirm(agent, call, Instance::Running))
                };
                self.members[node].has_failed = !self.run(node, "start", Purpose::Change, start);
            }
            self.notify(None, || {
                Notice::Started(starting.iter().copied().map(node_name).collect())
            });
        }
        let candidate = self.best_candidate().filter(|_| self.promoted().is_none());
        self.promote(candidate.filter(|node| !self.members[*node].has_failed)?)
    }

    fn demote(&mut self, node: usize, stop_follows: bool) -> Option<()> {
        let was_primary = self.world.borrow().machines[node].process == Process::Primary;
        let is_async = !self.world.borrow().policy.is_sync;
        self.world
            .borrow_mut()
            .oracle
            .on_stop(node, was_primary || is_async);
        let demote = |agent: &SimulatedNode, call: &ActionCall| match (was_primary, stop_follows) {
            (true, true) => procedure::demote(agent, call, true),
            (true, false) => procedure::demote(agent, call, false).and_then(|()| {
                self.confirm(
                    agent,
                    &ActionCall {
                        primary: PrimaryRole::Vacant,
                        ..call.clone()
                    },
                    Instance::Running,
                )
            }),
            (false, true) => procedure::stop(agent),
            (false, false) => {
                procedure::stop(agent).and_then(|()| procedure::start(agent, &call.for_election()))
            }
        };
        let has_succeeded = self.run(node, "demote", Purpose::Change, demote);
        // After a failed demote, the instance must be stopped before another is promoted.
        if has_succeeded {
            self.members[node].instance = Instance::Running;
            return Some(());
        }
        self.stop(node)?;
        None
    }

    fn stop(&mut self, node: usize) -> Option<()> {
        let has_tools = || self.now() >= self.world.borrow().machines[node].tools_fail_until;
        let had_tools = has_tools();
        let was_last_primary = self.world.borrow().oracle.last_primary == Some(node);
        let is_async = !self.world.borrow().policy.is_sync;
        self.world
            .borrow_mut()
            .oracle
            .on_stop(node, was_last_primary && is_async);
        let has_succeeded = self.run(node, "stop", Purpose::Stop, |agent, _| {
            procedure::stop(agent)
        });
        let is_on_record = has_succeeded && was_last_primary && had_tools && has_tools();
        let world = &mut *self.world.borrow_mut();
        if is_on_record {
            world.oracle.on_last_primary_stopped(&world.policy);
        }
        let machine = &mut world.machines[node];
        if !has_succeeded {
            machine.is_cut_off = !machine.is_off;
            return None;
        }
        machine.score = None;
        self.members[node].instance = Instance::Stopped;
        self.members[node].has_failed = false;
        Some(())
    }

    fn promote(&mut self, node: usize) -> Option<()> {
        self.notify(None, || Notice::Promoting);
        let promote = |agent: &SimulatedNode, call: &ActionCall| {
            procedure::promote(agent, call)
                .and_then(|()| self.confirm(agent, call, Instance::Promoted))
        };
        let has_succeeded = self.run(node, "promote", Purpose::Change, promote);
        let penalty_until = if has_succeeded {
            0
        } else {
            self.now() + PENALTY
        };
        self.members[node] = Member {
            instance: Instance::Promoted,
            has_failed: !has_succeeded,
            penalty_until,
            ..Member::default()
        };
        self.world.borrow_mut().wanted_primary = None;
        self.notify(Some(node), || Notice::Promoted);
        Some(())
    }
}
