//! What is known of one statement of a script without running it.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Statement {
    /// The line on which it begins.
    pub line: usize,
    pub role: Role,
    /// Tells the functions of a Python script apart.
    pub function: usize,
    /// Whether it ends the process.
    #[serde(default)]
    pub exits: bool,
}

/// What a statement has to do with the exit code.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Plain,
    /// Hands on the result of the statement before it.
    Relays,
    /// Hands on the value of a variable.
    Returns(String),
    /// Stores the result of the statement before it.
    Keeps(String),
    Sets(String),
    /// Stores what a function returns, whose own statements follow it.
    Receives(String),
    /// Arranges for statements to run after the exit.
    Traps,
}

impl Role {
    pub fn stores(&self, variable: &str) -> bool {
        matches!(self, Self::Keeps(name) | Self::Sets(name) | Self::Receives(name) if name == variable)
    }
}
