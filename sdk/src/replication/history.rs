//! The writes that a copy holds, where one number cannot say that.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use super::Position;
use crate::election::{LogPosition, PromotionRecord};
use crate::percent;

/// The last promotion of a replicated service.
pub type Record = PromotionRecord<History>;

/// Sorted ranges that neither overlap nor touch.
type Ranges = Vec<RangeInclusive<u64>>;

/// The writes that a copy holds: for each origin, which of its numbered writes.
///
/// | Service | An origin is | Its numbers are |
/// |---|---|---|
/// | MySQL | a server's UUID | those of its GTID set |
/// | MariaDB | a domain and a server id | from 1 to its last sequence number |
/// | with timelines | a timeline | from 0 to where the copy ends on it, or has left it |
///
/// One history is further than another if it holds all of that and more. If each holds writes that
/// the other lacks, they cannot be compared.
///
/// ```
/// use ocf_sdk::History;
///
/// let mut old_primary = History::default();
/// old_primary.add("n1", 1..=101);
///
/// let mut new_primary = History::default();
/// new_primary.add("n1", 1..=100);
/// assert!(new_primary < old_primary);
///
/// new_primary.add("n2", 1..=5);
/// assert_eq!(new_primary.partial_cmp(&old_primary), None);
/// ```
///
/// The cluster stores it as text, of which there may be 32 KiB: enough for 500 origins with UUIDs.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Unless the writes are a position, the SDK keeps this, and not the service.
    generation: u32,
    writes: Writes,
}

#[derive(Clone, Debug)]
enum Writes {
    /// The offset of a [`Position`].
    UpTo(u64),
    ByOrigin(BTreeMap<String, Ranges>),
}

impl Default for Writes {
    fn default() -> Self {
        Self::ByOrigin(BTreeMap::new())
    }
}

impl History {
    /// A record holds three, and must fit into one argument of a command.
    pub(crate) const MAX_TEXT_BYTES: usize = 32 << 10;

    /// Adds these writes of the origin. A history that was made from a [`Position`] forgets that.
    pub fn add(&mut self, origin: impl fmt::Display, writes: RangeInclusive<u64>) {
        self.add_encoded(encode_origin(&origin.to_string()), writes);
    }

    fn add_encoded(&mut self, origin: String, writes: RangeInclusive<u64>) {
        if !self.has_origins() {
            *self = Self::default();
        }
        if let Writes::ByOrigin(origins) = &mut self.writes
            && !writes.is_empty()
        {
            insert_range(origins.entry(origin).or_default(), writes);
        }
    }

    /// Whether it holds every write of the other.
    pub fn contains(&self, other: &Self) -> bool {
        match (&self.writes, &other.writes) {
            _ if other.is_empty() => true,
            (Writes::UpTo(offset), Writes::UpTo(other_offset)) => {
                (self.generation, offset) >= (other.generation, other_offset)
            }
            (Writes::ByOrigin(origins), Writes::ByOrigin(other_origins)) => {
                other_origins.iter().all(|(origin, wanted)| {
                    origins.get(origin).is_some_and(|held| covers(held, wanted))
                })
            }
            _ => false,
        }
    }

    /// Whether it holds no write.
    pub fn is_empty(&self) -> bool {
        match &self.writes {
            Writes::UpTo(offset) => self.generation == 0 && *offset == 0,
            Writes::ByOrigin(origins) => origins.is_empty(),
        }
    }

    /// Whether it is more than a [`Position`].
    pub(crate) fn has_origins(&self) -> bool {
        matches!(self.writes, Writes::ByOrigin(_))
    }

    pub(crate) fn in_generation(self, generation: u32) -> Self {
        Self { generation, ..self }
    }
}

fn insert_range(ranges: &mut Ranges, new: RangeInclusive<u64>) {
    let (mut start, mut end) = new.into_inner();
    let first = ranges.partition_point(|range| range.end().saturating_add(1) < start);
    let after = ranges.partition_point(|range| *range.start() <= end.saturating_add(1));
    for touched in &ranges[first..after] {
        start = start.min(*touched.start());
        end = end.max(*touched.end());
    }
    ranges.splice(first..after, [start..=end]);
}

