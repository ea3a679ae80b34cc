//! Seeded histories of faults, played against the agent's own procedures and decisions.
//!
//! PostgreSQL, the network and Pacemaker are models. Each history checks that there is never a
//! second writer, that sync mode loses no acknowledged commit, and that in the end a node is
//! promoted if that is safe, and the archive has no hole. A history that fails is shrunk, and
//! printed with its trace.
//!
//! SIMULATION_HISTORIES and SIMULATION_SEED choose how many are played, and the first.

#![cfg(test)]

mod actions;
mod archive;
mod faults;
mod history;
mod machine;
mod names;
mod node;
mod oracle;
mod pacemaker;
mod play;
mod search;
mod world;
