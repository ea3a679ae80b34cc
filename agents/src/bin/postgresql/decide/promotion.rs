//! What a candidate brings to the election, and what it puts on record.

use ocf_sdk::election::{Ballot, elect};

use super::lineage;
use super::standby::Facts;
use crate::model::{Place, Policy, Reach, Record, Report, Verdict, wal_dir_field};

/// `None` while its own position is not final. `expected` are the peers that may hold the real database.
pub fn verdict(facts: &Facts, reports: &[(String, Report)], nodes: usize, expected: &[String]) -> Option<Verdict> {
    let (Some(own @ Place { reach: Reach::At(held), .. }), Some(_)) = (&facts.place, &facts.cluster) else {
        return None;
    };
    let (node, record) = (&facts.policy.node, facts.record());
    Some(elect(&Ballot {
        node,
        system: own.system,
        is_fresh: own.is_fresh,
        point: own.point,
        held: *held,
        has_strayed: record.is_some_and(|record| lineage::strayed_at(record, node, own).is_some()),
        passes_fork: record.is_some_and(|record| own.history.passes(record.fork)),
        reports,
        record,
        nodes,
        expected,
        was_following: facts.memo.is_following,
    }))
}

/// The highest timeline that is known to be taken. pg_rewind cannot tell two uses of one number apart.
pub fn highest_timeline(own: &Place, last: Option<&Record>) -> u32 {
    own.point.timeline.max(last.filter(|last| last.system == own.system).map_or(0, |last| last.timeline))
}

/// The record of this node's promotion. Only peers that can follow at once are witnesses; the others are added later.
pub fn record(
    policy: &Policy,
    own: &Place,
    last: Option<&Record>,
    reports: &[(String, Report)],
    timeline: u32,
) -> Record {
    let mut record = Record {
        root: own.history.fork(),
        own: wal_dir_field(own.wal_dir.as_deref()),
        ..Record::after(last, &policy.node, own.system, timeline, own.point)
    };
    let can_follow = |report: &Report| {
        matches!(*report, Report::Data { system, reach: Reach::At(point), .. }
            if system == own.system && (!record.leaves_behind(point) || Reach::At(point) == own.reach))
    };
    let witnesses = reports.iter().filter(|(_, report)| can_follow(report)).map(|(name, _)| name.clone()).collect();
    record.witnesses = policy.is_sync.then_some(witnesses);
    record
}
