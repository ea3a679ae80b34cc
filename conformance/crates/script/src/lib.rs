//! Finds the statements of a shell script, and which of them decided its exit code.

pub mod ending;
pub mod shell;
mod shell_syntax;
pub mod statement;
