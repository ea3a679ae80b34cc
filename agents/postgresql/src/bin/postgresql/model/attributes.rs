//! What this agent adds to the attributes of the election.
//!
//! A cluster is upgraded node by node, so version 1 only ever gains fields that an earlier agent can safely ignore.

use std::collections::BTreeMap;

use ocf_sdk::election::{self, VERSION, field, is_of_term, names};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Point;

const WAL_DIR: &str = "waldir";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub type Record = election::Record<Point>;
pub type Reach = election::Reach<Point>;
pub type Report = election::Report<Point>;
pub type Verdict = election::Verdict<Point>;

/// What the primary says while it has the role. It holds for one term.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lead {
    pub followers: Vec<String>,
    /// Where the WAL that it still has begins.
    pub oldest: Option<u64>,
}

/// The record's field for where the primary keeps its WAL, if not in the data directory.
pub fn wal_dir_field(path: Option<&str>) -> BTreeMap<String, String> {
    path.iter()
        .map(|path| {
            (
                WAL_DIR.into(),
                utf8_percent_encode(path, ESCAPED_IN_PATHS).to_string(),
            )
        })
        .collect()
}

pub fn wal_dir_of(record: &Record) -> Option<String> {
    record
        .own
        .get(WAL_DIR)
        .map(|path| percent_decode_str(path).decode_utf8_lossy().into())
}

impl Lead {
    pub fn parse(text: &str, term: u64) -> Option<Self> {
        is_of_term(text, term).then_some(Self {
            followers: names(field(text, "nodes")?),
            oldest: field(text, "oldest").and_then(|lsn| lsn.parse().ok()),
        })
    }

    /// An earlier agent takes all after `nodes=` for a list, so each name ends with a comma.
    pub fn text(&self, term: u64) -> String {
        let nodes: String = self.followers.iter().flat_map(|node| [node, ","]).collect();
        let oldest = self
            .oldest
            .map(|lsn| format!(" oldest={lsn}"))
            .unwrap_or_default();
        format!("term={term} nodes={nodes} version={VERSION}{oldest}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_first_release_wrote_is_read_whole() {
        let text = "version=1 term=4 node=db-1.example system=7 timeline=3 fork=2:1/A0 floor=3:1/FF000000 end=3:2/0 \
                    witnesses=a,b";
        let record = Record::parse(text).unwrap();
        assert_eq!(
            (record.floor.lsn, record.to_string()),
            (0x1_FF00_0000, text.into())
        );
        assert_eq!(Record::parse(&text.replace("version=1", "version=2")), None);

        let text = "version=1 term=4 system=7 point=3:1/A0";
        assert_eq!(Report::parse(text, 4).unwrap().text(4), text);
        assert_eq!(Report::parse(text, 5), None);
        assert_eq!(
            Lead::parse("term=4 nodes=a,b", 4).unwrap().followers,
            ["a", "b"]
        );
        assert_eq!(Lead::parse("term=4 nodes=", 4), Some(Lead::default()));
    }

    #[test]
    fn every_field_reads_back() {
        let path = "/my wal/ü%=\"";
        let own = wal_dir_field(Some(path));
        let record = Record {
            node: "a".into(),
            copying: vec!["b".into()],
            is_restored: true,
            own,
            ..Record::default()
        };
        assert_eq!(wal_dir_of(&record).as_deref(), Some(path));
        assert_eq!(
            Record::parse(&record.clone().lapsed().to_string()),
            Some(record.lapsed())
        );
        let data = |reach| Report::Data {
            system: 7,
            is_fresh: true,
            reach,
        };
        for report in [
            Report::NoData,
            data(Reach::Unknown),
            data(Reach::AtMost(Point::default())),
        ] {
            assert_eq!(Report::parse(&report.text(2), 2), Some(report));
        }
        let lead = Lead {
            followers: vec!["a".into(), "b".into()],
            oldest: Some(9),
        };
        assert_eq!(lead.text(2), "term=2 nodes=a,b, version=1 oldest=9");
        assert_eq!(Lead::parse(&lead.text(2), 2), Some(lead));
    }
}
