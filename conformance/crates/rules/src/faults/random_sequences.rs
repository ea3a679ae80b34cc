use std::time::{Duration, Instant};

use crate::conduct::within_timeout;
use crate::faults::{monitor_sees_crash, start_after_crash, start_after_reboot, stop_after_crash};
use crate::life_cycle::{
    demote_when_promoted, probe_when_promoted, probe_when_running, probe_when_stopped,
    promote_when_running, promoted_recovery, reload_keeps_state, start_after_stop,
    start_when_stopped, stop_leaves_nothing, stop_when_running, stop_when_stopped,
};
use crate::prelude::*;
use crate::support::sequences::SequenceModel;

pub static RULE: Rule = Rule {
    name: "random-sequences",
    level: Level::Must,
    summary: "any sequence that Pacemaker can produce follows the state model",
    source: "OCF 1.1, Resource Agent Actions",
    explanation: "Seeded random walks mix the actions, crashes and reboots that a cluster really \
                  produces, to find faults that depend on history. A failing walk is shrunk to \
                  the shortest one that still fails. --explore gives the search more time, and \
                  --seed changes it.",
    builds_on: &[
        &within_timeout::RULE,
        &probe_when_stopped::RULE,
        &start_when_stopped::RULE,
        &probe_when_running::RULE,
        &stop_when_stopped::RULE,
        &stop_when_running::RULE,
        &stop_leaves_nothing::RULE,
        &start_after_stop::RULE,
        &promote_when_running::RULE,
        &probe_when_promoted::RULE,
        &demote_when_promoted::RULE,
        &promoted_recovery::RULE,
        &reload_keeps_state::RULE,
        &monitor_sees_crash::RULE,
        &stop_after_crash::RULE,
        &start_after_crash::RULE,
        &start_after_reboot::RULE,
    ],
    check: Check::Exploration(check),
};

const SEQUENCES_PER_ROUND: u64 = 4;
const FIRST_LENGTH: usize = 20;
/// How many shorter sequences are tried at once.
const SHRINK_BATCH: usize = 8;
const SHRINK_BUDGET: Duration = Duration::from_secs(20);

fn check(context: &RuleContext) -> RuleResult {
    let model = SequenceModel::learn(context)?;
    let deadline = Instant::now() + context.options.explore.unwrap_or_default();
    let mut known_failure = Ok(());
    for round in 0.. {
        let sequences = generate_round(&model, context.options.seed, round);
        let results = context.in_parallel(&sequences, |sequence| {
            context.with_trial(Markers::Allowed, |trial| model.judge(trial, sequence))
        })?;
        for (sequence, result) in sequences.into_iter().zip(results) {
            match &result {
                Err(NotPassed::Failed(failures))
                    if context.is_reported_already(failures.gravest()) =>
                {
                    known_failure = result
                }
                Err(NotPassed::Failed(_)) => confirm_and_shrink(context, &model, &sequence)?,
                _ => result?,
            }
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    known_failure
}

fn generate_round(model: &SequenceModel, seed: u64, round: u64) -> Vec<Experiment> {
    // Later rounds go further, for faults that take long to build up.
    let length = FIRST_LENGTH << round.min(3);
    let first_seed = seed
        .wrapping_mul(1 << 32)
        .wrapping_add(round * SEQUENCES_PER_ROUND);
    (0..SEQUENCES_PER_ROUND)
        .map(|index| model.generate(first_seed.wrapping_add(index), length))
        .collect()
}

/// What does not come again was the machine's doing, or cannot be shown, and so it passes.
fn confirm_and_shrink(
    context: &RuleContext,
    model: &SequenceModel,
    sequence: &Experiment,
) -> RuleResult {
    let mut failure = match model.judge(context, sequence) {
        Err(NotPassed::Failed(failures)) => failures.gravest().clone(),
        other => return other,
    };
    let mut sequence = sequence.clone();
    let deadline = Instant::now() + SHRINK_BUDGET.max(context.options.explore.unwrap_or_default());
    loop {
        sequence.steps.truncate(failure.transcript.steps.len());
        let Some(shorter) = find_shorter(context, model, &sequence, &failure, deadline)? else {
            break;
        };
        sequence = shorter.sequence;
        failure = shorter.failure;
    }
    let circumstances = format!(
        "at the end of a sequence of {} steps",
        failure.transcript.steps.len()
    );
    Err(failure.in_circumstances(&circumstances).into())
}

struct FailingSequence {
    sequence: Experiment,
    failure: Failure,
}

fn find_shorter(
    context: &RuleContext,
    model: &SequenceModel,
    sequence: &Experiment,
    failure: &Failure,
    deadline: Instant,
) -> RuleResult<Option<FailingSequence>> {
    let mut candidates: Vec<Experiment> = sequence
        .with_one_run_cut_out()
        .filter(|candidate| model.allows(candidate))
        .collect();
    candidates.dedup_by(|next, previous| next.steps == previous.steps);
    for batch in candidates.chunks(SHRINK_BATCH) {
        if Instant::now() >= deadline {
            break;
        }
        let results = context.in_parallel(batch, |candidate| model.judge(context, candidate))?;
        for (candidate, result) in batch.iter().zip(results) {
            if let Some(again) = failures_in(result).pop()
                && again.seen == failure.seen
            {
                return Ok(Some(FailingSequence {
                    sequence: candidate.clone(),
                    failure: again,
                }));
            }
        }
    }
    Ok(None)
}
