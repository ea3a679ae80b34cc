//! What a run found, and which of it counts.

mod across;
mod baseline;
mod coverage;
mod fingerprint;
pub mod history;
mod id;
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
pub use id::FindingId;
pub use left_out::{LeftOut, Omission};
pub use model::{
    AgentInterface, DeclaredParameter, Finding, Level, MatrixCell, Obstacle, Outcome,
    ReleaseDifference, ReportedStep, Subject, TimelineEvent, Verdict, without_twin_number,
};
pub use report::{Report, SCHEMA};
pub use rule::{OWN_TEST, RuleInfo};
pub use scrub::Scrubber;
pub use selection::Selection;
pub use shard::Shard;
pub use unjudged::{Unjudged, UnjudgedCause};
pub use waiver::Waiver;
