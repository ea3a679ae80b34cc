//! Checks subjects against several releases of Pacemaker, and merges the results into one.
//!
//! Where the releases disagree, further runs find the release in which that changed.

mod bisect;
mod merge;
mod run;

pub use merge::check_across_releases;
