//! The course of a promotion: how long to wait for peers, and what to put on record.

use super::election::Verdict;
use super::{SECOND, lineage};
use crate::model::{Place, Policy, Reach, Record, Report};

/// The peers publish before the promotion begins, but that may still be on its way.
const DELIVERY: u64 = 2 * SECOND;
/// For a peer that runs, and without which the promotion must fail.
const PATIENCE: u64 = 20 * SECOND;

pub fn should_wait(
    verdict: &Verdict,
    record: Option<&Record>,
    active: &[String],
    reports: &[(String, Report)],
    waited: u64,
) -> bool {
    let report = |node: &String| reports.iter().find(|(name, _)| name == node).map(|(_, report)| *report);
    let is_due = |node: &String| report(node).is_none() && !record.is_some_and(|record| record.copying.contains(node));
    let may_yet_tell = |node: &String| {
        let is_unsettled = matches!(report(node), Some(Report::Data { reach: Reach::AtMost(_) | Reach::Unknown, .. }));
        active.contains(node) && (is_due(node) || is_unsettled)
    };
    let is_hopeful = matches!(verdict, Verdict::Refuse(refusal) if refusal.awaits.as_ref().is_some_and(may_yet_tell));
    (waited < DELIVERY && active.iter().any(is_due)) || (waited < PATIENCE && is_hopeful)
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
        term: last.map_or(0, |last| last.term) + 1,
        node: policy.node.clone(),
        system: own.system,
        timeline,
        fork: own.point,
        root: own.history.fork(),
        floor: own.point,
        wal_dir: own.wal_dir.clone(),
        ..Record::default()
    };
    let can_follow = |report: &Report| {
        matches!(*report, Report::Data { system, reach: Reach::At(point), .. }
            if system == own.system && (!lineage::is_left_behind(&record, point) || Reach::At(point) == own.reach))
    };
    let witnesses = reports.iter().filter(|(_, report)| can_follow(report)).map(|(name, _)| name.clone()).collect();
    record.witnesses = policy.is_sync.then_some(witnesses);
    record
}
