//! The ways in which a rule can end without passing.

use ocfkit_driver::{ActionHangs, Call, Transcript};
use ocfkit_findings::{Level, Unjudged};
use ocfkit_ocf::{Action, State};
use ocfkit_source::document::SourceLocation;

use crate::matrix::{self, Row};

pub type RuleResult<T = ()> = Result<T, NotPassed>;

#[derive(Clone)]
pub enum NotPassed {
    Failed(Box<Failure>),
    /// The rule applies, and something that is not the agent kept it from a result.
    Unjudged(Unjudged),
    /// An action that the rule relies on does not work. Unless another rule reports that, this one is unjudged.
    Blocked(Action, String),
    /// It needs something that the user has not chosen, such as the sandbox.
    LeftOut(String),
    Inapplicable(String),
    /// It passed, and has something to say.
    Remark(String),
}

impl NotPassed {
    pub fn inapplicable<T>(reason: impl Into<String>) -> RuleResult<T> {
        Err(Self::Inapplicable(reason.into()))
    }

    pub fn left_out<T>(reason: impl Into<String>) -> RuleResult<T> {
        Err(Self::LeftOut(reason.into()))
    }

    pub fn blocked<T>(by: &Action, reason: impl Into<String>) -> RuleResult<T> {
        Err(Self::Blocked(by.clone(), reason.into()))
    }

    /// All failures among several results, the gravest first; failing that, the first result that leaves something open.
    pub fn gravest(results: impl IntoIterator<Item = RuleResult>) -> RuleResult {
        let rank = |result: &RuleResult| match result {
            Err(Self::Failed(failure)) => (0, failure.level),
            Err(Self::Unjudged(_)) => (1, None),
            Err(Self::Blocked(..)) => (2, None),
            Err(Self::LeftOut(_)) => (3, None),
            Err(Self::Remark(_)) => (4, None),
            Ok(()) => (5, None),
            Err(Self::Inapplicable(_)) => (6, None),
        };
        let mut results = Vec::from_iter(results);
        results.sort_by_key(rank);
        let mut results = results.into_iter();
        let gravest = results
            .next()
            .unwrap_or_else(|| Self::inapplicable("there is nothing to try"));
        let Err(Self::Failed(mut first)) = gravest else {
            return gravest;
        };
        for result in results {
            let unjudged = match &result {
                Err(Self::Failed(failure)) => failure.unjudged.clone(),
                Err(Self::Unjudged(why)) => Some(why.clone()),
                _ => None,
            };
            first.unjudged = first.unjudged.or(unjudged);
            for failure in Self::failures(result) {
                if first.all().all(|known| !known.has_place_of(&failure)) {
                    first.others.push(failure);
                }
            }
        }
        Err(Self::Failed(first))
    }

    /// Each failure in a result, by itself.
    pub fn failures(judged: RuleResult) -> Vec<Failure> {
        let Err(Self::Failed(mut first)) = judged else {
            return Vec::new();
        };
        let others = std::mem::take(&mut first.others);
        [*first].into_iter().chain(others).collect()
    }
}

pub trait Amend: Sized {
    /// Changes each failure, and leaves the rest alone.
    fn amend(self, change: impl Fn(Failure) -> Failure) -> Self;

    /// Whether the agent did what was tried. What could not be judged is passed on.
    fn worked(self) -> RuleResult<bool>;

    fn given(self, circumstances: &str) -> Self {
        self.amend(|failure| failure.given(circumstances))
    }

    /// The same, for circumstances that make a failure one of its own, however like another it looks.
    fn because(self, circumstances: &str) -> Self {
        self.amend(|failure| Failure {
            cause: None,
            ..failure.given(circumstances)
        })
    }

    /// Keeps a failure apart from those of the rule's other checks, which have the same id.
    fn at(self, site: &str) -> Self {
        self.amend(|failure| Failure {
            site: Some(site.into()),
            ..failure
        })
    }

    /// Adds what was varied to a failure's id. A rule does that through its lab, which notes the attempt.
    fn about(self, varied: impl ToString) -> Self {
        self.amend(|failure| Failure {
            varied: [vec![varied.to_string()], failure.varied].concat(),
            ..failure
        })
    }
}

