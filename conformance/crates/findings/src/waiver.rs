//! Failures that the user has accepted.

use ocfkit_source::text::matches;

use crate::{Finding, Level, Outcome, RuleInfo, Subject};

pub const STALE_WAIVER: RuleInfo = RuleInfo {
    name: "stale-waiver",
    level: Level::Advice,
    summary: "every waiver still covers a failure",
    source: "ocfkit",
    explanation: "A waiver that outlives its failure would hide the fault's return. Remove it from ocfkit.toml.",
};

/// `*` stands for any text in the rule, the id and the subject.
#[derive(Clone)]
pub struct Waiver {
    pub rule: String,
    pub id: Option<String>,
    pub subject: Option<String>,
    /// Narrows the waiver to failures whose message holds this text.
    pub containing: Option<String>,
    pub reason: String,
}

impl Waiver {
    pub fn is_for(&self, subject: &str) -> bool {
        self.subject
            .as_ref()
            .is_none_or(|pattern| matches(pattern, subject))
    }

    /// The same without the subject's secrets, which an id that was copied from an older report may hold.
    fn masked_for(&self, subject: &Subject) -> Self {
        let id = self
            .id
            .as_ref()
            .map(|id| crate::Scrubber(&subject.secrets).mask_id(id, subject.interface.as_ref()));
        Self {
            id,
            reason: subject.secrets.mask(&self.reason),
            ..self.clone()
        }
    }

    fn covers(&self, finding: &Finding) -> bool {
        matches!(finding.outcome, Outcome::Fail | Outcome::Waived)
            && matches(&self.rule, &finding.rule)
            && self
                .id
                .as_ref()
                .is_none_or(|pattern| matches(pattern, &finding.id))
            && self
                .containing
                .as_ref()
                .is_none_or(|text| finding.message.contains(text))
    }

    /// Marks what it covers, and says whether there is any.
    pub fn mark(&self, subjects: &mut [Subject]) -> bool {
        let mut is_used = false;
        for subject in subjects
            .iter_mut()
            .filter(|subject| self.is_for(&subject.name))
        {
            let waiver = self.masked_for(subject);
            for finding in subject
                .results
                .iter_mut()
                .filter(|finding| waiver.covers(finding))
            {
                finding.outcome = Outcome::Waived;
                finding.waiver = Some(waiver.reason.clone());
                is_used = true;
            }
        }
        is_used
    }

    /// Marks what it covers, or else is reported on the first subject that its rule has judged.
    ///
    /// `is_whole` says whether these are all the subjects that it can be meant for.
    pub fn apply(&self, subjects: &mut [Subject], is_whole: bool) {
        let is_used = self.mark(subjects);
        let is_astray = !subjects.iter().any(|subject| self.is_for(&subject.name));
        let is_witness = |subject: &&mut Subject| {
            let of_rule = || {
                subject
                    .results
                    .iter()
                    .filter(|finding| matches(&self.rule, &finding.rule))
            };
            let is_judged = of_rule().any(Finding::is_judged)
                && of_rule().all(|finding| finding.unjudged.is_none());
            is_judged && (is_astray || self.is_for(&subject.name))
        };
        let Some(witness) = subjects.iter_mut().find(is_witness).filter(|_| !is_used) else {
            return;
        };
        let Self { id, reason, .. } = self.masked_for(witness);
        let name = id.as_ref().unwrap_or(&self.rule);
        let message = match self.subject.as_ref().filter(|_| is_astray) {
            Some(subject) => format!(
                "the waiver of {name} is for {subject:?}, which matches no subject of this run"
            ),
            None => format!("the waiver of {name} no longer applies; its reason was: {reason}"),
        };
        match is_astray && !is_whole {
            true => witness.notes.push(message),
            false => witness.results.push(Finding {
                key: self.rule.clone(),
                ..STALE_WAIVER.fail(message).about([name])
            }),
        }
    }
}
