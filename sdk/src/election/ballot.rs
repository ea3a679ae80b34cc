//! Whether this node may become the primary.

use super::record::{Point, Reach, Record, Report};
use crate::Result as Fallible;

#[derive(Clone, Copy)]
pub struct Ballot<'a, P> {
    pub node: &'a str,
    pub system: u64,
    /// Whether its data is as it was created, with nothing in it.
    pub is_fresh: bool,
    /// How far it has applied the writes.
    pub point: P,
    /// How far it has received them, which may be into the middle of one.
    pub held: P,
    /// Whether it is on a timeline that the cluster never began.
    pub has_strayed: bool,
    /// Whether its history leads through the fork of the record.
    pub passes_fork: bool,
    pub reports: &'a [(String, Report<P>)],
    pub record: Option<&'a Record<P>>,
    /// How many nodes may hold a copy.
    pub nodes: usize,
    /// The peers that are starting, or are not allowed to yet. Any of them may hold the real database.
    pub expected: &'a [String],
    /// Whether this node was streaming from the last primary until that went away.
    pub was_following: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grounds {
    pub reason: &'static str,
    /// Whether commits of the last primary may be lost.
    pub is_lossy: bool,
}

pub const FORCED: Grounds = Grounds {
    reason: "an administrator forced it",
    is_lossy: true,
};
const FOLLOWED: Grounds = Grounds {
    reason: "it was streaming from the last primary, and no standby is further",
    is_lossy: true,
};

#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub reason: String,
    /// The node whose report could change this.
    pub awaits: Option<String>,
    /// Whether it may only be that peers are yet to be asked for their positions.
    pub is_premature: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict<P> {
    Promote(Grounds),
    /// A peer has more, which must be fetched first.
    CatchUp {
        from: String,
        to: P,
    },
    Refuse(Refusal),
}

impl<P> Verdict<P> {
    /// An administrator can override a refusal.
    pub fn or_forced(self, is_forced: impl FnOnce() -> Fallible<bool>) -> Fallible<Self> {
        Ok(if matches!(self, Self::Refuse(_)) && is_forced()? {
            Self::Promote(FORCED)
        } else {
            self
        })
    }
}

fn proof(reason: &'static str) -> Result<Grounds, Refusal> {
    Ok(Grounds {
        reason,
        is_lossy: false,
    })
}

fn refusal(reason: String) -> Refusal {
    Refusal {
        reason,
        awaits: None,
        is_premature: false,
    }
}

/// The positions in this node's database system, its own included.
struct Tally<'a, P> {
    reaches: Vec<(&'a str, Reach<P>)>,
    /// The promotion that ended the earlier timelines, unless it came to nothing.
    barrier: Option<&'a Record<P>>,
    best: P,
}

impl<P: Point> Tally<'_, P> {
    fn reach(&self, node: &str) -> Option<Reach<P>> {
        self.reaches
            .iter()
            .find(|(name, _)| *name == node)
            .map(|(_, reach)| *reach)
    }

    fn bound(&self, node: &str) -> Option<P> {
        match self.reach(node)? {
            Reach::At(point) | Reach::AtMost(point) => Some(point),
            Reach::Unknown => None,
        }
    }

    fn is_excluded(&self, point: P) -> bool {
        self.barrier
            .is_some_and(|record| record.leaves_behind(point))
    }

    /// Whether the node provably has nothing of value beyond the best position.
    fn covers(&self, node: &str) -> bool {
        self.bound(node)
            .is_some_and(|point| point <= self.best || self.is_excluded(point))
    }

    /// Whether the recorded promotion provably acknowledged no commit, so that the timeline before it still counts.
    fn came_to_nothing(&self, record: &Record<P>) -> bool {
        let never_followed = |node: &String| {
            self.bound(node)
                .is_some_and(|point| point.timeline() < record.timeline)
        };
        let can_lead_on = |reach: &Reach<P>| matches!(reach, Reach::At(point) if point.timeline() >= record.timeline);
        let too_few_followed =
            |all: &Vec<String>| all.iter().filter(|it| !never_followed(it)).count() <= record.spare;
        record.floor == record.fork
            && !self.reaches.iter().any(|(_, reach)| can_lead_on(reach))
            && (never_followed(&record.node)
                || record.witnesses.as_ref().is_some_and(too_few_followed))
    }

    fn waiting_for(&self, node: &str, reason: String) -> Refusal {
        Refusal {
            reason,
            awaits: Some(node.into()),
            is_premature: self.reach(node).is_none(),
        }
    }
}

