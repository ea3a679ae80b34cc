//! The one way to vary what an agent is given or finds.
//!
//! An [`Experiment`] is plain data, mostly a list of the steps of `ocfkit run`.
//!
//! | It is | By |
//! |---|---|
//! | generated | a disturbance's generator, a rule, or [`Experiment::from_transcript`] |
//! | played | `player`, in a fresh case that the rule goes on with, or to its end beside the witness |
//! | judged | the rule, or each invariant from its [`Recording`] |
//! | shrunk | `shrink` |
//! | saved | `save`, as the steps of an own test |
//! | printed | `repeat`, as a command |

mod description;
mod player;
mod reach;
mod recording;
mod repeat;
mod save;
mod shrink;

pub use description::{COMBINED, DisturbanceTarget, Experiment, Impact, Priority};
pub use reach::{Reach, Sign};
pub use recording::{OTHER_PROCESS, ObservedCall, Recording, bystander_label};
pub use save::{ExpectedResult, step_by_id, step_by_id_after};
