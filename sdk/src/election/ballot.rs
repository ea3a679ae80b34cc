//! Whether this node may become the primary.

use super::record::{DataExtent, LogPosition, PositionReport, PromotionRecord};
use super::seeded::is_seeded;
use super::tally::{NodePosition, Tally, outranks};
use super::verdict::{Justification, Refusal, Verdict};

const FOLLOWED_LAST_PRIMARY: Justification = Justification {
    reason: "it was streaming from the last primary, and no standby is further",
    is_lossy: true,
};

/// All that a candidate knows of itself and of its peers when it asks whether it may be promoted.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ElectionInput<'a, P> {
    /// The candidate's name.
    pub node: &'a str,
    /// Tells unrelated sets of data apart.
    pub system: u64,
    /// Whether its data is as it was created, with nothing in it.
    pub is_fresh: bool,
    /// How far it has applied the writes.
    pub applied: P,
    /// How far it has received them, which may be into the middle of one.
    pub received: P,
    /// Whether it is on a timeline that the cluster never began.
    pub is_on_foreign_timeline: bool,
    /// Whether its history leads through the fork of the record.
    pub passes_fork: bool,
    /// What the peers that were heard have reported, by node.
    pub reports: &'a [(String, PositionReport<P>)],
    /// The last promotion.
    pub record: Option<&'a PromotionRecord<P>>,
    /// How many nodes may hold a copy.
    pub node_count: usize,
    /// The peers that are starting, or are not allowed to yet. Any of them may hold the real
    /// database.
    pub expected_peers: &'a [String],
    /// Whether this node was streaming from the last primary until that went away.
    pub was_following: bool,
    /// The nodes that may have lost writes which they acknowledged, as a restart can make them. They
    /// may be fetched from, but their positions prove nothing.
    pub forgetful: &'a [String],
}

impl<'a, P: LogPosition> ElectionInput<'a, P> {
    /// A candidate at this position that has heard no peer, and has not followed the last primary.
    /// Set the other fields as they apply.
    pub fn new(
        node: &'a str,
        position: P,
        record: Option<&'a PromotionRecord<P>>,
        node_count: usize,
    ) -> Self {
        Self {
            node,
            system: 0,
            is_fresh: false,
            applied: position.clone(),
            received: position,
            is_on_foreign_timeline: false,
            passes_fork: false,
            reports: &[],
            record,
            node_count,
            expected_peers: &[],
            was_following: false,
            forgetful: &[],
        }
    }

    /// The positions in this node's database system, with its own last.
    fn positions(&self) -> Vec<NodePosition<'a, P>> {
        let mut positions = Vec::new();
        for (node, report) in self.reports {
            if let PositionReport::Data { system, extent, .. } = report
                && *system == self.system
            {
                positions.push(NodePosition {
                    node,
                    extent: extent.clone(),
                });
            }
        }
        positions.push(NodePosition {
            node: self.node,
            extent: DataExtent::At(self.received.clone()),
        });
        positions
    }

    fn has_heard(&self, node: &str) -> bool {
        self.reports.iter().any(|(peer, _)| peer == node)
    }

    /// A peer with another database system that has as good a claim to be the cluster's.
    fn find_rival(&self) -> Option<&'a str> {
        for (peer, report) in self.reports {
            let PositionReport::Data {
                system, is_fresh, ..
            } = *report
            else {
                continue;
            };
            // Among empty databases any will do, so the order of the names decides.
            let wins_by_name = self.is_fresh && peer.as_str() < self.node;
            if system != self.system && (!is_fresh || wins_by_name) {
                return Some(peer);
            }
        }
        None
    }
}

/// Decides whether the candidate may be promoted, must catch up first, or must not be.
pub fn elect<P: LogPosition>(ballot: &ElectionInput<P>) -> Verdict<P> {
    decide(ballot).unwrap_or_else(Verdict::Refuse)
}

fn decide<P: LogPosition>(ballot: &ElectionInput<P>) -> Result<Verdict<P>, Refusal> {
    let last_promotion = ballot.record.filter(|record| record.term > 0);
    let positions = ballot.positions();
    let mut tally = Tally::new(
        &positions,
        last_promotion,
        ballot.forgetful,
        ballot.received.clone(),
    );
    if let Some(record) = last_promotion {
        check_lineage(ballot, record, &tally)?;
    }

    let (furthest_node, best) = find_furthest(ballot, &positions, &tally)?;
    tally.best = best.clone();
    let grounds = match last_promotion {
        Some(record) => justify_successor(ballot, record, &tally)?,
        None => justify_first_primary(ballot, &tally)?,
    };
    if furthest_node == ballot.node || is_seeded("does-not-catch-up") {
        return Ok(Verdict::Promote(grounds));
    }
    Ok(Verdict::CatchUp {
        from: furthest_node.into(),
        to: best,
    })
}

