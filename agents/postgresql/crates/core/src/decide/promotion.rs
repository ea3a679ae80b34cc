//! What a candidate brings to the election, and what it puts on record.

use ocf_sdk::election::{ElectionInput, Refusal, elect};
use ocfkit_pg_survey::Policy;

use super::lineage;
use super::standby::StandbyFacts;
use crate::model::{
    DataExtent, DataPosition, PositionReport, PromotionRecord, Verdict, wal_dir_field,
};

/// `None` while its own position is not final. `expected` are the peers that may hold the real
/// database. `is_in_doubt` is whether this node may have missed a later record.
pub fn verdict(
    facts: &StandbyFacts,
    reports: &[(String, PositionReport)],
    nodes: usize,
    expected: &[String],
    is_in_doubt: bool,
) -> Option<Verdict> {
    facts.cluster.as_ref()?;
    let own = facts.position.as_ref()?;
    let DataExtent::At(held) = own.reach else {
        return None;
    };
    let node = &facts.policy.node;
    let record = facts.record();
    let mut input = ElectionInput::new(node, held, record, nodes);
    input.system = own.system;
    input.is_fresh = own.is_fresh;
    input.applied = own.point;
    input.is_on_foreign_timeline =
        record.is_some_and(|record| lineage::strayed_at(record, node, own).is_some());
    input.passes_fork = record.is_some_and(|record| own.history.passes(record.fork));
    input.reports = reports;
    input.expected_peers = expected;
    input.was_following = facts.memo.is_following;
    let verdict = elect(&input);
    if matches!(verdict, Verdict::Refuse(_)) {
        return Some(verdict);
    }
    let reason = if own.is_incomplete {
        "its data is from a backup, and has yet to catch up"
    } else if is_in_doubt {
        "waiting for more nodes, which may have gone on alone while this one was away"
    } else {
        return Some(verdict);
    };
    Some(Verdict::Refuse(Refusal::new(reason)))
}

/// Whether only a majority of the nodes could vouch for the record. A quorum device lets half of
/// them go on, and keeps no record of what they did.
pub fn needs_majority(facts: &StandbyFacts) -> bool {
    let was_alone =
        |record: &PromotionRecord| record.node == facts.policy.node && record.has_lapsed();
    let may_have_fallen_back = |record: &PromotionRecord| {
        record.term > 0 && record.witnesses.is_some() && !was_alone(record)
    };
    facts.policy.falls_back
        && !facts.memo.is_following
        && facts.record().is_some_and(may_have_fallen_back)
}

/// The highest timeline that is known to be taken. pg_rewind cannot tell two uses of one number
/// apart.
pub fn highest_timeline(own: &DataPosition, last: Option<&PromotionRecord>) -> u32 {
    match last {
        Some(last) if last.system == own.system => own.point.timeline.max(last.timeline),
        _ => own.point.timeline,
    }
}

/// The record of this node's promotion, and the peers that can follow at once. Other witnesses are
/// added later.
pub fn promotion_record(
    policy: &Policy,
    own: &DataPosition,
    last: Option<&PromotionRecord>,
    reports: &[(String, PositionReport)],
    timeline: u32,
) -> (PromotionRecord, Vec<String>) {
    let mut record = PromotionRecord {
        root: own.history.fork(),
        extra_fields: wal_dir_field(own.wal_dir.as_deref()),
        ..PromotionRecord::new_after(last, &policy.node, own.system, timeline, own.point)
    };
    let can_follow = |report: &PositionReport| match *report {
        PositionReport::Data {
            system,
            extent: DataExtent::At(point),
            ..
        } => {
            system == own.system
                && (!record.leaves_behind(&point) || DataExtent::At(point) == own.reach)
        }
        _ => false,
    };
    let followers: Vec<String> = reports
        .iter()
        .filter(|(_, report)| can_follow(report))
        .map(|(name, _)| name.clone())
        .collect();
    if policy.is_sync {
        let witnesses = followers.iter().filter(|node| policy.may_acknowledge(node));
        record.witnesses = Some(witnesses.cloned().collect());
        let required_before = last.map_or(0, |last| last.spare_witnesses + 1);
        record.spare_witnesses = policy.standbys(required_before) - 1;
    }
    (record, followers)
}
