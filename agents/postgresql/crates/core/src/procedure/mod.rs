//! The course of each action: gather, decide, act, and look again. The simulation runs this same
//! code.

mod archive;
mod monitor;
mod notify;
mod primary;
mod promotion;
mod standby;
mod steps;
mod stop;

pub use monitor::{Observation, observe, upkeep};
pub use notify::{Notice, notify};
pub use primary::demote;
pub use promotion::promote;
pub use standby::start;
pub use stop::stop;