pub fn elect<P: Point>(ballot: &Ballot<P>) -> Verdict<P> {
    let Ballot { node, held, .. } = *ballot;
    let record = ballot.record.filter(|record| record.term > 0);
    let is_restored =
        |name: &str| record.is_some_and(|record| record.is_restored && record.node == name);
    let peers = ballot
        .reports
        .iter()
        .filter_map(|(name, report)| match report {
            Report::Data { system, reach, .. } if *system == ballot.system => {
                Some((name.as_str(), *reach))
            }
            _ => None,
        });
    let reaches: Vec<(&str, Reach<P>)> = peers.chain([(node, Reach::At(held))]).collect();
    // A backup may have gone back beyond what its node once had, so it vouches for nothing.
    let vouching = reaches
        .iter()
        .copied()
        .filter(|(name, _)| !is_restored(name))
        .collect();
    let mut tally = Tally {
        reaches: vouching,
        barrier: record,
        best: held,
    };
    let is_void = record.is_some_and(|record| tally.came_to_nothing(record));
    let is_usable = |point: P| {
        !tally.is_excluded(point)
            || (is_void && record.is_some_and(|record| point.timeline() == record.fork.timeline()))
    };
    if let Some(record) = record {
        // An earlier promotion that came to nothing may have left this node on a timeline of its own.
        let has_all = is_void && ballot.passes_fork;
        if record.system != ballot.system {
            let reason = format!(
                "this is another database system ({}) than that of the cluster",
                ballot.system
            );
            return Verdict::Refuse(refusal(reason));
        } else if !(is_usable(ballot.point) || has_all) || ballot.has_strayed {
            let Record {
                node: last, fork, ..
            } = record;
            let reason = format!(
                "this node has diverged: it is at {}, and {last} took over at {fork}",
                ballot.point
            );
            return Verdict::Refuse(refusal(reason));
        }
    }
    // Of equals the last wins, which is this node.
    let offers = reaches.iter().filter_map(|(name, reach)| match reach {
        Reach::At(point) if is_usable(*point) || *name == node => Some((*name, *point)),
        _ => None,
    });
    let (leader, best) = offers
        .max_by_key(|(_, point)| *point)
        .unwrap_or((node, held));
    tally.best = best;
    match record.map_or_else(
        || first_primary(ballot, &tally),
        |record| successor(ballot, record, &tally),
    ) {
        Err(refusal) => Verdict::Refuse(refusal),
        Ok(grounds) if leader == node => Verdict::Promote(grounds),
        Ok(_) => Verdict::CatchUp {
            from: leader.into(),
            to: best,
        },
    }
}

