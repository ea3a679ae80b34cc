//! Places in the WAL.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An LSN on a timeline. A later timeline sorts after any amount of WAL on an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WalPoint {
    pub timeline: u32,
    pub lsn: u64,
}

pub fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.trim().split_once('/')?;
    let high = u32::from_str_radix(high, 16).ok()?;
    let low = u32::from_str_radix(low, 16).ok()?;
    Some(u64::from(high) << 32 | u64::from(low))
}

impl ocf_sdk::election::LogPosition for WalPoint {
    fn timeline(&self) -> u32 {
        self.timeline
    }

    fn parse(text: &str) -> Option<Self> {
        let (timeline, lsn) = text.split_once(':')?;
        Some(Self {
            timeline: timeline.parse().ok()?,
            lsn: parse_lsn(lsn)?,
        })
    }
}

impl fmt::Display for WalPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{:X}/{:X}",
            self.timeline,
            self.lsn >> 32,
            self.lsn as u32
        )
    }
}

/// The ancestors of a timeline, oldest first, each with the point at which it was left.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimelineHistory(pub Vec<WalPoint>);

impl TimelineHistory {
    /// Reads a timeline's history file.
    pub fn parse(text: &str) -> Self {
        let entry = |line: &str| {
            let mut fields = line.split_whitespace();
            Some(WalPoint {
                timeline: fields.next()?.parse().ok()?,
                lsn: parse_lsn(fields.next()?)?,
            })
        };
        Self(text.lines().filter_map(entry).collect())
    }

    pub fn file_name(timeline: u32) -> String {
        format!("{timeline:08X}.history")
    }

    /// Where the timeline itself began.
    pub fn fork(&self) -> Option<WalPoint> {
        self.0.last().copied()
    }

    /// Whether the way to this timeline leads through the point.
    pub fn passes(&self, point: WalPoint) -> bool {
        self.0
            .iter()
            .any(|fork| fork.timeline == point.timeline && point.lsn <= fork.lsn)
    }
}

/// One file of WAL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    pub start: WalPoint,
    pub size: u64,
}

impl Segment {
    pub fn parse(name: &str, size: u64) -> Option<Self> {
        let part = |index: usize| u32::from_str_radix(name.get(8 * index..8 * index + 8)?, 16).ok();
        let lsn =
            (u64::from(part(1)?) << 32).checked_add(u64::from(part(2)?).checked_mul(size)?)?;
        (name.len() == 24).then_some(Self {
            start: WalPoint {
                timeline: part(0)?,
                lsn,
            },
            size,
        })
    }

    pub fn end(&self) -> u64 {
        self.start.lsn.saturating_add(self.size)
    }
}

#[cfg(test)]
mod tests {
    use ocf_sdk::election::LogPosition as _;

    use super::*;

    #[test]
    fn a_history_passes_only_what_came_before_each_fork() {
        let history = TimelineHistory::parse(
            "1\t0/30\tno recovery target specified\r\n\n# note\n3\t1/0\tbefore 2026\n",
        );
        let passes = |point| history.passes(WalPoint::parse(point).unwrap());
        assert_eq!(
            ["1:0/30", "1:0/31", "2:0/1", "3:0/FF"].map(passes),
            [true, false, false, true]
        );
    }

    #[test]
    fn a_segment_knows_its_place() {
        let segment = Segment::parse("0000000200000001000000FF", 16 << 20).unwrap();
        assert_eq!(
            (segment.start.to_string(), segment.end()),
            ("2:1/FF000000".into(), 2 << 32)
        );
        assert_eq!(
            Segment::parse("0000000200000001000000FF.partial", 16 << 20),
            None
        );
    }
}
