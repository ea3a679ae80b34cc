//! Write OCF resource agents, the programs with which Pacemaker starts, stops and watches a
//! service.
//!
//! You state facts and perform effects. The SDK owns the protocol: metadata, exit codes,
//! idempotence, waiting, promotion scores and what to do when things are already broken.
//!
//! ```no_run
//! use std::path::PathBuf;
//! use ocf_sdk::{Agent, Context, Definition, Parameters, Result, State};
//!
//! /// Keeps a flag file in place.
//! #[derive(Parameters)]
//! struct Flag {
//!     /// The file to create.
//!     #[ocf(unique, default = "/run/flag-{instance}")]
//!     path: PathBuf,
//! }
//!
//! impl Agent for Flag {
//!     fn observe(&self, _: &Context) -> Result<State> {
//!         Ok(if self.path.try_exists()? { State::Running } else { State::Stopped })
//!     }
//!
//!     fn start(&self, _: &Context) -> Result {
//!         Ok(std::fs::write(&self.path, "")?)
//!     }
//!
//!     fn stop(&self, _: &Context) -> Result {
//!         Ok(std::fs::remove_file(&self.path)?)
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     Definition::<Flag>::new("flag").run()
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | declare parameters | [`trait@Parameters`] |
//! | write the life cycle | [`Agent`], [`Promotable`] |
//! | fail a replicated service over | [`Replicated`], and beneath it [`election`] |
//! | add actions, set timeouts | [`Definition`] |
//! | ask about the call or the cluster, run commands, log | [`Context`] |
//! | supervise a process, a systemd unit or a podman container | [`Daemon`], [`Unit`], [`Container`] |
//! | ask a service whether it works | [`HealthCheck`] |
//! | hand a password over | [`Secret`], [`Context::secret_file`] |
//! | test without a cluster, and fake commands | [`testing::Harness`], [`testing::Cluster`] |
//!
//! # The life cycle
//!
//! Each action observes, performs the effects in this table, and after each one waits until
//! observation confirms it. A degraded state counts as its healthy one.
//!
//! | Observed | start | stop | promote | demote | demote, stop announced |
//! |---|---|---|---|---|---|
//! | stopped | start | – | fails | start | – |
//! | running | – | stop | promote | – | – |
//! | promoted | demote | try demote, stop | – | demote | demote |
//! | failed | stop, start | stop | fails | stop, start | stop |
//! | an error | fails | stop | fails | stop, start | stop |
//!
//! # Traces
//!
//! With the parameter `trace_ra`, or with `crm_resource -VV`, each action writes its variables,
//! commands, observations and log entries to where a shell agent's trace would go. The values of
//! [`Secret`] parameters are masked.
//!
//! # Bad parameters
//!
//! A failed stop fences the node, and a false success runs the service twice. To avoid both, the
//! SDK records the parameters before it starts anything, and when it finds the resource active. The
//! record is in `/run`, readable by root alone, and stop removes it. If the parameters are invalid:
//!
//! - With a record, probe and stop use the recorded ones, so the service is found and stopped.
//! - With none, they put the default in place of each bad value, unless the parameter is `unique`.
//! - If no resource can be identified even so, and it has left no trace, the probe reports it
//!   stopped and stop succeeds.
//!
//! Every other action fails as not configured.
//!
//! # A host that cannot run the resource
//!
//! Every node is probed, also one that lacks the software or the storage. It is best if
//! [`Agent::observe`] can say [`State::Stopped`] there. If it fails instead, the resource counts as
//! stopped only if all of this holds:
//!
//! - The observation neither hung nor panicked, and [`Agent::check_host`] fails too.
//! - Its error is an [`Error::host`], or the resource has a `unique` parameter that is a path.
//! - There is no record of a start, and no trace at those paths: no file exists there, and no
//!   process has anything below them open, as its working directory or as an argument.
//!
//! In every other case the probe fails, and stop succeeds only after observation has confirmed it.

#![warn(missing_docs)]

// The derive macros name this crate, also from inside it.
extern crate self as ocf_sdk;

mod action;
mod agent;
mod backend;
mod background;
mod bundle;
mod cluster;
mod cluster_xml;
mod command;
mod command_output;
mod container;
mod context;
mod daemon;
mod definition;
pub mod election;
mod error;
mod fakes;
mod files;
mod health;
mod log;
mod metadata;
mod output;
mod parallel;
mod parameter_spec;
mod parameters;
mod percent;
mod pid_file;
mod process;
mod readiness;
mod replication;
mod restart;
mod role_detection;
mod roles;
mod run_files;
mod runner;
mod score;
mod signs_of_life;
mod start_record;
mod state;
#[allow(unsafe_code)]
mod sys;
pub mod testing;
mod trace;
mod transition;
mod unit;
mod value;

pub use agent::{Agent, Promotable};
pub use cluster::Scope;
pub use command::Command;
pub use command_output::Output;
pub use container::Container;
pub use context::{CloneFacts, Context};
pub use daemon::{Daemon, StopSignal};
pub use definition::Definition;
pub use error::{Error, Explain, Reach, Result};
pub use health::HealthCheck;
pub use ocf_sdk_derive::{Choice, Parameters};
pub use output::OutputFormat;
pub use parameters::Parameters;
pub use replication::{History, Position, Progress, Replicated, Source, Synchrony};
pub use state::{Score, State};
pub use transition::{Notification, Operation, Transition};
pub use unit::Unit;
pub use value::{Kind, Secret, Value};

/// What the derive macros refer to. It is no part of the API.
#[doc(hidden)]
pub mod __derive {
    pub use crate::parameter_spec::{Declaration, ParameterSpec};
    pub use crate::parameters::ParameterReader;
    pub use crate::role_detection::{NoRoles, RolesOf};
    pub use crate::roles::Roles;
}
