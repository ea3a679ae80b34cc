//! Plays an experiment in a fresh sandbox.

use std::time::Duration;

use ocfkit_driver::{Call, Step, Transcript};
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_ocf::{Action, State};
use ocfkit_sandbox::{HostObjects, Tracing};

use super::description::{Experiment, Impact};
use super::reach::Reach;
use super::recording::{ObservedCall, Recording};
use crate::context::{Case, RuleContext};
use crate::outcome::{NotPassed, RuleResult};
use crate::paths::PathKind;

impl RuleContext<'_> {
    /// A fresh case that is ready for the experiment's first step.
    pub fn case_for(&self, experiment: &Experiment) -> RuleResult<Case<'_>> {
        let tracing = experiment.needed_tracing();
        if experiment.skips_setup {
            return self.case_without_setup(tracing);
        }
        self.traced_case(State::Stopped, tracing)
    }

    /// Takes the experiment's steps, and returns the case, so that a rule can make and judge
    /// further calls.
    pub fn play(&self, experiment: &Experiment) -> RuleResult<Case<'_>> {
        let mut case = self.case_for(experiment)?;
        case.shorten_waits();
        case.take_steps(&experiment.steps)?;
        Ok(case)
    }

    /// Takes the steps as Pacemaker would, with the witness reading the host after each call.
    ///
    /// It ends as left out if the experiment cannot be brought about here.
    pub fn record(&self, experiment: &Experiment) -> RuleResult<Recording> {
        let waits_for_helpers = self.leaves_only_helpers()?;
        let mut case = self.case_for(experiment)?;
        let foreign = case.begin_witness(self.files_to_watch(experiment))?;
        let initial_objects = if experiment.tracing == Tracing::Usage {
            foreign.clone()
        } else {
            HostObjects::new()
        };
        let mut calls = Vec::new();
        let mut reach = Reach::default();
        let mut start_has_failed = false;
        let mut follows_fault = false;
        for step in &experiment.steps {
            // Pacemaker follows a failed start with a stop.
            if start_has_failed && step.action() != Some(&Action::Stop) {
                continue;
            }
            if waits_for_helpers {
                case.machine.wait_for_helpers()?;
            }
            let is_start = step.action() == Some(&Action::Start);
            case.max_idle = if is_start {
                self.limit_for_start(experiment)
            } else {
                None
            };
            let Some(Answer {
                mut call,
                abandoned,
            }) = take_step(&mut case, step)?
            else {
                follows_fault |= matches!(step, Step::Sabotage(_) | Step::Fault(_));
                case.shorten_waits();
                continue;
            };
            reach.add_call(&call);
            if experiment.tracing != Tracing::Usage {
                forget_trace(&mut call);
            }
            start_has_failed = is_start && !call.succeeded();
            // The tools would not have let this configuration into the cluster.
            let is_refused = call.action == Action::ValidateAll && !call.succeeded();
            calls.push(ObservedCall {
                entry: last_entry_of(&case.transcript, &call.action),
                call,
                host: case.observe_host()?,
                follows_fault,
                abandoned,
            });
            follows_fault = false;
            if is_refused {
                break;
            }
        }
        Ok(Recording {
            experiment: experiment.clone(),
            transcript: case.transcript.clone(),
            calls,
            reach,
            initial_objects,
        })
    }

    fn files_to_watch(&self, experiment: &Experiment) -> Vec<String> {
        let mut files = Vec::new();
        for parameter in &self.first_life_cycle.paths {
            if matches!(parameter.kind, PathKind::File | PathKind::Program) {
                files.push(self.agent.expand(&parameter.path));
            }
        }
        files.extend_from_slice(&experiment.watched_files);
        files
    }

    fn limit_for_start(&self, experiment: &Experiment) -> Option<Duration> {
        if experiment.impact == Impact::Harmless || self.options.deep {
            return None;
        }
        Some(self.first_life_cycle.vain_start())
    }
}

struct Answer {
    call: Call,
    /// Why the call has no result, if ocfkit stopped waiting.
    abandoned: Option<Unjudged>,
}

/// `None` for a step that does not call the agent.
fn take_step(case: &mut Case, step: &Step) -> RuleResult<Option<Answer>> {
    match case.run_step(step).map_err(NotPassed::from) {
        Ok(call) => Ok(call.map(|call| Answer {
            call,
            abandoned: None,
        })),
        Err(NotPassed::Unjudged(why)) if why.cause == UnjudgedCause::Time => {
            let last = case.transcript.calls().next_back();
            Ok(last.map(|(_, call)| Answer {
                call: call.clone(),
                abandoned: Some(why),
            }))
        }
        Err(NotPassed::Unjudged(why)) if why.cause == UnjudgedCause::Settings => {
            NotPassed::left_out(why.reason)
        }
        Err(other) => Err(other),
    }
}

/// A deep check keeps thousands of recordings, so each holds only what an invariant reads.
fn forget_trace(call: &mut Call) {
    call.execution.drop_trace();
    call.touched_paths = Vec::new();
    call.execution_path.visits = Vec::new();
}

fn last_entry_of(transcript: &Transcript, action: &Action) -> usize {
    let last = transcript.calls().rfind(|(_, call)| call.action == *action);
    last.map_or(0, |(index, _)| index)
}
