//! The election of a primary: what the nodes tell each other, who wins, and the steps of a
//! promotion.
//!
//! [`Replicated`](crate::Replicated) is the way to use it. This layer is no part of the API. It is
//! reachable for the PostgreSQL agent, whose copies are repaired in the background, and whose
//! simulation runs this same code.

mod attributes;
mod ballot;
mod promotion;
mod record;
mod seeded;
mod tally;
#[cfg(test)]
mod tests;
mod verdict;

pub use attributes::{ElectionAttributes, require_notified_clone};
pub use ballot::{ElectionInput, elect};
pub use promotion::{Candidate, VoteCount, promote};
pub use record::{
    DataExtent, LogPosition, PositionReport, PromotionRecord, VERSION, find_field, is_of_term,
    split_names,
};
pub use seeded::is_seeded;
pub use verdict::{FORCED, Justification, Refusal, Verdict};

/// The same figures as PAF's, so that location constraints weigh as they did.
pub const PRIMARY_SCORE: u32 = 1001;
pub const REPLICA_SCORE: u32 = 1000;
/// For a candidate that would first have to fetch from a peer.
pub const BEHIND_SCORE: u32 = 990;
