//! Follows a cluster: writes the timeline, works the power switch, and keeps the watches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cib::{Cib, INFINITY};
use ocfkit_cluster::{CallEnding, Client, Cluster, Invocation, Message, Status};
use ocfkit_findings::{RuleInfo, TimelineEvent};
use ocfkit_ocf::{Action, Code, State};
use ocfkit_source::text::list;

use crate::clients::Clients;
use crate::ledger::Ledger;
use crate::rules::{ACTIVE_TWICE, PROMOTED_TWICE, RECOVERY_ENDS};

const POLL: Duration = Duration::from_millis(250);
const MAX_FAILURES: usize = 10;
const MAX_EVENTS: usize = 50_000;

pub type Holder<'a> = &'a (dyn Fn(&[(String, String)]) + Sync);

/// Who is following a scenario.
pub struct Audience<'a> {
    pub on_event: &'a dyn Fn(&TimelineEvent),
    pub wants_notifications: bool,
    /// Is given a shell command for each node at the end, and keeps the cluster up until it returns.
    pub hold: Option<Holder<'a>>,
}

/// What has happened since the last expectation was met.
#[derive(Default)]
pub struct Window {
    /// By node, as in `web start 0`: every call but notifications, probes and monitors that found what they expected.
    pub calls: BTreeMap<String, Vec<String>>,
    pub fenced: BTreeSet<String>,
    /// Those of them that had power.
    pub fenced_alive: BTreeSet<String>,
    pub gave_up: Option<String>,
    /// What the expectation's command last printed.
    pub printed: String,
    failures: BTreeMap<String, usize>,
}

pub struct Observer<'a> {
    pub cluster: Cluster,
    pub status: Status,
    pub window: Window,
    pub timeline: Vec<TimelineEvent>,
    pub alarm: Option<(&'static RuleInfo, String)>,
    pub calls: usize,
    /// If the data is followed.
    pub clients: Option<Clients>,
    /// When a call other than a routine monitor last began or ended.
    pub last_activity: Instant,
    in_flight: Vec<(Instant, Invocation)>,
    /// What each agent last reported, by resource and node.
    states: BTreeMap<(String, String), State>,
    last_monitor: BTreeMap<(String, String), Option<i32>>,
    surrenders: usize,
    fencing_has_failed: bool,
    began: Instant,
    cib: &'a Cib,
    audience: &'a Audience<'a>,
}

impl<'a> Observer<'a> {
    pub fn new(cluster: Cluster, began: Instant, cib: &'a Cib, audience: &'a Audience<'a>) -> Self {
        let status = Default::default();
        let window = Default::default();
        let timeline = Default::default();
        let in_flight = Default::default();
        let states = Default::default();
        let last_monitor = Default::default();
        let last_activity = began;
        Self {
            cluster,
            status,
            window,
            timeline,
            alarm: None,
            calls: 0,
            clients: None,
            last_activity,
            in_flight,
            states,
            last_monitor,
            surrenders: 0,
            fencing_has_failed: false,
            began,
            cib,
            audience,
        }
    }

    pub fn record(&mut self, at: Instant, node: &str, kind: &str, text: String, bad: bool) {
        let seconds = at.saturating_duration_since(self.began).as_millis() as f64 / 1000.0;
        let event = TimelineEvent {
            seconds,
            node: node.into(),
            kind: kind.into(),
            text,
            bad,
        };
        (self.audience.on_event)(&event);
        if self.timeline.len() < MAX_EVENTS {
            self.timeline.insert(
                self.timeline
                    .partition_point(|earlier| earlier.seconds <= seconds),
                event,
            );
        }
    }

    pub fn is_busy(&self) -> bool {
        self.in_flight
            .iter()
            .any(|(_, call)| call.action != Action::Monitor)
    }

    /// Takes in messages for a while, without asking the cluster anything.
    pub fn listen(&mut self, period: Duration) -> Result<()> {
        let deadline = Instant::now() + period;
        while let Some((at, message)) = self
            .cluster
            .switchboard
            .next(deadline.saturating_duration_since(Instant::now()))
        {
            self.take(at, message)?;
        }
        Ok(())
    }

