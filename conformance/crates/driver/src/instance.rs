//! One resource as Pacemaker sees it: how it is configured, what state it is in, and so what each call is told.

use std::collections::BTreeMap;

use ocfkit_ocf::{Action, CloneMode, Op, State};
use ocfkit_stand_ins::SimulatedCluster;

use crate::environment::{PEER, Plan};
use crate::machine::LOG;
use crate::{Call, Environment, Fixture};

/// A call that is yet to be made.
pub(super) struct Request {
    pub action: Action,
    pub label: String,
    pub variables: Environment,
    pub depth: u32,
}

#[derive(Clone)]
pub struct Instance<'a> {
    pub(super) rig: &'a Fixture,
    pub(super) mode: CloneMode,
    pub name: String,
    pub clone_number: u32,
    pub parameters: BTreeMap<String, String>,
    /// The state that the resource is in, as far as is known.
    pub state: State,
    pub(super) believed: State,
    /// Whether nothing so far has cast doubt on the state.
    pub ordinary: bool,
    /// The transition under way, and how many of its operations are done.
    plan: Option<(Plan, usize)>,
}

impl<'a> Instance<'a> {
    pub(super) fn new(rig: &'a Fixture, mode: CloneMode, ordinary: bool) -> Self {
        let name = rig.settings.instance().into();
        let parameters = rig.settings.parameters.clone();
        let state = State::Stopped;
        Self {
            rig,
            mode,
            name,
            clone_number: 0,
            parameters,
            state,
            believed: state,
            ordinary,
            plan: None,
        }
    }

    pub fn is_notified(&self) -> bool {
        self.mode != CloneMode::Plain && self.rig.metadata.advertises(&Action::Notify)
    }

    /// What the stand-ins are told.
    pub(super) fn cluster(&self) -> SimulatedCluster {
        SimulatedCluster {
            resource: self.name.clone(),
            state: Some(self.believed),
            ..self.rig.cluster(self.mode, &self.parameters)
        }
    }

    fn request(&self, action: &Action, label: impl ToString) -> Request {
        let rig = self.rig;
        let pacemaker = self.rig.settings.pacemaker();
        let mut variables = Environment::basic(&rig.agent, &self.name);
        variables.set(
            "OCF_RESKEY_crm_feature_set",
            pacemaker.release().feature_set,
        );
        if *action == Action::ValidateAll {
            // Only tools call this, and they know of no node or clone.
            variables.0.remove("LC_ALL");
            variables.set_all([("HA_logfacility", "none"), ("PCMK_logfacility", "none")]);
            variables.set_all([("HA_debug", "0"), ("PCMK_service", "crm_resource")]);
        } else {
            // Outside a sandbox, syslog is the host's.
            let facility = if rig.facts().confined {
                "daemon"
            } else {
                "none"
            };
            variables.add_daemon(
                &rig.facts().work_dir.join(LOG).to_string_lossy(),
                facility,
                pacemaker,
            );
            variables.add_clone(self.mode, self.clone_number, self.is_notified());
            variables.meta("on_node", &rig.node);
            variables.meta("on_node_uuid", 1);
            if *action != Action::Probe {
                variables.meta("name", action);
            }
        }
        Request {
            action: action.clone(),
            label: label.to_string(),
            variables,
            depth: 0,
        }
    }

    fn announcing(&self, mut request: Request, plan: &Plan) -> Request {
        request.variables.add_lists(
            plan,
            self.mode,
            &self.name,
            self.clone_number,
            &self.rig.node,
        );
        request
    }

    /// Goes on with the transition under way if this is its next operation, and otherwise begins one.
    pub(super) fn plan(&mut self, ops: &[Op]) -> (Plan, usize) {
        self.believed = ops[0].origin();
        match self.plan.take() {
            Some((plan, done)) if ops.len() == 1 && plan.ops.get(done) == Some(&ops[0]) => {
                (plan, done)
            }
            _ => (
                Plan {
                    ops: ops.into(),
                    on_peer: false,
                    before: ops[0].origin(),
                },
                0,
            ),
        }
    }