fn covers(held: &Ranges, wanted: &Ranges) -> bool {
    wanted.iter().all(|range| {
        let index = held.partition_point(|other| other.end() < range.end());
        held.get(index)
            .is_some_and(|other| other.start() <= range.start())
    })
}

/// An origin as a part of one word. It is only ever compared, so nothing decodes it.
fn encode_origin(origin: &str) -> String {
    percent::encode(origin, |byte| {
        byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
    })
}

impl From<Position> for History {
    fn from(position: Position) -> Self {
        Self {
            generation: position.timeline(),
            writes: Writes::UpTo(position.offset()),
        }
    }
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for History {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self.contains(other), other.contains(self)) {
            (true, true) => Some(Ordering::Equal),
            (true, false) => Some(Ordering::Greater),
            (false, true) => Some(Ordering::Less),
            (false, false) => None,
        }
    }
}

impl fmt::Display for History {
    /// As `GENERATION:OFFSET`, or as `GENERATION:{ORIGIN:1-5:8-9,ORIGIN:1-3}`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origins = match &self.writes {
            Writes::UpTo(offset) => return Position::new(self.generation, *offset).fmt(f),
            Writes::ByOrigin(origins) => origins,
        };
        let mut parts = Vec::new();
        for (origin, ranges) in origins {
            let mut part = origin.clone();
            for range in ranges {
                part.push_str(&format!(":{}-{}", range.start(), range.end()));
            }
            parts.push(part);
        }
        write!(f, "{}:{{{}}}", self.generation, parts.join(","))
    }
}

impl LogPosition for History {
    fn timeline(&self) -> u32 {
        self.generation
    }

    fn parse(text: &str) -> Option<Self> {
        let Some((generation, rest)) = text.split_once(":{") else {
            return Position::parse(text).map(Self::from);
        };
        let mut history = Self::default();
        for part in rest.strip_suffix('}')?.split_terminator(',') {
            let (origin, ranges) = part.split_once(':')?;
            for range in ranges.split(':') {
                let (start, end) = range.split_once('-')?;
                history.add_encoded(origin.into(), start.parse().ok()?..=end.parse().ok()?);
            }
        }
        Some(history.in_generation(generation.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const ORIGINS: [&str; 3] = ["0-1", "a b,c:{d}='é", ""];

    /// A history, and the same writes one by one.
    fn random_history(random: &mut fastrand::Rng) -> (History, BTreeSet<(usize, u64)>) {
        let mut history = History::default();
        let mut writes = BTreeSet::new();
        for _ in 0..random.usize(..5) {
            let origin = random.usize(..ORIGINS.len());
            let range = random.u64(..6)..=random.u64(..8);
            writes.extend(range.clone().map(|number| (origin, number)));
            history.add(ORIGINS[origin], range);
        }
        (history, writes)
    }

    #[test]
    fn histories_compare_as_their_sets_of_writes_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (one, its_writes) = random_history(&mut random);
            let (other, others_writes) = random_history(&mut random);
            let expected = its_writes.is_superset(&others_writes);
            assert_eq!(one.contains(&other), expected, "{one} and {other}");
        }
    }

    #[test]
    fn a_history_is_one_word_that_reads_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1000 {
            let history = random_history(&mut random).0.in_generation(7);
            let text = history.to_string();
            assert!(text.is_ascii() && !text.contains([' ', '\'']), "{text}");
            let read = History::parse(&text).unwrap();
            assert_eq!((read.timeline(), read), (7, history));
        }
    }

    #[test]
    fn a_position_keeps_its_text_and_its_order() {
        let at = |generation, offset| History::from(Position::new(generation, offset));
        assert_eq!(at(3, 42).to_string(), "3:42");
        assert_eq!(History::parse("3:42"), Some(at(3, 42)));
        assert!(at(3, 0) > at(2, u64::MAX) && at(0, 1) > History::default());
    }

    #[test]
    fn ranges_at_the_limits_join() {
        let mut history = History::default();
        history.add("a", u64::MAX..=u64::MAX);
        history.add("a", 0..=u64::MAX - 1);
        assert_eq!(history.to_string(), format!("0:{{a:0-{}}}", u64::MAX));
    }
}