/// Refuses data that does not belong to the history which the last promotion continued.
fn check_lineage<P: LogPosition>(
    ballot: &ElectionInput<P>,
    record: &PromotionRecord<P>,
    tally: &Tally<P>,
) -> Result<(), Refusal> {
    if record.system != ballot.system {
        return Err(Refusal::new(format!(
            "this is another database system ({}) than that of the cluster",
            ballot.system
        )));
    }
    // An earlier promotion that came to nothing may have left this node on a timeline of its own.
    let has_all = tally.is_last_promotion_void && ballot.passes_fork;
    let is_usable = tally.is_usable(&ballot.applied) || has_all;
    if !is_usable || ballot.is_on_foreign_timeline {
        return Err(Refusal::new(format!(
            "this node has diverged: it is at {}, and {} took over at {}",
            ballot.applied, record.node, record.fork
        )));
    }
    Ok(())
}

/// The node with the furthest usable data, and its position. The candidate wins a tie.
///
/// It is a refusal if no node has all that the others have.
fn find_furthest<'a, P: LogPosition>(
    ballot: &ElectionInput<'a, P>,
    positions: &[NodePosition<'a, P>],
    tally: &Tally<P>,
) -> Result<(&'a str, P), Refusal> {
    let mut offers = Vec::new();
    for position in positions {
        if let Some(point) = position.extent.exact()
            && (tally.is_usable(point) || position.node == ballot.node)
        {
            offers.push((position.node, point));
        }
    }
    // Of equals this takes the last, which is the candidate.
    let further = |best: (&'a str, _), offer: (&'a str, _)| {
        if outranks(offer.1, best.1) {
            offer
        } else {
            best
        }
    };
    let furthest = offers.iter().copied().reduce(further);
    let (furthest_node, best) = furthest.unwrap_or((ballot.node, &ballot.received));

    // The candidate can only add to its data, so it must hold nothing that the best lacks.
    let conflicts = |&(node, point): &(&str, &P)| {
        !outranks(best, point) || (node == ballot.node && !best.reaches(point))
    };
    if let Some((node, point)) = offers.into_iter().find(conflicts) {
        return Err(Refusal::new(format!(
            "{furthest_node} and {node} each have writes that the other lacks: {best} and {point}"
        )));
    }
    Ok((furthest_node, best.clone()))
}

/// Why the best position is good enough to follow the recorded primary, or why that is in doubt.
fn justify_successor<P: LogPosition>(
    ballot: &ElectionInput<P>,
    record: &PromotionRecord<P>,
    tally: &Tally<P>,
) -> Result<Justification, Refusal> {
    let last_primary = &record.node;
    check_not_stale(ballot, record, &tally.best)?;
    if record
        .end
        .as_ref()
        .is_some_and(|end| tally.best.reaches(end))
    {
        return Ok(Justification::lossless(
            "it has all that the last primary wrote before its clean shutdown",
        ));
    }
    // The last primary has every commit, unless its data has gone back in time.
    let last_known = record.end.as_ref().unwrap_or(&record.floor);
    let has_kept_its_data = tally
        .upper_bound(last_primary)
        .is_some_and(|point| point.reaches(last_known));
    if tally.covers(last_primary) && has_kept_its_data {
        return Ok(Justification::lossless(
            "it has all that the last primary has",
        ));
    }
    if let Some(witnesses) = &record.witnesses {
        return justify_by_witnesses(record, witnesses, tally);
    }
    if tally.has_reported(last_primary) && !tally.covers(last_primary) {
        let reason = format!("waiting for the recovery of {last_primary}, which has newer data");
        return Err(tally.refuse_until_heard(last_primary, reason));
    }
    if ballot.was_following {
        return Ok(FOLLOWED_LAST_PRIMARY);
    }
    Err(refuse_without_last_primary(last_primary, tally))
}

fn check_not_stale<P: LogPosition>(
    ballot: &ElectionInput<P>,
    record: &PromotionRecord<P>,
    best: &P,
) -> Result<(), Refusal> {
    // Without witnesses, only the end of its writes shows that a planned stop loses nothing.
    let needed = match &record.end {
        Some(end) if record.witnesses.is_none() => end,
        _ => &record.floor,
    };
    if best.reaches(needed) {
        return Ok(());
    }
    let last_primary = &record.node;
    // A last primary that runs has reported when it started, so asking it again would not help.
    let is_last_primary_silent = last_primary != ballot.node && !ballot.has_heard(last_primary);
    let nodes_accounted_for = ballot.reports.len() + 1 + usize::from(is_last_primary_silent);
    Err(Refusal {
        reason: format!(
            "the data is stale: it ends at {best}, and {last_primary} had reached {needed}"
        ),
        awaited_node: None,
        is_premature: nodes_accounted_for < ballot.node_count,
    })
}

