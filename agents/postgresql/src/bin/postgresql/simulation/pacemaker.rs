//! Enough of Pacemaker to drive the agent: monitors, recovery, fencing, and transitions with their notifications.

use std::cell::RefCell;

use ocf_sdk::{Result, Score, State};

use super::history::{Flaw, History};
use super::machine::Process;
use super::node::Agent;
use super::oracle::{ARCHIVE, Monitored, Oracle, PROMOTION};
use super::world::{World, name};
use crate::model::{Action, Policy};
use crate::node::{Call, Gather, Node, Purpose, Role};
use crate::procedure::{self, Notice};

const MONITOR_INTERVAL: u64 = 4000;
const DETECTION: u64 = 5000;
/// How long after the last fault the cluster must be whole again.
const RECOVERY: u64 = 240_000;
/// The SDK lets the peers go first for this long after a failed promotion.
const PENALTY: u64 = 600_000;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Instance {
    #[default]
    Stopped,
    Running,
    Promoted,
}

#[derive(Clone, Default)]
struct Member {
    instance: Instance,
    has_failed: bool,
    is_fenced: bool,
    lost_at: Option<u64>,
    monitored_at: u64,
    penalty_until: u64,
}

struct Pacemaker<'a> {
    world: &'a RefCell<World>,
    members: Vec<Member>,
}

pub fn play(history: &History, is_traced: bool) -> Oracle {
    let world = RefCell::new(World::new(history, is_traced));
    let mut cluster = Pacemaker {
        world: &world,
        members: vec![Member::default(); history.nodes],
    };
    let mut was_owed = false;
    let mut was_spared = false;
    loop {
        cluster.turn();
        let world = &mut *world.borrow_mut();
        let comes_back = |node: &usize| {
            world.machines[*node]
                .away_until
                .max(world.machines[*node].full_until)
                < u64::MAX
        };
        let left: Vec<usize> = (0..history.nodes).filter(comes_back).collect();
        let is_owed = world
            .oracle
            .is_promotion_owed(&world.machines, &left, &world.policy);
        was_owed |= is_owed
            && world
                .oracle
                .last_primary
                .is_some_and(|last| !left.contains(&last));
        was_spared |= is_owed
            && world.primary().is_none()
            && was_owed
            && world.oracle.missing_holders(&left) > 0;
        let is_whole = world.primary().is_some_and(|primary| {
            let Policy {
                is_sync,
                falls_back,
                sync_standbys,
                never_sync,
                ..
            } = &world.policy;
            let synchronous = left
                .iter()
                .filter(|node| **node != primary && !never_sync.contains(&name(**node)));
            let must_wait = *is_sync && !falls_back && synchronous.count() < *sync_standbys;
            let takes_writes = world.oracle.acknowledged_at + 3000 > world.now || must_wait;
            left.contains(&primary)
                && world.followers(primary).len() + 1 == left.len()
                && takes_writes
        });
        let is_over = world.now > world.calm_at + if is_owed { RECOVERY } else { RECOVERY / 4 };
        if is_over && !is_whole && is_owed {
            world.oracle.fail(
                PROMOTION,
                format!(
                    "nodes {left:?} are left, and the primary is {:?}",
                    world.primary()
                ),
            );
        }
        let is_settled = is_whole && world.now > world.calm_at;
        let hole = world
            .primary()
            .filter(|_| is_settled)
            .and_then(|primary| world.hole_in_archive(primary));
        if let Some(file) = hole.as_ref().filter(|_| is_over && is_owed) {
            world.oracle.fail(ARCHIVE, format!("it lacks {}", file.0));
        }
        if is_over || (is_settled && hole.is_none()) || world.oracle.violation.is_some() {
            world.oracle.tally.owed += u64::from(was_owed);
            world.oracle.tally.spared += u64::from(was_spared && history.policy.is_sync);
            world.oracle.tally.refusals += u64::from(world.primary().is_none());
            return std::mem::take(&mut world.oracle);
        }
    }
}

