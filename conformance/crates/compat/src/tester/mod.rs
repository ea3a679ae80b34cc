//! The drop-in for ocf-tester. Like the original, it acts on the host.

mod arguments;
mod caller;
mod command;
mod sequence;

pub use command::main;
