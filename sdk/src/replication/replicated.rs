//! What the author of a replicated service implements.

use super::{History, Position, Progress};
use crate::{Agent, Context, Error, Result};

/// The node that a copy is to follow.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Source<'a> {
    /// Its name in the cluster.
    pub node: &'a str,
    /// The same, except in a bundle, where it may be [the container's host](Context::host_of).
    pub host: &'a str,
    /// The generation of its data, which becomes this copy's once it follows.
    pub generation: u32,
}

/// Whether replicas must have a write before the primary acknowledges it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Synchrony {
    /// None must, so a failover may lose the last writes.
    Asynchronous,
    /// This many must. While there are fewer, writes wait.
    Always(usize),
    /// This many must, or as many as there are.
    ///
    /// With none, the primary goes on alone, and no other copy is promoted until it has been heard.
    /// The number falls only in a cluster with fencing.
    WhilePossible(usize),
}

/// A service with one primary, whose replicas may lag. Such a type is
/// [`Promotable`](crate::Promotable) by itself.
///
/// Say how far this copy has got, how to follow a node, and how to lead. [`Agent::start`] must
/// leave the service following nobody and refusing writes, and [`Agent::observe`] must report it
/// promoted while it accepts them. The clone needs `notify=true`.
///
/// | If the service has | Also implement |
/// |---|---|
/// | GTID sets or timelines | [`history`](Self::history), in place of [`position`](Self::position) |
/// | synchronous replication | [`synchrony`](Self::synchrony) and [`wait_for_replicas`](Self::wait_for_replicas) |
/// | copies that run but must not lead | [`veto`](Self::veto) |
/// | copies that cannot catch up by following | [`REPAIRS`](Self::REPAIRS) and [`repair`](Self::repair) |
///
/// # What the SDK does
///
/// - Replicas follow a node only after it has won an election and leads.
/// - When the primary is demoted, they first receive all that it wrote. When it is gone in any way,
///   they stop receiving, and publish their positions.
/// - The furthest copy wins, if it has all that the last primary wrote, or if a replica that
///   followed that primary to the end takes part, or if every copy has been heard. Otherwise none
///   is promoted. With synchronous replication, one such replica is not enough: each acknowledged
///   write must be on a copy that takes part.
/// - A copy that must not be promoted has the score -INFINITY. Its monitor reports it degraded, and
///   the node attribute `RESOURCE-status` says why.
/// - `crm_attribute --node NODE --lifetime reboot --name RESOURCE-force --update true` overrides
///   one refusal. What the other copies have beyond that node's is then lost.
/// - When a parameter changes, Pacemaker may demote the primary and forget to restart it. Its next
///   monitor then fails, so that the restart takes place.
///
/// The last promotion is on record in the cluster property `RESOURCE-primary`.
/// [`testing::Cluster`](crate::testing::Cluster) plays failovers in `cargo test`, and
/// `ocfkit new NAME --template replicated` writes a whole example. An agent that must make these
/// decisions itself can use [`election`](crate::election) instead.
pub trait Replicated: Agent {
    /// Whether a copy can follow one that does not lead.
    ///
    /// Then any candidate can be promoted, since it first fetches what it lacks. Otherwise only the
    /// furthest can.
    const FOLLOWS_REPLICAS: bool = false;

    /// Whether the SDK may call [`repair`](Self::repair), and so replace a copy's data.
    const REPAIRS: bool = false;

    /// How far this copy has got. It is called only while the service runs, and never in a probe.
    ///
    /// It must never be further than the data, also after a restart. An error means that it cannot
    /// tell yet.
    fn position(&self, _cx: &Context) -> Result<Position> {
        Err(Error::everywhere(
            "the agent implements neither position nor history",
        ))
    }

    /// The writes that this copy holds, for a service whose position is not one number. The same
    /// rules apply as to [`position`](Self::position).
    ///
    /// The service then need not store a generation: the SDK keeps that in the permanent node
    /// attribute `RESOURCE-data`. A copy with writes that the primary lacks is never told to follow
    /// it, and is [repaired](Self::repair) or reported. If two candidates each have writes that the
    /// other lacks, and neither has missed a promotion, none is promoted.
    fn history(&self, cx: &Context) -> Result<History> {
        self.position(cx).map(History::from)
    }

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

    /// How many replicas must have a write before it is acknowledged.
    ///
    /// With any but the default, no failover loses an acknowledged write, if the service keeps
    /// three promises. The primary acknowledges only what is on its own disk. A replica never drops
    /// what it has confirmed while it runs. Once `follow(None)` has returned, its position includes
    /// all of that.
    fn synchrony(&self) -> Synchrony {
        Synchrony::Asynchronous
    }

    /// From now on, acknowledges a write only when any `count` replicas have it. With 0 it waits for
    /// none.
    ///
    /// It is called just before [`lead`](Self::lead), and from time to time on the primary, also
    /// with the same number. There is no other way in which a waiting write may be acknowledged:
    /// not by a timeout, and not by a demote.
    fn wait_for_replicas(&self, _cx: &Context, _count: usize) -> Result {
        Err(Error::everywhere(
            "the agent is synchronous, but does not implement wait_for_replicas",
        ))
    }

    /// Why this copy must not be promoted now, such as a full disk. An error is a veto too.
    ///
    /// It is asked in each monitor of a replica, and before a promotion. The copy goes on following,
    /// and its data still counts in an election.
    fn veto(&self, _cx: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    /// Why this copy can never catch up by following, such as that the primary has purged its log.
    ///
    /// It is asked of a replica that is not receiving. With [`history`](Self::history), the SDK
    /// finds by itself a copy that has diverged.
    fn needs_repair(&self, _cx: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    /// Replaces this copy's data with the primary's. It should keep the old data aside.
    ///
    /// It runs in the background, without a deadline, and begins with the service stopped. It may
    /// start the service; if it does not, the SDK does. Meanwhile the monitor reports the resource
    /// degraded with the progress, and does not call [`Agent::observe`].
    ///
    /// A stop of the resource kills it, and so does one of its source. Until one has succeeded, the service is not started and the
    /// copy counts as empty, also after a reboot. One that fails is tried again after a minute.
    fn repair(&self, _cx: &Context, _source: Source, _progress: &Progress) -> Result {
        Err(Error::everywhere(
            "the agent sets REPAIRS, but does not implement repair",
        ))
    }
}
