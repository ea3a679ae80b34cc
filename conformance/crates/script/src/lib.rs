//! Tells which line of a script agent a result came from.
//!
//! [`add_markers`] rewrites a shell script so that it reports each [`Statement`] as it runs. From
//! the statements that a call ran, in shell or Python, [`find_deciding_statement`] picks the one
//! that decided its exit code.

mod deciding_statement;
mod markers;
mod shell_parser;
mod statement;

pub use deciding_statement::find_deciding_statement;
pub use markers::{MarkedScript, add_markers};
pub use statement::{ResultRole, Statement};
