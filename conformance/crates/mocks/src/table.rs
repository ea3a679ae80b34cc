//! The files in a sandbox through which ocfkit and the running mocks talk.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ocfkit_sandbox::Exec;
use serde::{Deserialize, Serialize};

use crate::model::{Answer, Mock, MockCall};

/// The directory in which scripts keep what they remember.
pub const STATE: &str = "mock-state";
pub const TABLE: &str = "mocks/table";
pub const USES: &str = "mocks/uses";
/// It has a line with a mock's number for each answer given.
pub const TURNS: &str = "mocks/turns";

/// The first mock that takes a call answers it.
#[derive(Default, Serialize, Deserialize)]
pub struct Table(pub Vec<(usize, Mock)>);

/// The next answer of the first mock that `takes` the call, after that mock's number.
pub fn next_answer(
    work_dir: &Path,
    takes: impl Fn(&Mock) -> bool,
) -> Result<Option<(usize, Answer)>> {
    let table: Table = serde_json::from_str(&std::fs::read_to_string(work_dir.join(TABLE))?)?;
    let Some((number, mut mock)) = table.0.into_iter().find(|(_, mock)| takes(mock)) else {
        return Ok(None);
    };
    let mut turn = 0;
    let last = mock.answers.len() - 1;
    if last > 0 {
        let mut turns = File::options()
            .read(true)
            .append(true)
            .open(work_dir.join(TURNS))?;
        turns.lock()?;
        turn = std::io::read_to_string(&turns)?
            .lines()
            .filter(|it| it.parse() == Ok(number))
            .count()
            .min(last);
        turns.write_all(
            if turn < last {
                format!("{number}\n")
            } else {
                String::new()
            }
            .as_bytes(),
        )?;
    }
    Ok(Some((number, mock.answers.swap_remove(turn))))
}

pub fn record(work_dir: &Path, made: &MockCall) -> Result<()> {
    let line = serde_json::to_string(made)? + "\n";
    Ok(File::options()
        .append(true)
        .open(work_dir.join(USES))?
        .write_all(line.as_bytes())?)
}

pub fn script(work_dir: &Path, text: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-ec", text])
        .env("STATE", work_dir.join(STATE))
        .env(Exec::OURS, "1");
    command
}
