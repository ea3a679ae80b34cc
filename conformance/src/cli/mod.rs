//! The command line: arguments in, exit code out. Each command has a module with its name.

mod check;
mod conclusion;
mod debug_log;
mod dispatch;
mod explain;
mod generate;
mod lint;
mod merge;
mod new;
mod progress;
mod recipe_lookup;
mod recipes;
mod report_args;
mod resource_args;
mod run;
mod scenario;
mod snippet;
mod terminal;
mod verify;

pub use dispatch::main;
