//! Follows a shell or Python agent from statement to statement, under its own interpreter.

mod ending;
mod python;
mod replay;
mod script;
mod shell;
mod shell_syntax;
mod statement;

pub use script::{Script, Trail, Visit};
