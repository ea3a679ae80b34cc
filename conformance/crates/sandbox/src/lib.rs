//! Namespaces, virtual machines and process supervision.
//!
//! A [`SandboxHost`] is one helper process, the keeper, which forks a supervisor for each [`Sandbox`].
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
mod host;
mod host_object;
mod inventory;
mod keeper;
mod layers;
mod loans;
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

pub use capacity::{WorkerPool, guests};
pub use channel::Channel;
pub use equipment::{DiskFault, DiskSize, Equipment, disk_path};
pub use host::{Sandbox, SandboxHost, SandboxRefused};
pub use host_object::{Address, HostObject, HostObjects, IptablesRule, ObjectKind, Route};
pub use keeper::main as keeper_main;
pub use protocol::{
    CallPattern, DamagedFile, Exec, ExecResult, FileChange, FileKind, FileStamp, Files,
    ForbiddenCalls, GUEST, Interrupt, InterruptPoint, KEEPER, Launch, Process, SHARED_DIR,
    SandboxFacts, SandboxSpec, Termination, Tracing, WORK_DIR,
};
pub use supervisor::{Collect, Supervisor, SupervisorOptions};
pub use sys::ignore_broken_pipes;
pub use vm::keeper_main as guest_main;
