//! The record of all that happened in one session.

use ocfkit_findings::ReportedStep;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::text::printable;

use crate::call::Call;
use crate::step::Step;

#[derive(Clone)]
pub enum TranscriptEntry {
    Call(Box<Call>),
    /// Something that ocfkit did, in words.
    Event(String),
}

impl TranscriptEntry {
    fn to_reported_step(&self, secrets: &Secrets) -> ReportedStep {
        match self {
            Self::Call(call) => call.to_reported_step(secrets),
            Self::Event(text) => ReportedStep {
                action: printable(text),
                ..ReportedStep::default()
            },
        }
    }
}

/// A step that was taken.
#[derive(Clone)]
pub struct RecordedStep {
    pub step: Step,
    /// The index at which the entries that it caused begin.
    pub first_entry: usize,
}

/// The calls and events of one session, and the steps that caused them.
///
/// One step may cause several entries: a start also sends a notification, for example.
#[derive(Clone, Default)]
pub struct Transcript {
    pub entries: Vec<TranscriptEntry>,
    pub steps: Vec<RecordedStep>,
    /// The index of the first entry that no step of `ocfkit run` can repeat.
    pub unrepeatable_from: Option<usize>,
    /// Whether the user's set-up was left out.
    pub skips_setup: bool,
    /// Whether the script ran with line markers.
    pub has_markers: bool,
    /// Whether time could pass faster than it really did.
    pub has_fast_clock: bool,
    /// Whether calls were left out that would only have shown again what is known.
    pub skipped_calls: bool,
    /// How many of the first calls were made by an earlier session on the same machine.
    pub inherited_calls: usize,
    /// Whether it was a trial, and ended at a wait that only an exact run can judge.
    pub was_cut_short: bool,
    /// Whether it is part of a trial that was repeated, so that its results may be wrong.
    pub is_doubted: bool,
    /// The rule that ran the session. It is filled in when that rule ends.
    pub made_by_rule: &'static str,
}

impl Transcript {
    /// The calls, each with its index among the entries.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (usize, &Call)> {
        self.entries
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| match entry {
                TranscriptEntry::Call(call) => Some((index, &**call)),
                TranscriptEntry::Event(_) => None,
            })
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        self.entries.iter_mut().filter_map(|entry| match entry {
            TranscriptEntry::Call(call) => Some(&mut **call),
            TranscriptEntry::Event(_) => None,
        })
    }

    /// If so, no failure may rest on it.
    pub fn took_shortcuts(&self) -> bool {
        self.has_markers || self.has_fast_clock || self.skipped_calls
    }

    /// Whether it shows the agent as it is, and would take long to play again.
    pub fn is_exact_with_long_wait(&self) -> bool {
        !self.took_shortcuts() && self.calls().any(|(_, call)| call.waited_long())
    }

    /// The first `length` entries, as a report shows them.
    pub fn reported_steps(&self, length: usize, secrets: &Secrets) -> Vec<ReportedStep> {
        self.entries[..length]
            .iter()
            .map(|entry| entry.to_reported_step(secrets))
            .collect()
    }

    /// The steps that caused the first `length` entries.
    pub fn steps_up_to(&self, length: usize) -> impl Iterator<Item = &Step> {
        self.steps
            .iter()
            .filter(move |recorded| recorded.first_entry < length)
            .map(|recorded| &recorded.step)
    }

    /// The arguments with which `ocfkit run` repeats the first `length` entries, if it can.
    pub fn run_arguments(&self, length: usize) -> Option<Vec<String>> {
        if self.unrepeatable_from.is_some_and(|index| index < length) {
            return None;
        }
        Some(self.steps_up_to(length).map(Step::to_string).collect())
    }
}
