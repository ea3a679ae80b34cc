//! Decisions. Each is a pure function of gathered facts, and gives its reason.

pub mod archive;
pub mod audit;
pub mod health;
pub mod lineage;
pub mod primary;
pub mod promotion;
pub mod repair;
pub mod settings;
pub mod standby;
pub mod sync_names;
