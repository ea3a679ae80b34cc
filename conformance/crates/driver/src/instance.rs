//! One resource as Pacemaker sees it: its configuration, its state, and so what each call is told.

use std::collections::BTreeMap;

use ocfkit_ocf::metadata::ActionRole;
use ocfkit_ocf::{Action, CloneMode, Op, State};
use ocfkit_stand_ins::SimulatedCluster;

use crate::call::Call;
use crate::environment::{CloneMember, Environment, Notifications, PEER_NODE};
use crate::fixture::Fixture;
use crate::provision::LOG_FILE;
use crate::step::CloneKind;
use crate::transition::{NotifyPhase, Transition, TransitionProgress};

/// For an agent whose metadata suggests none.
const DEFAULT_MONITOR_INTERVAL_MS: u128 = 10_000;

/// A call that is yet to be made.
pub struct CallRequest {
    pub action: Action,
    pub label: String,
    pub environment: Environment,
    /// The depth of a monitor or probe, and otherwise 0.
    pub depth: u32,
}

/// The resource of a session, or this node's instance of it if it is a clone.
#[derive(Clone)]
pub struct Instance<'a> {
    fixture: &'a Fixture,
    mode: CloneMode,
    pub name: String,
    pub clone_number: u32,
    is_globally_unique: bool,
    pub parameters: BTreeMap<String, String>,
    /// The state that the resource is in, as far as is known.
    pub state: State,
    /// The state that Pacemaker would take it to be in.
    pub(crate) believed_state: State,
    /// Whether nothing so far has cast doubt on the state.
    pub is_ordinary: bool,
    progress: Option<TransitionProgress>,
}

impl<'a> Instance<'a> {
    pub(crate) fn new(fixture: &'a Fixture, mode: CloneMode) -> Self {
        Self {
            fixture,
            mode,
            name: fixture.settings.instance().into(),
            clone_number: 0,
            is_globally_unique: false,
            parameters: fixture.settings.parameters.clone(),
            state: State::Stopped,
            believed_state: State::Stopped,
            is_ordinary: true,
            progress: None,
        }
    }

    /// Another resource with the same configuration, which is stopped.
    pub(crate) fn sibling(&self, name: &str) -> Self {
        Self {
            name: name.into(),
            state: State::Stopped,
            believed_state: State::Stopped,
            progress: None,
            ..self.clone()
        }
    }

    /// A promotable clone stays one.
    pub(crate) fn make_clone(&mut self, kind: CloneKind) {
        if self.mode == CloneMode::Plain {
            self.mode = CloneMode::Clone;
        }
        self.is_globally_unique = kind == CloneKind::Unique;
    }

    /// The role whose advertised timeouts and intervals apply.
    pub(crate) fn action_role(&self) -> ActionRole {
        if self.believed_state.is_promoted() {
            ActionRole::Promoted
        } else {
            ActionRole::Other
        }
    }

    pub fn is_notified(&self) -> bool {
        self.fixture.is_notified(self.mode)
    }

    /// What the stand-ins are told.
    pub(crate) fn simulated_cluster(&self) -> SimulatedCluster {
        SimulatedCluster {
            resource: self.name.clone(),
            state: Some(self.believed_state),
            ..self.fixture.simulated_cluster(self.mode, &self.parameters)
        }
    }

    /// Goes on with the transition under way if `ops` is just its next operation, and otherwise
    /// begins a new one.
    pub(crate) fn schedule(&mut self, ops: &[Op]) -> TransitionProgress {
        let first_op = ops[0];
        self.believed_state = first_op.state_before();
        if let Some(progress) = self.progress.take()
            && ops.len() == 1
            && progress.next_op() == Some(first_op)
        {
            return progress;
        }
        let transition = Transition {
            ops: ops.into(),
            is_on_peer: false,
            state_before: first_op.state_before(),
        };
        TransitionProgress {
            transition,
            done: 0,
        }
    }

    /// The call for `op`, which is the next operation of a transition.
    pub(crate) fn operation_request(&self, op: Op, progress: &TransitionProgress) -> CallRequest {
        let mut request = self.base_request(op.action());
        if self.is_notified() {
            self.add_notify_lists(&mut request.environment, &progress.transition);
            if progress.stop_follows() {
                request.label = "demote, stop announced".into();
            }
        }
        request
    }

    pub(crate) fn notify_request(
        &self,
        phase: NotifyPhase,
        op: Op,
        transition: &Transition,
    ) -> CallRequest {
        let mut request = self.base_request(&Action::Notify);
        request.label = format!("notify {phase}-{op}");
        if transition.is_on_peer {
            request.label += " of the peer";
        }
        self.add_notify_lists(&mut request.environment, transition);
        request.environment.add_notification(phase, op);
        request
    }

    /// The call for an action that is no part of a transition. `level` is the check level of a
    /// monitor or of validate-all.
    pub(crate) fn action_request(&self, action: &Action, level: Option<u32>) -> CallRequest {
        let mut request = self.base_request(action);
        if let Some(level) = level {
            request.environment.set("OCF_CHECK_LEVEL", level);
            if action.is_monitor() {
                request.label = format!("{action} at depth {level}");
                request.depth = level;
            } else {
                request.label = format!("{action} at level {level}");
            }
        }
        let environment = &mut request.environment;
        match action {
            Action::Monitor => self.add_monitor_variables(environment, request.depth),
            Action::MigrateTo => {
                environment.set_meta("migrate_source", &self.fixture.node);
                environment.set_meta("migrate_target", PEER_NODE);
            }
            Action::MigrateFrom => {
                environment.set_meta("migrate_source", PEER_NODE);
                environment.set_meta("migrate_target", &self.fixture.node);
            }
            _ => {}
        }
        request
    }

