//! Whether a node's WAL belongs to the cluster's history.

use crate::model::{History, Place, Point, Reach, Record, Report};

/// Where the data left the cluster's history, if it is on a timeline that the cluster never began.
///
/// That is the work of a promotion by hand, or of a foreign timeline in the archive.
pub fn strayed_at(record: &Record, node: &str, place: &Place) -> Option<Point> {
    let expected_root = match place.point.timeline {
        timeline if timeline == record.timeline => {
            Some(record.fork).filter(|fork| fork.timeline < timeline)
        }
        timeline if timeline == record.fork.timeline => record.root,
        _ => None,
    };
    let has_other_root = expected_root
        .zip(place.history.fork())
        .is_some_and(|(expected, root)| expected != root);
    let is_stray = place.point.timeline > record.timeline || has_other_root;
    let last_known = place
        .history
        .0
        .iter()
        .rfind(|left| left.timeline <= record.timeline);
    (is_stray && record.term > 0 && record.node != node && record.system == place.system)
        .then(|| last_known.copied().unwrap_or_default())
}

/// Whether the data, replayed up to `point`, has WAL that the primary lacks. `history` is that of the primary.
pub fn has_diverged(
    record: &Record,
    history: Option<&History>,
    node: &str,
    place: &Place,
    point: Point,
) -> bool {
    let is_off_its_way = |history: &History| {
        point.timeline < record.timeline
            && !(history.passes(point) && history.0.starts_with(&place.history.0))
    };
    record.leaves_behind(point)
        || strayed_at(record, node, place).is_some()
        || history.is_some_and(is_off_its_way)
}

/// Why a writable server cannot be the primary, when the record names another node.
///
/// One that has taken over from that node by hand, on a later timeline, may have commits of its own, and is accepted.
pub fn usurpation(record: &Record, place: &Place, is_recorded_writable: bool) -> Option<String> {
    let is_successor = record.system == place.system
        && place.point.timeline > record.timeline
        && !is_recorded_writable;
    (!is_successor).then(|| {
        format!(
            "the server is writable, but the cluster has promoted {}",
            record.node
        )
    })
}

/// What to tell the peers. A stray's WAL counts only as far as it is the cluster's, and nobody may follow it.
pub fn report(record: Option<&Record>, node: &str, place: &Place) -> Report {
    if place.is_incomplete {
        return Report::NoData;
    }
    let reach = record
        .and_then(|record| strayed_at(record, node, place))
        .map_or(place.reach, Reach::AtMost);
    Report::Data {
        system: place.system,
        is_fresh: place.is_fresh,
        reach,
    }
}
