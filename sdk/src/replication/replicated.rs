//! What the author of a replicated service implements.

use super::Position;
use crate::{Agent, Context, Result};

/// The node that a copy is to follow.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Source<'a> {
    /// Its name in the cluster.
    pub node: &'a str,
    /// The generation of its data, which becomes this copy's once it follows.
    pub generation: u32,
}

/// A service with one primary, whose replicas may lag. Such a type is
/// [`Promotable`](crate::Promotable) by itself.
///
/// Say how far this copy has got, how to follow a node, and how to lead. [`Agent::start`] must
/// leave the service following nobody and refusing writes, and [`Agent::observe`] must report it
/// promoted while it accepts them. The clone needs `notify=true`.
///
/// # What the SDK does
///
/// - Replicas follow a node only after it has won an election and leads.
/// - When the primary is demoted, they first receive all that it wrote. When it is gone in any way,
///   they stop receiving, and publish their positions.
/// - The furthest copy wins, if it has all that the last primary wrote, or if a replica that
///   followed that primary to the end takes part, or if every copy has been heard. Otherwise none
///   is promoted.
/// - A copy that must not be promoted has the score -INFINITY. Its monitor reports it degraded, and
///   the node attribute `RESOURCE-status` says why.
/// - `crm_attribute --node NODE --lifetime reboot --name RESOURCE-force --update true` overrides
///   one refusal. What the other copies have beyond that node's is then lost.
/// - When a parameter changes, Pacemaker may demote the primary and forget to restart it. Its next
///   monitor then fails, so that the restart takes place.
///
/// The last promotion is on record in the cluster property `RESOURCE-primary`.
/// [`testing::Cluster`](crate::testing::Cluster) plays failovers in `cargo test`, and
/// `ocfkit new NAME --template replicated` writes a whole example.
pub trait Replicated: Agent {
    /// Whether a copy can follow one that does not lead.
    ///
    /// Then any candidate can be promoted, since it first fetches what it lacks. Otherwise only the
    /// furthest can.
    const FOLLOWS_REPLICAS: bool = false;

    /// How far this copy has got. It is called only while the service runs, and never in a probe.
    ///
    /// It must never be further than the data, also after a restart. An error means that it cannot
    /// tell yet.
    fn position(&self, cx: &Context) -> Result<Position>;

    /// Refuses writes from now on, and copies the source, dropping whatever that lacks.
    ///
    /// With `None` it keeps its data and stops receiving, which is also how a primary is demoted.
    /// Replicas that are connected should then still get what it has written. It need not wait for
    /// any copying.
    fn follow(&self, cx: &Context, source: Option<Source>) -> Result;

    /// Begins to accept writes. It is called on a copy that follows nobody, or that already leads.
    ///
    /// From now on [`position`](Self::position) must give this generation, also on each copy that
    /// follows.
    fn lead(&self, cx: &Context, generation: u32) -> Result;

    /// Whether the copy is receiving from its source now.
    ///
    /// One that is not for long is reported degraded, and does not count as having followed the
    /// primary to the end.
    fn is_receiving(&self, _cx: &Context) -> Result<bool> {
        Ok(true)
    }
}
