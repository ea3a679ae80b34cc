//! Namespaces and process supervision.
//!
//! A [`Host`] is one helper process, the keeper, which forks a supervisor for each [`Sandbox`].
//! Every helper ends when its socket to ocfkit closes, so nothing outlives even a SIGKILL.

mod capacity;
mod capture;
mod channel;
mod devices;
mod files;
mod holdings;
mod host;
mod keeper;
mod layers;
mod network;
mod processes;
mod protocol;
mod runtime_dir;
mod server;
mod stillness;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
#[allow(unsafe_code)]
mod trace;
pub mod users;
mod witness;

pub use capacity::Crew;
pub use channel::Channel;
pub use holdings::{Holding, Holdings, Sort};
pub use host::{Host, Refused, Sandbox};
pub use keeper::main as keeper_main;
pub use protocol::{
    Ending, Exec, Facts, Files, Interrupt, KEEPER, Kind, Launch, Outcome, Point, Process, SHARED_DIR, Spec, Stamp,
    Tracing, WORK_DIR,
};
pub use supervisor::{Collect, Supervisor, Terms};
pub(crate) use sys::{before_main, ignore_broken_pipes};
