//! Which rules run, and which of their failures count.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{Finding, Level, Outcome, Report, RuleInfo, SCHEMA, Subject};
use crate::text::{read_file, suggestion};

const MAX_BASELINE_BYTES: usize = 256 << 20;

pub const STALE_WAIVER: RuleInfo = RuleInfo {
    name: "stale-waiver",
    level: Level::Advice,
    summary: "every waiver still covers a failure",
    source: "ocfkit",
    explanation: "A waiver that outlives its failure would hide the fault's return. Remove it from ocfkit.toml.",
};

/// Rule names, in which `*` stands for any text.
#[derive(Clone, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

pub fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((head, rest)) => name
            .strip_prefix(head)
            .is_some_and(|tail| (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|tail| matches(rest, tail)))),
    }
}

/// Refuses a pattern that matches no rule.
pub fn require_rule(pattern: &str, rules: &[&RuleInfo]) -> Result<()> {
    if !rules.iter().any(|rule| matches(pattern, rule.name)) {
        let hint = suggestion(pattern, rules.iter().map(|rule| rule.name));
        bail!("there is no rule {pattern:?}{}", if hint.is_empty() { "; `ocfkit explain` lists them" } else { &hint });
    }
    Ok(())
}

impl Selection {
    pub fn picks(&self, rule: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|pattern| matches(pattern, rule))
    }

    pub fn skips(&self, rule: &str) -> bool {
        self.skip.iter().any(|pattern| matches(pattern, rule))
    }

    /// Applies the selection to results that were made without regard to it.
    pub fn apply(&self, subject: &mut Subject) {
        subject.results.retain(|finding| self.picks(&finding.rule));
        let mut seen = HashSet::new();
        subject.results.retain(|finding| !self.skips(&finding.rule) || seen.insert(finding.rule.clone()));
        for finding in subject.results.iter_mut().filter(|finding| self.skips(&finding.rule)) {
            *finding =
                Finding { rule: finding.rule.clone(), level: finding.level, ..STALE_WAIVER.skip("skipped on request") };
        }
    }
}

#[derive(Clone)]
pub struct Waiver {
    pub rule: String,
    /// Narrows the waiver to subjects whose name matches.
    pub subject: Option<String>,
    /// Narrows the waiver to failures whose message holds this text.
    pub containing: Option<String>,
    pub reason: String,
}

/// Marks what the waivers cover. A waiver that covers nothing is reported on the first subject that its rule judged.
pub fn waive(subjects: &mut [Subject], waivers: &[Waiver]) {
    for waiver in waivers {
        let (mut first_judged, mut used) = (None, false);
        for (index, subject) in subjects
            .iter_mut()
            .enumerate()
            .filter(|(_, subject)| waiver.subject.as_ref().is_none_or(|pattern| matches(pattern, &subject.name)))
        {
            for finding in subject.results.iter_mut().filter(|finding| matches(&waiver.rule, &finding.rule)) {
                if finding.outcome != Outcome::Skip || finding.inapplicable {
                    first_judged.get_or_insert(index);
                }
                let covered = waiver.containing.as_ref().is_none_or(|text| finding.message.contains(text));
                if covered && matches!(finding.outcome, Outcome::Fail | Outcome::Waived) {
                    (finding.outcome, finding.waiver, used) = (Outcome::Waived, Some(waiver.reason.clone()), true);
                }
            }
        }
        if let Some(index) = first_judged.filter(|_| !used) {
            let message = format!("the waiver of {} no longer applies; its reason was: {}", waiver.rule, waiver.reason);
            subjects[index].results.push(Finding { key: waiver.rule.clone(), ..STALE_WAIVER.fail(message) });
        }
    }
}

/// The subjects of an earlier report, by name.
#[derive(Default)]
pub struct Baseline(HashMap<String, Subject>);

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_file(path, MAX_BASELINE_BYTES)?;
        let parse = || -> Result<Report> {
            #[derive(serde::Deserialize)]
            struct Versioned {
                schema: u32,
            }
            let Versioned { schema } = serde_json::from_str(&text)?;
            ensure!(schema == SCHEMA, "it has schema {schema}, and this ocfkit reads schema {SCHEMA}");
            Ok(serde_json::from_str(&text)?)
        };
        let report = parse().with_context(|| format!("{} is not a JSON report of ocfkit", path.display()))?;
        Ok(Self::of(report.subjects))
    }

    pub fn of(subjects: Vec<Subject>) -> Self {
        Self(subjects.into_iter().map(|subject| (subject.name.clone(), subject)).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Subject> {
        self.0.get(name)
    }

    /// Marks the failures that the baseline has too, and lists those that are gone.
    pub fn compare(&self, subject: &mut Subject) {
        let Some(earlier) = self.get(&subject.name) else {
            return subject.notes.push("the baseline does not have this subject, so every failure is new".into());
        };
        let mut unmatched: HashMap<(&str, &str), Vec<&Finding>> = HashMap::new();
        for finding in earlier.with(Outcome::Fail) {
            unmatched.entry((&finding.rule, &finding.key)).or_default().push(finding);
        }
        let mut judged = HashSet::new();
        let mut known = Vec::new();
        for (index, finding) in subject.results.iter().enumerate() {
            if finding.outcome != Outcome::Skip {
                judged.insert(finding.rule.as_str());
            }
            if matches!(finding.outcome, Outcome::Fail | Outcome::Waived)
                && let Some(old) = unmatched.get_mut(&(&finding.rule, &finding.key)).and_then(Vec::pop)
                && old.level <= finding.level
            {
                known.push(index);
            }
        }
        let mut fixed: Vec<Finding> =
            unmatched.into_values().flatten().filter(|old| judged.contains(old.rule.as_str())).cloned().collect();
        fixed.sort_by(|a, b| (&a.rule, &a.key).cmp(&(&b.rule, &b.key)));
        subject.fixed = fixed;
        for index in known {
            subject.results[index].known = true;
        }
    }
}

/// 1 for a failure that counts, 2 if a subject could not be run, and otherwise 0.
pub fn exit_code(report: &Report, deny: Level) -> u8 {
    let mut failures = report.subjects.iter().flat_map(|subject| subject.with(Outcome::Fail));
    if failures.any(|finding| finding.level <= deny && !finding.known) {
        1
    } else if report.subjects.iter().any(|subject| subject.obstacle.is_some()) {
        2
    } else {
        0
    }
}
