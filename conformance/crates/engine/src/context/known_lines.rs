//! What the cases that ran with line markers have shown, so that few need a second pass.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use ocfkit_driver::{Call, Step, Transcript, TranscriptEntry};
use ocfkit_ocf::Action;

/// Stands for one call with all that came before it in its case.
type History = u64;

/// What shows of a call from outside. Calls that are alike in all this are taken to run the same
/// lines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallSignature(u64);

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    At(Option<usize>),
    /// Calls with this history have ended at several lines.
    Varies,
}

#[derive(Default)]
pub struct KnownLines {
    endings: HashMap<History, Ending>,
    /// The calls whose lines the coverage has counted.
    pub covered: HashSet<CallSignature>,
}

impl KnownLines {
    pub fn learn_from(&mut self, marked: &Transcript) {
        for ((index, call), history) in marked.calls().zip(histories(marked)) {
            self.covered.insert(CallSignature::new(marked, index, call));
            let ending = Ending::At(call.execution_path.deciding_line);
            let known = self.endings.entry(history).or_insert(ending);
            // Where a call is when it is killed is a matter of chance.
            if call.timed_out() {
                *known = ending;
            } else if *known != ending {
                *known = Ending::Varies;
            }
        }
    }

    /// Gives each call its line if all are known, and says whether they are.
    pub fn fill_in(&self, transcript: &mut Transcript) -> bool {
        let mut lines = Vec::new();
        for history in histories(transcript) {
            match self.endings.get(&history) {
                Some(Ending::At(line)) => lines.push(*line),
                Some(Ending::Varies) | None => return false,
            }
        }
        for (call, line) in transcript.calls_mut().zip(lines) {
            call.execution_path.deciding_line = line;
        }
        true
    }
}

/// One for each call.
fn histories(transcript: &Transcript) -> Vec<History> {
    let mut hasher = DefaultHasher::new();
    transcript.skips_setup.hash(&mut hasher);
    let mut histories = Vec::new();
    for (index, entry) in transcript.entries.iter().enumerate() {
        let without_entry = hasher.clone();
        for recorded in &transcript.steps {
            if recorded.first_entry == index {
                recorded.step.to_string().hash(&mut hasher);
            }
        }
        match entry {
            TranscriptEntry::Call(call) => {
                describe(call).hash(&mut hasher);
                histories.push(hasher.finish());
                // A trial may leave such a call out.
                if call.action == Action::Monitor && call.is_ordinary && call.satisfies_pacemaker()
                {
                    hasher = without_entry;
                }
            }
            // An event may count processes or files, of which another run has more.
            TranscriptEntry::Event(text) => text.replace(char::is_numeric, "").hash(&mut hasher),
        }
    }
    histories
}

fn describe(call: &Call) -> String {
    format!("{} {} {}", call.label, call.state, call.brief_result())
}

impl CallSignature {
    pub fn new(transcript: &Transcript, index: usize, call: &Call) -> Self {
        let mut hasher = DefaultHasher::new();
        describe(call).hash(&mut hasher);
        call.mask_volatile(&call.output()).hash(&mut hasher);
        for step in transcript.steps_up_to(index + 1) {
            let changes_world = step.action().is_none() && !matches!(step, Step::Fault(_));
            if changes_world {
                step.to_string().hash(&mut hasher);
            }
        }
        Self(hasher.finish())
    }
}
