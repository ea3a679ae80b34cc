//! Decides whether mandatory constraints can all hold, and if not, finds a minimal set that cannot.
//!
//! `mandatory` turns locations and colocations into the requirements of `problem`, `component`
//! splits them into independent groups, and `solver` answers for one group.

#[cfg(test)]
mod brute_force_test;
pub mod component;
pub mod mandatory;
mod overcrowding;
pub mod problem;
pub mod solver;
