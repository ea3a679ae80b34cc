//! The standard stories of `ocfkit check --cluster`: a scenario generated for one agent.

mod check;
mod findings;
mod steps;

pub use check::check;
