//! Checks OCF resource agents, as the `ocfkit` command does, from a Rust test.
//!
//! ```no_run
//! # fn main() -> Result<(), ocfkit::Error> {
//! let report = ocfkit::Check::new("target/debug/cache").parameter("pidfile", "{dir}/pid").run()?;
//! assert!(report.passes(ocfkit::Level::Should), "{report}");
//! # Ok(())
//! # }
//! ```
//!
//! No `ocfkit` binary is needed. The sandbox runs the calling program again under the names of its
//! helpers, such as `crm_attribute`, and this library takes over before that program's `main`.

mod api;
mod cli;
mod multicall;

pub use api::{Check, Error, Failure, Report, lint};
#[doc(hidden)]
pub use cli::main as command_line;
pub use ocfkit_findings::{Level, Verdict};
