//! Sandboxes under a kernel of their own.
//!
//! A guest is QEMU with the host's files as its read-only root, and with a namespace owner as its
//! first process. It holds one sandbox at a time. Afterwards it puts its kernel back as it was, and
//! if it cannot, another guest is booted.

mod cpio;
mod guest;
mod image;
pub mod kernel_snapshot;
pub mod modules;
mod namespace_owner;
mod pool;
mod starvation;

pub use image::Image;
pub use namespace_owner::guest_main;
pub use pool::{GuestLease, GuestPool};
