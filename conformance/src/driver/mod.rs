//! Calls one agent as Pacemaker would.

mod agent;
mod call;
mod description;
mod environment;
mod faults;
mod library;
mod moves;
mod rig;
mod session;
mod settings;
pub mod tools;

pub use agent::Agent;
pub use call::{Call, Entry, Transcript};
pub use description::Description;
pub use environment::{Mode, Op, Variables};
pub use faults::{BYSTANDER, Nature, PidFile};
pub use library::describe_all;
pub use moves::{Fault, Move};
pub use rig::Rig;
pub use session::{CutShort, Session};
pub use settings::{DIR, Settings};
