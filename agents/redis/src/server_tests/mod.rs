//! The agent with real servers.

mod aof;
mod failover;
mod saving;
mod support;
