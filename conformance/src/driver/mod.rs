//! Calls one agent as Pacemaker would.

mod agent;
mod call;
pub mod checkout;
mod description;
mod environment;
mod faults;
mod instance;
mod library;
mod lines;
mod machine;
pub mod mocks;
mod moves;
mod nature;
mod rig;
pub mod sabotage;
mod scratch;
mod session;
mod settings;
pub mod tools;
mod witness;

pub use agent::Agent;
pub use call::{Call, Entry, Transcript, name_processes};
pub use description::Description;
pub use environment::{Mode, Variables};
pub use instance::Instance;
pub use library::{confirmed, describe_all, metadata_of, metadata_of_each};
pub use lines::Visit;
pub use machine::{BYSTANDER, LASTING, Machine, Nature, PidFile};
pub use moves::Move;
pub use nature::discover_nature;
pub use rig::Rig;
pub use sabotage::{Mishap, Sabotage};
pub use scratch::DIR;
pub use session::{Hangs, Session, Terms};
pub use settings::{Origin, Settings};
pub use witness::{Harm, Sight};
