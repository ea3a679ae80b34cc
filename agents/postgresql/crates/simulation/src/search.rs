//! Playing many histories, and shrinking one that fails.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::history::{FaultHistory, Flaw};
use crate::oracle::{self, Tally, Violation};
use crate::play::play;

fn shrink(mut history: FaultHistory, violation: &Violation) -> FaultHistory {
    let still_fails = |candidate: &FaultHistory| {
        play(candidate, false)
            .violation
            .is_some_and(|found| found.rule == violation.rule)
    };
    while let Some(simpler) = history.simpler().into_iter().find(still_fails) {
        history = simpler;
    }
    history
}

/// Plays the histories on every core, until one fails.
fn search(
    seeds: std::ops::Range<u64>,
    flaw: Option<Flaw>,
) -> std::result::Result<Tally, (Box<FaultHistory>, Violation)> {
    let next = AtomicU64::new(seeds.start);
    let total = Mutex::new(Tally::default());
    let found_failures = Mutex::new(Vec::new());
    let work = || {
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= seeds.end {
                break;
            }
            let history = FaultHistory {
                flaw,
                ..FaultHistory::generate(seed)
            };
            let oracle = play(&history, false);
            total.lock().unwrap().add(&oracle.tally);
            if let Some(violation) = oracle.violation {
                next.store(seeds.end, Ordering::Relaxed);
                found_failures.lock().unwrap().push((history, violation));
            }
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(work);
        }
    });
    let failures = found_failures.into_inner().unwrap();
    let first_failure = failures.into_iter().min_by_key(|(history, _)| history.seed);
    match first_failure {
        Some((history, violation)) => Err((Box::new(shrink(history, &violation)), violation)),
        None => Ok(total.into_inner().unwrap()),
    }
}

#[test]
fn no_history_breaks_a_promise() {
    let number = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |value| value.parse().unwrap())
    };
    let first = number("SIMULATION_SEED", 0);
    let count = number("SIMULATION_HISTORIES", 2000);
    let tally = search(first..first + count, None).unwrap_or_else(|(history, _)| {
        let oracle = play(&history, true);
        panic!(
            "{}\n\n{history}\n{}",
            oracle.trace.join("\n"),
            oracle.violation.unwrap()
        );
    });
    println!("{count} histories: {tally:?}");
    // Histories in which little happens would prove little.
    let Tally {
        promotions,
        refusals,
        rewinds,
        copies,
        lapses,
        owed,
        fallbacks,
        spared,
        floors,
        pushes,
    } = tally;
    let common = [
        promotions, refusals, rewinds, copies, lapses, owed, fallbacks, floors, pushes,
    ];
    assert!(count < 1000 || (common.iter().all(|seen| *seen > count / 50) && spared > count / 500));
}

#[test]
fn each_promise_can_fail_and_its_history_shrinks() {
    let flaws = [
        (Flaw::NoFencing, oracle::ONE_WRITER),
        (Flaw::LyingDisks, oracle::NO_LOSS),
        (Flaw::NoScores, oracle::PROMOTION),
    ];
    for (flaw, rule) in flaws {
        let (history, violation) = search(0..2000, Some(flaw)).unwrap_err();
        assert_eq!(violation.rule, rule, "{history}");
        assert!(history.faults.len() <= 3, "{history}");
    }
}

#[test]
fn rare_histories_keep_the_promises() {
    let restored_onto_a_full_volume = 91167;
    let emptied_while_the_tools_fail = 110436;
    let restored_and_followed_by_no_candidate = 135754;
    for seed in [
        restored_onto_a_full_volume,
        emptied_while_the_tools_fail,
        restored_and_followed_by_no_candidate,
    ] {
        let history = FaultHistory::generate(seed);
        assert!(play(&history, false).violation.is_none(), "{history}");
    }
}
