//! Names the failures of a baseline that this check has not come back to, so that none counts as fixed.

use std::collections::HashSet;

use ocfkit_findings::{Finding, OWN_TEST, Outcome, Subject};

use crate::attempts::Fate;
use crate::findings::{Trial, id_of};
use crate::recheck::rule_of;

pub fn among(earlier: &Subject, now: &Subject, trials: &[Trial]) -> Vec<Finding> {
    let reported: HashSet<&str> = now.results.iter().map(Finding::unnumbered_id).collect();
    let judged: HashSet<&str> = now
        .results
        .iter()
        .filter(|it| it.outcome != Outcome::Skip)
        .map(|it| &*it.rule)
        .collect();
    let was_tried =
        |entry: &Finding| match trials.iter().find(|trial| trial.rule.name == entry.rule) {
            Some(trial)
                if trial
                    .failures()
                    .any(|it| id_of(trial.rule, it) == entry.unnumbered_id()) =>
            {
                false
            }
            Some(trial) if trial.rule.is_watch() => is_as_broad(earlier, now),
            Some(trial) => match entry.unnumbered_id().split_once(':') {
                Some((_, varied)) => trial.attempts.fate_of(varied) == Some(Fate::Passed),
                None => Fate::of(&trial.judged) == Fate::Passed,
            },
            // A rule about metadata always sees all of it.
            None => entry.rule != OWN_TEST.name,
        };
    let is_gone =
        |entry: &&Finding| !entry.id.is_empty() && !reported.contains(entry.unnumbered_id());
    let gone = earlier
        .with(Outcome::Fail)
        .filter(|entry| judged.contains(&*entry.rule))
        .filter(is_gone);
    let skip = |entry: &Finding| Finding {
        id: entry.unnumbered_id().into(),
        rule: entry.rule.clone(),
        level: entry.level,
        message: format!(
            "{} of the baseline was not tried to its end, so it does not count as fixed",
            entry.id
        ),
        ..Finding::default()
    };
    gone.filter(|entry| !was_tried(entry)).map(skip).collect()
}

/// A rule that reads calls finds only what the other rules and the disturbances bring about.
fn is_as_broad(earlier: &Subject, now: &Subject) -> bool {
    let ran = |subject: &Subject| -> HashSet<String> {
        let driven = subject
            .results
            .iter()
            .filter(|it| rule_of(&it.rule).is_some_and(|rule| !rule.is_lint()));
        driven
            .filter(|it| it.is_judged())
            .map(|it| &it.rule)
            .chain(&subject.disturbances)
            .cloned()
            .collect()
    };
    ran(earlier).is_subset(&ran(now))
}
