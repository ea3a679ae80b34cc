//! What a run found, and which of it counts.

mod across;
mod baseline;
mod coverage;
mod fingerprint;
pub mod history;
mod left_out;
mod model;
mod report;
mod rule;
mod scrub;
pub mod selection;
mod shard;
mod unjudged;
pub mod waiver;

pub use across::across;
pub use baseline::{Baseline, read_report};
pub use coverage::Coverage;
pub use fingerprint::Fingerprint;
pub use left_out::{LeftOut, Omission};
pub use model::{
    Cell, Declared, Event, Finding, Interface, Level, Obstacle, Outcome, Releases, Step, Subject,
    Verdict, without_twin_number,
};
pub use report::{Report, SCHEMA};
pub use rule::{OWN_TEST, RuleInfo};
pub use scrub::Scrubber;
pub use selection::Selection;
pub use shard::Shard;
pub use unjudged::{Hindrance, Unjudged};
pub use waiver::Waiver;
