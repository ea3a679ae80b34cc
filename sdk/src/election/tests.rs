//! Each verdict of the election, with its reason.

use super::{DataExtent, ElectionInput, LogPosition, elect};
use crate::Position;

type Record = super::PromotionRecord<Position>;
type Report = super::PositionReport<Position>;

fn at(timeline: u32, offset: u64) -> Report {
    Report::Data {
        system: 7,
        is_fresh: false,
        extent: DataExtent::At(Position::new(timeline, offset)),
    }
}

fn at_most(timeline: u32, offset: u64) -> Report {
    Report::Data {
        system: 7,
        is_fresh: false,
        extent: DataExtent::AtMost(Position::new(timeline, offset)),
    }
}

fn other_system(system: u64, is_fresh: bool) -> Report {
    Report::Data {
        system,
        is_fresh,
        extent: DataExtent::At(Position::new(9, 900)),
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

/// An election among three nodes, as the node `us` sees it.
struct Case {
    own: Report,
    peers: Vec<(String, Report)>,
    record: Option<Record>,
    was_following: bool,
}

impl Case {
    fn new(own: Report) -> Self {
        Self {
            own,
            peers: Vec::new(),
            record: None,
            was_following: false,
        }
    }

    fn peer(mut self, name: &str, report: Report) -> Self {
        self.peers.push((name.into(), report));
        self
    }

    fn record(mut self, record: &Record) -> Self {
        self.record = Some(record.clone());
        self
    }

    fn following(mut self) -> Self {
        self.was_following = true;
        self
    }

    #[track_caller]
    fn assert_gives(self, expected: &str) {
        let Report::Data {
            system,
            is_fresh,
            extent: DataExtent::At(point),
        } = self.own
        else {
            panic!("a candidate knows its position")
        };
        let record = self.record.as_ref();
        let ballot = ElectionInput {
            node: "us",
            system,
            is_fresh,
            applied: point,
            received: point,
            is_on_foreign_timeline: record.is_some_and(|record| point.timeline() > record.timeline),
            passes_fork: false,
            reports: &self.peers,
            record,
            node_count: 3,
            expected_peers: &["a".into()],
            was_following: self.was_following,
            forgetful: &[],
        };
        let verdict = format!("{:?}", elect(&ballot));
        assert!(verdict.contains(expected), "{verdict} lacks {expected}");
    }
}

#[test]
fn verdicts_without_synchronous_standbys() {
    let lossy = record(None);

    Case::new(at(2, 200))
        .record(&lossy)
        .following()
        .assert_gives("Promote");
    Case::new(at(2, 200))
        .peer("peer", at(2, 200))
        .record(&lossy)
        .assert_gives("waiting for the last primary old");
    Case::new(at(2, 200))
        .peer("old", at(2, 300))
        .record(&lossy)
        .assert_gives("CatchUp { from: \"old\"");
    Case::new(at(2, 200))
        .peer("old", at_most(2, 300))
        .record(&lossy)
        .following()
        .assert_gives("waiting for the recovery of old");
    Case::new(at(2, 200))
        .peer("old", at_most(2, 200))
        .record(&lossy)
        .assert_gives("all that the last primary has");
    Case::new(at(2, 200))
        .peer("old", Report::NoData)
        .record(&lossy)
        .following()
        .assert_gives("Promote");
    Case::new(at(2, 200))
        .peer("peer", at(1, 900))
        .record(&lossy)
        .following()
        .assert_gives("Promote");
    Case::new(at(2, 200))
        .peer("peer", other_system(8, false))
        .record(&lossy)
        .following()
        .assert_gives("Promote");
    Case::new(at(1, 50))
        .record(&lossy)
        .following()
        .assert_gives("stale");
    Case::new(at(1, 150))
        .peer("old", at(2, 300))
        .record(&lossy)
        .following()
        .assert_gives("diverged");
    Case::new(at(3, 900))
        .record(&lossy)
        .following()
        .assert_gives("diverged");
    Case::new(other_system(8, false))
        .record(&lossy)
        .following()
        .assert_gives("another database system (8)");
}

#[test]
fn verdicts_with_synchronous_standbys() {
    let safe = record(Some(&["us", "peer"]));
    let lapsed = safe.clone().into_lapsed();
    let restored = Record {
        is_restored: true,
        ..lapsed.clone()
    };
    let two_each = Record {
        spare_witnesses: 1,
        ..record(Some(&["a", "b", "c", "us"]))
    };

    Case::new(at(2, 200))
        .record(&safe)
        .following()
        .assert_gives("waiting for old or peer");
    Case::new(at(2, 200))
        .peer("peer", Report::NoData)
        .record(&safe)
        .following()
        .assert_gives("waiting for old or peer");
    Case::new(at(2, 200))
        .peer("peer", at_most(2, 201))
        .record(&safe)
        .following()
        .assert_gives("waiting for old or peer");
    Case::new(at(2, 200))
        .peer("peer", at_most(2, 200))
        .record(&safe)
        .following()
        .assert_gives("every synchronous standby");
    Case::new(at(2, 200))
        .peer("peer", at(2, 100))
        .record(&safe)
        .assert_gives("every synchronous standby");
    Case::new(at(2, 200))
        .peer("a", at(2, 150))
        .peer("b", at(2, 200))
        .record(&two_each)
        .following()
        .assert_gives("Promote");
    Case::new(at(2, 200))
        .peer("a", at(2, 150))
        .peer("b", at(2, 201))
        .record(&two_each)
        .following()
        .assert_gives("CatchUp");
    Case::new(at(2, 200))
        .peer("a", at(2, 150))
        .record(&two_each)
        .following()
        .assert_gives("waiting for old or 1 of b, c");
    Case::new(at(2, 200))
        .peer("peer", at(2, 200))
        .record(&lapsed)
        .following()
        .assert_gives("guarantee had lapsed");
    Case::new(at(2, 200))
        .peer("old", at(2, 200))
        .record(&lapsed)
        .following()
        .assert_gives("all that the last primary has");
    Case::new(at(2, 200))
        .peer("old", at(2, 200))
        .record(&restored)
        .following()
        .assert_gives("guarantee had lapsed");
}

#[test]
fn verdicts_after_a_clean_shutdown() {
    let closed = Record {
        end: Some(Position::new(2, 500)),
        ..record(None)
    };
    let closed_safe = Record {
        end: closed.end,
        ..record(Some(&["us", "peer"]))
    };

    Case::new(at(2, 499))
        .record(&closed)
        .following()
        .assert_gives("stale");
    Case::new(at(2, 500))
        .record(&closed)
        .assert_gives("clean shutdown");
    Case::new(at(2, 200))
        .peer("peer", at(2, 100))
        .record(&closed_safe)
        .assert_gives("every synchronous standby");
    Case::new(at(2, 200))
        .peer("old", at(2, 300))
        .record(&closed)
        .assert_gives("stale");
    Case::new(at(2, 200))
        .peer("old", at(2, 300))
        .record(&closed_safe)
        .assert_gives("waiting for peer");
}

#[test]
fn verdicts_after_a_promotion_that_may_have_come_to_nothing() {
    Case::new(at(1, 150))
        .peer("peer", at(1, 90))
        .record(&record(Some(&["peer"])))
        .assert_gives("Promote");
    Case::new(at(1, 150))
        .peer("peer", at(2, 110))
        .record(&record(Some(&["peer"])))
        .assert_gives("diverged");
}

#[test]
fn verdicts_before_the_first_promotion() {
    let claim = |system| Record {
        term: 0,
        node: "us".into(),
        system,
        ..record(None)
    };

    Case::new(at(1, 9))
        .peer("a", at(1, 9))
        .assert_gives("not every node");
    Case::new(at(1, 9))
        .peer("a", at(1, 9))
        .peer("b", other_system(8, false))
        .assert_gives("nothing says which");
    Case::new(at(1, 9))
        .peer("a", at(1, 9))
        .peer("b", at(1, 9))
        .assert_gives("Promote");
    Case::new(at(1, 9))
        .peer("a", other_system(8, true))
        .peer("b", Report::NoData)
        .assert_gives("Promote");
    Case::new(at(1, 9))
        .record(&claim(7))
        .assert_gives("last shut down as a primary");
    Case::new(other_system(8, true))
        .record(&claim(8))
        .assert_gives("waiting for a: this database is empty");
    Case::new(other_system(8, true))
        .peer("a", at(1, 9))
        .record(&claim(8))
        .assert_gives("this one is empty");
    Case::new(other_system(8, true))
        .peer("a", Report::NoData)
        .record(&claim(8))
        .assert_gives("Promote");
}