/// Why the best position is good enough to follow the recorded primary, or why that is in doubt.
fn successor<P: Point>(
    ballot: &Ballot<P>,
    record: &Record<P>,
    tally: &Tally<P>,
) -> Result<Grounds, Refusal> {
    let last = &record.node;
    let best = tally.best;
    // The last primary speaks for every commit, unless its data has gone back in time.
    let is_whole =
        tally.covers(last) && tally.bound(last) >= Some(record.end.unwrap_or(record.floor));
    // Without witnesses, only the end of its writes shows that a planned stop loses nothing.
    let needed = record
        .end
        .filter(|_| record.witnesses.is_none())
        .unwrap_or(record.floor);
    // A last primary that runs has spoken when it started, so asking again would not help.
    let is_last_silent = last != ballot.node && ballot.reports.iter().all(|(name, _)| name != last);
    let unheard = |witness: &&String| *witness == last || !tally.covers(witness);
    let unheard: Option<Vec<&String>> = record
        .witnesses
        .as_ref()
        .map(|all| all.iter().filter(unheard).collect());
    match unheard {
        _ if best < needed => Err(Refusal {
            is_premature: ballot.reports.len() + 1 + usize::from(is_last_silent) < ballot.nodes,
            ..refusal(format!(
                "the data is stale: it ends at {best}, and {last} had reached {needed}"
            ))
        }),
        _ if record.end.is_some_and(|end| best >= end) => {
            proof("it has all that the last primary wrote before its clean shutdown")
        }
        _ if is_whole => proof("it has all that the last primary has"),
        Some(absent) if absent.is_empty() => {
            proof("every synchronous standby was heard, and none is further")
        }
        Some(_) if record.has_lapsed() => Err(Refusal {
            is_premature: false,
            ..tally.waiting_for(
                last,
                format!("waiting for {last}: the no-loss guarantee had lapsed there"),
            )
        }),
        Some(absent) if absent.len() <= record.spare => {
            proof("each commit is on a synchronous standby that was heard, and none is further")
        }
        Some(absent) => {
            let either = if tally.covers(last) || record.is_restored {
                String::new()
            } else {
                format!("{last} or ")
            };
            let names = absent
                .iter()
                .map(|name| name.as_str())
                .collect::<Vec<_>>()
                .join(", ");
            let whom = match absent.len() - record.spare {
                lacking if lacking == absent.len() => names,
                lacking => format!("{lacking} of {names}"),
            };
            let reason =
                format!("waiting for {either}{whom}, which may alone have acknowledged commits");
            // One that has spoken without a final position runs, and so may yet tell.
            let awaited = absent
                .iter()
                .find(|name| tally.reach(name).is_some())
                .unwrap_or(&absent[0]);
            Err(tally.waiting_for(awaited, reason))
        }
        None if tally.reach(last).is_some() && !tally.covers(last) => Err(tally.waiting_for(
            last,
            format!("waiting for the recovery of {last}, which has newer data"),
        )),
        None if ballot.was_following => Ok(FOLLOWED),
        None => Err(tally.waiting_for(
            last,
            format!("waiting for the last primary {last}, which may have newer data"),
        )),
    }
}

