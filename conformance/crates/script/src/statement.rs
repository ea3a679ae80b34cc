//! What is known of one statement of a script without running it.

use serde::Deserialize;

/// For a Python script, the driver's `statements.py` prints these as JSON.
#[derive(Debug, Deserialize)]
pub struct Statement {
    /// The line on which it begins.
    pub line: usize,
    pub role: ResultRole,
    /// Tells the functions of a Python script apart. It is 0 in a shell script.
    pub function: usize,
    /// Whether it ends the process.
    #[serde(default)]
    pub exits: bool,
}

/// What a statement has to do with the exit code. A string is the name of a variable.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultRole {
    Unrelated,
    /// Hands on the result of the statement before it, as `exit $?` does.
    PassesStatusOn,
    /// As in `exit $rc`.
    ReturnsVariable(String),
    /// As in `rc=$?`.
    StoresStatus(String),
    /// As in `rc=7`.
    Assigns(String),
    /// As in Python's `rc = start()`. The function's own statements follow it.
    StoresCallResult(String),
    /// Arranges for statements to run after the exit.
    TrapsExit,
}

impl ResultRole {
    pub fn writes(&self, variable: &str) -> bool {
        match self {
            Self::StoresStatus(name) | Self::Assigns(name) | Self::StoresCallResult(name) => {
                name == variable
            }
            _ => false,
        }
    }
}
