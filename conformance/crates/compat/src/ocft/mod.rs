//! The drop-in for ocft. Each configuration runs in a sandbox of its own.

mod command;
mod config;
mod latin1;
mod parser;
mod runner;
mod script;
mod state;

pub use command::main;
