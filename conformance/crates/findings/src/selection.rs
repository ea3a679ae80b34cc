//! Which rules run.

use std::collections::HashSet;

use anyhow::{Result, bail};
use ocfkit_source::text::{matches_wildcard, suggestion};

use crate::{Finding, FindingId, Outcome, RuleInfo, Subject};

/// Rule names, in which `*` stands for any text.
#[derive(Clone, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

/// Refuses a pattern that matches no rule.
pub fn require_rule(pattern: &str, rules: &[RuleInfo]) -> Result<()> {
    if rules
        .iter()
        .any(|rule| matches_wildcard(pattern, rule.name))
    {
        return Ok(());
    }
    let mut hint = suggestion(pattern, rules.iter().map(|rule| rule.name));
    if hint.is_empty() {
        hint = "; `ocfkit explain` lists them".into();
    }
    bail!("there is no rule {pattern:?}{hint}")
}

impl Selection {
    /// Whether `only` lets the rule in, so that the report lists it.
    pub fn includes(&self, rule: &str) -> bool {
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|pattern| matches_wildcard(pattern, rule))
    }

    pub fn skips(&self, rule: &str) -> bool {
        self.skip
            .iter()
            .any(|pattern| matches_wildcard(pattern, rule))
    }

    pub fn runs(&self, rule: &str) -> bool {
        self.includes(rule) && !self.skips(rule)
    }

    /// Applies the selection to results that were made without regard to it.
    /// A skipped rule keeps one result, which says so.
    pub fn apply(&self, subject: &mut Subject) {
        let mut skipped_rules = HashSet::new();
        for finding in std::mem::take(&mut subject.results) {
            if self.runs(&finding.rule) {
                subject.results.push(finding);
            } else if self.includes(&finding.rule) && skipped_rules.insert(finding.rule.clone()) {
                subject.results.push(skipped_on_request(finding));
            }
        }
        subject.number_twins();
    }
}

fn skipped_on_request(finding: Finding) -> Finding {
    Finding {
        id: FindingId::new(&finding.rule),
        rule: finding.rule,
        level: finding.level,
        outcome: Outcome::Skip,
        message: "skipped on request".into(),
        ..Finding::default()
    }
}
