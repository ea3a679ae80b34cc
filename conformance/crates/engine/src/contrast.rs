//! All that can be seen of one life cycle from outside, so that two configurations can be compared.

use std::collections::BTreeSet;

use ocfkit_driver::{Call, Step, Transcript};
use ocfkit_ocf::{Op, State};
use ocfkit_source::text::{file_name, is_log, shorten};

use crate::case::Case;
use crate::failure::RuleResult;
use crate::lab::RuleContext;

const MAX_COMPARED_BYTES: u64 = 2048;
/// A difference counts only if it shows this many times in a row.
const ROUNDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Result,
    Port,
    File,
    Process,
    Command,
    /// A command that an action runs more than once.
    Repetition,
    Output,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub aspect: Aspect,
    /// The action, with the path if the mark is a file.
    pub place: String,
    pub value: String,
}

impl Mark {
    pub fn mentions(&self, text: &str) -> bool {
        self.place.contains(text) || self.value.contains(text)
    }
}

impl std::fmt::Display for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = &self.place;
        let value = shorten(self.value.trim(), 100).replace('\0', " ");
        match self.aspect {
            Aspect::Result => write!(f, "{place} gives {value}"),
            Aspect::Port => write!(f, "after {place} it listens on port {value}"),
            Aspect::File if value.is_empty() => write!(f, "after {place} exists"),
            Aspect::File => write!(f, "after {place} holds {value:?}"),
            Aspect::Process => write!(f, "after {place} `{value}` is running"),
            Aspect::Command => write!(f, "{place} runs `{value}`"),
            Aspect::Repetition => write!(f, "{place} runs {value}"),
            Aspect::Output => write!(f, "{place} prints {value:?}"),
        }
    }
}

pub type Marks = BTreeSet<Mark>;
pub type Changes<'a> = [(&'a str, Option<&'a str>)];

pub struct Trail {
    pub marks: Marks,
    /// Whether every operation succeeded, and monitor agreed.
    pub is_whole: bool,
    pub transcript: Transcript,
}

/// What only one of two configurations shows, every time.
pub struct Contrast {
    pub only: [Marks; 2],
    /// Of the second configuration.
    pub transcript: Transcript,
}

impl RuleContext<'_> {
    pub fn trail(&self, changes: &Changes) -> RuleResult<Trail> {
        let mut case = self.troubled_case(State::Stopped)?;
        changes
            .iter()
            .try_for_each(|(name, value)| case.set(name, *value))?;
        let mut marks = Marks::new();
        let mut is_whole = true;
        let roles = if self.survey.promotes {
            &[Op::Promote, Op::Demote][..]
        } else {
            &[]
        };
        for &op in [Op::Start].iter().chain(roles).chain(&[Op::Stop]) {
            let call = case.call(op)?;
            note_call(&call, op.action().name(), &mut marks);
            if !call.succeeded() {
                is_whole = false;
                break;
            }
            let monitor = case.call(Step::Monitor(None))?;
            is_whole &= monitor.reports() == Some(op.goal());
            note_call(&monitor, &format!("monitor after {op}"), &mut marks);
            note_state(&mut case, op, &monitor, &mut marks)?;
        }
        Ok(Trail {
            marks,
            is_whole,
            transcript: case.transcript.clone(),
        })
    }

    /// Compares two configurations for as long as `matters` finds something in their difference.
    pub fn contrast(
        &self,
        sides: [&Changes; 2],
        matters: impl Fn(&[Marks; 2]) -> bool,
    ) -> RuleResult<Option<Contrast>> {
        let mut trails: Vec<Trail> = Vec::new();
        let mut only = [Marks::new(), Marks::new()];
        for rounds in [1, ROUNDS - 1] {
            let taken = self.map(sides.repeat(rounds), |changes| self.trail(changes))?;
            trails.extend(taken.into_iter().collect::<RuleResult<Vec<_>>>()?);
            only = [0, 1].map(|side| {
                let holds = |mark: &&Mark| {
                    (0..)
                        .zip(&trails)
                        .all(|(index, it)| it.marks.contains(mark) == (index % 2 == side))
                };
                trails[side].marks.iter().filter(holds).cloned().collect()
            });
            if !matters(&only) {
                return Ok(None);
            }
        }
        Ok(trails.pop().map(|last| Contrast {
            only,
            transcript: last.transcript,
        }))
    }
}

fn note_call(call: &Call, place: &str, marks: &mut Marks) {
    let mut note = |aspect: Aspect, value: String| {
        marks.insert(Mark {
            aspect,
            place: place.into(),
            value,
        })
    };
    note(Aspect::Result, call.result());
    // How often a loop polls is a matter of luck.
    let polls = call
        .outcome
        .commands
        .iter()
        .any(|(words, _)| words.first().is_some_and(|it| file_name(it) == "sleep"));
    for (words, times) in &call.outcome.commands {
        let command = call.steady(&words.join("\0"));
        if *times > 1 && !polls {
            note(Aspect::Repetition, format!("{times} times `{command}`"));
        }
        note(Aspect::Command, command);
    }
    for line in call.output().lines() {
        note(Aspect::Output, call.steady(line));
    }
}

fn note_state(case: &mut Case, op: Op, last: &Call, marks: &mut Marks) -> RuleResult {
    let processes = case.machine.settled_service()?;
    let mut note = |aspect: Aspect, place: String, value: String| {
        marks.insert(Mark {
            aspect,
            place,
            value,
        })
    };
    for process in processes.iter().filter(|process| {
        op != Op::Stop && !processes.iter().any(|other| other.pid == process.parent)
    }) {
        note(
            Aspect::Process,
            op.to_string(),
            last.steady(&process.command),
        );
    }
    for (path, size) in case.machine.written_files()?.into_iter().take(200) {
        let compared = size < MAX_COMPARED_BYTES && !is_log(&path);
        let text = if compared {
            case.machine.sandbox.read(path.as_ref(), 0, size)?
        } else {
            String::new()
        };
        note(
            Aspect::File,
            format!("{op} {}", last.steady(&path)),
            last.steady(&text),
        );
    }
    for port in case.machine.ports()? {
        note(Aspect::Port, op.to_string(), port.to_string());
    }
    Ok(())
}
