//! Places in the WAL, and what the cluster remembers of the last promotion.

use std::fmt;

use ocf_sdk::{Context, Error, Result, Scope};

use crate::Postgres;

const VERSION: &str = "1";

/// Ordered as histories are: a later timeline wins over more WAL on an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub timeline: u32,
    pub lsn: u64,
}

/// How far a node's data goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub system: u64,
    pub point: Point,
}

/// Written to the CIB before each promotion takes effect.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Counts promotions.
    pub term: u64,
    pub node: String,
    pub system: u64,
    /// The timeline that it began, or was about to.
    pub timeline: u32,
    /// Where that timeline left the one before.
    pub fork: Point,
    /// Clients were told of commits up to here at least.
    pub floor: Point,
    /// Where its WAL ends, if it has shut down cleanly.
    pub end: Option<Point>,
    /// With synchronous replication: each commit beyond the floor is on at least one of these.
    pub witnesses: Option<Vec<String>>,
}

pub fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.trim().split_once('/')?;
    Some(u64::from(u32::from_str_radix(high, 16).ok()?) << 32 | u64::from(u32::from_str_radix(low, 16).ok()?))
}

impl Point {
    fn parse(text: &str) -> Option<Self> {
        let (timeline, lsn) = text.split_once(':')?;
        Some(Self { timeline: timeline.parse().ok()?, lsn: parse_lsn(lsn)? })
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:X}/{:X}", self.timeline, self.lsn >> 32, self.lsn as u32)
    }
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

impl Record {
    fn parse(text: &str) -> Option<Self> {
        let field = |name: &str| field(text, name);
        field("version").filter(|version| *version == VERSION)?;
        Some(Self {
            term: field("term")?.parse().ok()?,
            node: field("node")?.into(),
            system: field("system")?.parse().ok()?,
            timeline: field("timeline")?.parse().ok()?,
            fork: Point::parse(field("fork")?)?,
            floor: Point::parse(field("floor")?)?,
            end: field("end").and_then(Point::parse),
            witnesses: field("witnesses").map(|names| names.split_terminator(',').map(String::from).collect()),
        })
    }

    /// Whether data at this point certainly holds WAL that the recorded history lacks.
    pub fn excludes(&self, point: Point) -> bool {
        point.timeline < self.timeline && point > self.fork
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { term, node, system, timeline, fork, floor, end, witnesses } = self;
        write!(
            f,
            "version={VERSION} term={term} node={node} system={system} timeline={timeline} fork={fork} floor={floor}"
        )?;
        end.iter().try_for_each(|end| write!(f, " end={end}"))?;
        witnesses.iter().try_for_each(|names| write!(f, " witnesses={}", names.join(",")))
    }
}

pub fn attribute(cx: &Context, purpose: &str) -> String {
    format!("{}-{purpose}", cx.instance())
}

impl Postgres {
    pub fn record(&self, cx: &Context) -> Result<Option<Record>> {
        let name = attribute(cx, "primary");
        let parse = |text: String| {
            Record::parse(&text)
                .ok_or_else(|| Error::attempt(format!("the cluster property {name} cannot be read: {text}")))
        };
        cx.attribute(Scope::Cluster, &name)?.map(parse).transpose()
    }

    pub fn write_record(&self, cx: &Context, record: &Record) -> Result {
        cx.set_attribute(Scope::Cluster, &attribute(cx, "primary"), &record.to_string())
    }

    /// Whether the data is known to hold WAL that the recorded history lacks, also by a history file that it has fetched.
    pub fn has_diverged(&self, record: &Record, point: Point) -> bool {
        let history = std::fs::read_to_string(self.data().join(format!("pg_wal/{:08X}.history", record.timeline)));
        let left_at = |history: &str| {
            history
                .lines()
                .find_map(|line| parse_lsn(line.strip_prefix(&format!("{}\t", point.timeline))?.split('\t').next()?))
        };
        record.excludes(point)
            || (point.timeline < record.timeline
                && history.is_ok_and(|history| left_at(&history).is_none_or(|lsn| point.lsn > lsn)))
    }

    /// A position holds only until the next promotion, so it names the term.
    pub fn publish_position(&self, cx: &Context, term: u64, position: Position) -> Result {
        let value = format!("version={VERSION} term={term} system={} point={}", position.system, position.point);
        cx.set_attribute(Scope::Private(cx.node()), &attribute(cx, "position"), &value)
    }

    pub fn published_position(&self, cx: &Context, node: &str, term: u64) -> Result<Option<Position>> {
        let parse = |text: String| {
            field(&text, "term").filter(|published| published.parse() == Ok(term))?;
            Some(Position {
                system: field(&text, "system")?.parse().ok()?,
                point: Point::parse(field(&text, "point")?)?,
            })
        };
        Ok(cx.attribute(Scope::Private(node), &attribute(cx, "position"))?.and_then(parse))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_reads_back() {
        let text = "version=1 term=4 node=db-1.example system=7 timeline=3 fork=2:1/A0 floor=3:1/FF000000 end=3:2/0 \
                    witnesses=a,b";
        let record = Record::parse(text).unwrap();
        assert_eq!((record.floor.lsn, record.to_string()), (0x1_FF00_0000, text.into()));
        assert_eq!(Record::parse(&text.replace("version=1", "version=2")), None);
    }
}
