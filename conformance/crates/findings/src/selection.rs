//! Which rules run.

use std::collections::HashSet;

use anyhow::{Result, bail};
use ocfkit_source::text::{matches, suggestion};

use crate::{Finding, RuleInfo, Subject};

/// Rule names, in which `*` stands for any text.
#[derive(Clone, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

/// Refuses a pattern that matches no rule.
pub fn require_rule(pattern: &str, rules: &[RuleInfo]) -> Result<()> {
    if !rules.iter().any(|rule| matches(pattern, rule.name)) {
        let hint = suggestion(pattern, rules.iter().map(|rule| rule.name));
        bail!(
            "there is no rule {pattern:?}{}",
            if hint.is_empty() {
                "; `ocfkit explain` lists them"
            } else {
                &hint
            }
        );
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

    pub fn runs(&self, rule: &str) -> bool {
        self.picks(rule) && !self.skips(rule)
    }

    /// Applies the selection to results that were made without regard to it.
    pub fn apply(&self, subject: &mut Subject) {
        let mut seen = HashSet::new();
        subject.results.retain(|it| {
            self.picks(&it.rule) && (!self.skips(&it.rule) || seen.insert(it.rule.clone()))
        });
        for finding in subject
            .results
            .iter_mut()
            .filter(|finding| self.skips(&finding.rule))
        {
            let id = finding.rule.clone();
            let rule = finding.rule.clone();
            let message = "skipped on request".into();
            *finding = Finding {
                id,
                rule,
                level: finding.level,
                message,
                ..Finding::default()
            };
        }
        subject.number_twins();
    }
}
