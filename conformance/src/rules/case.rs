//! A session with expectations.

use std::ops::{Deref, DerefMut};

use super::failure::{Failure, Halt, Judged, name_processes};
use super::lab::{Lab, Seat};
use crate::driver::{Call, Fault, Move, Op, Session};
use crate::ocf::{Code, State};
use crate::sandbox::Process;

pub struct Case<'a> {
    lab: &'a Lab<'a>,
    session: Session<'a>,
    /// Given up only after the session has ended.
    _seat: Seat<'a>,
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
        self.session.wind_up();
        self.lab.file(std::mem::take(&mut self.session.transcript));
    }
}

impl<'a> Case<'a> {
    pub(super) fn new(lab: &'a Lab<'a>, session: Session<'a>, seat: Seat<'a>) -> Self {
        Self { lab, session, _seat: seat }
    }

    /// Takes the resource up to a state. Whatever goes wrong on the way is another rule's to report.
    pub fn reach(&mut self, wanted: State) -> Judged {
        if self.transcript.entries.is_empty() && self.lab.survey.found_active {
            self.arrange(Op::Stop)?;
        }
        if wanted != State::Stopped && self.state == State::Stopped {
            self.arrange(Op::Start)?;
        }
        if wanted.is_promoted() && !self.state.is_promoted() {
            if !self.lab.survey.promotes {
                return Err(Halt::Skipped("the resource cannot be promoted".into()));
            }
            self.arrange(Op::Promote)?;
        }
        if matches!(wanted, State::Failed | State::FailedPromoted) {
            self.fault(Fault::Crash)?;
        }
        Ok(())
    }

    /// An operation that the rule relies on, but does not judge.
    pub fn arrange(&mut self, op: Op) -> Judged {
        let call = self.call(op)?;
        if !call.succeeded() || self.await_state(op.goal())?.reports() != Some(op.goal()) {
            return Err(Halt::Skipped(format!("{} did not leave the resource {}", op.name(), op.goal())));
        }
        Ok(())
    }

    /// Calls may now use all their time, so the wait for them is shorter.
    pub fn expect_trouble(&mut self) {
        // A start that is slow at best must still have room.
        let room = Lab::FAULT_PATIENCE.max(4 * self.lab.survey.slowest());
        self.patience = self.lab.rig.settings.max_wait.unwrap_or(room.min(Lab::PATIENCE));
    }

    pub fn fault(&mut self, fault: Fault) -> Judged {
        self.expect_trouble();
        Ok(self.make(&fault.into()).map(drop)?)
    }

    pub fn set(&mut self, name: &str, value: Option<&str>) -> Judged {
        let change = value.map_or_else(|| Move::Unset(name.into()), |value| Move::Set(name.into(), value.into()));
        Ok(self.make(&change).map(drop)?)
    }

    pub fn failure(&self, message: impl Into<String>, expected: impl Into<String>, seen: impl Into<String>) -> Failure {
        Failure::new(&self.transcript, message, expected, seen)
    }

    pub fn wrong(&self, call: &Call, expected: impl Into<String>) -> Failure {
        Failure::wrong_result(&self.transcript, call, expected)
    }

    pub fn succeed(&mut self, made: impl Into<Move>) -> Judged<Call> {
        let call = self.call(made)?;
        if call.succeeded() { Ok(call) } else { Err(self.wrong(&call, Code::SUCCESS.to_string()).into()) }
    }

    /// Requires a probe or monitor to report the state.
    pub fn observe(&mut self, made: Move, wanted: State) -> Judged<Call> {
        let call = self.call(made)?;
        if call.reports() == Some(wanted) { Ok(call) } else { Err(self.wrong(&call, wanted.code().to_string()).into()) }
    }

    /// Requires that, right after a call, the resource is in the state.
    pub fn confirm(&mut self, after: &Call, wanted: State) -> Judged {
        let monitor = self.call(Move::Monitor(None))?;
        let opening = format!("{} on a {} resource gave {}", after.label, after.state, after.result());
        if monitor.timed_out() {
            return Err(self.wrong(&monitor, wanted.code().to_string()).into());
        } else if monitor.reports() != Some(wanted) {
            let message = match monitor.reports() {
                Some(found) => format!("{opening}, but monitor then found it {found}"),
                None => format!("{opening}, but monitor then gave {}", monitor.result()),
            };
            let failure =
                self.failure(message, format!("monitor gives {}", wanted.code()), monitor.result()).blaming(after);
            let cause = Some(format!("{} {} then {}", after.action, after.state, monitor.brief_result()));
            return Err(Failure { cause, ..failure.causing(format!("{}, which is wrong", after.consequence())) }.into());
        }
        let should_serve = wanted != State::Stopped;
        if self.serves()? == Some(!should_serve) {
            let [expected, seen] = if should_serve { ["succeeds", "fails"] } else { ["fails", "succeeds"] };
            let message = format!("{opening} and monitor agrees, but the --serves command {seen}");
            let failure = self.failure(message, format!("the command {expected}"), format!("it {seen}")).blaming(after);
            return Err(Failure {
                cause: Some(format!("{} serves", after.action)),
                replayable: false,
                ..failure.causing(after.consequence())
            }
            .into());
        }
        Ok(())
    }

    /// Requires an operation to succeed, and to have had its effect by then.
    pub fn achieve(&mut self, op: Op) -> Judged<Call> {
        let call = self.succeed(op)?;
        self.confirm(&call, op.goal())?;
        Ok(call)
    }

    /// Stops the resource the way Pacemaker would, whatever state it is in.
    pub fn shut_down(&mut self) -> Judged<Call> {
        if self.state.is_promoted() {
            self.call(Move::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        self.achieve(Op::Stop)
    }

    /// Start, promote, demote and stop, each confirmed.
    pub fn whole_life(&mut self) -> Judged {
        self.observe(Move::Probe, State::Stopped)?;
        self.achieve(Op::Start)?;
        self.observe(Move::Probe, State::Running)?;
        if self.lab.active_states().contains(&State::Promoted) {
            self.achieve(Op::Promote)?;
            self.achieve(Op::Demote)?;
        }
        self.achieve(Op::Stop).map(drop)
    }

    /// Ends the case, and fails if a stop that succeeded left part of the service running.
    pub fn require_gone(mut self, stop: &Call) -> Judged {
        let now = self.settled_service()?;
        let left: Vec<Process> = now.into_iter().filter(|process| stop.left.contains(process)).collect();
        let (lab, transcript) = (self.lab, self.transcript.clone());
        drop(self);
        match lab.lasting(&left) {
            left if left.is_empty() => Ok(()),
            left => {
                let failure = Failure::new(
                    &transcript,
                    "stop reported success while processes of the resource were still running",
                    "no process is left",
                    name_processes(&left),
                );
                Err(failure
                    .blaming(stop)
                    .causing("Pacemaker takes the resource as stopped, and may start a second copy elsewhere")
                    .into())
            }
        }
    }
}
