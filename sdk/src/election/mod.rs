//! The election of a primary: what the nodes tell each other, who wins, and the steps of a
//! promotion.
//!
//! [`Replicated`](crate::Replicated) is built on this level, and is enough for most services. Use
//! this one if the agent must decide for itself when a copy follows, is repaired or acknowledges
//! writes, as ocfkit's PostgreSQL agent does. Such an agent implements
//! [`Promotable`](crate::Promotable), and takes these steps:
//!
//! | When | It does |
//! |---|---|
//! | At the start | It calls [`require_notified_clone`], and starts the service without a source. |
//! | Without a primary | It stops receiving, and publishes a [`PositionReport`]. It gives the peers' reports to [`elect`], and takes its score from the [`Verdict`]. |
//! | In promote | It calls [`promote`] with its [`Candidate`], which writes a [`PromotionRecord`] before it takes writes. |
//! | As the primary | It [announces](ElectionAttributes::set_primary_announcement) that it may be followed, and keeps the record's witnesses true. |
//! | In demote | It stops taking writes, puts their [`end`](PromotionRecord::end) on record, and withdraws the announcement. |
//!
//! Only [`ElectionAttributes`] talks to the cluster. The rest does no I/O, so that an agent's
//! decisions can be tested and simulated without one.
//!
//! ```
//! use ocf_sdk::Position;
//! use ocf_sdk::election::*;
//!
//! // n1 was promoted, had n2 or n3 acknowledge each write, and is lost.
//! let mut record = PromotionRecord::new_after(None, "n1", 0, 1, Position::new(0, 0));
//! record.witnesses = Some(vec!["n2".into(), "n3".into()]);
//!
//! let mut input = ElectionInput::new("n2", Position::new(1, 40), Some(&record), 3);
//! assert!(matches!(elect(&input), Verdict::Refuse(_)));
//!
//! let reports = [("n3".into(), PositionReport::at(Position::new(1, 42)))];
//! input.reports = &reports;
//! let catch_up = Verdict::CatchUp { from: "n3".into(), to: Position::new(1, 42) };
//! assert_eq!(elect(&input), catch_up);
//! ```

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
pub(crate) use seeded::is_seeded;
pub use verdict::{FORCED, Justification, Refusal, Verdict};

/// The score of the primary. The three scores are PAF's, so that location constraints weigh alike.
pub const PRIMARY_SCORE: u32 = 1001;
/// The score of a replica that could take over at once.
pub const REPLICA_SCORE: u32 = 1000;
/// The score of a candidate that would first have to fetch from a peer.
pub const BEHIND_SCORE: u32 = 990;
