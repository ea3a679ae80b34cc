//! `ocfkit run`.

mod command;
mod display;

pub use command::RunCommand;
