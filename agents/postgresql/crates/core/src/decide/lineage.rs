//! Whether a node's WAL belongs to the cluster's history.

use crate::model::{
    DataExtent, DataPosition, PositionReport, PromotionRecord, TimelineHistory, WalPoint,
};
use crate::seeded::is_seeded;

/// Where the data left the cluster's history, if it is on a timeline that the cluster never began.
///
/// That is the work of a promotion by hand, or of a foreign timeline in the archive.
pub fn strayed_at(
    record: &PromotionRecord,
    node: &str,
    position: &DataPosition,
) -> Option<WalPoint> {
    let expected_root = match position.point.timeline {
        timeline if timeline == record.timeline => {
            Some(record.fork).filter(|fork| fork.timeline < timeline)
        }
        timeline if timeline == record.fork.timeline => record.root,
        _ => None,
    };
    let has_other_root = expected_root
        .zip(position.history.fork())
        .is_some_and(|(expected, root)| expected != root);
    let is_stray = position.point.timeline > record.timeline
        || (has_other_root && !is_seeded("ignores-foreign-timeline"));
    let is_comparable = record.term > 0 && record.node != node && record.system == position.system;
    if !is_stray || !is_comparable {
        return None;
    }
    let mut forks = position.history.0.iter();
    let last_known = forks.rfind(|fork| fork.timeline <= record.timeline);
    Some(last_known.copied().unwrap_or_default())
}

/// Whether the data, replayed up to `point`, has WAL that the primary lacks. `history` is that of
/// the primary.
pub fn has_diverged(
    record: &PromotionRecord,
    history: Option<&TimelineHistory>,
    node: &str,
    position: &DataPosition,
    point: WalPoint,
) -> bool {
    let is_off_its_way = |history: &TimelineHistory| {
        point.timeline < record.timeline
            && !(history.passes(point) && history.0.starts_with(&position.history.0))
    };
    record.leaves_behind(&point)
        || strayed_at(record, node, position).is_some()
        || history.is_some_and(is_off_its_way)
}

/// Why a writable server cannot be the primary, when the record names another node.
///
/// One that has taken over from that node by hand, on a later timeline, may have commits of its
/// own, and is accepted.
pub fn illegitimate_primary_reason(
    record: &PromotionRecord,
    position: &DataPosition,
    is_recorded_writable: bool,
) -> Option<String> {
    let is_successor = record.system == position.system
        && position.point.timeline > record.timeline
        && !is_recorded_writable;
    (!is_successor).then(|| {
        format!(
            "the server is writable, but the cluster has promoted {}",
            record.node
        )
    })
}

/// What to tell the peers. A stray's WAL counts only as far as it is the cluster's, and nobody may
/// follow it.
pub fn report(
    record: Option<&PromotionRecord>,
    node: &str,
    position: &DataPosition,
) -> PositionReport {
    if position.is_incomplete {
        return PositionReport::NoData;
    }
    let reach = record
        .and_then(|record| strayed_at(record, node, position))
        .map_or(position.reach, DataExtent::AtMost);
    PositionReport::Data {
        system: position.system,
        is_fresh: position.is_fresh,
        extent: reach,
    }
}
