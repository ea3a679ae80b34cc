//! Namespaces, virtual machines and process supervision.
//!
//! A [`Host`] is one helper process, the keeper, which forks a supervisor for each [`Sandbox`].
//! Every helper ends when its socket to ocfkit closes, so nothing outlives even a SIGKILL.

mod capacity;
mod capture;
mod channel;
mod clock;
mod cover;
mod damage;
mod devices;
mod disks;
mod equipment;
mod files;
mod holdings;
mod host;
mod keeper;
mod kernel_state;
mod layers;
mod loans;
mod network;
mod processes;
mod protocol;
mod runtime_dir;
pub mod scratch;
mod server;
mod stillness;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
pub mod systemd;
#[allow(unsafe_code)]
mod trace;
pub mod users;
mod vm;
mod witness;

pub use capacity::{Crew, guests};
pub use channel::Channel;
pub use equipment::{DiskFault, DiskSize, Equipment, disk_path};
pub use holdings::{Holding, Holdings, Sort};
pub use host::{Host, Refused, Sandbox};
pub use keeper::main as keeper_main;
pub use protocol::{
    Barred, CallPattern, Change, Damage, Ending, Exec, Facts, Files, GUEST, Interrupt, KEEPER,
    Kind, Launch, Outcome, Point, Process, SHARED_DIR, Spec, Stamp, Tracing, WORK_DIR,
};
pub use supervisor::{Collect, Supervisor, Terms};
pub use sys::ignore_broken_pipes;
pub use vm::keeper_main as guest_main;
