//! The data directory, and how far the data in it has got.

mod aof;
mod history;
mod position;
mod snapshot;
pub mod volume;
