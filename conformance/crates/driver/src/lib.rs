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

pub use call::{Call, Entry, Leak, Transcript, name_processes};
pub use description::Description;
pub use environment::Variables;
pub use instance::Instance;
pub use library::{confirmed, describe_all, metadata_of, metadata_of_each};
pub use lines::Visit;
pub use machine::{BYSTANDER, LASTING, Machine, Nature, PidFile};
pub use moves::Move;
pub use nature::discover_nature;
pub use rig::Rig;
pub use sabotage::{Mishap, Sabotage};
pub use session::{Hangs, Session, Terms};
pub use witness::{Harm, Sight};
