//! Reads script agents without running them.
//!
//! [`add_markers`] rewrites a shell script so that it reports each [`Statement`] as it runs. From
//! the statements that a call ran, in shell or Python, [`find_deciding_statement`] picks the one
//! that decided its exit code. A [`ShellScript`] has the commands and variables of a script, for the
//! rules about its source.

mod deciding_statement;
mod markers;
mod shell_parser;
mod shell_script;
mod statement;

pub use deciding_statement::find_deciding_statement;
pub use markers::{MarkedScript, add_markers};
pub use shell_script::{
    Assignment, CaseBranch, Expansion, Function, ShellScript, SimpleCommand, Word,
    is_name_character, literal_text, sole_variable,
};
pub use statement::{ResultRole, Statement};
