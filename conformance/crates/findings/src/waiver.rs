//! Failures that the user has accepted.

use ocfkit_source::text::matches_wildcard;

use crate::{Finding, Level, Outcome, RuleInfo, Scrubber, Subject};

pub const STALE_WAIVER: RuleInfo = RuleInfo {
    name: "stale-waiver",
    level: Level::Advice,
    summary: "every waiver still covers a failure",
    source: "ocfkit",
    explanation: "A waiver that outlives its failure would hide the fault's return. Remove it from ocfkit.toml.",
};

/// Accepts the failures that match it. `*` stands for any text in the rule, the id and the subject.
#[derive(Clone)]
pub struct Waiver {
    pub rule: String,
    pub id: Option<String>,
    pub subject: Option<String>,
    /// Narrows the waiver to failures whose message holds this text.
    pub containing: Option<String>,
    pub reason: String,
}

/// Whether a run has all the subjects that a waiver can be meant for.
#[derive(Clone, Copy, PartialEq)]
pub enum SubjectsGiven {
    All,
    Partial,
}

impl Waiver {
    pub fn is_for(&self, subject: &str) -> bool {
        self.subject
            .as_ref()
            .is_none_or(|pattern| matches_wildcard(pattern, subject))
    }

    /// A copy without the subject's secrets. An id from an older report may hold one.
    fn masked_for(&self, subject: &Subject) -> Self {
        let scrubber = Scrubber::new(&subject.secrets);
        let interface = subject.agent.interface.as_ref();
        Self {
            id: self
                .id
                .as_deref()
                .map(|id| scrubber.mask_id_text(id, interface)),
            reason: subject.secrets.mask(&self.reason),
            ..self.clone()
        }
    }

    fn covers(&self, finding: &Finding) -> bool {
        let fits_id = |pattern: &String| matches_wildcard(pattern, finding.id.as_str());
        let is_in_message = |text: &String| finding.message.contains(text);
        finding.is_failed_or_waived()
            && matches_wildcard(&self.rule, &finding.rule)
            && self.id.as_ref().is_none_or(fits_id)
            && self.containing.as_ref().is_none_or(is_in_message)
    }

    /// Marks the failures that it covers as waived, and says whether there are any.
    pub fn mark(&self, subjects: &mut [Subject]) -> bool {
        let mut is_used = false;
        for subject in subjects {
            if !self.is_for(&subject.name) {
                continue;
            }
            let waiver = self.masked_for(subject);
            for finding in &mut subject.results {
                if waiver.covers(finding) {
                    finding.outcome = Outcome::Waived;
                    finding.waiver = Some(waiver.reason.clone());
                    is_used = true;
                }
            }
        }
        is_used
    }

    /// Marks what it covers. If that is nothing, it is reported as stale on the first subject that
    /// its rule has judged.
    pub fn apply(&self, subjects: &mut [Subject], given: SubjectsGiven) {
        if self.mark(subjects) {
            return;
        }
        let matches_no_subject = !subjects.iter().any(|subject| self.is_for(&subject.name));
        let can_report_on = |subject: &Subject| {
            self.is_rule_judged_in(subject) && (matches_no_subject || self.is_for(&subject.name))
        };
        let Some(subject) = subjects.iter_mut().find(|subject| can_report_on(subject)) else {
            return;
        };

        let Self { id, reason, .. } = self.masked_for(subject);
        let name = id.as_ref().unwrap_or(&self.rule);
        let message = match &self.subject {
            Some(pattern) if matches_no_subject => format!(
                "the waiver of {name} is for {pattern:?}, which matches no subject of this run"
            ),
            _ => format!("the waiver of {name} no longer applies; its reason was: {reason}"),
        };
        if matches_no_subject && given == SubjectsGiven::Partial {
            subject.notes.push(message);
        } else {
            subject.results.push(Finding {
                key: self.rule.clone(),
                ..STALE_WAIVER.fail(message).with_id_parts([name])
            });
        }
    }

    /// Whether the failure would have shown in the subject, had it been there.
    fn is_rule_judged_in(&self, subject: &Subject) -> bool {
        let results: Vec<&Finding> = subject
            .results
            .iter()
            .filter(|finding| matches_wildcard(&self.rule, &finding.rule))
            .collect();
        results.iter().any(|finding| finding.is_judged())
            && results.iter().all(|finding| finding.unjudged.is_none())
    }
}
