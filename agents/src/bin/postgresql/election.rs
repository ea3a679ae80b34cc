//! Whether this node may become the primary. Nothing here touches a server or the cluster.

use crate::history::{Point, Position, Record};

pub const FORCED: &str = "an administrator forced it";

pub struct Ballot<'a> {
    pub node: &'a str,
    pub own: Position,
    /// The other nodes whose data has come to rest, and where.
    pub peers: &'a [(String, Position)],
    /// How many nodes may hold a copy.
    pub nodes: usize,
    pub record: Option<&'a Record>,
    /// Whether this node was streaming from the last primary until that went away.
    pub was_following: bool,
    /// Whether an administrator has chosen this node.
    pub forced: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Promote {
        reason: String,
    },
    /// Promote, after fetching from a peer the WAL that it alone has.
    CatchUp {
        from: String,
        to: Point,
        reason: String,
    },
    Refuse {
        reason: String,
    },
}

pub fn elect(ballot: &Ballot) -> Verdict {
    let Ballot { node, own, record, .. } = *ballot;
    let refuse = |reason: String| Verdict::Refuse { reason };
    let peers = ballot.peers.iter().filter(|(_, position)| position.system == own.system);
    let heard: Vec<(&str, Point)> =
        peers.map(|(name, position)| (name.as_str(), position.point)).chain([(node, own.point)]).collect();
    let is_excluded = |point: Point| {
        record.is_some_and(|record| {
            record.excludes(point) && !(point.timeline == record.fork.timeline && came_to_nothing(record, &heard))
        })
    };
    if ballot.forced {
        return Verdict::Promote { reason: FORCED.into() };
    } else if let Some(record) = record.filter(|record| record.system != own.system) {
        return refuse(format!("this is database system {}, and the cluster's is {}", own.system, record.system));
    } else if let Some(record) = record.filter(|_| is_excluded(own.point)) {
        return refuse(format!(
            "this node has diverged: it is at {}, and {} took over at {}",
            own.point, record.node, record.fork
        ));
    } else if let Some((stranger, _)) =
        ballot.peers.iter().find(|(_, position)| record.is_none() && position.system != own.system)
    {
        return refuse(format!("{stranger} holds another database system, and nothing says which is the cluster's"));
    }
    // Of equals the last wins, which is this node.
    let usable = heard.iter().copied().filter(|(_, point)| !is_excluded(*point));
    let (leader, best) = usable.max_by_key(|(_, point)| *point).unwrap_or((node, own.point));
    match assurance(ballot, &heard, best) {
        Err(reason) => refuse(reason),
        Ok(reason) if leader == node => Verdict::Promote { reason: reason.into() },
        Ok(reason) => Verdict::CatchUp { from: leader.into(), to: best, reason: reason.into() },
    }
}

/// Whether the recorded promotion provably acknowledged no commit, so that the timeline before it still counts.
fn came_to_nothing(record: &Record, heard: &[(&str, Point)]) -> bool {
    let is_heard = |name: &String| heard.iter().any(|(node, _)| node == name);
    let nobody_followed =
        record.floor == record.fork && heard.iter().all(|(_, point)| point.timeline < record.timeline);
    nobody_followed
        && (is_heard(&record.node) || record.witnesses.as_ref().is_some_and(|witnesses| witnesses.iter().all(is_heard)))
}