/// The same where there has been no promotion yet.
fn first_primary<P: Point>(ballot: &Ballot<P>, tally: &Tally<P>) -> Result<Grounds, Refusal> {
    let node = ballot.node;
    // Among empty databases any will do, so the order of the names decides.
    let rival = ballot.reports.iter().find(|(name, report)| {
        matches!(*report, Report::Data { system, is_fresh, .. }
            if system != ballot.system && (!is_fresh || (ballot.is_fresh && name.as_str() < node)))
    });
    let is_silent = |name: &&String| !ballot.reports.iter().any(|(reporter, _)| reporter == *name);
    let claimant = ballot
        .record
        .filter(|record| record.system == ballot.system)
        .map(|record| &record.node);
    if let Some((rival, _)) = rival {
        let ours = if ballot.is_fresh {
            "this one is empty"
        } else {
            "nothing says which belongs to the cluster"
        };
        Err(refusal(format!(
            "{rival} holds another database system, and {ours}"
        )))
    } else if let Some((slow, _)) = tally.reaches.iter().find(|(name, _)| !tally.covers(name)) {
        Err(tally.waiting_for(
            slow,
            format!("waiting for the recovery of {slow}, which may have newer data"),
        ))
    } else if ballot.reports.len() + 1 >= ballot.nodes {
        proof("every node was heard, and none is further")
    } else if let Some(absent) = ballot
        .expected
        .iter()
        .find(is_silent)
        .filter(|_| ballot.is_fresh)
    {
        Err(tally.waiting_for(
            absent,
            format!("waiting for {absent}: this database is empty, and it may have the data"),
        ))
    } else if claimant.is_some_and(|claimant| tally.covers(claimant)) {
        proof("it has all of the server that was last shut down as a primary")
    } else if ballot.was_following {
        Ok(FOLLOWED)
    } else if let Some(last) = claimant {
        Err(tally.waiting_for(
            last,
            format!("waiting for the last primary {last}, which may have newer data"),
        ))
    } else {
        Err(refusal(
            "no primary is on record, and not every node has been heard".into(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Position;

    type Record = super::Record<Position>;
    type Report = super::Report<Position>;

    fn at(timeline: u32, offset: u64) -> Report {
        Report::Data {
            system: 7,
            is_fresh: false,
            reach: Reach::At(Position::new(timeline, offset)),
        }
    }

    fn at_most(timeline: u32, offset: u64) -> Report {
        Report::Data {
            system: 7,
            is_fresh: false,
            reach: Reach::AtMost(Position::new(timeline, offset)),
        }
    }

    fn other(system: u64, is_fresh: bool) -> Report {
        Report::Data {
            system,
            is_fresh,
            reach: Reach::At(Position::new(9, 900)),
        }
    }

    fn record(witnesses: Option<&[&str]>) -> Record {
        let fork = Position::new(1, 100);
        let witnesses = witnesses.map(|names| names.iter().map(|&name| name.into()).collect());
        Record {
            term: 1,
            node: "old".into(),
            system: 7,
            timeline: 2,
            fork,
            floor: fork,
            witnesses,
            ..Record::default()
        }
    }

    fn verdict(
        own: Report,
        peers: &[(&str, Report)],
        record: Option<&Record>,
        was_following: bool,
    ) -> String {
        let Report::Data {
            system,
            is_fresh,
            reach: Reach::At(point),
        } = own
        else {
            panic!()
        };
        let has_strayed = record.is_some_and(|record| point.timeline() > record.timeline);
        let reports: Vec<_> = peers
            .iter()
            .map(|(name, report)| (name.to_string(), *report))
            .collect();
        let reports = &reports;
        let expected = &["a".into()];
        let ballot = Ballot {
            node: "us",
            system,
            is_fresh,
            point,
            held: point,
            has_strayed,
            passes_fork: false,
            reports,
            record,
            nodes: 3,
            expected,
            was_following,
        };
        format!("{:?}", elect(&ballot))
    }

    #[test]
    fn each_verdict_has_its_reason() {
        let lossy = record(None);
        let safe = record(Some(&["us", "peer"]));
        let closed = Record {
            end: Some(Position::new(2, 500)),
            ..record(None)
        };
        let closed_safe = Record {
            end: closed.end,
            ..safe.clone()
        };
        let lapsed = safe.clone().lapsed();
        let restored = Record {
            is_restored: true,
            ..lapsed.clone()
        };
        let two_each = Record {
            spare: 1,
            ..record(Some(&["a", "b", "c", "us"]))
        };
        let claim = |system| Record {
            term: 0,
            node: "us".into(),
            system,
            ..record(None)
        };
        let cases = [
            (verdict(at(2, 200), &[], Some(&lossy), true), "Promote"),
            (
                verdict(at(2, 200), &[("peer", at(2, 200))], Some(&lossy), false),
                "waiting for the last primary old",
            ),
            (
                verdict(at(2, 200), &[("old", at(2, 300))], Some(&lossy), false),
                "CatchUp { from: \"old\"",
            ),
            (
                verdict(at(2, 200), &[("old", at_most(2, 300))], Some(&lossy), true),
                "waiting for the recovery of old",
            ),
            (
                verdict(at(2, 200), &[("old", at_most(2, 200))], Some(&lossy), false),
                "all that the last primary has",
            ),
            (
                verdict(at(2, 200), &[("old", Report::NoData)], Some(&lossy), true),
                "Promote",
            ),
            (
                verdict(at(2, 200), &[("peer", at(1, 900))], Some(&lossy), true),
                "Promote",
            ),
            (
                verdict(at(2, 200), &[("peer", other(8, false))], Some(&lossy), true),
                "Promote",
            ),
            (verdict(at(1, 50), &[], Some(&lossy), true), "stale"),
            (
                verdict(at(1, 150), &[("old", at(2, 300))], Some(&lossy), true),
                "diverged",
            ),
            (verdict(at(3, 900), &[], Some(&lossy), true), "diverged"),
            (
                verdict(other(8, false), &[], Some(&lossy), true),
                "another database system (8)",
            ),
            (
                verdict(at(2, 200), &[], Some(&safe), true),
                "waiting for old or peer",
            ),
            (
                verdict(at(2, 200), &[("peer", Report::NoData)], Some(&safe), true),
                "waiting for old or peer",
            ),
            (
                verdict(at(2, 200), &[("peer", at_most(2, 201))], Some(&safe), true),
                "waiting for old or peer",
            ),
            (
                verdict(at(2, 200), &[("peer", at_most(2, 200))], Some(&safe), true),
                "every synchronous standby",
            ),
            (
                verdict(at(2, 200), &[("peer", at(2, 100))], Some(&safe), false),
                "every synchronous standby",
            ),
            (
                verdict(
                    at(2, 200),
                    &[("a", at(2, 150)), ("b", at(2, 200))],
                    Some(&two_each),
                    true,
                ),
                "Promote",
            ),
            (
                verdict(
                    at(2, 200),
                    &[("a", at(2, 150)), ("b", at(2, 201))],
                    Some(&two_each),
                    true,
                ),
                "CatchUp",
            ),
            (
                verdict(at(2, 200), &[("a", at(2, 150))], Some(&two_each), true),
                "waiting for old or 1 of b, c",
            ),
            (
                verdict(at(2, 200), &[("peer", at(2, 200))], Some(&lapsed), true),
                "guarantee had lapsed",
            ),
            (
                verdict(at(2, 200), &[("old", at(2, 200))], Some(&lapsed), true),
                "all that the last primary has",
            ),
            (
                verdict(at(2, 200), &[("old", at(2, 200))], Some(&restored), true),
                "guarantee had lapsed",
            ),
            (verdict(at(2, 499), &[], Some(&closed), true), "stale"),
            (
                verdict(at(2, 500), &[], Some(&closed), false),
                "clean shutdown",
            ),
            (
                verdict(
                    at(2, 200),
                    &[("peer", at(2, 100))],
                    Some(&closed_safe),
                    false,
                ),
                "every synchronous standby",
            ),
            (
                verdict(at(2, 200), &[("old", at(2, 300))], Some(&closed), false),
                "stale",
            ),
            (
                verdict(
                    at(2, 200),
                    &[("old", at(2, 300))],
                    Some(&closed_safe),
                    false,
                ),
                "waiting for peer",
            ),
            (
                verdict(
                    at(1, 150),
                    &[("peer", at(1, 90))],
                    Some(&record(Some(&["peer"]))),
                    false,
                ),
                "Promote",
            ),
            (
                verdict(
                    at(1, 150),
                    &[("peer", at(2, 110))],
                    Some(&record(Some(&["peer"]))),
                    false,
                ),
                "diverged",
            ),
            (
                verdict(at(1, 9), &[("a", at(1, 9))], None, false),
                "not every node",
            ),
            (
                verdict(
                    at(1, 9),
                    &[("a", at(1, 9)), ("b", other(8, false))],
                    None,
                    false,
                ),
                "nothing says which",
            ),
            (
                verdict(at(1, 9), &[("a", at(1, 9)), ("b", at(1, 9))], None, false),
                "Promote",
            ),
            (
                verdict(
                    at(1, 9),
                    &[("a", other(8, true)), ("b", Report::NoData)],
                    None,
                    false,
                ),
                "Promote",
            ),
            (
                verdict(at(1, 9), &[], Some(&claim(7)), false),
                "last shut down as a primary",
            ),
            (
                verdict(other(8, true), &[], Some(&claim(8)), false),
                "waiting for a: this database is empty",
            ),
            (
                verdict(other(8, true), &[("a", at(1, 9))], Some(&claim(8)), false),
                "this one is empty",
            ),
            (
                verdict(
                    other(8, true),
                    &[("a", Report::NoData)],
                    Some(&claim(8)),
                    false,
                ),
                "Promote",
            ),
        ];
        for (verdict, expected) in cases {
            assert!(verdict.contains(expected), "{verdict} lacks {expected}");
        }
    }
}
