//! Sandboxes under a kernel of their own.
//!
//! A guest is QEMU with the host's files as its read-only root, and with a keeper as its first process. It holds
//! one sandbox at a time. Afterwards it puts its kernel back as it was, and if it cannot, another guest is booted.

mod guest;
mod image;
mod keeper;
pub mod modules;
mod pool;
mod starvation;
pub mod sweep;

pub use image::Image;
pub use keeper::main as keeper_main;
pub use pool::{Lease, Pool};