    fn base_request(&self, action: &Action) -> CallRequest {
        let mut environment = Environment::basic(&self.fixture.agent, &self.name);
        let release = self.fixture.settings.pacemaker().release();
        environment.set("OCF_RESKEY_crm_feature_set", release.feature_set);
        if *action == Action::ValidateAll {
            // Only tools call this, and they know of no node or clone.
            environment.remove("LC_ALL");
            environment.set_all([
                ("HA_logfacility", "none"),
                ("PCMK_logfacility", "none"),
                ("HA_debug", "0"),
                ("PCMK_service", "crm_resource"),
            ]);
        } else {
            self.add_executor_variables(&mut environment, action);
        }
        CallRequest {
            action: action.clone(),
            label: action.to_string(),
            environment,
            depth: 0,
        }
    }

    fn add_executor_variables(&self, environment: &mut Environment, action: &Action) {
        let facts = self.fixture.facts();
        let log_file = facts.work_dir.join(LOG_FILE);
        // Outside a sandbox, syslog is the host's.
        let log_facility = if facts.confined { "daemon" } else { "none" };
        let pacemaker = self.fixture.settings.pacemaker();
        environment.add_daemon_variables(&log_file.to_string_lossy(), log_facility, pacemaker);
        let notifications = if self.is_notified() {
            Notifications::Enabled
        } else {
            Notifications::Disabled
        };
        environment.add_clone_variables(self.mode, self.clone_number, notifications);
        if self.is_globally_unique {
            environment.set_meta("globally_unique", true);
            environment.set(
                "OCF_RESOURCE_INSTANCE",
                format!("{}:{}", self.name, self.clone_number),
            );
        }
        environment.set_meta("on_node", &self.fixture.node);
        environment.set_meta("on_node_uuid", 1);
        if *action != Action::Probe {
            environment.set_meta("name", action);
        }
    }

    fn add_monitor_variables(&self, environment: &mut Environment, depth: u32) {
        let metadata = &self.fixture.metadata;
        let advertised = metadata.best_action(&Action::Monitor, self.action_role(), depth);
        let interval_ms = advertised
            .and_then(|monitor| monitor.interval)
            .map_or(DEFAULT_MONITOR_INTERVAL_MS, |interval| interval.as_millis());
        environment.set_meta("interval", interval_ms);
        if self.mode == CloneMode::Promotable && self.believed_state != State::Stopped {
            let role = if self.believed_state.is_promoted() {
                "Promoted"
            } else {
                "Unpromoted"
            };
            environment.set_meta("role", role);
        }
    }

    fn add_notify_lists(&self, environment: &mut Environment, transition: &Transition) {
        let local = CloneMember {
            id: format!("{}:{}", self.name, self.clone_number),
            node: &self.fixture.node,
            state: transition.state_before,
            is_peer: false,
        };
        let peer = CloneMember {
            id: format!("{}:{}", self.name, 1 - self.clone_number),
            node: PEER_NODE,
            state: transition.peer_state_before(),
            is_peer: true,
        };
        environment.add_notify_lists(transition, self.mode, &[local, peer]);
    }

    /// Updates the state from the result of `op`, which was the next operation of a transition.
    pub(crate) fn apply_operation_result(
        &mut self,
        op: Op,
        progress: &TransitionProgress,
        call: &Call,
    ) {
        if call.succeeded() {
            self.believed_state = op.state_after();
            self.progress = Some(TransitionProgress {
                transition: progress.transition.clone(),
                done: progress.done + 1,
            });
            // A demote on the way to a stop does not bring a dead resource back.
            self.state = match self.state {
                State::Stopped if progress.stop_follows() => State::Stopped,
                State::Failed | State::FailedPromoted if progress.stop_follows() => State::Failed,
                _ => op.state_after(),
            };
        } else if self.state == op.state_before() || call.code().is_none() {
            self.state = match op {
                Op::Promote => State::FailedPromoted,
                _ => self.state.failed(),
            };
            self.is_ordinary = false;
        }
    }

    /// Updates the state from the result of an action that is no part of a transition.
    pub(crate) fn apply_action_result(&mut self, call: &Call) {
        if let Some(reported) = call.reported_state()
            && call.action.is_monitor()
            && !self.state.is_failed()
        {
            // After a surprise, the state is in doubt.
            self.is_ordinary &= reported == self.state;
            self.state = reported;
        }
        match call.action {
            Action::Probe => self.believed_state = call.reported_state().unwrap_or(self.state),
            Action::MigrateTo if call.succeeded() => {
                self.state = State::Stopped;
                self.believed_state = State::Stopped;
            }
            Action::MigrateFrom if call.succeeded() => {
                self.state = State::Running;
                self.believed_state = State::Running;
            }
            _ => {}
        }
    }
}