impl<T> Amend for RuleResult<T> {
    fn amend(self, change: impl Fn(Failure) -> Failure) -> Self {
        match self {
            Err(NotPassed::Failed(mut first)) => {
                let others = std::mem::take(&mut first.others)
                    .into_iter()
                    .map(&change)
                    .collect();
                Err(Failure {
                    others,
                    ..change(*first)
                }
                .into())
            }
            other => other,
        }
    }

    fn worked(self) -> RuleResult<bool> {
        match self {
            Err(halt @ NotPassed::Unjudged(_)) => Err(halt),
            other => Ok(other.is_ok()),
        }
    }
}

impl From<anyhow::Error> for NotPassed {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(ActionHangs(action)) => Self::Blocked(action.clone(), error.to_string()),
            None => Self::Unjudged(error.into()),
        }
    }
}

impl From<Failure> for NotPassed {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

#[derive(Clone, Default)]
pub struct Failure {
    pub message: String,
    pub expected: String,
    pub seen: String,
    pub consequence: Option<String>,
    /// Up to the call that showed it.
    pub transcript: Transcript,
    /// Of two failures with the same cause, one may follow from the other.
    pub cause: Option<String>,
    /// A milder level than the rule's.
    pub level: Option<Level>,
    /// What the rule varied to bring it about.
    pub varied: Vec<String>,
    /// Tells it from the others that were brought about in the same way.
    pub site: Option<String>,
    pub blamed: Option<Action>,
    /// The cell of the matrix that is to blame.
    pub cell: Option<(Row, State)>,
    /// Whether `ocfkit run` would show it.
    pub replayable: bool,
    pub place: Option<SourceLocation>,
    /// Of the disturbance that brought it about.
    pub family: &'static str,
    /// The failures of the rule's other variations, which are no graver.
    pub others: Vec<Failure>,
    /// Why yet another variation came to no result.
    pub unjudged: Option<Unjudged>,
}

impl Failure {
    pub fn new(
        transcript: &Transcript,
        message: impl Into<String>,
        expected: impl Into<String>,
        seen: impl Into<String>,
    ) -> Self {
        let message = message.into();
        let expected = expected.into();
        let seen = seen.into();
        Self {
            message,
            expected,
            seen,
            transcript: transcript.clone(),
            ..Self::default()
        }
    }

    /// A call gave the wrong result.
    pub fn wrong_result(transcript: &Transcript, call: &Call, expected: impl Into<String>) -> Self {
        let message = format!(
            "{} on a {} resource gave {}",
            call.label,
            call.state,
            call.result()
        );
        let cause = match call.timed_out() {
            true => format!("{} timed out", call.action),
            false => format!("{} {} {}", call.action, call.state, call.brief_result()),
        };
        let failure = Self::new(transcript, message, expected, call.result());
        Self {
            cause: Some(cause),
            ..failure.blaming(call).causing(call.consequence())
        }
    }

    /// This one and the others.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    /// Whether a report would not tell the two apart.
    pub fn has_place_of(&self, other: &Self) -> bool {
        self.varied == other.varied && self.site == other.site
    }

    pub fn blaming(self, call: &Call) -> Self {
        let cell = matrix::row(call).zip(call.ordinary.then_some(call.state));
        Self {
            blamed: Some(call.action.clone()),
            cell,
            replayable: true,
            ..self
        }
    }

    /// Drops the entries after the one at `index`.
    pub fn up_to(mut self, index: usize) -> Self {
        self.transcript.entries.truncate(index + 1);
        self
    }

    pub fn causing(self, consequence: impl Into<String>) -> Self {
        Self {
            consequence: Some(consequence.into()),
            ..self
        }
    }

    /// Says under which circumstances it happened.
    pub fn given(self, circumstances: &str) -> Self {
        Self {
            message: format!("{circumstances}, {}", self.message),
            ..self
        }
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..self
        }
    }

    pub fn level_under(&self, gravest: Level) -> Level {
        self.level.unwrap_or(gravest).max(gravest)
    }

    pub fn only(self, level: Level) -> Self {
        Self {
            level: Some(level),
            ..self
        }
    }

    pub fn only_if(self, milder: bool, level: Level) -> Self {
        if milder { self.only(level) } else { self }
    }

    /// Whether a busy machine could explain it.
    pub fn involves_timeout(&self) -> bool {
        self.all()
            .flat_map(|it| it.transcript.calls())
            .any(|(_, call)| call.timed_out())
    }
}
