//! Follows a cluster: records its calls and changes, answers fence requests, and notices
//! violations of its invariants.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cib::{Cib, INFINITY};
use ocfkit_cluster::{
    AgentCall, CallResult, Cluster, ClusterStatus, DataClient, FenceRequest, NodeEvent, NodeState,
};
use ocfkit_findings::EventKind;
use ocfkit_ocf::{Action, Code, State};
use ocfkit_source::text::list;

use crate::data::log::DataLog;
use crate::data::workload::Workload;
use crate::options::RunOptions;
use crate::rules::{ACTIVE_TWICE, PROMOTED_TWICE, RECOVERY_ENDS, Violation};
use crate::timeline::{NO_NODE, Timeline};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_FAILURES_PER_STEP: usize = 10;

/// What has happened since the last expectation was met.
#[derive(Default)]
pub struct RecentActivity {
    /// By node, as in `web start 0`. Notifications are left out, and so are probes and monitors
    /// that did not fail.
    pub calls: BTreeMap<String, Vec<String>>,
    pub fenced: BTreeSet<String>,
    /// Those of `fenced` that still had power.
    pub fenced_while_on: BTreeSet<String>,
    /// Why Pacemaker has stopped trying to recover, if it has.
    pub give_up_reason: Option<String>,
    /// What the expectation's command last printed.
    pub command_output: String,
    /// The number of failed calls, by resource.
    failures: BTreeMap<String, usize>,
}

/// A resource on one node.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Instance {
    resource: String,
    node: String,
}

impl Instance {
    fn new(resource: &str, node: &str) -> Self {
        Self {
            resource: resource.into(),
            node: node.into(),
        }
    }
}

struct PendingCall {
    began_at: Instant,
    call: AgentCall,
}

/// A running cluster, with all that has been seen of it.
pub struct ClusterObserver<'a> {
    pub cluster: Cluster,
    /// As of the last [`Self::poll`].
    pub status: ClusterStatus,
    pub recent: RecentActivity,
    pub timeline: Timeline<'a>,
    /// The first violation that has not been reported.
    pub violation: Option<Violation>,
    pub call_count: usize,
    /// Present if the data is checked.
    pub workload: Option<Workload>,
    /// When a call other than a routine monitor last began or ended.
    pub last_activity: Instant,
    pending_calls: Vec<PendingCall>,
    /// What the agent itself last reported.
    reported_states: BTreeMap<Instance, State>,
    /// The code of the last monitor; `None` if that was killed.
    last_monitor_codes: BTreeMap<Instance, Option<i32>>,
    abandoned_fencings: usize,
    has_fencing_failed: bool,
    wants_notifications: bool,
    cib: &'a Cib,
}

impl<'a> ClusterObserver<'a> {
    pub fn new(
        cluster: Cluster,
        started_at: Instant,
        cib: &'a Cib,
        options: &RunOptions<'a>,
    ) -> Self {
        Self {
            cluster,
            status: ClusterStatus::default(),
            recent: RecentActivity::default(),
            timeline: Timeline::new(started_at, options.on_event),
            violation: None,
            call_count: 0,
            workload: None,
            last_activity: started_at,
            pending_calls: Vec::new(),
            reported_states: BTreeMap::new(),
            last_monitor_codes: BTreeMap::new(),
            abandoned_fencings: 0,
            has_fencing_failed: false,
            wants_notifications: options.wants_notifications,
            cib,
        }
    }

    /// Whether an action other than a monitor is in progress.
    pub fn is_busy(&self) -> bool {
        self.pending_calls
            .iter()
            .any(|pending| pending.call.action != Action::Monitor)
    }

    /// Handles the nodes' events for a while, without asking Pacemaker anything.
    pub fn handle_events(&mut self, period: Duration) -> Result<()> {
        let deadline = Instant::now() + period;
        loop {
            let remaining = deadline.saturating_duration_since(Instant::now());
            let Some((at, event)) = self.cluster.events.receive(remaining) else {
                return Ok(());
            };
            self.handle_event(at, event)?;
        }
    }

