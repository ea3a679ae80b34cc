//! All that can be seen of one life cycle from outside, so that two experiments can be compared.

use std::collections::BTreeSet;
use std::fmt;

use ocfkit_driver::WrittenFile;
use ocfkit_sandbox::TracedCommand;
use ocfkit_source::text::{is_log, shorten};

use super::processes::without_children;
use crate::prelude::*;

const MAX_COMPARED_BYTES: u64 = 2048;
const MAX_COMPARED_FILES: usize = 200;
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
    RepeatedCommand,
    Output,
}

/// One thing that an action did or left, without what differs from run to run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effect {
    pub aspect: Aspect,
    /// The action, with the path if the effect is a file.
    pub place: String,
    pub value: String,
}

pub type Effects = BTreeSet<Effect>;

impl Effect {
    pub fn mentions(&self, text: &str) -> bool {
        self.place.contains(text) || self.value.contains(text)
    }

    /// Whether the two differ at most in their value.
    pub fn is_about_the_same_as(&self, other: &Self) -> bool {
        self.aspect == other.aspect && self.place == other.place
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = &self.place;
        let value = shorten(self.value.trim(), 100).replace('\0', " ");
        match self.aspect {
            Aspect::Result => write!(f, "{place} gives {value}"),
            Aspect::Port => write!(f, "after {place} it listens on port {value}"),
            Aspect::File if value.is_empty() => write!(f, "after {place} exists"),
            Aspect::File => write!(f, "after {place} holds {value:?}"),
            Aspect::Process => write!(f, "after {place} `{value}` is running"),
            Aspect::Command => write!(f, "{place} runs `{value}`"),
            Aspect::RepeatedCommand => write!(f, "{place} runs {value}"),
            Aspect::Output => write!(f, "{place} prints {value:?}"),
        }
    }
}

#[derive(Default)]
pub struct ObservedLifeCycle {
    pub effects: Effects,
    /// Whether every operation succeeded, and monitor agreed.
    pub is_complete: bool,
    pub transcript: Transcript,
}

/// What only one of two experiments shows, every time.
pub struct Difference {
    pub only_first: Effects,
    pub only_second: Effects,
    pub second_transcript: Transcript,
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.only_first.is_empty() && self.only_second.is_empty()
    }
}

/// Plays the experiment, and then takes the resource through a life cycle until an operation fails.
pub fn observe(context: &RuleContext, experiment: &Experiment) -> RuleResult<ObservedLifeCycle> {
    let ops: &[Op] = if context.first_life_cycle.promotes {
        &[Op::Start, Op::Promote, Op::Demote, Op::Stop]
    } else {
        &[Op::Start, Op::Stop]
    };
    let waits_for_helpers = context.leaves_only_helpers()?;
    let mut case = context.play(&experiment.clone().traced(Tracing::Commands))?;
    let mut life_cycle = ObservedLifeCycle {
        is_complete: true,
        ..ObservedLifeCycle::default()
    };
    for &op in ops {
        let call = case.call(op)?;
        life_cycle.note_call(&call, op.action().name());
        if !call.succeeded() {
            life_cycle.is_complete = false;
            break;
        }
        if waits_for_helpers {
            case.machine.wait_for_helpers()?;
        }
        let monitor = case.call(Action::Monitor)?;
        life_cycle.is_complete &= monitor.reported_state() == Some(op.state_after());
        life_cycle.note_call(&monitor, &format!("monitor after {op}"));
        life_cycle.note_host(&mut case, op, &monitor)?;
    }
    life_cycle.transcript = case.transcript.clone();
    Ok(life_cycle)
}

/// The runs of two experiments. Most pairs do not differ, which one run of each shows.
pub struct Comparison<'a> {
    experiments: [&'a Experiment; 2],
    runs: [Vec<ObservedLifeCycle>; 2],
}

impl<'a> Comparison<'a> {
    pub fn begin(
        context: &RuleContext,
        first: &'a Experiment,
        second: &'a Experiment,
    ) -> RuleResult<Self> {
        let mut comparison = Self {
            experiments: [first, second],
            runs: Default::default(),
        };
        comparison.add_rounds(context, 1)?;
        Ok(comparison)
    }

    /// Plays enough further rounds to tell a difference from chance.
    pub fn finish(mut self, context: &RuleContext) -> RuleResult<Difference> {
        self.add_rounds(context, ROUNDS - self.runs[0].len())?;
        Ok(self.difference())
    }

    pub fn add_rounds(&mut self, context: &RuleContext, rounds: usize) -> RuleResult {
        let in_turn = self.experiments.repeat(rounds);
        let results = context.in_parallel(in_turn, |experiment| observe(context, experiment))?;
        for (index, result) in results.into_iter().enumerate() {
            self.runs[index % 2].push(result?);
        }
        Ok(())
    }

    pub fn difference(&self) -> Difference {
        let [first_runs, second_runs] = &self.runs;
        Difference {
            only_first: in_all_and_in_none(first_runs, second_runs),
            only_second: in_all_and_in_none(second_runs, first_runs),
            second_transcript: second_runs[0].transcript.clone(),
        }
    }
}

fn in_all_and_in_none(all: &[ObservedLifeCycle], none: &[ObservedLifeCycle]) -> Effects {
    let mut effects = all[0].effects.clone();
    effects.retain(|effect| {
        let shows_it = |run: &ObservedLifeCycle| run.effects.contains(effect);
        all.iter().all(shows_it) && !none.iter().any(shows_it)
    });
    effects
}

impl ObservedLifeCycle {
    fn note(&mut self, aspect: Aspect, place: impl ToString, value: String) {
        self.effects.insert(Effect {
            aspect,
            place: place.to_string(),
            value,
        });
    }

    fn note_call(&mut self, call: &Call, place: &str) {
        self.note(Aspect::Result, place, call.result());
        // How often a loop polls is a matter of luck.
        let polls = call.execution.commands.iter().any(|traced| {
            traced
                .words
                .first()
                .is_some_and(|program| file_name(program) == "sleep")
        });
        for TracedCommand { words, times } in &call.execution.commands {
            let command = call.mask_volatile(&words.join("\0"));
            if *times > 1 && !polls {
                self.note(
                    Aspect::RepeatedCommand,
                    place,
                    format!("{times} times `{command}`"),
                );
            }
            self.note(Aspect::Command, place, command);
        }
        for line in call.output().lines() {
            self.note(Aspect::Output, place, call.mask_volatile(line));
        }
    }

    fn note_host(&mut self, case: &mut Case, op: Op, monitor: &Call) -> RuleResult {
        let processes = case.machine.settled_processes()?;
        if op != Op::Stop {
            for process in without_children(&processes) {
                self.note(Aspect::Process, op, monitor.mask_volatile(&process.command));
            }
        }
        for WrittenFile { path, size } in case
            .machine
            .written_files()?
            .into_iter()
            .take(MAX_COMPARED_FILES)
        {
            let text = if size < MAX_COMPARED_BYTES && !is_log(&path) {
                case.machine.sandbox.read(path.as_ref(), 0, size)?
            } else {
                String::new()
            };
            let place = format!("{op} {}", monitor.mask_volatile(&path));
            self.note(Aspect::File, place, monitor.mask_volatile(&text));
        }
        for port in case.machine.listening_ports()? {
            self.note(Aspect::Port, op, port.to_string());
        }
        Ok(())
    }
}
