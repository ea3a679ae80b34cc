//! A rule's description, and the results that it can give.

use ocfkit_source::document::{Document, Flaw};

use crate::{Finding, FindingId, Level, Outcome, Unjudged};

/// What every rule says about itself.
#[derive(Clone, Copy)]
pub struct RuleInfo {
    pub name: &'static str,
    /// The gravest level at which the rule reports.
    pub level: Level,
    /// The requirement, in one line.
    pub summary: &'static str,
    /// The standard or other source that the rule rests on.
    pub source: &'static str,
    pub explanation: &'static str,
}

pub const OWN_TEST: RuleInfo = RuleInfo {
    name: "own-test",
    level: Level::Must,
    summary: "each of the suite's own tests passes",
    source: "The agent's author",
    explanation: "A test is an [[agent.test]] in ocfkit.toml. It runs its steps in a sandbox of its own, and fails at \
                  the first that does not go as it says. `--test NAME` runs one alone.",
};

impl RuleInfo {
    fn result(&self, outcome: Outcome, message: impl Into<String>) -> Finding {
        Finding {
            id: FindingId::new(self.name),
            rule: self.name.into(),
            level: self.level,
            outcome,
            message: message.into(),
            ..Finding::default()
        }
    }

    pub fn pass(&self) -> Finding {
        self.pass_with(self.summary)
    }

    pub fn pass_with(&self, message: impl Into<String>) -> Finding {
        self.result(Outcome::Pass, message)
    }

    pub fn fail(&self, message: impl Into<String>) -> Finding {
        Finding {
            authority: Some(self.source.into()),
            ..self.result(Outcome::Fail, message)
        }
    }

    /// A failure that points at the flaw in its document.
    pub fn fail_at(&self, flaw: Flaw, document: &Document) -> Finding {
        let mut failure = self.fail(&flaw.message).with_id_parts(&flaw.names);
        failure.consequence = flaw.consequence.clone();
        if flaw.has_location() {
            failure.location = Some(document.locate(&flaw.span));
            failure.key = flaw.message;
        }
        failure
    }

    /// The rule is left out by the user's choice, or because another rule failed.
    pub fn skip(&self, reason: impl Into<String>) -> Finding {
        self.result(Outcome::Skip, reason)
    }

    pub fn inapplicable(&self, reason: impl Into<String>) -> Finding {
        Finding {
            inapplicable: true,
            ..self.skip(reason)
        }
    }

    pub fn unjudged(&self, unjudged: Unjudged) -> Finding {
        Finding {
            unjudged: Some(unjudged.cause),
            ..self.skip(unjudged.reason)
        }
    }
}
