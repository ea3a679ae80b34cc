//! Follows a shell or Python agent from statement to statement, under its own interpreter.

mod interpreter;
mod python;
mod script;
mod shell;

pub use script::{CallPurpose, ExecutionPath, Script, StatementVisit};
