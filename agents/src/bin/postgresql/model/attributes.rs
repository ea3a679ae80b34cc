//! What the nodes tell each other through the cluster.
//!
//! A cluster is upgraded node by node, so version 1 only ever gains fields that an earlier agent can safely ignore.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Point;

const VERSION: &str = "1";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The last promotion. It is written to the CIB before that takes effect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Counts promotions. At 0 there has been none, and the node merely was shut down as a primary.
    pub term: u64,
    pub node: String,
    pub system: u64,
    /// The timeline that it began, or was about to.
    pub timeline: u32,
    /// Where that timeline left the one before.
    pub fork: Point,
    /// Where that one began. A server that was promoted by hand may use its number for other WAL.
    pub root: Option<Point>,
    /// A successor needs the WAL up to here at least.
    pub floor: Point,
    /// Where its WAL ends, if it has shut down cleanly.
    pub end: Option<Point>,
    /// With synchronous replication: each acknowledged commit beyond the floor is on at least one of these.
    pub witnesses: Option<Vec<String>>,
    /// The nodes that are being copied from it, and so have no position to wait for.
    pub copying: Vec<String>,
    /// Whether its data has since been replaced by a backup.
    pub is_restored: bool,
    /// Where it keeps its WAL, if not in the data directory.
    pub wal_dir: Option<String>,
}

/// How far a node's WAL goes, once it receives no more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Exactly so far, and a peer can stream it from there.
    At(Point),
    /// No further, and it cannot be fetched now.
    AtMost(Point),
    Unknown,
}

/// What a node without a primary says of its data. It holds for one term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Report {
    NoData,
    Data { system: u64, is_fresh: bool, reach: Reach },
}

/// What the primary says while it has the role. It holds for one term.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lead {
    pub followers: Vec<String>,
    /// Where the WAL that it still has begins.
    pub oldest: Option<u64>,
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

fn names(list: &str) -> Vec<String> {
    list.split_terminator(',').map(String::from).collect()
}

fn is_of_term(text: &str, term: u64) -> bool {
    field(text, "version").is_none_or(|version| version == VERSION)
        && field(text, "term").is_some_and(|published| published.parse() == Ok(term))
}

impl Record {
    pub fn parse(text: &str) -> Option<Self> {
        let field = |name: &str| field(text, name);
        field("version").filter(|version| *version == VERSION)?;
        Some(Self {
            term: field("term")?.parse().ok()?,
            node: field("node")?.into(),
            system: field("system")?.parse().ok()?,
            timeline: field("timeline")?.parse().ok()?,
            fork: Point::parse(field("fork")?)?,
            root: field("root").and_then(Point::parse),
            floor: Point::parse(field("floor")?)?,
            end: field("end").and_then(Point::parse),
            witnesses: field("witnesses").map(names),
            copying: field("copying").map(names).unwrap_or_default(),
            is_restored: field("restored").is_some(),
            wal_dir: field("waldir").map(|path| percent_decode_str(path).decode_utf8_lossy().into()),
        })
    }

    /// Whether commits may have been acknowledged that only the primary has. It is then its own witness.
    pub fn has_lapsed(&self) -> bool {
        self.witnesses.as_ref().is_some_and(|witnesses| witnesses.contains(&self.node))
    }

    pub fn lapsed(self) -> Self {
        Self { witnesses: Some(vec![self.node.clone()]), ..self }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { term, node, system, timeline, fork, root, floor, end, witnesses, copying, is_restored, wal_dir } =
            self;
        write!(
            f,
            "version={VERSION} term={term} node={node} system={system} timeline={timeline} fork={fork} floor={floor}"
        )?;
        let optional = [
            ("root", root.map(|root| root.to_string())),
            ("end", end.map(|end| end.to_string())),
            ("waldir", wal_dir.as_ref().map(|path| utf8_percent_encode(path, ESCAPED_IN_PATHS).to_string())),
            ("restored", is_restored.then(|| "yes".into())),
            ("guarantee", self.has_lapsed().then(|| "lapsed".into())),
            ("witnesses", witnesses.as_ref().map(|names| names.join(","))),
            ("copying", (!copying.is_empty()).then(|| copying.join(","))),
        ];
        optional.iter().try_for_each(|(name, value)| value.iter().try_for_each(|value| write!(f, " {name}={value}")))
    }
}

impl Report {
    pub fn parse(text: &str, term: u64) -> Option<Self> {
        let point = |name: &str| field(text, name).and_then(Point::parse);
        let reach = point("point").map(Reach::At).or(point("bound").map(Reach::AtMost)).unwrap_or(Reach::Unknown);
        match field(text, "data") {
            _ if !is_of_term(text, term) => None,
            Some("none") => Some(Self::NoData),
            data => Some(Self::Data {
                system: field(text, "system")?.parse().ok()?,
                is_fresh: data == Some("fresh"),
                reach,
            }),
        }
    }

    pub fn text(&self, term: u64) -> String {
        let Self::Data { system, is_fresh, reach } = self else {
            return format!("version={VERSION} term={term} data=none");
        };
        let reach = match reach {
            Reach::At(point) => format!(" point={point}"),
            Reach::AtMost(point) => format!(" bound={point}"),
            Reach::Unknown => String::new(),
        };
        format!("version={VERSION} term={term} system={system}{reach}{}", if *is_fresh { " data=fresh" } else { "" })
    }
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
        let oldest = self.oldest.map(|lsn| format!(" oldest={lsn}")).unwrap_or_default();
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
        assert_eq!((record.floor.lsn, record.to_string()), (0x1_FF00_0000, text.into()));
        assert_eq!(Record::parse(&text.replace("version=1", "version=2")), None);

        let text = "version=1 term=4 system=7 point=3:1/A0";
        assert_eq!(Report::parse(text, 4).unwrap().text(4), text);
        assert_eq!(Report::parse(text, 5), None);
        assert_eq!(Lead::parse("term=4 nodes=a,b", 4).unwrap().followers, ["a", "b"]);
        assert_eq!(Lead::parse("term=4 nodes=", 4), Some(Lead::default()));
    }

    #[test]
    fn every_field_reads_back() {
        let wal_dir = Some("/my wal/ü%=\"".to_owned());
        let record =
            Record { node: "a".into(), copying: vec!["b".into()], is_restored: true, wal_dir, ..Record::default() };
        assert_eq!(Record::parse(&record.clone().lapsed().to_string()), Some(record.lapsed()));
        let data = |reach| Report::Data { system: 7, is_fresh: true, reach };
        for report in [Report::NoData, data(Reach::Unknown), data(Reach::AtMost(Point::default()))] {
            assert_eq!(Report::parse(&report.text(2), 2), Some(report));
        }
        let lead = Lead { followers: vec!["a".into(), "b".into()], oldest: Some(9) };
        assert_eq!(lead.text(2), "term=2 nodes=a,b, version=1 oldest=9");
        assert_eq!(Lead::parse(&lead.text(2), 2), Some(lead));
    }
}
