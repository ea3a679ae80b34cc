//! Names the failures of a baseline that this check has not come back to, so that none counts as
//! fixed.

use std::collections::HashSet;

use ocfkit_findings::{Finding, FindingId, OWN_TEST, Outcome, Subject};

use super::finished_rule::{FinishedRule, id_of};
use crate::outcome::AttemptResult;
use crate::rule_set::RuleSet;

/// A skipped result for each such failure.
pub fn find(
    rule_set: &RuleSet,
    baseline: &Subject,
    now: &Subject,
    finished_rules: &[FinishedRule],
) -> Vec<Finding> {
    let reported_ids: HashSet<FindingId> = now
        .results
        .iter()
        .map(|finding| finding.id.without_twin())
        .collect();
    let judged_rules: HashSet<&str> = now
        .results
        .iter()
        .filter(|finding| finding.outcome != Outcome::Skip)
        .map(|finding| finding.rule.as_str())
        .collect();
    let is_as_broad = what_ran(rule_set, baseline).is_subset(&what_ran(rule_set, now));

    let mut untried = Vec::new();
    for entry in baseline.results_with(Outcome::Fail) {
        let is_gone = !entry.id.is_empty() && !reported_ids.contains(&entry.id.without_twin());
        if is_gone
            && judged_rules.contains(entry.rule.as_str())
            && !was_tried(entry, finished_rules, is_as_broad)
        {
            untried.push(Finding {
                id: entry.id.without_twin(),
                rule: entry.rule.clone(),
                level: entry.level,
                message: format!(
                    "{} of the baseline was not tried to its end, so it does not count as fixed",
                    entry.id
                ),
                ..Finding::default()
            });
        }
    }
    untried
}

fn was_tried(entry: &Finding, finished_rules: &[FinishedRule], is_as_broad: bool) -> bool {
    let Some(finished) = finished_rules
        .iter()
        .find(|finished| finished.rule.name == entry.rule)
    else {
        // A rule about metadata always sees all of it.
        return entry.rule != OWN_TEST.name;
    };
    let id = entry.id.without_twin();
    // It still fails, and is left out of the report as a repetition of another failure.
    if finished
        .failures()
        .iter()
        .any(|failure| id_of(finished.rule, failure) == id)
    {
        return false;
    }
    // Such a rule finds only what the other rules and the disturbances bring about.
    if finished.rule.judges_earlier_calls() {
        return is_as_broad;
    }
    match id.variation() {
        Some(variation) => {
            finished.run.attempts.result_of(variation) == Some(AttemptResult::Passed)
        }
        None => finished.run.result.is_ok(),
    }
}

/// The names of the disturbances, and of the rules that called the agent.
fn what_ran<'a>(rule_set: &RuleSet, subject: &'a Subject) -> HashSet<&'a String> {
    let mut names: HashSet<&String> = subject.agent.disturbances.iter().collect();
    for finding in subject.results.iter().filter(|finding| finding.is_judged()) {
        if rule_set
            .rule_of(&finding.rule)
            .is_some_and(|rule| !rule.is_lint())
        {
            names.insert(&finding.rule);
        }
    }
    names
}
