//! The PostgreSQL agent without I/O: its data ([`model`]), its decisions ([`decide`]) and the
//! course of each action ([`procedure`]). It reaches a real or a simulated node only through the
//! traits in [`node`].

pub mod decide;
mod migrate;
pub mod model;
pub mod node;
pub mod procedure;
pub mod seeded;
mod time;