/// With synchronous replication, enough of the standbys that acknowledged commits must have been
/// heard.
fn justify_by_witnesses<P: LogPosition>(
    record: &PromotionRecord<P>,
    witnesses: &[String],
    tally: &Tally<P>,
) -> Result<Justification, Refusal> {
    let last_primary = &record.node;
    let mut absent = Vec::new();
    for witness in witnesses {
        let is_heard = tally.covers(witness) || is_seeded("ignores-witnesses");
        if witness == last_primary || !is_heard {
            absent.push(witness.as_str());
        }
    }
    if absent.is_empty() {
        return Ok(Justification::lossless(
            "every synchronous standby was heard, and none is further",
        ));
    }
    if record.has_lapsed() {
        return Err(Refusal {
            reason: format!("waiting for {last_primary}: the no-loss guarantee had lapsed there"),
            awaited_node: Some(last_primary.clone()),
            is_premature: false,
        });
    }
    let tolerated = record.spare_witnesses + usize::from(is_seeded("one-absentee-too-many"));
    if absent.len() <= tolerated {
        return Ok(Justification::lossless(
            "each commit is on a synchronous standby that was heard, and none is further",
        ));
    }
    Err(refuse_without_witnesses(record, &absent, tally))
}

fn refuse_without_witnesses<P: LogPosition>(
    record: &PromotionRecord<P>,
    absent: &[&str],
    tally: &Tally<P>,
) -> Refusal {
    let mut wanted = absent.join(", ");
    if record.spare_witnesses > 0 {
        wanted = format!("{} of {wanted}", absent.len() - record.spare_witnesses);
    }
    if !tally.covers(&record.node) && !record.is_restored {
        wanted = format!("{} or {wanted}", record.node);
    }
    let reason = format!("waiting for {wanted}, which may alone have acknowledged commits");
    // One that has reported without a final position is running, and so may yet give one.
    let running = absent.iter().find(|witness| tally.has_reported(witness));
    tally.refuse_until_heard(running.unwrap_or(&absent[0]), reason)
}

fn refuse_without_last_primary<P: LogPosition>(last_primary: &str, tally: &Tally<P>) -> Refusal {
    let reason = format!("waiting for the last primary {last_primary}, which may have newer data");
    tally.refuse_until_heard(last_primary, reason)
}

/// Why the best position is good enough where there has been no promotion yet, or why that is in
/// doubt.
fn justify_first_primary<P: LogPosition>(
    ballot: &ElectionInput<P>,
    tally: &Tally<P>,
) -> Result<Justification, Refusal> {
    if let Some(rival) = ballot.find_rival() {
        let problem = if ballot.is_fresh {
            "this one is empty"
        } else {
            "nothing says which belongs to the cluster"
        };
        return Err(Refusal::new(format!(
            "{rival} holds another database system, and {problem}"
        )));
    }
    if let Some(recovering) = tally.find_uncovered() {
        let reason = format!("waiting for the recovery of {recovering}, which may have newer data");
        return Err(tally.refuse_until_heard(recovering, reason));
    }
    if ballot.reports.len() + 1 >= ballot.node_count {
        return Ok(Justification::lossless(
            "every node was heard, and none is further",
        ));
    }
    if ballot.is_fresh
        && let Some(absent) = ballot
            .expected_peers
            .iter()
            .find(|peer| !ballot.has_heard(peer))
    {
        let reason =
            format!("waiting for {absent}: this database is empty, and it may have the data");
        return Err(tally.refuse_until_heard(absent, reason));
    }
    // A record of term 0 names a node that was shut down as a primary before any election.
    let claim = ballot
        .record
        .filter(|record| record.system == ballot.system);
    match claim {
        Some(claim) if tally.covers(&claim.node) => Ok(Justification::lossless(
            "it has all of the server that was last shut down as a primary",
        )),
        _ if ballot.was_following => Ok(FOLLOWED_LAST_PRIMARY),
        Some(claim) => Err(refuse_without_last_primary(&claim.node, tally)),
        None => Err(Refusal::new(
            "no primary is on record, and not every node has been heard",
        )),
    }
}
