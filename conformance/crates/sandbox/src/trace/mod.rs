//! Sees every command that runs in a sandbox, however short. It can refuse one, or hold a program
//! mid-action.
//!
//! A seccomp filter hands the chosen system calls to a thread, which records them and lets them go
//! on.

mod syscalls;
mod tracer;

pub use tracer::Tracer;
