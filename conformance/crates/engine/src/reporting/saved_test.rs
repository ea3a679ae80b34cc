//! Chooses the steps of the own test that `--save` writes for a failure.

use ocfkit_driver::{Call, RecordedStep, Transcript};
use ocfkit_findings::FindingId;

use crate::experiment::{ExpectedResult, Experiment, step_by_id, step_by_id_after};
use crate::first_life_cycle::FirstLifeCycle;
use crate::outcome::Failure;
use crate::rule::Rule;

/// The one disturbance that calls the agent on a node without the set-up.
const CALLS_WITHOUT_SETUP: &str = "gone-means-stopped:set-up:absent";

/// The calls themselves where their results tell all, and otherwise the rule.
pub fn steps_for(
    rule: &Rule,
    failure: &Failure,
    id: &FindingId,
    first_life_cycle: &FirstLifeCycle,
) -> Vec<String> {
    let steps = if rule.judges_earlier_calls() {
        steps_for_earlier_call(rule, failure, id, first_life_cycle)
    } else if rule.is_invariant() {
        None
    } else {
        steps_for_wrong_code(failure, first_life_cycle)
    };
    steps.unwrap_or_else(|| vec![step_by_id(id.as_str())])
}

/// The rule in whose calls this one found the failure.
pub fn other_rule_that_called(rule: &Rule, failure: &Failure) -> Option<&'static str> {
    let maker = failure.transcript.made_by_rule;
    (!maker.is_empty() && maker != rule.name).then_some(maker)
}

fn steps_for_earlier_call(
    rule: &Rule,
    failure: &Failure,
    id: &FindingId,
    first_life_cycle: &FirstLifeCycle,
) -> Option<Vec<String>> {
    let Some(experiment) = savable_experiment(failure, first_life_cycle) else {
        let without_setup = failure
            .transcript
            .skips_setup
            .then_some(CALLS_WITHOUT_SETUP);
        let after = other_rule_that_called(rule, failure).or(without_setup)?;
        return Some(vec![step_by_id_after(id.as_str(), after)]);
    };
    let mut steps = spell(&experiment, &failure.transcript, ExpectedResult::Any);
    // The rest of such an id may quote the line, which a fix changes whether it works or not.
    steps.push(step_by_id(id.rule_and_first_part()));
    Some(steps)
}

fn steps_for_wrong_code(
    failure: &Failure,
    first_life_cycle: &FirstLifeCycle,
) -> Option<Vec<String>> {
    let experiment = savable_experiment(failure, first_life_cycle)?;
    let code = failure.expected.code()?;
    let last_call = call_of_step(&failure.transcript, experiment.steps.len() - 1)?;
    if last_call.gave(code) {
        return None;
    }
    Some(spell(
        &experiment,
        &failure.transcript,
        ExpectedResult::Code(code),
    ))
}

/// `None` unless a test would set the resource up as the check did, and its steps would show the
/// failure.
fn savable_experiment(failure: &Failure, first_life_cycle: &FirstLifeCycle) -> Option<Experiment> {
    let experiment = Experiment::from_replayable(&failure.transcript)?;
    let is_savable = first_life_cycle.has_usual_mode
        && failure.shows_in_run
        && !experiment.skips_setup
        && !experiment.steps.is_empty();
    is_savable.then_some(experiment)
}

/// A call on the way that went wrong may give anything, so that the test fails only at its last
/// step.
fn spell(experiment: &Experiment, transcript: &Transcript, last: ExpectedResult) -> Vec<String> {
    let mut results = Vec::new();
    for index in 0..experiment.steps.len() - 1 {
        let went_well = call_of_step(transcript, index).is_none_or(Call::satisfies_pacemaker);
        results.push(if went_well {
            ExpectedResult::Usual
        } else {
            ExpectedResult::Any
        });
    }
    results.push(last);
    experiment.test_steps(&results)
}

fn call_of_step(transcript: &Transcript, index: usize) -> Option<&Call> {
    let RecordedStep { step, first_entry } = &transcript.steps[index];
    let (_, call) = transcript
        .calls()
        .find(|(entry, call)| entry >= first_entry && Some(&call.action) == step.action())?;
    Some(call)
}