    /// Handles events for a moment, then updates the status. Returns whether Pacemaker answered.
    pub fn poll(&mut self) -> Result<bool> {
        self.handle_events(POLL_INTERVAL)?;
        let Some(status) = self.cluster.query_status() else {
            return Ok(false);
        };
        self.handle_events(Duration::ZERO)?;
        let now = Instant::now();
        let previous = std::mem::replace(&mut self.status, status);
        self.record_membership_changes(now, &previous);
        self.record_score_changes(now, &previous);
        self.detect_giving_up(now);
        Ok(true)
    }

    fn record_membership_changes(&mut self, now: Instant, previous: &ClusterStatus) {
        if self.status.dc.is_none() {
            return;
        }
        for (node, state) in &self.status.nodes {
            if previous.nodes.get(node) == Some(state) {
                continue;
            }
            let kind = EventKind::Membership;
            let text = format!("is {state}");
            match state {
                NodeState::Joining => {}
                NodeState::Unclean => self.timeline.record_failure(now, node, kind, text),
                _ => self.timeline.record(now, node, kind, text),
            }
        }
    }

    fn record_score_changes(&mut self, now: Instant, previous: &ClusterStatus) {
        let current = &self.status;
        let resources: BTreeSet<&String> = (current.scores.keys())
            .chain(previous.scores.keys())
            .collect();
        for resource in resources {
            for node in current.nodes.keys() {
                let score = current.promotion_score(resource, node);
                if score != previous.promotion_score(resource, node) {
                    let text = format!("{resource} score {}", score.unwrap_or("removed"));
                    self.timeline.record(now, node, EventKind::Score, text);
                }
            }
        }
    }

    fn detect_giving_up(&mut self, now: Instant) {
        let abandoned_before = self.abandoned_fencings;
        // Counting reads all logs, so it waits until there is cause.
        if self.has_fencing_failed {
            self.abandoned_fencings = self.cluster.count_abandoned_fencings();
        }
        if self.recent.give_up_reason.is_some() {
            return;
        }
        let reason = if let Some(id) = resource_banned_everywhere(&self.status) {
            format!("{id} has failed on every node, and runs nowhere")
        } else if let Some(id) = resource_blocked_for_good(&self.status) {
            format!("{id} is blocked")
        } else if self.abandoned_fencings > abandoned_before {
            "Pacemaker has given up fencing".to_owned()
        } else {
            return;
        };
        self.timeline
            .record_failure(now, NO_NODE, EventKind::Membership, reason.clone());
        self.recent.give_up_reason = Some(reason);
    }

    pub fn power_off(&mut self, nodes: &[String]) -> Result<()> {
        self.handle_events(Duration::ZERO)?;
        self.cut_power(nodes)
    }

    fn cut_power(&mut self, nodes: &[String]) -> Result<()> {
        self.reported_states
            .retain(|instance, _| !nodes.contains(&instance.node));
        self.last_monitor_codes
            .retain(|instance, _| !nodes.contains(&instance.node));
        self.pending_calls
            .retain(|pending| !nodes.contains(&pending.call.node));
        self.cluster.power_off(nodes)?;
        for node in nodes {
            self.update_data_log(Instant::now(), |log, time| log.power_lost(time, node));
        }
        Ok(())
    }

    /// Notes that the scenario itself has taken the service down.
    pub fn note_service_down(&mut self, resource: &str, node: &str) {
        self.reported_states.remove(&Instance::new(resource, node));
        self.update_data_log(Instant::now(), |log, time| log.service_died(time, node));
    }

    fn update_data_log(&self, at: Instant, update: impl FnOnce(&mut DataLog, f64)) {
        if let Some(workload) = &self.workload {
            update(&mut workload.log(), workload.seconds_at(at));
        }
    }

