//! Follows a shell or Python agent from statement to statement, under its own interpreter.

mod interpreter;
mod python;
mod script;
mod shell;

pub use interpreter::{Interpreter, Language};
pub use script::{CallPurpose, ExecutionPath, MAX_SCRIPT_BYTES, Script, StatementVisit};
