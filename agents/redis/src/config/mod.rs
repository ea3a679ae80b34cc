//! The server's configuration: the user's file, and what the agent adds to it.

mod file;
mod settings;
mod syntax;

pub use file::Config;
pub use settings::{LogTarget, NOBODY_HOST, NOBODY_PORT, PROTECTED_MODE_WARNING};
#[cfg(test)]
pub use syntax::format_directive;
pub use syntax::split_words;