    fn handle_event(&mut self, at: Instant, event: NodeEvent) -> Result<()> {
        match event {
            // These were still queued when their node lost power.
            NodeEvent::CallBegan(call) | NodeEvent::CallEnded(call, _)
                if !self.cluster.is_on(&call.node) => {}
            NodeEvent::FenceRequested(request, _) if !self.cluster.is_on(&request.executor) => {}

            NodeEvent::ClientConnected {
                node,
                operation,
                channel,
            } => {
                if let Some(workload) = &self.workload {
                    workload.drive_client(node, operation, DataClient(channel));
                }
            }
            NodeEvent::CallBegan(call) => self.handle_call_begin(at, call),
            NodeEvent::CallEnded(call, result) => self.handle_call_end(at, &call, result.as_ref()),
            NodeEvent::FenceRequested(request, reply) => {
                let is_fenced = self.fence(at, request)?;
                let _ = reply.send(is_fenced);
            }
        }
        Ok(())
    }

    /// Returns whether the target has been fenced.
    fn fence(&mut self, at: Instant, request: FenceRequest) -> Result<bool> {
        let FenceRequest {
            executor,
            target,
            device_error,
        } = request;
        self.last_activity = at;
        let kind = EventKind::Fencing;
        if let Some(error) = device_error {
            log::debug!("{executor} fails to fence {target}");
            let text = format!("{executor} fails to fence it: {error}");
            self.timeline.record_failure(at, &target, kind, text);
            self.has_fencing_failed = true;
            return Ok(false);
        }
        log::debug!("{executor} fences {target}");
        let text = format!("fenced by {executor}");
        self.timeline.record_failure(at, &target, kind, text);
        if self.cluster.is_on(&target) {
            self.recent.fenced_while_on.insert(target.clone());
        }
        self.cut_power(std::slice::from_ref(&target))?;
        self.recent.fenced.insert(target);
        Ok(true)
    }

    fn handle_call_begin(&mut self, at: Instant, call: AgentCall) {
        self.update_data_log(at, |log, time| {
            log.call_began(time, &call.node, &call.action)
        });
        if call.action != Action::Monitor {
            self.last_activity = at;
        }
        self.pending_calls.push(PendingCall { began_at: at, call });
    }

    fn take_pending(&mut self, call: &AgentCall) -> Option<PendingCall> {
        let position = self.pending_calls.iter().position(|pending| {
            pending.call.node == call.node
                && pending.call.resource == call.resource
                && pending.call.action == call.action
        })?;
        Some(self.pending_calls.remove(position))
    }

    /// Without a result, the agent was killed.
    fn handle_call_end(&mut self, at: Instant, call: &AgentCall, result: Option<&CallResult>) {
        let Some(pending) = self.take_pending(call) else {
            return;
        };
        self.call_count += 1;
        let action = &call.action;
        // Pacemaker also kills a monitor just to make way for another action.
        let ended_early = at.saturating_duration_since(pending.began_at) < call.timeout * 3 / 4;
        if *action == Action::Monitor && result.is_none() && ended_early {
            return;
        }

        let code = result.map(|result| result.code);
        let reported = code.map(Code).and_then(State::reported_by);
        let expected = State::reported_by(Code(call.expected_code));
        let succeeded = reported.is_some() && (*action == Action::Probe || reported == expected);
        self.update_data_log(at, |log, time| {
            log.call_ended(time, &call.node, action, succeeded);
        });

        let instance = Instance::new(&call.resource, &call.node);
        let is_noteworthy = match action {
            Action::Monitor => {
                let previous = self.last_monitor_codes.insert(instance.clone(), code);
                previous != Some(code) && code != Some(call.expected_code)
            }
            Action::Notify => true,
            _ => {
                self.last_monitor_codes.remove(&instance);
                true
            }
        };
        if is_noteworthy {
            self.record_call(at, call, result, succeeded);
        }

        let state = match action {
            Action::Monitor | Action::Probe => reported,
            _ if !succeeded => None,
            Action::Start | Action::MigrateFrom => Some(State::Running),
            Action::Promote => Some(State::Promoted),
            Action::Demote => {
                let before = self.reported_states.get(&instance);
                before.map(|state| State::Running.min(*state))
            }
            Action::Stop | Action::MigrateTo => Some(State::Stopped),
            _ => None,
        };
        if let Some(state) = state {
            self.reported_states.insert(instance, state);
            self.check_instance_counts(call);
        }
    }

