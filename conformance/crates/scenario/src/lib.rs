//! Failure stories on a real cluster.

mod auditor;
mod clients;
mod configuration;
mod data_rules;
mod expect;
mod file;
mod judge;
mod ledger;
mod load;
mod model;
mod observer;
mod player;
mod plot;
mod rules;
mod runner;
mod step;
mod steps;
mod stories;
mod vocabulary;

pub use data_rules::DATA;
pub use load::load;
pub use observer::Audience;
pub use rules::{EXPECTATION, STORIES, WATCHES};
pub use runner::run;
pub use stories::check;