/// Why the best position that was heard of is good enough, or why that is in doubt.
fn assurance(ballot: &Ballot, heard: &[(&str, Point)], best: Point) -> Result<&'static str, String> {
    const FOLLOWED: &str = "it was streaming from the last primary, and no standby is further";
    let was_heard = |name: &str| heard.iter().any(|(node, _)| *node == name);
    let Some(record) = ballot.record else {
        return match () {
            () if heard.len() >= ballot.nodes => Ok("every node was heard, and none is further"),
            () if ballot.was_following => Ok(FOLLOWED),
            () => Err("no primary is on record, and not every node has been heard".into()),
        };
    };
    // The last primary speaks for every commit, unless its data has gone back in time, as by a restore.
    let reached = record.end.unwrap_or(record.floor);
    let is_whole = |node: &str| heard.iter().any(|(name, point)| *name == node && *point >= reached);
    // Without witnesses, only the end of its WAL shows that a planned stop loses nothing.
    let needed = record.end.filter(|_| record.witnesses.is_none()).unwrap_or(record.floor);
    if best < needed {
        return Err(format!("the data is stale: it ends at {best}, and {} had reached {needed}", record.node));
    } else if record.end.is_some_and(|end| best >= end) {
        return Ok("it has all that the last primary wrote before its clean shutdown");
    } else if is_whole(&record.node) {
        return Ok("it has all that the last primary has");
    }
    match record.witnesses.as_ref().map(|witnesses| witnesses.iter().find(|witness| !was_heard(witness))) {
        Some(None) => Ok("every synchronous standby was heard, and none is further"),
        Some(Some(absent)) => {
            let either = if was_heard(&record.node) { String::new() } else { format!("{} or ", record.node) };
            Err(format!("waiting for {either}{absent}, which may alone have acknowledged commits"))
        }
        None if ballot.was_following => Ok(FOLLOWED),
        None => Err(format!("waiting for the last primary {}, which may have newer data", record.node)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(timeline: u32, lsn: u64) -> Position {
        Position { system: 7, point: Point { timeline, lsn } }
    }

    fn record(witnesses: Option<&[&str]>) -> Record {
        let (fork, witnesses) =
            (at(1, 100).point, witnesses.map(|names| names.iter().map(|&name| name.into()).collect()));
        Record { term: 1, node: "old".into(), system: 7, timeline: 2, fork, floor: fork, end: None, witnesses }
    }

    fn verdict(own: Position, peers: &[(&str, Position)], record: Option<&Record>, was_following: bool) -> String {
        let peers: Vec<_> = peers.iter().map(|(name, position)| (name.to_string(), *position)).collect();
        format!(
            "{:?}",
            elect(&Ballot { node: "us", own, peers: &peers, nodes: 3, record, was_following, forced: false })
        )
    }

    #[test]
    fn each_verdict_has_its_reason() {
        let (lossy, safe) = (record(None), record(Some(&["us", "peer"])));
        let closed = Record { end: Some(at(2, 500).point), ..record(None) };
        let foreign = Position { system: 8, ..at(9, 900) };
        let cases = [
            (verdict(at(2, 200), &[], Some(&lossy), true), "Promote"),
            (verdict(at(2, 200), &[("peer", at(2, 200))], Some(&lossy), false), "waiting for the last primary old"),
            (verdict(at(2, 200), &[("old", at(2, 300))], Some(&lossy), false), "CatchUp { from: \"old\""),
            (verdict(at(2, 200), &[("peer", at(1, 900))], Some(&lossy), true), "Promote"),
            (verdict(at(2, 200), &[("peer", foreign)], Some(&lossy), true), "Promote"),
            (verdict(at(1, 50), &[], Some(&lossy), true), "stale"),
            (verdict(at(1, 150), &[("old", at(2, 300))], Some(&lossy), true), "diverged"),
            (verdict(foreign, &[], Some(&lossy), true), "database system 8"),
            (verdict(at(2, 200), &[], Some(&safe), true), "waiting for old or peer"),
            (verdict(at(2, 200), &[("peer", at(2, 100))], Some(&safe), false), "every synchronous standby"),
            (verdict(at(2, 499), &[], Some(&closed), true), "stale"),
            (verdict(at(2, 500), &[], Some(&closed), false), "clean shutdown"),
            (
                verdict(at(2, 200), &[("peer", at(2, 100))], Some(&Record { end: closed.end, ..safe.clone() }), false),
                "every synchronous standby",
            ),
            (verdict(at(2, 200), &[("old", at(2, 300))], Some(&closed), false), "stale"),
            (
                verdict(at(2, 200), &[("old", at(2, 300))], Some(&Record { end: closed.end, ..safe.clone() }), false),
                "waiting for peer",
            ),
            (verdict(at(1, 150), &[("peer", at(1, 90))], Some(&record(Some(&["peer"]))), false), "Promote"),
            (verdict(at(1, 150), &[("peer", at(2, 110))], Some(&record(Some(&["peer"]))), false), "diverged"),
            (verdict(at(1, 9), &[("a", at(1, 9))], None, false), "not every node"),
            (verdict(at(1, 9), &[("a", at(1, 9)), ("b", foreign)], None, false), "another database system"),
            (verdict(at(1, 9), &[("a", at(1, 9)), ("b", at(1, 9))], None, false), "Promote"),
        ];
        for (verdict, expected) in cases {
            assert!(verdict.contains(expected), "{verdict} lacks {expected}");
        }
    }

    #[test]
    fn with_synchronous_replication_no_acknowledged_commit_is_ever_left_behind() {
        let (mut random, mut promotions) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let names = ["a", "b", "c", "d"];
            let witnesses: Vec<&str> = names.into_iter().filter(|_| random.bool()).collect();
            let mut nodes: Vec<(&str, Position)> = names.map(|name| (name, at(2, random.u64(101..120)))).into();
            let floor = at(2, random.u64(101..110)).point;
            let acknowledged = nodes
                .iter()
                .filter(|(name, _)| witnesses.contains(name))
                .map(|(_, position)| position.point)
                .fold(floor, Point::max);
            nodes.push(("old", at(2, 120)));
            random.shuffle(&mut nodes);
            let (node, own) = nodes.remove(0);
            let peers: Vec<_> =
                nodes.iter().filter(|_| random.bool()).map(|(name, position)| (name.to_string(), *position)).collect();
            let record = Record { floor, ..record(Some(&witnesses)) };
            let reached = match elect(&Ballot {
                node,
                own,
                peers: &peers,
                nodes: 5,
                record: Some(&record),
                was_following: random.bool(),
                forced: false,
            }) {
                Verdict::Promote { .. } => own.point,
                Verdict::CatchUp { to, .. } => to,
                Verdict::Refuse { .. } => continue,
            };
            assert!(reached >= acknowledged);
            promotions += 1;
        }
        assert!(promotions > 10_000);
    }
}