impl Pacemaker<'_> {
    fn now(&self) -> u64 {
        self.world.borrow().now
    }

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
        work: impl FnOnce(&Agent, &Call) -> Result,
    ) -> bool {
        if !self.world.borrow().machines[node].is_reachable() {
            return false;
        }
        let time = if purpose == Purpose::Monitor {
            10_000
        } else {
            60_000
        };
        let primary = match self.promoted() {
            Some(primary) if purpose != Purpose::Monitor || primary == node => {
                Role::At(name(primary))
            }
            _ if purpose == Purpose::Monitor => Role::Unknown,
            _ => Role::Vacant,
        };
        let mut peers: Vec<String> = self
            .active()
            .into_iter()
            .filter(|peer| *peer != node)
            .map(name)
            .collect();
        peers.sort();
        let active_peers = Some(peers);
        let nodes = self.members.len();
        let call = Call {
            primary,
            purpose,
            awaits_streaming: true,
            active_peers,
            nodes,
            time,
            is_electing: false,
        };
        let agent = Agent {
            world: self.world,
            node,
            deadline: self.now() + time,
        };
        let outcome = work(&agent, &call);
        let has_succeeded = outcome.is_ok() && !agent.is_killed();
        let mut world = self.world.borrow_mut();
        if !has_succeeded || purpose != Purpose::Monitor {
            world.trace(node, || {
                format!(
                    "{what} -> {}",
                    outcome
                        .err()
                        .map_or(has_succeeded.to_string(), |it| it.to_string())
                )
            });
        }
        world.machines[node].is_timed_out = false;
        has_succeeded && world.machines[node].is_reachable()
    }

    /// What the SDK does after an effect, and in a monitor.
    fn confirm(&self, agent: &Agent, call: &Call, instance: Instance) -> Result {
        let mut seen = procedure::observe(agent, call, agent.server());
        match (&seen.state, instance) {
            (State::Running | State::Degraded(_), Instance::Running) => {}
            (State::Promoted | State::DegradedPromoted(_), Instance::Promoted) => {}
            (state, _) => return Err(ocf_sdk::Error::attempt(format!("{state:?}"))),
        }
        if call.purpose == Purpose::Monitor {
            let _ = procedure::upkeep(
                &Agent {
                    deadline: agent.now() + call.time / 2,
                    ..*agent
                },
                call,
                &mut seen,
            );
        }
        let is_penalised = matches!(seen.score, Score::Preference(_))
            && self.now() < self.members[agent.node].penalty_until;
        let score = if is_penalised && instance == Instance::Running {
            Score::Preference(0)
        } else {
            seen.score
        };
        if self.world.borrow().machines[agent.node].score != Some(score)
            && score != Score::Unchanged
        {
            self.world
                .borrow_mut()
                .trace(agent.node, || format!("is {:?}", seen.state));
            let _ = agent.act(&Action::Score(name(agent.node), score));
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

    fn turn(&mut self) {
        self.world.borrow_mut().pass(1000);
        self.watch_membership();
        for node in self.nodes(|_, it| {
            it.instance > Instance::Stopped
                && !it.has_failed
                && self.now() >= it.monitored_at + MONITOR_INTERVAL
        }) {
            self.monitor(node);
        }
        if self.members.iter().all(|member| member.lost_at.is_none()) {
            let _ = self.transition();
        }
    }

    fn watch_membership(&mut self) {
        let world = &mut *self.world.borrow_mut();
        for (node, member) in self.members.iter_mut().enumerate() {
            let machine = &mut world.machines[node];
            if member.is_fenced && world.now >= machine.away_until {
                (
                    machine.is_off,
                    machine.is_cut_off,
                    machine.is_timed_out,
                    member.is_fenced,
                ) = (false, false, false, false);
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
        let look = || {
            let world = self.world.borrow();
            let machine = &world.machines[node];
            let is_unguarded = machine.names.is_none();
            (
                machine.process == Process::Primary && world.now >= machine.toolless_until,
                is_unguarded,
                machine.wal.len(),
            )
        };
        let before = look();
        if self.world.borrow().machines[node].own_record.is_some() {
            // Its own executor goes on with the monitors of a node that is cut off.
            let call = Call {
                primary: Role::At(name(node)),
                purpose: Purpose::Monitor,
                time: 10_000,
                ..Call::default()
            };
            let _ = self.confirm(
                &Agent {
                    world: self.world,
                    node,
                    deadline: self.now() + call.time,
                },
                &call,
                instance,
            );
        }
        let has_succeeded = self.run(node, "monitor", Purpose::Monitor, |agent, call| {
            self.confirm(agent, call, instance)
        });
        let after = look();
        (
            self.members[node].has_failed,
            self.members[node].monitored_at,
        ) = (!has_succeeded, self.now());
        if has_succeeded && before.0 && after.0 {
            let world = &mut *self.world.borrow_mut();
            let followers = world.followers(node);
            let is_healthy = followers.iter().all(|it| world.flows(node, *it));
            let seen = Monitored {
                followers,
                is_healthy,
                is_still_unguarded: before.1,
                written: before.2,
            };
            world.oracle.see_monitor(seen, &world.policy);
        }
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
        let leaving = self.nodes(|node, it| {
            it.instance > Instance::Stopped && (it.has_failed || self.is_away(node))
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
            self.notify(None, || Notice::Stopped(vec![name(node)]));
        }
        let is_down = |node: usize| self.members[node].instance == Instance::Stopped;
        let chores: Vec<_> = self
            .world
            .borrow_mut()
            .chores
            .extract_if(.., |(node, _)| is_down(*node))
            .collect();
        chores
            .into_iter()
            .for_each(|(node, kind)| self.world.borrow_mut().do_chore(node, kind));

        let starting = self.nodes(|node, it| {
            it.instance == Instance::Stopped && !it.is_fenced && !self.is_away(node)
        });
        if !starting.is_empty() {
            self.notify(None, || Notice::Starting);
            for &node in &starting {
                self.members[node].instance = Instance::Running;
                let start = |agent: &Agent, call: &Call| {
                    procedure::start(agent, call)
                        .and_then(|()| self.confirm(agent, call, Instance::Running))
                };
                self.members[node].has_failed = !self.run(node, "start", Purpose::Change, start);
            }
            self.notify(None, || {
                Notice::Started(starting.iter().copied().map(name).collect())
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
            .see_stop(node, was_primary || is_async);
        let demote = |agent: &Agent, call: &Call| match (was_primary, stop_follows) {
            (true, true) => procedure::demote(agent, call, true),
            (true, false) => procedure::demote(agent, call, false).and_then(|()| {
                self.confirm(
                    agent,
                    &Call {
                        primary: Role::Vacant,
                        ..call.clone()
                    },
                    Instance::Running,
                )
            }),
            (false, true) => procedure::stop(agent),
            (false, false) => {
                procedure::stop(agent).and_then(|()| procedure::start(agent, &call.electing()))
            }
        };
        let has_succeeded = self.run(node, "demote", Purpose::Change, demote);
        // After a failed demote, the instance must be stopped before another is promoted.
        if has_succeeded {
            self.members[node].instance = Instance::Running;
            return Some(());
        }
        self.stop(node).and(None)
    }

    fn stop(&mut self, node: usize) -> Option<()> {
        let has_tools = || self.now() >= self.world.borrow().machines[node].toolless_until;
        let had_tools = has_tools();
        let was_last_primary = self.world.borrow().oracle.last_primary == Some(node);
        let is_async = !self.world.borrow().policy.is_sync;
        self.world
            .borrow_mut()
            .oracle
            .see_stop(node, was_last_primary && is_async);
        let has_succeeded = self.run(node, "stop", Purpose::Stop, |agent, _| {
            procedure::stop(agent)
        });
        let is_on_record = has_succeeded && was_last_primary && had_tools && has_tools();
        let world = &mut *self.world.borrow_mut();
        if is_on_record {
            world.oracle.see_last_primary_stopped(&world.policy);
        }
        let machine = &mut world.machines[node];
        if !has_succeeded {
            machine.is_cut_off = !machine.is_off;
            return None;
        }
        machine.score = None;
        (self.members[node].instance, self.members[node].has_failed) = (Instance::Stopped, false);
        Some(())
    }

    fn promote(&mut self, node: usize) -> Option<()> {
        self.notify(None, || Notice::Promoting);
        let promote = |agent: &Agent, call: &Call| {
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
