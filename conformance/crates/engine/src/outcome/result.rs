//! The result of a rule, and how the results of several variations become one.

use ocfkit_driver::ActionHangs;
use ocfkit_findings::{Level, Unjudged, UnjudgedCause};
use ocfkit_ocf::Action;

use super::failure::Failure;

/// `Ok` is a pass. An error that a rule passes on with `?` is never the agent's fault, and never
/// green.
pub type RuleResult<T = ()> = Result<T, NotPassed>;

#[derive(Clone)]
pub enum NotPassed {
    /// The agent breaks the rule.
    Failed(Failures),
    /// The rule applies, and something that is not the agent kept it from a result.
    Unjudged(Unjudged),
    /// An action that the rule relies on does not work. Unless another rule reports that, this one
    /// is unjudged.
    Blocked { by: Action, reason: String },
    /// The rule needs something that the user has not chosen, such as the sandbox.
    LeftOut(String),
    /// The agent has nothing that the rule is about.
    Inapplicable(String),
}

/// The failures of one rule.
#[derive(Clone)]
pub struct Failures {
    /// The gravest comes first, and there is at least one.
    all: Vec<Failure>,
    /// Why yet another variation came to no result.
    pub unjudged: Option<Unjudged>,
}

impl Failures {
    pub fn gravest(&self) -> &Failure {
        &self.all[0]
    }

    pub fn all(&self) -> &[Failure] {
        &self.all
    }

    fn absorb(&mut self, result: RuleResult) {
        let (failures, unjudged) = match result {
            Err(NotPassed::Failed(other)) => (other.all, other.unjudged),
            Err(NotPassed::Unjudged(why)) => (Vec::new(), Some(why)),
            _ => return,
        };
        if self.unjudged.is_none() {
            self.unjudged = unjudged;
        }
        for failure in failures {
            if !self
                .all
                .iter()
                .any(|known| known.has_same_identity(&failure))
            {
                self.all.push(failure);
            }
        }
    }
}

impl NotPassed {
    pub fn inapplicable<T>(reason: impl Into<String>) -> RuleResult<T> {
        Err(Self::Inapplicable(reason.into()))
    }

    pub fn left_out<T>(reason: impl Into<String>) -> RuleResult<T> {
        Err(Self::LeftOut(reason.into()))
    }

    pub fn blocked<T>(by: &Action, reason: impl Into<String>) -> RuleResult<T> {
        Err(Self::Blocked {
            by: by.clone(),
            reason: reason.into(),
        })
    }

    /// What the user gave, such as a command or a test, cannot be used.
    pub fn bad_settings(reason: impl Into<String>) -> Self {
        Self::Unjudged(UnjudgedCause::Settings.because(reason))
    }

    pub(crate) fn is_unjudged_for(&self, cause: UnjudgedCause) -> bool {
        matches!(self, Self::Unjudged(why) if why.cause == cause)
    }
}

impl From<anyhow::Error> for NotPassed {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(ActionHangs(action)) => Self::Blocked {
                by: action.clone(),
                reason: error.to_string(),
            },
            None => Self::Unjudged(error.into()),
        }
    }
}

impl From<Failure> for NotPassed {
    fn from(failure: Failure) -> Self {
        Self::Failed(Failures {
            all: vec![failure],
            unjudged: None,
        })
    }
}

/// Which of several results speaks for all. The first variant wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Failed(Option<Level>),
    Unjudged,
    Blocked,
    LeftOut,
    Passed,
    Inapplicable,
}

fn precedence(result: &RuleResult) -> Precedence {
    match result {
        Err(NotPassed::Failed(failures)) => Precedence::Failed(failures.gravest().level),
        Err(NotPassed::Unjudged(_)) => Precedence::Unjudged,
        Err(NotPassed::Blocked { .. }) => Precedence::Blocked,
        Err(NotPassed::LeftOut(_)) => Precedence::LeftOut,
        Ok(()) => Precedence::Passed,
        Err(NotPassed::Inapplicable(_)) => Precedence::Inapplicable,
    }
}

