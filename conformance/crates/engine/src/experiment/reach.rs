//! How far into an agent an experiment got. The search builds on those that get somewhere new.

use std::collections::BTreeSet;

use ocfkit_driver::Call;
use ocfkit_source::text::file_name;

/// So many words say what a command does. Later ones tend to be values.
const WORDS_OF_A_COMMAND: usize = 2;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// A line of a script ran.
    Line(usize),
    /// An action ran a command.
    Command(String),
    /// An action ended in some way, in some state.
    Outcome(String),
}

#[derive(Clone, Default)]
pub struct Reach(BTreeSet<Sign>);

impl Reach {
    pub fn add_call(&mut self, call: &Call) {
        for visit in &call.execution_path.visits {
            self.0.insert(Sign::Line(visit.line));
        }
        for command in &call.execution.commands {
            let Some((program, arguments)) = command.words.split_first() else {
                continue;
            };
            let is_word = |word: &&String| word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
            let mut words = vec![call.action.name(), file_name(program)];
            words.extend(
                arguments
                    .iter()
                    .filter(is_word)
                    .take(WORDS_OF_A_COMMAND)
                    .map(String::as_str),
            );
            self.0.insert(Sign::Command(words.join(" ")));
        }
        let outcome = format!("{} {} {}", call.action, call.state, call.brief_result());
        self.0.insert(Sign::Outcome(outcome));
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// What it has, and the other has not.
    pub fn beyond(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0).cloned().collect())
    }

    pub fn signs(&self) -> impl Iterator<Item = &Sign> {
        self.0.iter()
    }

    pub fn lines(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|sign| match sign {
            Sign::Line(line) => Some(*line),
            Sign::Command(_) | Sign::Outcome(_) => None,
        })
    }
}