    pub(super) fn operation(&self, plan: &Plan, done: usize) -> Request {
        let action = plan.ops[done].action();
        let stop_follows = plan.ops[done + 1..].contains(&Op::Stop);
        match self.is_notified() {
            true if stop_follows => {
                self.announcing(self.request(action, "demote, stop announced"), plan)
            }
            true => self.announcing(self.request(action, action), plan),
            false => self.request(action, action),
        }
    }

    pub(super) fn operated(&mut self, plan: &Plan, done: usize, call: &Call) {
        let op = plan.ops[done];
        let stop_follows = plan.ops[done + 1..].contains(&Op::Stop);
        if call.succeeded() {
            (self.believed, self.plan) = (op.goal(), Some((plan.clone(), done + 1)));
            self.state = match self.state {
                State::Stopped if stop_follows => State::Stopped,
                State::Failed | State::FailedPromoted if stop_follows => State::Failed,
                _ => op.goal(),
            };
        } else if self.state == op.origin() || call.code().is_none() {
            self.state = if op == Op::Promote {
                State::FailedPromoted
            } else {
                self.state.failed()
            };
            self.ordinary = false;
        }
    }

    pub(super) fn notification(&self, post: bool, op: Op, plan: &Plan) -> Request {
        let phase = if post { "post" } else { "pre" };
        let whose = if plan.on_peer { " of the peer" } else { "" };
        let mut request = self.announcing(
            self.request(&Action::Notify, format!("notify {phase}-{op}{whose}")),
            plan,
        );
        request.variables.add_notification(post, op);
        request
    }

    /// Any action that is no part of a transition. `level` is that of a monitor or of validate-all.
    pub(super) fn single(&self, action: &Action, level: Option<u32>) -> Request {
        let noun = if action.observes() { "depth" } else { "level" };
        let label = level.map_or(action.to_string(), |level| {
            format!("{action} at {noun} {level}")
        });
        let mut request = Request {
            depth: level.filter(|_| action.observes()).unwrap_or(0),
            ..self.request(action, label)
        };
        let variables = &mut request.variables;
        let node = &*self.rig.node;
        let promoted = self.believed.is_promoted();
        level.inspect(|level| variables.set("OCF_CHECK_LEVEL", level));
        if *action == Action::Monitor {
            let advertised = self
                .rig
                .metadata
                .action(action, promoted, request.depth)
                .and_then(|it| it.interval);
            variables.meta(
                "interval",
                advertised.map_or(10_000, |interval| interval.as_millis()),
            );
            if self.mode == CloneMode::Promotable && self.believed != State::Stopped {
                variables.meta("role", if promoted { "Promoted" } else { "Unpromoted" });
            }
        } else if let Action::MigrateTo | Action::MigrateFrom = action {
            let (source, target) = if *action == Action::MigrateTo {
                (node, PEER)
            } else {
                (PEER, node)
            };
            variables.meta("migrate_source", source);
            variables.meta("migrate_target", target);
        }
        request
    }

    /// Takes in the result of a single action.
    pub(super) fn answered(&mut self, call: &Call) {
        if let Some(reported) = call
            .reports()
            .filter(|_| call.action.observes() && !self.state.is_failed())
        {
            // After a surprise, the state is in doubt.
            self.ordinary &= reported == self.state;
            self.state = reported;
        }
        match call.action {
            Action::Probe => self.believed = call.reports().unwrap_or(self.state),
            Action::MigrateTo if call.succeeded() => {
                (self.state, self.believed) = (State::Stopped, State::Stopped)
            }
            Action::MigrateFrom if call.succeeded() => {
                (self.state, self.believed) = (State::Running, State::Running)
            }
            _ => {}
        }
    }
}