    /// Listens for a moment, then brings the status up to date. Returns whether the cluster answered.
    pub fn tick(&mut self) -> Result<bool> {
        self.listen(POLL)?;
        let Some(status) = self.cluster.status() else {
            return Ok(false);
        };
        self.listen(Duration::ZERO)?;
        let now = Instant::now();
        let old = std::mem::replace(&mut self.status, status.clone());
        for (node, state) in status.nodes.iter().filter(|(node, state)| {
            old.nodes.get(*node) != Some(state)
                && **state != "joining"
                && status.controller.is_some()
        }) {
            self.record(
                now,
                node,
                "membership",
                format!("is {state}"),
                *state == "unclean",
            );
        }
        for resource in status
            .scores
            .keys()
            .chain(old.scores.keys())
            .collect::<BTreeSet<_>>()
        {
            for node in status.nodes.keys() {
                let [before, after] = [&old, &status].map(|status| {
                    status
                        .scores
                        .get(resource)
                        .and_then(|scores| scores.get(node))
                });
                if before != after {
                    let text = format!(
                        "{resource} score {}",
                        after.map_or("removed", String::as_str)
                    );
                    self.record(now, node, "score", text, false);
                }
            }
        }
        let is_banned = |counts: &BTreeMap<String, i64>| {
            status
                .nodes
                .iter()
                .all(|(node, state)| *state != "online" || counts.get(node) >= Some(&INFINITY))
        };
        let banned = status
            .fail_counts
            .iter()
            .find(|(_, counts)| is_banned(counts));
        let banned =
            banned.map(|(id, _)| format!("{id} has failed on every node, and runs nowhere"));
        let awaits_fencing = status.nodes.values().any(|state| *state == "unclean");
        let blocked = status
            .blocked
            .first()
            .filter(|_| !awaits_fencing)
            .map(|id| format!("{id} is blocked"));
        let surrenders = if self.fencing_has_failed {
            self.cluster.fencing_surrenders()
        } else {
            self.surrenders
        };
        let surrender = (surrenders > std::mem::replace(&mut self.surrenders, surrenders))
            .then(|| "Pacemaker has given up fencing".to_owned());
        if let Some(reason) = banned
            .or(blocked)
            .or(surrender)
            .filter(|_| self.window.gave_up.is_none())
        {
            self.record(now, "", "membership", reason.clone(), true);
            self.window.gave_up = Some(reason);
        }
        Ok(true)
    }

    pub fn power_off(&mut self, nodes: &[String]) -> Result<()> {
        self.listen(Duration::ZERO)?;
        self.cut_power(nodes)
    }

    fn cut_power(&mut self, nodes: &[String]) -> Result<()> {
        self.states.retain(|(_, node), _| !nodes.contains(node));
        self.last_monitor
            .retain(|(_, node), _| !nodes.contains(node));
        self.in_flight
            .retain(|(_, call)| !nodes.contains(&call.node));
        self.cluster.power_off(nodes)?;
        nodes
            .iter()
            .for_each(|node| self.enter(Instant::now(), |ledger, at| ledger.power_lost(at, node)));
        Ok(())
    }

    fn enter(&self, at: Instant, entry: impl FnOnce(&mut Ledger, f64)) {
        if let Some(clients) = &self.clients {
            entry(&mut clients.ledger(), clients.seconds(at));
        }
    }

    /// The scenario itself has taken the service down.
    pub fn forget(&mut self, resource: &str, node: &str) {
        self.states.remove(&(resource.into(), node.into()));
        self.enter(Instant::now(), |ledger, at| ledger.service_died(at, node));
    }

    fn take(&mut self, at: Instant, message: Message) -> Result<()> {
        match message {
            Message::Began(call) | Message::Ended(call, _) if !self.cluster.is_on(&call.node) => {}
            Message::Client(node, errand, line) => self
                .clients
                .as_ref()
                .map(|clients| clients.employ(node, errand, Client(line)))
                .unwrap_or_default(),
            Message::Began(call) => {
                self.enter(at, |ledger, at| {
                    ledger.call_began(at, &call.node, &call.action)
                });
                self.last_activity = if call.action == Action::Monitor {
                    self.last_activity
                } else {
                    at
                };
                self.in_flight.push((at, call));
            }
            Message::Ended(call, ending) => self.ended(at, &call, ending),
            Message::Fence { from, .. } if !self.cluster.is_on(&from) => {}
            Message::Fence {
                from,
                target,
                obstacle,
                done,
            } => {
                self.last_activity = at;
                let text = obstacle
                    .as_ref()
                    .map_or(format!("fenced by {from}"), |obstacle| {
                        format!("{from} fails to fence it: {obstacle}")
                    });
                self.record(at, &target, "fencing", text, true);
                self.fencing_has_failed |= obstacle.is_some();
                if obstacle.is_none() {
                    self.window
                        .fenced_alive
                        .extend(self.cluster.is_on(&target).then(|| target.clone()));
                    self.cut_power(std::slice::from_ref(&target))?;
                    self.window.fenced.insert(target);
                }
                let _ = done.send(obstacle.is_none());
            }
        }
        Ok(())
    }