    fn record_call(
        &mut self,
        at: Instant,
        call: &AgentCall,
        result: Option<&CallResult>,
        succeeded: bool,
    ) {
        let AgentCall {
            node,
            resource,
            action,
            ..
        } = call;
        self.last_activity = at;
        let code = result.map(|result| result.code);

        let is_passed_check = succeeded && matches!(action, Action::Monitor | Action::Probe);
        if *action != Action::Notify && !is_passed_check {
            let code = code.map_or("killed".into(), |code| code.to_string());
            let calls = self.recent.calls.entry(node.clone()).or_default();
            calls.push(format!("{resource} {action} {code}"));
        }

        let is_routine = match action {
            Action::Probe => code == Some(call.expected_code),
            Action::Notify => succeeded && !self.wants_notifications,
            _ => false,
        };
        if !is_routine {
            let text = describe_call(call, result);
            if succeeded {
                self.timeline.record(at, node, EventKind::Call, text);
            } else {
                self.timeline
                    .record_failure(at, node, EventKind::Call, text);
            }
        }

        let failures = self.recent.failures.entry(resource.clone()).or_default();
        *failures += usize::from(!succeeded);
        if *failures > MAX_FAILURES_PER_STEP {
            let message = format!(
                "recovery loops: {resource} has failed more than {MAX_FAILURES_PER_STEP} times \
                 in one step"
            );
            self.violation
                .get_or_insert(Violation::new(&RECOVERY_ENDS, message));
        }
    }

    /// The nodes whose agent reports the resource in this state or a higher one.
    fn nodes_at_least(&self, resource: &str, least: State) -> Vec<&String> {
        self.reported_states
            .iter()
            .filter(|(instance, state)| instance.resource == resource && **state >= least)
            .map(|(instance, _)| &instance.node)
            .collect()
    }

    /// Checks that the call has not left its resource active or promoted on too many nodes.
    fn check_instance_counts(&mut self, call: &AgentCall) {
        let AgentCall { resource, node, .. } = call;
        let Some(index) = self.cib.find_resource(resource) else {
            return;
        };
        let active = self.nodes_at_least(resource, State::Running);
        let promoted = self.nodes_at_least(resource, State::Promoted);
        let mut violation = if promoted.len() > self.cib.promoted_max(index).unwrap_or(usize::MAX) {
            let message = format!("{resource} is promoted on {}", list(promoted));
            Violation::new(&PROMOTED_TWICE, message)
        } else if active.len() > 1 && !self.cib.is_cloned(index) {
            let message = format!("{resource} is active on {}", list(active));
            Violation::new(&ACTIVE_TWICE, message)
        } else {
            return;
        };
        if call.action == Action::Probe {
            violation.message +=
                &format!("; the probe on {node} found it so, as when state outlives a reboot");
        }
        self.violation.get_or_insert(violation);
    }
}

/// A resource whose fail count keeps it from every online node.
fn resource_banned_everywhere(status: &ClusterStatus) -> Option<&String> {
    let is_banned_everywhere = |fail_counts: &BTreeMap<String, i64>| {
        (status.nodes.iter())
            .filter(|(_, state)| **state == NodeState::Online)
            .all(|(node, _)| fail_counts.get(node) >= Some(&INFINITY))
    };
    let mut resources = status.fail_counts.iter();
    let (id, _) = resources.find(|(_, counts)| is_banned_everywhere(counts))?;
    Some(id)
}

/// A blocked resource, unless fencing may yet free it.
fn resource_blocked_for_good(status: &ClusterStatus) -> Option<&String> {
    let mut states = status.nodes.values();
    if states.any(|state| *state == NodeState::Unclean) {
        return None;
    }
    status.blocked.first()
}

/// The call's line on the timeline.
fn describe_call(call: &AgentCall, result: Option<&CallResult>) -> String {
    let resource = &call.resource;
    let action = match &call.notification {
        Some(notification) => format!("notify {notification}"),
        None => call.action.to_string(),
    };
    let Some(result) = result else {
        return format!("{resource} {action} -> killed on timeout");
    };
    let mut text = format!("{resource} {action} -> {}", Code(result.code));
    if result.is_forced {
        text += ", forced";
    }
    if let Some(reason) = &result.exit_reason {
        text += &format!(": {reason}");
    }
    text
}
