//! A session with expectations.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, PoisonError};

use ocfkit_driver::{Call, Session, Step, Transcript};
use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::{Action, Code, Fault, Op, State};

use crate::failure::{Failure, NotPassed, RuleResult};
use crate::survey::Survey;

pub struct Case<'a> {
    session: Session<'a>,
    survey: &'a Survey,
    /// Gets the transcript at the end.
    journal: &'a Mutex<Vec<Transcript>>,
}

impl<'a> Deref for Case<'a> {
    type Target = Session<'a>;

    fn deref(&self) -> &Self::Target {
        &self.session
    }
}

impl DerefMut for Case<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.session
    }
}

impl Drop for Case<'_> {
    fn drop(&mut self) {
        self.journal
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(std::mem::take(&mut self.session.transcript));
    }
}

impl<'a> Case<'a> {
    pub(super) fn new(
        session: Session<'a>,
        survey: &'a Survey,
        journal: &'a Mutex<Vec<Transcript>>,
    ) -> Self {
        Self {
            session,
            survey,
            journal,
        }
    }

    /// Takes the resource up to a state. Whatever goes wrong on the way is another rule's to report.
    pub fn reach(&mut self, wanted: State) -> RuleResult {
        if self.transcript.entries.is_empty() && self.survey.found_active {
            self.arrange(Op::Stop)?;
        }
        if wanted != State::Stopped && self.instance.state == State::Stopped {
            self.arrange(Op::Start)?;
        }
        if wanted.is_promoted() && !self.instance.state.is_promoted() {
            if !self.survey.promotes {
                return NotPassed::blocked(&Action::Promote, "the resource cannot be promoted");
            }
            self.arrange(Op::Promote)?;
        }
        if wanted.is_failed() {
            self.fault(Fault::Crash)?;
        }
        Ok(())
    }

    /// An operation that the rule relies on, but does not judge.
    pub fn arrange(&mut self, op: Op) -> RuleResult {
        if self.call(op)?.succeeded() && self.comes_to(op.goal())? {
            return Ok(());
        }
        NotPassed::blocked(
            op.action(),
            format!("{op} does not leave the resource {}", op.goal()),
        )
    }

    /// Calls may now use all their time, so the wait for them is shorter.
    pub fn expect_trouble(&mut self) {
        self.terms.patience = Some(self.survey.fault_patience);
    }

    /// A call that may as well never answer; `None` if ocfkit stopped waiting.
    pub fn try_call(&mut self, made: Step) -> RuleResult<Option<Call>> {
        match self.call(made).map_err(NotPassed::from) {
            Err(NotPassed::Unjudged(why)) if why.hindrance == UnjudgedCause::Time => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn fault(&mut self, fault: Fault) -> RuleResult {
        self.expect_trouble();
        Ok(self.make(&fault.into()).map(drop)?)
    }

    pub fn set(&mut self, name: &str, value: Option<&str>) -> RuleResult {
        let change = value.map_or_else(
            || Step::Unset(name.into()),
            |value| Step::Set(name.into(), value.into()),
        );
        Ok(self.make(&change).map(drop)?)
    }

    pub fn failure(
        &self,
        message: impl Into<String>,
        expected: impl Into<String>,
        seen: impl Into<String>,
    ) -> Failure {
        Failure::new(&self.transcript, message, expected, seen)
    }

    pub fn wrong(&self, call: &Call, expected: impl Into<String>) -> Failure {
        Failure::wrong_result(&self.transcript, call, expected)
    }

    pub fn succeed(&mut self, made: impl Into<Step>) -> RuleResult<Call> {
        let call = self.call(made)?;
        if call.succeeded() {
            Ok(call)
        } else {
            Err(self.wrong(&call, Code::SUCCESS.to_string()).into())
        }
    }

    /// Requires a probe or monitor to report the state.
    pub fn observe(&mut self, made: Step, wanted: State) -> RuleResult<Call> {
        let call = self.call(made)?;
        if call.reports() == Some(wanted) {
            Ok(call)
        } else {
            Err(self.wrong(&call, wanted.code().to_string()).into())
        }
    }

    /// Requires that, right after a call, the resource is in the state.
    pub fn confirm(&mut self, after: &Call, wanted: State) -> RuleResult {
        let monitor = self.call(Step::Monitor(None))?;
        let opening = format!(
            "{} on a {} resource gave {}",
            after.label,
            after.state,
            after.result()
        );
        if monitor.timed_out() {
            return Err(self.wrong(&monitor, wanted.code().to_string()).into());
        } else if monitor.reports() != Some(wanted) {
            let message = match monitor.reports() {
                Some(found) => format!("{opening}, but monitor then found it {found}"),
                None => format!("{opening}, but monitor then gave {}", monitor.result()),
            };
            let failure = self
                .failure(
                    message,
                    format!("monitor gives {}", wanted.code()),
                    monitor.result(),
                )
                .blaming(after);
            let cause = Some(format!(
                "{} {} then {}",
                after.action,
                after.state,
                monitor.brief_result()
            ));
            return Err(Failure {
                cause,
                ..failure.causing(format!("{}, which is wrong", after.consequence()))
            }
            .into());
        }
        let should_serve = wanted != State::Stopped;
        if !self.serves_if(should_serve)? {
            let [expected, seen] = if should_serve {
                ["succeeds", "fails"]
            } else {
                ["fails", "succeeds"]
            };
            let message = format!("{opening} and monitor agrees, but the --serves command {seen}");
            let failure = self
                .failure(
                    message,
                    format!("the command {expected}"),
                    format!("it {seen}"),
                )
                .blaming(after);
            let cause = Some(format!("{} serves", after.action));
            return Err(Failure {
                cause,
                replayable: false,
                ..failure.causing(after.consequence())
            }
            .into());
        }
        Ok(())
    }

    /// Requires an operation to succeed, and to have had its effect by then.
    pub fn achieve(&mut self, op: Op) -> RuleResult<Call> {
        let call = self.succeed(op)?;
        self.confirm(&call, op.goal())?;
        Ok(call)
    }

    /// Stops the resource the way Pacemaker would, whatever state it is in.
    pub fn shut_down(&mut self) -> RuleResult<Call> {
        if self.instance.state.is_promoted() {
            self.call(Step::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        self.achieve(Op::Stop)
    }

    /// The same, for a rule that relies on it but does not judge it.
    pub fn arrange_shut_down(&mut self) -> RuleResult<Call> {
        let reason = format!("a {} resource cannot be stopped", self.instance.state);
        self.shut_down().or_else(|halt| {
            if let NotPassed::Failed(_) = halt {
                NotPassed::blocked(&Action::Stop, reason)
            } else {
                Err(halt)
            }
        })
    }

    /// Start, promote, demote and stop, each confirmed.
    pub fn whole_life(&mut self) -> RuleResult {
        self.observe(Step::Probe, State::Stopped)?;
        self.achieve(Op::Start)?;
        self.observe(Step::Probe, State::Running)?;
        if self.survey.promotes {
            self.achieve(Op::Promote)?;
            self.achieve(Op::Demote)?;
        }
        self.achieve(Op::Stop).map(drop)
    }
}
