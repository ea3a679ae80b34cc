//! `ocfkit verify` on CIBs and on pasted text.

mod builders;
mod command;
mod mistakes;
mod pasted;
mod placement;
mod rules;
mod scheduler;
mod understood;
