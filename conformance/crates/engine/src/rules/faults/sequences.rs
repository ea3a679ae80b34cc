use std::time::{Duration, Instant};

use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "random-sequences",
    level: Level::Must,
    summary: "any sequence that Pacemaker can produce follows the state model",
    source: "OCF 1.1, Resource Agent Actions",
    explanation: "Seeded random walks mix the actions, crashes and reboots that a cluster really produces, to find \
                  faults that depend on history. A failing walk is shrunk to the shortest one that still fails. \
                  --explore gives the search more time, and --seed changes it.",
    needs: "within-timeout probe-when-stopped start-when-stopped probe-when-running stop-when-stopped \
            stop-when-running stop-leaves-nothing start-after-stop promote-when-running probe-when-promoted \
            demote-when-promoted promoted-recovery reload-keeps-state monitor-sees-crash stop-after-crash \
            start-after-crash start-after-reboot",
    check: Check::Explore(check),
};

const WALKS: u64 = 4;
const LENGTH: usize = 20;
const SHRINK_BUDGET: Duration = Duration::from_secs(20);

fn check(lab: &RuleContext) -> RuleResult {
    let model = Model::of(lab)?;
    let deadline = Instant::now() + lab.options.explore.unwrap_or_default();
    let mut known = Ok(());
    for round in 0.. {
        // Later rounds go further, for faults that take long to build up.
        let length = LENGTH << round.min(3);
        let walks: Vec<Vec<Step>> = (0..WALKS)
            .map(|walk| {
                model.walk(
                    lab.options
                        .seed
                        .wrapping_mul(1 << 32)
                        .wrapping_add(round * WALKS + walk),
                    length,
                )
            })
            .collect();
        for (walk, judged) in walks
            .iter()
            .zip(lab.map(&walks, |walk| model.judge(lab, walk))?)
        {
            match judged {
                Err(NotPassed::Failed(ref failure)) if lab.is_known(failure) => known = judged,
                // What does not come again was the machine's doing, or cannot be shown.
                Err(NotPassed::Failed(_)) => shrink(lab, &model, walk.clone())?,
                other => other?,
            }
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    known
}

fn shrink(lab: &RuleContext, model: &Model, mut walk: Vec<Step>) -> RuleResult {
    let again = model.judge(lab, &walk);
    let Err(NotPassed::Failed(mut failure)) = again else {
        return again;
    };
    let deadline = Instant::now() + SHRINK_BUDGET.max(lab.options.explore.unwrap_or_default());
    'smaller: while Instant::now() < deadline {
        walk.truncate(failure.transcript.moves.len());
        let cuts = (1..walk.len())
            .rev()
            .flat_map(|size| (0..=walk.len() - size).map(move |from| from..from + size));
        let mut candidates: Vec<Vec<Step>> = cuts
            .map(|cut| [&walk[..cut.start], &walk[cut.end..]].concat())
            .filter(|shorter| model.allows(shorter))
            .collect();
        candidates.dedup();
        for batch in candidates
            .chunks(lab.options.jobs())
            .take_while(|_| Instant::now() < deadline)
        {
            for (shorter, judged) in batch
                .iter()
                .zip(lab.map(batch, |shorter| model.judge(lab, shorter))?)
            {
                if let Err(NotPassed::Failed(again)) = judged
                    && again.seen == failure.seen
                {
                    (walk, failure) = (shorter.clone(), again);
                    continue 'smaller;
                }
            }
        }
        break;
    }
    let steps = failure.transcript.moves.len();
    Err(failure
        .given(&format!("at the end of a sequence of {steps} steps"))
        .into())
}
