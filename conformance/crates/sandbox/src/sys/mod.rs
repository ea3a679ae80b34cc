//! The system calls that have no safe wrapper. All of ocfkit's unsafe code is here.

pub mod block;
mod clock_page;
mod network;
mod process;
pub mod seccomp;
mod signals;

pub use clock_page::map_clock_page;
pub use network::bring_loopback_up;
pub use process::{
    ENDING_SIGNALS, block_and_watch_signals, die_with_this_thread, fork, ignore_broken_pipes,
    reset_inheritance, set_umask_in_child, unblock_signals, unblock_signals_in_child, unshare,
};
pub use signals::catch_signals_once;
