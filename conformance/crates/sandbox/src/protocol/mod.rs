//! The data that ocfkit and its helper processes exchange.

mod exec;
mod files;
mod names;
mod process;
mod request;
mod spec;
mod tracing;

pub use exec::{Exec, ExecResult, IdleLimit, Termination, TracedCommand};
pub use files::{DamagedFile, FileChange, FileKind, FileStamp, WrittenFiles};
pub use names::{
    GUEST_PROGRAM, NAMESPACE_OWNER_PROGRAM, OWN_EXECUTABLE, PRELOAD_LIST, SHARED_DIR, WORK_DIR,
};
pub use process::{ExitWait, Process};
pub use request::{GuestNotice, Request};
pub use spec::{BootReply, HostSpec, SandboxFacts, SandboxSpec};
pub use tracing::{
    CallPattern, ForbiddenCalls, IdleTime, Interrupt, InterruptPoint, Invocation, Tracing,
};
