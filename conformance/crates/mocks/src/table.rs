//! The files through which ocfkit and the running mocks talk. Their paths are relative to a
//! sandbox's work directory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ocfkit_sandbox::{Exec, WORK_DIR};
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};

use crate::mock::{Answer, Mock, MockCall};

/// The directory in which scripts keep what they remember.
pub const STATE_DIR: &str = "mock-state";
/// The directory of all else that the mocks need.
pub const MOCKS_DIR: &str = "mocks";
/// Holds the [`TableEntry`]s. The first that matches a call answers it.
pub const TABLE_FILE: &str = "mocks/table";
/// Has a line for each [`MockCall`].
pub const CALLS_FILE: &str = "mocks/uses";
/// Has a line with a mock's number for each time that it has moved on to its next answer.
pub const TURNS_FILE: &str = "mocks/turns";

#[derive(Serialize, Deserialize)]
pub struct TableEntry {
    pub number: usize,
    pub mock: Mock,
}

/// Whether a path in a confined sandbox is part of what scripts remember.
pub fn is_mock_state(path: &str) -> bool {
    Path::new(path).starts_with(Path::new(WORK_DIR).join(STATE_DIR))
}

/// The number and the next answer of the first mock that matches.
pub fn next_answer(
    work_dir: &Path,
    is_match: impl Fn(&Mock) -> bool,
) -> Result<Option<(usize, Answer)>> {
    let json = fs::read_to_string(work_dir.join(TABLE_FILE))?;
    let table: Vec<TableEntry> = serde_json::from_str(&json)?;
    let Some(TableEntry { number, mut mock }) =
        table.into_iter().find(|entry| is_match(&entry.mock))
    else {
        return Ok(None);
    };
    let turn = take_turn(work_dir, number, mock.answers.len() - 1)?;
    Ok(Some((number, mock.answers.swap_remove(turn))))
}

/// Returns the index of the answer that a mock is to give, and moves it on unless that is its last.
fn take_turn(work_dir: &Path, number: usize, last_turn: usize) -> Result<usize> {
    if last_turn == 0 {
        return Ok(0);
    }
    let mut file = File::options()
        .read(true)
        .append(true)
        .open(work_dir.join(TURNS_FILE))?;
    flock(&file, FlockOperation::LockExclusive)?;
    let turns = io::read_to_string(&file)?;
    let turn = turns
        .lines()
        .filter(|line| line.parse() == Ok(number))
        .count();
    if turn >= last_turn {
        return Ok(last_turn);
    }
    file.write_all(format!("{number}\n").as_bytes())?;
    Ok(turn)
}

pub fn log_call(work_dir: &Path, call: &MockCall) -> Result<()> {
    // One write, so that the lines of calls at the same time do not mix.
    let line = serde_json::to_string(call)? + "\n";
    let mut file = File::options()
        .append(true)
        .open(work_dir.join(CALLS_FILE))?;
    Ok(file.write_all(line.as_bytes())?)
}

/// The command that runs the script of an answer.
pub fn script_command(work_dir: &Path, script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-ec", script])
        .env("STATE", work_dir.join(STATE_DIR))
        .env(Exec::INTERNAL_VARIABLE, "1");
    command
}
