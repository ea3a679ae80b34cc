//! The OCF standard and Pacemaker's reading of it, as plain data. Nothing here runs an agent.
//!
//! An agent is called with an [`Action`] on a resource in some [`State`], and answers with a
//! [`Code`]; [`reaction`] says what Pacemaker then does. [`metadata`] reads and checks what an
//! agent declares. [`Pacemaker`] is one release, with what it changed for agents. [`secrets`] finds
//! and masks the values of password-like parameters.

mod action;
mod clone_mode;
mod code;
mod conventions;
pub mod duration;
mod escapes;
mod fault;
pub mod metadata;
pub mod pacemaker;
pub mod reaction;
pub mod secrets;
mod state;

pub use action::{Action, Op};
pub use clone_mode::CloneMode;
pub use code::Code;
pub use conventions::{
    DEFAULT_ROOT, DEFAULT_TIMEOUT, EXIT_REASON_PREFIX, ON_FAIL, exit_reason, is_reserved_parameter,
    is_secret_name, parse_boolean, role_is_promoted,
};
pub use fault::Fault;
pub use pacemaker::{NameScope, Pacemaker, ReleaseChange, Unavailable};
pub use state::State;
