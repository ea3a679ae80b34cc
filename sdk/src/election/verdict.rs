//! The result of an election, as one node sees it.

use crate::Result;

/// Why a node may be promoted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Justification {
    /// For the log. It follows the word "because".
    pub reason: &'static str,
    /// Whether commits of the last primary may be lost.
    pub is_lossy: bool,
}

/// The grounds of a promotion that overrides a refusal.
pub const FORCED: Justification = Justification {
    reason: "an administrator forced it",
    is_lossy: true,
};

impl Justification {
    pub(super) fn lossless(reason: &'static str) -> Self {
        Self {
            reason,
            is_lossy: false,
        }
    }
}

/// Why a node may not be promoted.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    /// For the operator.
    pub reason: String,
    /// The node whose report could change this.
    pub awaited_node: Option<String>,
    /// Whether it may only be that peers are yet to be asked for their positions.
    pub is_premature: bool,
}

impl Refusal {
    /// A refusal that no report of a peer would change.
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            awaited_node: None,
            is_premature: false,
        }
    }
}

/// Whether this node may become the primary.
#[derive(Debug, PartialEq)]
pub enum Verdict<P> {
    /// It may.
    Promote(Justification),
    /// A peer has more, which must be fetched first.
    CatchUp {
        /// That peer.
        from: String,
        /// Its position.
        to: P,
    },
    /// It may not.
    Refuse(Refusal),
}

impl<P> Verdict<P> {
    /// An administrator can override a refusal.
    pub fn or_forced(self, is_forced: impl FnOnce() -> Result<bool>) -> Result<Self> {
        if matches!(self, Self::Refuse(_)) && is_forced()? {
            return Ok(Self::Promote(FORCED));
        }
        Ok(self)
    }
}