/// Makes one result of several: all their failures, or else the first that leaves something open.
///
/// No results at all make the rule inapplicable.
pub fn combine(results: impl IntoIterator<Item = RuleResult>) -> RuleResult {
    let mut results: Vec<RuleResult> = results.into_iter().collect();
    results.sort_by_key(precedence);
    let mut results = results.into_iter();
    match results.next() {
        None => NotPassed::inapplicable("there is nothing to try"),
        Some(Err(NotPassed::Failed(mut failures))) => {
            for result in results {
                failures.absorb(result);
            }
            Err(NotPassed::Failed(failures))
        }
        Some(first) => first,
    }
}

/// Each failure in a result.
pub fn failures_in(result: RuleResult) -> Vec<Failure> {
    match result {
        Err(NotPassed::Failed(failures)) => failures.all,
        _ => Vec::new(),
    }
}

/// Adds to the failures in a result, and leaves any other result as it is.
pub trait RuleResultExt: Sized {
    fn map_failures(self, change: impl Fn(Failure) -> Failure) -> Self;

    /// Whether the agent did what was tried. What could not be judged is passed on.
    fn worked(self) -> RuleResult<bool>;

    /// Begins each message with the circumstances, as in "after a reboot".
    fn in_circumstances(self, circumstances: &str) -> Self {
        self.map_failures(|failure| failure.in_circumstances(circumstances))
    }

    /// The same, for circumstances that make a failure one of its own, however like another it
    /// looks.
    fn caused_by(self, circumstances: &str) -> Self {
        self.map_failures(|failure| failure.in_circumstances(circumstances).without_cause())
    }

    /// Keeps each failure apart from those of the rule's other checks, which have the same id.
    fn at_site(self, site: &str) -> Self {
        self.map_failures(|failure| failure.at_site(site))
    }
}

impl<T> RuleResultExt for RuleResult<T> {
    fn map_failures(self, change: impl Fn(Failure) -> Failure) -> Self {
        match self {
            Err(NotPassed::Failed(mut failures)) => {
                failures.all = failures.all.into_iter().map(change).collect();
                Err(NotPassed::Failed(failures))
            }
            other => other,
        }
    }

    fn worked(self) -> RuleResult<bool> {
        match self {
            Err(NotPassed::Unjudged(why)) => Err(NotPassed::Unjudged(why)),
            other => Ok(other.is_ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(variation: &str, level: Option<Level>) -> RuleResult {
        let failure = Failure {
            level,
            ..Failure::default()
        };
        Err(failure.in_variation(variation).into())
    }

    #[test]
    fn combining_keeps_each_distinct_failure_with_the_gravest_first() {
        let results = [
            failed("mild", Some(Level::Advice)),
            Ok(()),
            failed("grave", None),
            failed("grave", Some(Level::Should)),
        ];
        let failures = failures_in(combine(results));
        let variations: Vec<_> = failures
            .iter()
            .map(|failure| &failure.variation[0])
            .collect();
        assert_eq!(variations, ["grave", "mild"]);
        assert_eq!(failures[0].level, None);
    }

    #[test]
    fn neither_a_pass_nor_a_failure_hides_what_was_not_judged() {
        let unjudged = || Err(NotPassed::bad_settings("no such command"));
        assert!(
            combine([Ok(()), unjudged()])
                .unwrap_err()
                .is_unjudged_for(UnjudgedCause::Settings)
        );
        let Err(NotPassed::Failed(failures)) = combine([unjudged(), failed("a", None)]) else {
            panic!("the failure was lost")
        };
        assert_eq!(failures.unjudged.unwrap().reason, "no such command");
    }

    #[test]
    fn a_rule_applies_if_any_of_its_variations_does() {
        assert!(combine([NotPassed::inapplicable("no roles"), Ok(())]).is_ok());
        assert!(matches!(combine([]), Err(NotPassed::Inapplicable(_))));
    }
}
