//! Shorter ways to a failure.

use ocfkit_driver::Step;
use ocfkit_ocf::Op;

use crate::failure::Failure;

/// The moves that led to a failure: first without the calls that only look or change roles, if there are any, then all.
pub fn scripts(failure: &Failure) -> Vec<Vec<Step>> {
    let whole: Vec<Step> = failure
        .transcript
        .moves_to(failure.transcript.entries.len())
        .cloned()
        .collect();
    let ends_in_stop = whole.last() == Some(&Op::Stop.into());
    let is_spare = |made: &Step| {
        made.action()
            .is_some_and(|it| it.observes() || (ends_in_stop && it.changes_role()))
    };
    let is_needed = |at: usize| {
        let served = if matches!(whole[at], Step::Sabotage(_)) {
            at + 1
        } else {
            at
        };
        served + 1 >= whole.len() || !is_spare(&whole[served])
    };
    let short = (0..whole.len())
        .filter(|at| is_needed(*at))
        .map(|at| whole[at].clone())
        .collect();
    let mut scripts = vec![short, whole];
    scripts.dedup();
    scripts
}
