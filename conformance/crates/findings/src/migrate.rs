//! Lets older baselines cover what they did when users stored them.
//!
//! | Form | How to tell | What it needs |
//! |---|---|---|
//! | No ids | [`lacks_ids`] | [`rule_and_key`], [`mark_variations`] |
//! | Not every failure is listed | `lists_every_failure` is unset | [`mark_unlisted`] |
//! | A level has been raised since | The entry's rule and level | [`covers_level`] |

use std::collections::{HashMap, HashSet};

use crate::{Finding, FindingId, Level, Outcome, Subject};

/// The rules that report as `should` some of what was advice.
const RAISED_FROM_ADVICE: [&str; 1] = ["stop-when-validation-fails"];

/// Whether the failure is no graver than its entry, or only because its rule has become stricter.
pub fn covers_level(entry: &Finding, failure: &Finding) -> bool {
    let was_raised =
        failure.level == Level::Should && RAISED_FROM_ADVICE.contains(&entry.rule.as_str());
    entry.level <= failure.level || was_raised
}

pub fn lacks_ids(entries: &[Finding]) -> bool {
    entries.iter().any(|entry| entry.id.is_empty())
}

/// What tells failures apart where there are no ids.
pub fn rule_and_key(finding: &Finding) -> String {
    format!("{}:{}", finding.rule, finding.key)
}

/// An entry without an id or a key covers all failing variations of a rule that calls the agent.
///
/// `unmatched` are the indices of the failures that have no entry of their own.
pub fn mark_variations(entries: &[Finding], results: &mut [Finding], unmatched: &[usize]) {
    let entry_by_rule: HashMap<&str, &Finding> = entries
        .iter()
        .filter(|entry| entry.key.is_empty())
        .map(|entry| (entry.rule.as_str(), entry))
        .collect();
    for &index in unmatched {
        let failure = &mut results[index];
        if !failure.calls.is_empty()
            && let Some(entry) = entry_by_rule.get(failure.rule.as_str())
        {
            failure.known = covers_level(entry, failure);
        }
    }
}

/// Covers what such a report leaves out: a known failure's twins, and all that may follow from it.
pub fn mark_unlisted(earlier: &Subject, results: &mut [Finding]) {
    let passed_rules: HashSet<&str> = earlier
        .results_with(Outcome::Pass)
        .map(|finding| finding.rule.as_str())
        .collect();
    let known_by_id: HashMap<FindingId, Finding> = results
        .iter()
        .filter(|finding| finding.known)
        .map(|finding| (finding.id.clone(), finding.clone()))
        .collect();
    for failure in results {
        if failure.outcome != Outcome::Fail || passed_rules.contains(failure.rule.as_str()) {
            continue;
        }
        let known_cause = failure
            .same_cause_as
            .as_ref()
            .and_then(|id| known_by_id.get(id));
        let may_follow = known_cause.is_some_and(|cause| cause.rule != failure.rule);
        let known_twin = known_by_id.get(&failure.id.without_twin());
        let is_twin =
            failure.site.is_some() && known_twin.is_some_and(|twin| twin.level <= failure.level);
        failure.known |= may_follow || is_twin;
    }
}
