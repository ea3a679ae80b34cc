//! A compiled Puppet catalog as CIB elements, the way that its modules would write them.
//!
//! The types of puppet-pacemaker and the `cs_` types of puppet-corosync are read.

mod catalog;
mod configuration;
mod constraints;
mod resources;
mod unread;

pub use configuration::convert;
