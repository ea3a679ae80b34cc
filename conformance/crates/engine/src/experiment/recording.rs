//! An experiment as it was played, with what the witness saw after each call.

use ocfkit_driver::{BYSTANDER, Call, HostState, Transcript};
use ocfkit_findings::Unjudged;
use ocfkit_ocf::{Action, Op, State};
use ocfkit_sandbox::{HostObjects, ObjectKind};

use super::description::Experiment;
use super::reach::Reach;
use crate::outcome::{Expected, Failure, NotPassed, RuleResult};

/// What stands in an id for a process that was harmed and has no label.
pub const OTHER_PROCESS: &str = "process";

/// The word that tells one innocent process from another, if the command line starts one.
pub fn bystander_label(command: &str) -> Option<&str> {
    let (_, arguments) = command.split_once(&format!("/{BYSTANDER} "))?;
    arguments.split(' ').next()
}

pub struct Recording {
    pub experiment: Experiment,
    pub transcript: Transcript,
    pub calls: Vec<ObservedCall>,
    pub(crate) reach: Reach,
    /// What the host held before the first step. It is kept only where usage is traced.
    pub initial_objects: HostObjects,
}

/// A call, and the host as the witness found it afterwards.
pub struct ObservedCall {
    /// Its place in the transcript.
    pub(super) entry: usize,
    pub call: Call,
    pub host: HostState,
    /// Whether a sabotage or a fault came just before it.
    pub follows_fault: bool,
    /// Why the call has no result, if ocfkit stopped waiting.
    pub abandoned: Option<Unjudged>,
}

impl ObservedCall {
    pub fn is(&self, op: Op) -> bool {
        self.call.action == *op.action()
    }

    pub fn is_successful(&self, op: Op) -> bool {
        self.is(op) && self.call.succeeded()
    }

    /// The healthy state that a probe or monitor reported.
    pub fn reported_state(&self) -> Option<State> {
        if self.call.action.is_monitor() {
            self.call.reported_state()
        } else {
            None
        }
    }

    /// The call, for an invariant that cannot do without its result.
    pub fn answered(&self) -> RuleResult<&Call> {
        match &self.abandoned {
            Some(why) => Err(NotPassed::Unjudged(why.clone())),
            None => Ok(&self.call),
        }
    }
}

impl Recording {
    pub fn first_call(&self, action: &Action) -> Option<&ObservedCall> {
        self.calls
            .iter()
            .find(|observed| observed.call.action == *action)
    }

    /// The call before the one at `index`. For the first call, that is the call itself.
    pub fn call_before(&self, index: usize) -> &ObservedCall {
        &self.calls[index.saturating_sub(1)]
    }

    /// The host as the call at `index` found it, if the step before it was a call too.
    pub fn host_before(&self, index: usize) -> Option<&HostState> {
        let previous = &self.calls[index.checked_sub(1)?];
        let is_adjacent = previous.entry + 1 == self.calls[index].entry;
        is_adjacent.then_some(&previous.host)
    }

    /// The start that succeeded before the call at `index`, if there has been no stop since.
    pub fn start_before(&self, index: usize) -> Option<&ObservedCall> {
        let last = self.calls[..index]
            .iter()
            .rfind(|observed| observed.is(Op::Start) || observed.is(Op::Stop))?;
        last.is_successful(Op::Start).then_some(last)
    }

    /// All that can end the id of a failure in it: an action, or the victim of a harm.
    pub(crate) fn possible_id_endings(&self) -> Vec<String> {
        let mut endings = vec![OTHER_PROCESS.to_owned()];
        for kind in ObjectKind::ALL {
            endings.push(kind.id_word().to_owned());
        }
        for step in &self.experiment.steps {
            if let Some(action) = step.action() {
                endings.push(action.to_string());
            }
            if let Some(label) = bystander_label(&step.to_string()) {
                endings.push(label.to_owned());
            }
        }
        endings
    }

    /// The failure of a call that gave the wrong result. Its id ends in the action.
    pub fn wrong_result(&self, observed: &ObservedCall, expected: impl Into<Expected>) -> Failure {
        let call = &observed.call;
        let message = format!("{} gave {}", call.action, call.result());
        Failure::new(&self.transcript, message, expected, call.result())
            .blaming(call)
            .ending_at(observed.entry)
            .in_variation(&call.action)
            .with_consequence(call.consequence())
    }
}
