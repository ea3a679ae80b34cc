//! Runs each kind of step in a session.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use log::debug;
use ocfkit_ocf::{Action, Op, State};
use ocfkit_sandbox::Exec;

use super::Session;
use crate::call::Call;
use crate::instance::CallRequest;
use crate::machine::MAX_HELPER_LIFETIME;
use crate::sabotage::Sabotage;
use crate::step::Step;
use crate::transcript::RecordedStep;
use crate::transition::{NotifyPhase, Transition};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Session<'_> {
    /// Runs a step. If it calls the agent, returns the main call, without its notifications.
    pub fn run_step(&mut self, step: &Step) -> Result<Option<Call>> {
        let started_at = Instant::now();
        let state_before = self.instance.state;
        let entries_before = self.transcript.entries.len();
        self.transcript.steps.push(RecordedStep {
            step: step.clone(),
            first_entry: entries_before,
        });
        let result = match self.pending_sabotage.take() {
            Some(sabotage) => self.dispatch_under_sabotage(step, sabotage),
            None => self.dispatch(step),
        };
        // An error's text may hold a command and its output, so the log gets none of it.
        debug!(
            "case {}: step {} from {state_before}: {} in {} ms",
            self.case_number,
            step.log_label(),
            if result.is_ok() { "done" } else { "given up" },
            started_at.elapsed().as_millis()
        );
        result
    }

    /// Runs a step that calls the agent.
    pub fn call(&mut self, step: impl Into<Step>) -> Result<Call> {
        self.run_step(&step.into())?
            .context("this step calls no action")
    }

    /// Whether monitor comes to report the state, for an agent that returns before its work is
    /// done.
    pub fn wait_for_state(&mut self, wanted: State) -> Result<bool> {
        self.wait_until(|session| {
            let monitor = session.call(Action::Monitor)?;
            Ok(monitor.reported_state() == Some(wanted))
        })
    }

    /// Asks with growing pauses, for a few seconds, and says whether the condition came to hold.
    pub fn wait_until(&mut self, condition: impl Fn(&mut Self) -> Result<bool>) -> Result<bool> {
        let started_at = Instant::now();
        let mut time_paused = Duration::ZERO;
        let mut pause = FIRST_PAUSE;
        while !condition(self)? {
            // Under emulation, asking takes much of the time that the service needs to get ready.
            let time_waited = if self.fixture.facts().is_emulated {
                time_paused
            } else {
                started_at.elapsed()
            };
            if time_waited + pause > MAX_HELPER_LIFETIME {
                return Ok(false);
            }
            std::thread::sleep(pause);
            time_paused += pause;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(true)
    }

    fn dispatch_under_sabotage(&mut self, step: &Step, sabotage: Sabotage) -> Result<Option<Call>> {
        let active = sabotage.apply(&mut self.machine)?;
        let result = self.dispatch(step);
        let was_untriggered = match &result {
            Ok(Some(call)) => active
                .was_untriggered(&mut self.machine, &sabotage, &call.mock_calls)
                .unwrap_or(false),
            _ => false,
        };
        self.untriggered_sabotage = was_untriggered.then_some(sabotage);
        active.remove(&mut self.machine)?;
        result
    }

    fn dispatch(&mut self, step: &Step) -> Result<Option<Call>> {
        match step {
            Step::Ops(ops) => return self.run_operation(ops).map(Some),
            Step::Probe => return self.run_action(&Action::Probe, None),
            Step::Monitor(depth) => return self.run_action(&Action::Monitor, *depth),
            Step::Validate(level) => return self.run_action(&Action::ValidateAll, *level),
            Step::Action(action) => return self.run_action(action, None),
            Step::Notify { phase, op } => {
                return self.notify_about_peer(*phase, *op);
            }
            Step::Fault(fault) => self.inject_fault(*fault)?,
            Step::Disk { number, fault } => self.inject_disk_fault(*number, *fault)?,
            Step::Sabotage(sabotage) => self.schedule_sabotage(sabotage)?,
            Step::Shell(command) => {
                let execution = self.run_foreign_command(command, Exec::internal)?;
                self.fixture
                    .require_success("the command", command, &execution)?;
            }
            Step::Set { name, value } => {
                self.instance.parameters.insert(name.clone(), value.clone());
                self.record_event(format!("the parameter {name} becomes {value:?}"));
            }
            Step::Resource(name) => self.turn_to(name),
            Step::Clone(kind) => {
                self.instance.make_clone(*kind);
                self.instance.is_ordinary = false;
                self.record_event(format!(
                    "the resource becomes a clone, which is {}",
                    kind.name()
                ));
            }
            Step::Unset(name) => {
                self.instance.parameters.remove(name);
                self.record_event(format!("the parameter {name} is left out"));
            }
        }
        Ok(None)
    }

    fn turn_to(&mut self, name: &str) {
        self.instance.is_ordinary = false;
        self.record_event(format!("now the resource {name}"));
        if self.instance.name == name {
            return;
        }
        let known = self
            .other_instances
            .iter()
            .position(|other| other.name == name);
        let next = match known {
            Some(index) => self.other_instances.remove(index),
            None => self.instance.sibling(name),
        };
        self.other_instances
            .push(std::mem::replace(&mut self.instance, next));
    }

    /// Runs the first of `ops`, between the notifications that Pacemaker would send.
    fn run_operation(&mut self, ops: &[Op]) -> Result<Call> {
        let op = ops[0];
        let progress = self.instance.schedule(ops);
        let transition = &progress.transition;
        let notifies =
            self.instance.is_notified() && !self.options.hanging_actions.contains(&Action::Notify);
        // Only a running instance is notified: so not before its start, and not after its stop.
        if notifies && op != Op::Start {
            let request = self
                .instance
                .notify_request(NotifyPhase::Pre, op, transition);
            self.invoke(request, None)?;
        }
        let interrupt = self.interrupt.take();
        let request = self.instance.operation_request(op, &progress);
        let call = self.invoke(request, interrupt)?;
        self.instance.apply_operation_result(op, &progress, &call);
        if notifies && op != Op::Stop && call.succeeded() {
            let request = self
                .instance
                .notify_request(NotifyPhase::Post, op, transition);
            self.invoke(request, None)?;
        }
        Ok(call)
    }

    fn run_action(&mut self, action: &Action, level: Option<u32>) -> Result<Option<Call>> {
        let request = self.instance.action_request(action, level);
        self.run_request(request)
    }

    fn notify_about_peer(&mut self, phase: NotifyPhase, op: Op) -> Result<Option<Call>> {
        let transition = Transition {
            ops: vec![op],
            is_on_peer: true,
            state_before: self.instance.believed_state,
        };
        let request = self.instance.notify_request(phase, op, &transition);
        self.run_request(request)
    }

    fn run_request(&mut self, request: CallRequest) -> Result<Option<Call>> {
        let call = self.invoke(request, None)?;
        self.instance.apply_action_result(&call);
        Ok(Some(call))
    }

    fn schedule_sabotage(&mut self, sabotage: &Sabotage) -> Result<()> {
        ensure!(
            self.fixture.facts().confined,
            "a command can be made to go wrong only in the sandbox"
        );
        self.pending_sabotage = Some(sabotage.clone());
        self.instance.is_ordinary = false;
        self.record_event(format!(
            "in the next step, `{}` {}",
            sabotage.command(),
            sabotage.fault.phrase()
        ));
        Ok(())
    }
}
