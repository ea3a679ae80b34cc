//! Carries out one action. Exit codes exist only here.

mod dispatch;
mod entry;
mod life_cycle;
mod monitor;
mod reply;
mod resource;
mod state_change;

pub use dispatch::run;
pub use reply::{OcfCode, Reply};
