//! Disposable hosts, in namespaces or a virtual machine, in which an agent can run as root without
//! harming the real one.
//!
//! A [`SandboxHost`] starts one helper process, the namespace owner, which forks a server for each
//! [`Sandbox`]. The server builds a root of overlays on the host's files, and then answers
//! requests: it runs an [`Exec`] under a [`Supervisor`], reads and writes files, and lists the
//! [`Process`]es and [`HostObject`]s that exist. Every helper ends when its socket to ocfkit
//! closes, so nothing outlives even a SIGKILL.

mod capacity;
mod capture;
mod channel;
mod cleanup;
mod clock;
#[path = "../preload/page.rs"]
mod clock_page;
mod damage;
mod disks;
mod equipment;
mod fast_time;
mod files;
mod host;
mod host_object;
mod idle;
pub mod interruption;
mod inventory;
mod mounting;
mod namespace_owner;
mod packets;
mod process_memory;
mod processes;
mod protocol;
mod rootfs;
mod sandbox;
pub mod scratch;
mod server;
mod sleeps;
mod slow_program;
#[path = "../preload/slowness.rs"]
mod slowness;
mod staging;
mod substitution;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
pub mod systemd;
mod trace;
pub mod users;
mod vm;
mod waiting;
mod worker_pool;
mod write_layers;

pub use capacity::{core_count, max_guests};
pub use channel::Channel;
pub use equipment::{DiskFault, DiskSize, Equipment};
pub use host::{Confinement, SandboxHost, SandboxRefused, UnmetRequirement};
pub use host_object::{Address, HostObject, HostObjects, IptablesRule, ObjectKind, Route};
pub use namespace_owner::namespace_owner_main;
pub use protocol::{
    CallPattern, DamagedFile, Exec, ExecResult, ExitWait, FileChange, FileKind, FileStamp,
    ForbiddenCalls, GUEST_PROGRAM, IdleLimit, Interrupt, InterruptPoint, Invocation,
    NAMESPACE_OWNER_PROGRAM, PRELOAD_LIST, Process, SHARED_DIR, SandboxFacts, SandboxSpec,
    Termination, TracedCommand, Tracing, WORK_DIR, WrittenFiles,
};
pub use sandbox::Sandbox;
pub use slow_program::SLOW_PROGRAM_DELAY;
pub use supervisor::{Collect, Supervisor, SupervisorOptions};
pub use sys::ignore_broken_pipes;
pub use vm::guest_main;
pub use worker_pool::{PoolSize, WorkerPool};
