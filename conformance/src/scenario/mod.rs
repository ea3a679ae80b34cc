//! Failure stories on a real cluster.

mod configuration;
mod expect;
mod file;
mod load;
mod model;
mod observer;
mod player;
mod rules;
mod runner;
mod step;
mod steps;
mod stories;
mod vocabulary;

pub use load::load;

pub use observer::Audience;
pub use rules::{EXPECTATION, STORIES, WATCHES};
pub use runner::run;
pub use stories::check;
