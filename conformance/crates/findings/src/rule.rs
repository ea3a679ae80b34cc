//! A rule's description, and the results that it can give.

use ocfkit_source::document::{Document, Flaw};

use crate::{Finding, Level, Outcome, Unjudged};

/// What every rule says about itself.
#[derive(Clone, Copy)]
pub struct RuleInfo {
    pub name: &'static str,
    /// The gravest level at which the rule reports.
    pub level: Level,
    /// The requirement, in one line.
    pub summary: &'static str,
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
        let id = self.name.into();
        let rule = self.name.into();
        let message = message.into();
        Finding {
            id,
            rule,
            level: self.level,
            outcome,
            message,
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

    pub fn fail_at(&self, flaw: Flaw, document: &Document) -> Finding {
        let place = (flaw.span != Flaw::NOWHERE).then(|| document.place(&flaw.span));
        let key = place
            .as_ref()
            .map(|_| flaw.message.clone())
            .unwrap_or_default();
        Finding {
            place,
            key,
            ..self.fail(flaw.message).about(flaw.names)
        }
    }

    /// The rule is left out by the user's choice, or another's failure stands for it.
    pub fn skip(&self, reason: impl Into<String>) -> Finding {
        self.result(Outcome::Skip, reason)
    }

    pub fn inapplicable(&self, reason: impl Into<String>) -> Finding {
        Finding {
            inapplicable: true,
            ..self.skip(reason)
        }
    }

    pub fn unjudged(&self, why: Unjudged) -> Finding {
        Finding {
            unjudged: Some(why.hindrance),
            ..self.skip(why.reason)
        }
    }
}
