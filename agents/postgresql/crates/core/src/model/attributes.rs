//! What this agent adds to the attributes of the election.
//!
//! A cluster is upgraded node by node, so version 1 only ever gains fields that an earlier agent
//! can safely ignore.

use std::collections::BTreeMap;

use ocf_sdk::election::{self, VERSION, find_field, is_of_term, split_names};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::wal::WalPoint;

const WAL_DIR: &str = "waldir";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub type PromotionRecord = election::PromotionRecord<WalPoint>;
pub type DataExtent = election::DataExtent<WalPoint>;
pub type PositionReport = election::PositionReport<WalPoint>;
pub type Verdict = election::Verdict<WalPoint>;

/// What the primary says while it has the role. It holds for one term.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Announcement {
    pub followers: Vec<String>,
    /// Where the WAL that it still has begins.
    pub oldest: Option<u64>,
}

/// The record's field for where the primary keeps its WAL, if not in the data directory.
pub fn wal_dir_field(path: Option<&str>) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    if let Some(path) = path {
        let escaped = utf8_percent_encode(path, ESCAPED_IN_PATHS);
        fields.insert(WAL_DIR.into(), escaped.to_string());
    }
    fields
}

pub fn recorded_wal_dir(record: &PromotionRecord) -> Option<String> {
    record
        .extra_fields
        .get(WAL_DIR)
        .map(|path| percent_decode_str(path).decode_utf8_lossy().into())
}

impl Announcement {
    pub fn parse(text: &str, term: u64) -> Option<Self> {
        is_of_term(text, term).then_some(Self {
            followers: split_names(find_field(text, "nodes")?),
            oldest: find_field(text, "oldest").and_then(|lsn| lsn.parse().ok()),
        })
    }

    /// The value of the attribute.
    pub fn text(&self, term: u64) -> String {
        let nodes = self.followers.join(",");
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
    fn every_field_reads_back() {
        let path = "/my wal/ü%=\"";
        let own = wal_dir_field(Some(path));
        let record = PromotionRecord {
            node: "a".into(),
            copying: vec!["b".into()],
            is_restored: true,
            extra_fields: own,
            ..PromotionRecord::default()
        };
        assert_eq!(recorded_wal_dir(&record).as_deref(), Some(path));
        assert_eq!(
            PromotionRecord::parse(&record.clone().into_lapsed().to_string()),
            Some(record.into_lapsed())
        );
        let data = |reach| PositionReport::Data {
            system: 7,
            is_fresh: true,
            extent: reach,
        };
        for report in [
            PositionReport::NoData,
            data(DataExtent::Unknown),
            data(DataExtent::AtMost(WalPoint::default())),
        ] {
            assert_eq!(
                PositionReport::parse(&report.format_for_term(2), 2),
                Some(report)
            );
        }
        let announcement = Announcement {
            followers: vec!["a".into(), "b".into()],
            oldest: Some(9),
        };
        assert_eq!(announcement.text(2), "term=2 nodes=a,b version=1 oldest=9");
        assert_eq!(
            Announcement::parse(&announcement.text(2), 2),
            Some(announcement)
        );
    }
}
