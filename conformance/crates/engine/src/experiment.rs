//! One disturbance played on one fresh machine, with what the witness saw after each call.

use std::time::Duration;

use ocfkit_driver::{BYSTANDER, Call, HostState, Step, Transcript, TranscriptEntry};
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_ocf::{Action, Op, State};
use ocfkit_sandbox::{HostObjects, ObjectKind, Tracing};

use crate::disturbance::{Disturbance, Tolerance};
use crate::failure::{Failure, NotPassed, RuleResult};
use crate::lab::RuleContext;
use crate::paths::Leads;

/// A start that may fail, and has taken this long and thrice its usual time, waits for what will not come.
const VAIN_START: Duration = Duration::from_secs(3);

/// The cause that invariants share when an agent misreports its state, so that one call is reported once.
pub const FALSE_WORD: &str = "a false word";

/// The victim of a harm, if it is a process without a label.
pub const OTHER_PROCESS: &str = "process";

/// The word that tells one innocent process from another, if the command line starts one.
pub fn bystander_label(command: &str) -> Option<&str> {
    let (_, arguments) = command.split_once(&format!("/{BYSTANDER} "))?;
    arguments.split(' ').next()
}

pub struct ExperimentRun {
    pub disturbance: Disturbance,
    pub transcript: Transcript,
    pub steps: Vec<ObservedCall>,
    /// What the host held before it began.
    pub foreign: HostObjects,
}

pub struct ObservedCall {
    /// Its place in the transcript.
    entry: usize,
    pub call: Call,
    pub sight: HostState,
    /// Whether a command was made to go wrong in it.
    pub is_sabotaged: bool,
    /// Why the call has no result, if ocfkit stopped waiting.
    pub abandoned: Option<Unjudged>,
}

impl ObservedCall {
    pub fn is(&self, op: Op) -> bool {
        self.call.action == *op.action()
    }

    pub fn achieved(&self, op: Op) -> bool {
        self.is(op) && self.call.succeeded()
    }

    /// The healthy state that a probe or monitor reported.
    pub fn reports(&self) -> Option<State> {
        self.call.reports().filter(|_| self.call.action.observes())
    }

    /// The call, for an invariant that cannot do without its result.
    pub fn answered(&self) -> RuleResult<&Call> {
        self.abandoned
            .clone()
            .map_or(Ok(&self.call), |why| Err(NotPassed::Unjudged(why)))
    }
}

impl ExperimentRun {
    /// Ends as left out if the disturbance cannot be brought about here.
    pub fn run(lab: &RuleContext, disturbance: Disturbance) -> RuleResult<Self> {
        let tracing = if disturbance.is_followed {
            Tracing::Use
        } else {
            Tracing::Commands
        };
        let mut case = if disturbance.is_unprepared {
            lab.unprepared_case()
        } else {
            lab.traced_case(State::Stopped, tracing)
        }?;
        let inputs = lab
            .survey
            .paths
            .iter()
            .filter(|it| matches!(it.leads, Leads::File | Leads::Program));
        let watched = inputs
            .map(|input| lab.expand(&input.path))
            .chain(disturbance.watched.iter().cloned());
        let foreign = case.begin_witness(watched.collect())?.clone();
        let usual_start = lab
            .survey
            .call(&Action::Start)
            .map(|call| call.outcome.elapsed)
            .unwrap_or_default();
        let may_fail = disturbance.kind != Tolerance::Harmless && !lab.options.deep;
        let mut steps = Vec::new();
        let mut has_failed = false;
        let mut is_sabotaged = false;
        for made in &disturbance.moves {
            // Pacemaker follows a failed start with a stop.
            if has_failed && made.action() != Some(&Action::Stop) {
                continue;
            }
            let is_start = made.action() == Some(&Action::Start);
            case.give_up_after = (is_start && may_fail).then(|| VAIN_START.max(3 * usual_start));
            let (call, abandoned) = match case.make(made).map_err(NotPassed::from) {
                Ok(call) => (call, None),
                Err(NotPassed::Unjudged(why)) if why.hindrance == UnjudgedCause::Time => (
                    case.transcript
                        .calls()
                        .next_back()
                        .map(|(_, call)| call.clone()),
                    Some(why),
                ),
                Err(NotPassed::Unjudged(why)) if why.hindrance == UnjudgedCause::Settings => {
                    return NotPassed::left_out(why.reason);
                }
                Err(halt) => return Err(halt),
            };
            let Some(mut call) = call else {
                is_sabotaged |= matches!(made, Step::Sabotage(_) | Step::Fault(_));
                case.expect_trouble();
                continue;
            };
            if !disturbance.is_followed {
                call.outcome.drop_trace();
                (call.touched, call.trail.visits) = Default::default();
            }
            let is_it = |entry: &TranscriptEntry| matches!(entry, TranscriptEntry::Call(it) if it.action == call.action);
            let entry = case
                .transcript
                .entries
                .iter()
                .rposition(is_it)
                .unwrap_or_default();
            has_failed = is_start && !call.succeeded();
            // The tools would not have let it into the cluster.
            let is_refused = call.action == Action::ValidateAll && !call.succeeded();
            steps.push(ObservedCall {
                entry,
                call,
                sight: case.look()?,
                is_sabotaged: std::mem::take(&mut is_sabotaged),
                abandoned,
            });
            if is_refused {
                break;
            }
        }
        Ok(Self {
            disturbance,
            transcript: case.transcript.clone(),
            steps,
            foreign,
        })
    }

    /// The step of a start that succeeded, if there is one before the step at `index` and no stop since.
    pub fn started_before(&self, index: usize) -> Option<&ObservedCall> {
        let last = self.steps[..index]
            .iter()
            .rfind(|step| step.is(Op::Start) || step.is(Op::Stop));
        last.filter(|step| step.achieved(Op::Start))
    }

    /// What can end the id of a failure in it: an action, or the victim of a harm.
    pub fn last_words(&self) -> Vec<String> {
        let actions = self
            .disturbance
            .moves
            .iter()
            .filter_map(Step::action)
            .map(Action::to_string);
        let commands = self.disturbance.moves.iter().map(Step::to_string);
        let bystanders = commands.filter_map(|command| bystander_label(&command).map(String::from));
        let victims = ObjectKind::ALL
            .map(ObjectKind::word)
            .into_iter()
            .chain([OTHER_PROCESS])
            .map(String::from);
        actions.chain(bystanders).chain(victims).collect()
    }

    /// The call gave what it should not have, as `but` goes on to say.
    pub fn failure(
        &self,
        step: &ObservedCall,
        but: &str,
        expected: impl Into<String>,
        seen: impl Into<String>,
    ) -> Failure {
        let message = format!("{} gave {}{but}", step.call.action, step.call.result());
        let failure = Failure::new(&self.transcript, message, expected, seen)
            .blaming(&step.call)
            .up_to(step.entry);
        Failure {
            varied: vec![step.call.action.to_string()],
            ..failure.causing(step.call.consequence())
        }
    }
}
