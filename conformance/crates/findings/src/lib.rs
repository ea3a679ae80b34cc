//! What a run of ocfkit found, as plain data, and which of it counts.
//!
//! A [`Report`] holds a [`Subject`] for each agent, scenario or configuration that was checked. A
//! subject holds a [`Finding`] for each result of a rule, and the [`Verdict`] that they add up to.
//! The JSON report is these types, serialised, and their doc comments are its schema's text.
//!
//! A [`Waiver`] or a [`Baseline`] accepts failures by their [`FindingId`], so that they do not fail
//! the run. [`Scrubber`] masks secrets before anything is shown.

mod baseline;
mod coverage;
mod finding;
mod fingerprint;
pub mod history;
mod id;
mod interface;
mod left_out;
mod level;
mod matrix;
mod migrate;
mod obstacle;
mod release_difference;
mod releases;
mod report;
mod rule;
mod scrub;
pub mod selection;
mod shard;
mod step;
mod subject;
mod timeline;
mod unjudged;
mod verdict;
pub mod waiver;

pub use baseline::Baseline;
pub use coverage::Coverage;
pub use finding::{Finding, Outcome};
pub use fingerprint::Fingerprint;
pub use id::FindingId;
pub use interface::{AgentInterface, DeclaredParameter};
pub use left_out::{FileListing, LeftOutFile, LeftOutReason};
pub use level::Level;
pub use matrix::MatrixCell;
pub use obstacle::Obstacle;
pub use release_difference::ReleaseDifference;
pub use releases::check_across_releases;
pub use report::{Report, read_report};
pub use rule::{OWN_TEST, RuleInfo};
pub use scrub::Scrubber;
pub use selection::Selection;
pub use shard::Shard;
pub use step::ReportedStep;
pub use subject::{AgentObservations, ClusterObservations, RunEnvironment, Subject};
pub use timeline::{EventKind, TimelineEvent};
pub use unjudged::{Unjudged, UnjudgedCause};
pub use verdict::Verdict;
pub use waiver::Waiver;
