//! Calls one agent as Pacemaker would.

mod call;
mod description;
mod environment;
mod faults;
mod furnish;
mod instance;
mod leaks;
mod library;
mod lines;
mod machine;
mod moves;
mod nature;
mod rig;
pub mod sabotage;
mod session;
mod witness;

pub use call::{Call, SecretLeak, Transcript, TranscriptEntry, name_processes};
pub use description::MetadataCall;
pub use environment::Environment;
pub use instance::Instance;
pub use library::{confirmed, describe_all, metadata_of, metadata_of_each};
pub use lines::StatementVisit;
pub use machine::{BYSTANDER, LASTING, Machine, PidFile, ResourceKind};
pub use moves::Step;
pub use nature::discover_nature;
pub use rig::Fixture;
pub use sabotage::{CommandFault, Sabotage};
pub use session::{ActionHangs, Session, SessionOptions};
pub use witness::{Harm, HostState};