    fn ended(&mut self, at: Instant, call: &Invocation, ending: Option<CallEnding>) {
        let Invocation {
            node,
            resource,
            action,
            ..
        } = call;
        let is_same = |(_, other): &(Instant, Invocation)| {
            (&other.node, &other.resource, &other.action) == (node, resource, action)
        };
        let Some((began, _)) = self
            .in_flight
            .iter()
            .position(is_same)
            .map(|place| self.in_flight.remove(place))
        else {
            return;
        };
        self.calls += 1;
        // Pacemaker also kills a monitor just to make way for another action.
        if *action == Action::Monitor
            && ending.is_none()
            && at.saturating_duration_since(began) < call.timeout * 3 / 4
        {
            return;
        }
        let key = (resource.clone(), node.clone());
        let code = ending.as_ref().map(|ending| ending.code);
        let reported = code.map(Code).and_then(State::reported_by);
        let is_fine = reported.is_some()
            && (*action == Action::Probe || reported == State::reported_by(Code(call.expected)));
        self.enter(at, |ledger, at| {
            ledger.call_ended(at, node, action, is_fine)
        });
        if !matches!(action, Action::Monitor | Action::Notify) {
            self.last_monitor.remove(&key);
        }
        if *action != Action::Monitor
            || (self.last_monitor.insert(key.clone(), code) != Some(code)
                && code != Some(call.expected))
        {
            self.tell(at, call, ending, is_fine);
        }
        let state = match (action, is_fine) {
            (Action::Monitor | Action::Probe, _) => reported,
            (Action::Start | Action::MigrateFrom, true) => Some(State::Running),
            (Action::Promote, true) => Some(State::Promoted),
            (Action::Demote, true) => self
                .states
                .get(&key)
                .map(|state| State::Running.min(*state)),
            (Action::Stop | Action::MigrateTo, true) => Some(State::Stopped),
            _ => None,
        };
        if let Some(state) = state {
            self.states.insert(key, state);
            let finder = (*action == Action::Probe).then(|| {
                format!("; the probe on {node} found it so, as when state outlives a reboot")
            });
            self.count_copies(resource, &finder.unwrap_or_default());
        }
    }

    fn tell(&mut self, at: Instant, call: &Invocation, ending: Option<CallEnding>, is_fine: bool) {
        let Invocation {
            node,
            resource,
            action,
            ..
        } = call;
        self.last_activity = at;
        let is_routine = match action {
            Action::Probe => ending
                .as_ref()
                .is_some_and(|ending| ending.code == call.expected),
            Action::Notify => is_fine && !self.audience.wants_notifications,
            _ => false,
        };
        if *action != Action::Notify
            && !(is_fine && matches!(action, Action::Monitor | Action::Probe))
        {
            let code = ending
                .as_ref()
                .map_or("killed".into(), |ending| ending.code.to_string());
            self.window
                .calls
                .entry(node.clone())
                .or_default()
                .push(format!("{resource} {action} {code}"));
        }
        if !is_routine {
            let result = ending.map_or(
                "killed on timeout".into(),
                |CallEnding {
                     code,
                     reason,
                     forced,
                 }| {
                    let reason = reason
                        .map(|reason| format!(": {reason}"))
                        .unwrap_or_default();
                    format!(
                        "{}{}{reason}",
                        Code(code),
                        if forced { ", forced" } else { "" }
                    )
                },
            );
            let label = call
                .notification
                .as_ref()
                .map_or(action.to_string(), |notification| {
                    format!("notify {notification}")
                });
            self.record(
                at,
                node,
                "call",
                format!("{resource} {label} -> {result}"),
                !is_fine,
            );
        }
        let failures = self.window.failures.entry(resource.clone()).or_default();
        *failures += usize::from(!is_fine);
        if *failures > MAX_FAILURES {
            self.alarm.get_or_insert((
                &RECOVERY_ENDS,
                format!("recovery loops: {resource} has failed more than {MAX_FAILURES} times in one step"),
            ));
        }
    }

    fn count_copies(&mut self, resource: &str, hint: &str) {
        let Some(index) = self.cib.find(resource) else {
            return;
        };
        let own = || self.states.iter().filter(|((id, _), _)| id == resource);
        let at_least = |least: State| {
            Vec::from_iter(own().filter(|it| *it.1 >= least).map(|((_, node), _)| node))
        };
        let active = at_least(State::Running);
        let promoted = at_least(State::Promoted);
        if promoted.len() > self.cib.promoted_max(index).unwrap_or(usize::MAX) {
            self.alarm.get_or_insert((
                &PROMOTED_TWICE,
                format!("{resource} is promoted on {}{hint}", list(promoted)),
            ));
        } else if active.len() > 1 && !self.cib.is_cloned(index) {
            self.alarm.get_or_insert((
                &ACTIVE_TWICE,
                format!("{resource} is active on {}{hint}", list(active)),
            ));
        }
    }
}
