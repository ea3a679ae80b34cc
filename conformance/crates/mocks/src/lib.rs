//! Answers in the place of the commands and HTTP services that an agent calls, and that a test
//! cannot have.
//!
//! A suite gives each as a [`MockSpec`], which is built into a [`Mock`]. [`Mocks`] installs these
//! in a sandbox: a stub in the place of each command, and a server for each service. Both are
//! ocfkit itself under another name ([`command`], [`http`]). They look their answers up in a file
//! and log each [`MockCall`] to another, from which [`MockUsage`] tells a report what went
//! unanswered or unused.

pub mod command;
pub mod http;
mod install;
mod mock;
mod service;
mod service_setup;
mod spec;
mod stub;
mod table;
mod usage;

pub use install::Mocks;
pub use mock::{Mock, MockCall};
pub use service::is_url;
pub use spec::MockSpec;
pub use table::{STATE_DIR, is_mock_state};
pub use usage::MockUsage;
