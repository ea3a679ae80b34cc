//! Follows a shell or Python agent from statement to statement, under its own interpreter.

mod python;
mod replay;
mod script;

pub use script::{ExecutionPath, Script, StatementVisit};
