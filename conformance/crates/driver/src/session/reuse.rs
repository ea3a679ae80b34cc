//! Hands a machine on from one trial to the next, if its resource is in a known state.

use ocfkit_ocf::{Action, Code, State};

use super::{Session, SessionOptions};
use crate::call::Call;
use crate::fixture::{Fixture, MachineKind, SpareMachine};
use crate::transcript::{RecordedStep, Transcript, TranscriptEntry};

impl SessionOptions<'_> {
    fn machine_kind(&self) -> MachineKind {
        MachineKind {
            tracing: self.tracing,
            follows_lines: self.follows_lines,
            skips_time: self.skips_time,
            has_witness: self.has_witness(),
        }
    }

    /// The states that the spare machines for these options are in.
    pub fn spare_states(&self, fixture: &Fixture) -> Vec<State> {
        fixture.spares.states(self.machine_kind())
    }
}

impl<'a> Session<'a> {
    /// Goes on with a spare machine whose resource is in the state, if there is one.
    pub fn resume(fixture: &'a Fixture, options: SessionOptions<'a>, state: State) -> Option<Self> {
        let spare = fixture.spares.take(options.machine_kind(), state)?;
        let mut session = Self::on_machine(fixture, options, spare.machine);
        session.witness = spare.witness;
        session.foreign_attributes = spare.foreign_attributes;
        session.transcript = spare.transcript;
        session.instance.state = state;
        session.instance.believed_state = state;
        Some(session)
    }

    /// Keeps the machine for another trial, if it is as good as one that was just brought to its
    /// state. The session cannot be used afterwards.
    pub fn leave_for_reuse(&mut self) {
        if !self.is_in_known_state() {
            return;
        }
        let spare = SpareMachine {
            kind: self.options.machine_kind(),
            state: self.instance.state,
            machine: self.machine.hand_over(),
            witness: std::mem::take(&mut self.witness),
            foreign_attributes: std::mem::take(&mut self.foreign_attributes),
            transcript: way_to_state(&self.transcript),
        };
        self.fixture.spares.keep(spare);
    }

    fn is_in_known_state(&self) -> bool {
        let has_only_calls = self
            .transcript
            .entries
            .iter()
            .all(|entry| matches!(entry, TranscriptEntry::Call(_)));
        if !has_only_calls || !self.instance.is_ordinary || self.transcript.was_cut_short {
            return false;
        }
        let mut calls = self.transcript.calls().map(|(_, call)| call);
        if self.instance.state == State::Stopped {
            let leaves_no_trace = |call: &Call| {
                only_asks(call) && call.only_looked() && call.live_processes.is_empty()
            };
            return calls.all(leaves_no_trace) && self.machine.is_unwritten();
        }
        // The last word must be the monitor's.
        let is_confirmed = calls.next_back().is_some_and(|last| {
            last.action.is_monitor() && last.reported_state() == Some(self.instance.state)
        });
        is_confirmed && calls.all(|call| goes_up(call) || keeps_state(call))
    }
}

fn only_asks(call: &Call) -> bool {
    call.action.is_monitor()
        || matches!(call.action, Action::ValidateAll | Action::MetaData)
        || call.gave(Code::UNIMPLEMENTED)
}

fn goes_up(call: &Call) -> bool {
    let is_next_step = matches!(
        (&call.action, call.state),
        (Action::Start, State::Stopped) | (Action::Promote, State::Running)
    );
    is_next_step && call.succeeded()
}

fn keeps_state(call: &Call) -> bool {
    let is_harmless = match call.action {
        Action::Start => call.state == State::Running,
        Action::Promote => call.state == State::Promoted,
        Action::Notify | Action::Reload | Action::ReloadAgent => true,
        _ => only_asks(call),
    };
    is_harmless && call.code().is_some()
}

/// The steps that brought the resource to its state, without those that only looked at it.
fn way_to_state(transcript: &Transcript) -> Transcript {
    let mut way = Transcript {
        has_markers: transcript.has_markers,
        has_fast_clock: transcript.has_fast_clock,
        skipped_calls: true,
        ..Transcript::default()
    };
    for (index, recorded) in transcript.steps.iter().enumerate() {
        let end = match transcript.steps.get(index + 1) {
            Some(next) => next.first_entry,
            None => transcript.entries.len(),
        };
        let range = recorded.first_entry..end;
        let mut calls = transcript.calls();
        if calls.any(|(entry, call)| range.contains(&entry) && goes_up(call)) {
            way.steps.push(RecordedStep {
                step: recorded.step.clone(),
                first_entry: way.entries.len(),
            });
            way.entries.extend_from_slice(&transcript.entries[range]);
        }
    }
    way.inherited_calls = way.entries.len();
    way
}
