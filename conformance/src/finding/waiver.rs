//! Failures that the user has accepted.

use super::selection::matches;
use super::{Finding, Level, Outcome, RuleInfo, Subject};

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
        self.subject.as_ref().is_none_or(|pattern| matches(pattern, subject))
    }

    fn covers(&self, finding: &Finding) -> bool {
        matches!(finding.outcome, Outcome::Fail | Outcome::Waived)
            && self.id.as_ref().is_none_or(|pattern| matches(pattern, &finding.id))
            && self.containing.as_ref().is_none_or(|text| finding.message.contains(text))
    }

    /// Marks what it covers, and says whether there is any.
    pub fn mark(&self, subjects: &mut [Subject]) -> bool {
        let mut is_used = false;
        for subject in subjects.iter_mut().filter(|subject| self.is_for(&subject.name)) {
            for finding in subject.results.iter_mut().filter(|it| matches(&self.rule, &it.rule) && self.covers(it)) {
                (finding.outcome, finding.waiver, is_used) = (Outcome::Waived, Some(self.reason.clone()), true);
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
            (is_astray || self.is_for(&subject.name))
                && subject.results.iter().any(|it| matches(&self.rule, &it.rule) && it.is_judged())
        };
        let Some(witness) = subjects.iter_mut().find(is_witness).filter(|_| !is_used) else { return };
        let name = self.id.as_ref().unwrap_or(&self.rule);
        let message = match self.subject.as_ref().filter(|_| is_astray) {
            Some(subject) => format!("the waiver of {name} is for {subject:?}, which matches no subject of this run"),
            None => format!("the waiver of {name} no longer applies; its reason was: {}", self.reason),
        };
        match is_astray && !is_whole {
            true => witness.notes.push(message),
            false => {
                witness.results.push(Finding { key: self.rule.clone(), ..STALE_WAIVER.fail(message).about([name]) })
            }
        }
    }
}
