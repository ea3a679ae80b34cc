//! Names a command that an agent runs, so that it can be made to go wrong.

use ocfkit_driver::{CommandFault, Sabotage};
use ocfkit_engine::Launched;
use ocfkit_sandbox::Exec;

use crate::prelude::*;

const MAX_KEYWORDS: usize = 5;

/// A program on `PATH` goes by its name alone.
pub fn sabotage(fault: CommandFault, path: &str, keywords: Vec<String>) -> Sabotage {
    let is_on_path = Exec::PATH.split(':').any(|dir| dir == parent(path));
    let program = if is_on_path { file_name(path) } else { path };
    Sabotage {
        fault,
        program: program.into(),
        arguments: keywords,
    }
}

/// The arguments that say what a call does, without the values that it does it to.
pub fn keywords_of(observed: &Observations, launch: &Launched) -> Vec<String> {
    let is_keyword = |word: &&String| {
        let begins_with_letter = word
            .trim_start_matches('-')
            .starts_with(|c: char| c.is_ascii_alphabetic());
        let is_plain = word.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
        let is_value = observed
            .agent
            .parameters
            .values()
            .any(|value| value == *word);
        begins_with_letter && is_plain && !is_value
    };
    launch
        .args
        .iter()
        .filter(is_keyword)
        .take(MAX_KEYWORDS)
        .cloned()
        .collect()
}
