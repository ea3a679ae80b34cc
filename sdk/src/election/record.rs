//! What the nodes tell each other through the cluster.
//!
//! A cluster is upgraded node by node, so version 1 only ever gains fields that an earlier agent
//! can safely ignore.

use std::collections::BTreeMap;
use std::fmt;

/// The version of the attributes' format. Each is a line of `name=value` words, with this as its
/// `version`.
pub const VERSION: &str = "1";
/// The fields of a record that the election itself reads or writes.
const ELECTION_FIELDS: &[&str] = &[
    "version",
    "term",
    "node",
    "system",
    "timeline",
    "fork",
    "floor",
    "root",
    "end",
    "restored",
    "guarantee",
    "witnesses",
    "spare",
    "copying",
];

/// A place in a history of writes.
///
/// It is displayed as one word, without apostrophes. Positions need not all be comparable: of two
/// that are not, each holds writes that the other lacks. The one on the later timeline then wins,
/// and on the same timeline neither does.
pub trait LogPosition:
    Clone + PartialOrd + Default + Send + Sync + fmt::Debug + fmt::Display
{
    /// Each promotion begins a new one.
    fn timeline(&self) -> u32;

    /// The reverse of displaying it.
    fn parse(text: &str) -> Option<Self>;

    /// Whether it is at least as far as the other.
    fn reaches(&self, other: &Self) -> bool {
        self >= other
    }
}

/// The last promotion. It is written to the CIB before that takes effect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PromotionRecord<P> {
    /// Counts promotions. At 0 there has been none, and the node merely was shut down as a primary.
    pub term: u64,
    /// The node that was promoted.
    pub node: String,
    /// Tells unrelated sets of data apart.
    pub system: u64,
    /// The timeline that it began, or was about to.
    pub timeline: u32,
    /// Where that timeline left the one before.
    pub fork: P,
    /// Where the timeline before it began. A server that was promoted by hand may use its number
    /// for other writes.
    pub root: Option<P>,
    /// A successor needs the writes up to here at least.
    pub floor: P,
    /// Where its writes end, if it has given the role up cleanly.
    pub end: Option<P>,
    /// The synchronous standbys, if any: each acknowledged write beyond the floor is on at least
    /// one of them.
    pub witnesses: Option<Vec<String>>,
    /// How many witnesses an election can do without, because each such write is on that many more
    /// of them.
    pub spare_witnesses: usize,
    /// The nodes that are being copied from it, and so have no position to wait for.
    pub copying: Vec<String>,
    /// Whether its data may have gone back in time, as when a backup replaced it.
    pub is_restored: bool,
    /// Fields that the election does not read. They hold no spaces.
    pub extra_fields: BTreeMap<String, String>,
}

/// How far a node's data goes, once it receives no more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataExtent<P> {
    /// Exactly so far, and a peer can fetch it from there.
    At(P),
    /// No further, and it cannot be fetched now.
    AtMost(P),
    /// The node cannot tell.
    Unknown,
}

impl<P> DataExtent<P> {
    pub(crate) fn exact(&self) -> Option<&P> {
        match self {
            Self::At(point) => Some(point),
            Self::AtMost(_) | Self::Unknown => None,
        }
    }
}

/// What a node without a primary says of its data. It holds for one term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PositionReport<P> {
    /// It holds no copy.
    NoData,
    /// It holds one.
    Data {
        /// Tells unrelated sets of data apart.
        system: u64,
        /// Whether the data is as it was created, with nothing in it.
        is_fresh: bool,
        /// How far it goes.
        extent: DataExtent<P>,
    },
}

/// The value in a line of `name=value` words.
pub fn find_field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split(' ')
        .find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

/// The names in a list with commas, which may also end in one.
pub fn split_names(list: &str) -> Vec<String> {
    list.split_terminator(',').map(String::from).collect()
}

/// Whether an attribute was published in this term, in a format that can be read. Early agents
/// wrote no version.
pub fn is_of_term(text: &str, term: u64) -> bool {
    let is_readable = find_field(text, "version").is_none_or(|version| version == VERSION);
    is_readable && find_field(text, "term").is_some_and(|published| published.parse() == Ok(term))
}

fn parse_extra_fields(text: &str) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    for word in text.split(' ') {
        if let Some((name, value)) = word.split_once('=')
            && !ELECTION_FIELDS.contains(&name)
        {
            fields.insert(name.into(), value.into());
        }
    }
    fields
}

impl<P: LogPosition> PromotionRecord<P> {
    /// The reverse of displaying it.
    pub fn parse(text: &str) -> Option<Self> {
        let value = |name: &str| find_field(text, name);
        if value("version")? != VERSION {
            return None;
        }
        Some(Self {
            term: value("term")?.parse().ok()?,
            node: value("node")?.into(),
            system: value("system")?.parse().ok()?,
            timeline: value("timeline")?.parse().ok()?,
            fork: P::parse(value("fork")?)?,
            root: value("root").and_then(P::parse),
            floor: P::parse(value("floor")?)?,
            end: value("end").and_then(P::parse),
            witnesses: value("witnesses").map(split_names),
            spare_witnesses: value("spare")
                .and_then(|count| count.parse().ok())
                .unwrap_or(0),
            copying: value("copying").map(split_names).unwrap_or_default(),
            is_restored: value("restored").is_some(),
            extra_fields: parse_extra_fields(text),
        })
    }

    /// The record of the promotion after `last`, at `fork`.
    pub fn new_after(last: Option<&Self>, node: &str, system: u64, timeline: u32, fork: P) -> Self {
        let term = last.map_or(0, |last| last.term) + 1;
        Self {
            term,
            node: node.into(),
            system,
            timeline,
            floor: fork.clone(),
            fork,
            ..Self::default()
        }
    }

    /// Whether data at this point holds writes that the promotion left behind.
    pub fn leaves_behind(&self, point: &P) -> bool {
        point.timeline() < self.timeline && !self.fork.reaches(point)
    }

    /// Whether writes may have been acknowledged that only the primary has. It is then its own
    /// witness.
    pub fn has_lapsed(&self) -> bool {
        self.witnesses
            .as_ref()
            .is_some_and(|witnesses| witnesses.contains(&self.node))
    }

    /// The same record with the primary as its only witness.
    pub fn into_lapsed(self) -> Self {
        Self {
            witnesses: Some(vec![self.node.clone()]),
            spare_witnesses: 0,
            ..self
        }
    }
}

impl<P: LogPosition> fmt::Display for PromotionRecord<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "version={VERSION} term={} node={} system={}",
            self.term, self.node, self.system
        )?;
        write!(
            f,
            " timeline={} fork={} floor={}",
            self.timeline, self.fork, self.floor
        )?;
        if let Some(root) = &self.root {
            write!(f, " root={root}")?;
        }
        if let Some(end) = &self.end {
            write!(f, " end={end}")?;
        }
        if self.is_restored {
            write!(f, " restored=yes")?;
        }
        if self.has_lapsed() {
            write!(f, " guarantee=lapsed")?;
        }
        if let Some(witnesses) = &self.witnesses {
            write!(f, " witnesses={}", witnesses.join(","))?;
        }
        if self.spare_witnesses > 0 {
            write!(f, " spare={}", self.spare_witnesses)?;
        }
        if !self.copying.is_empty() {
            write!(f, " copying={}", self.copying.join(","))?;
        }
        for (name, value) in &self.extra_fields {
            write!(f, " {name}={value}")?;
        }
        Ok(())
    }
}

impl<P: LogPosition> PositionReport<P> {
    /// The report of a node that is exactly at this point, for a service without a system number.
    pub fn at(point: P) -> Self {
        Self::Data {
            system: 0,
            is_fresh: false,
            extent: DataExtent::At(point),
        }
    }

    /// The point to which a peer could catch up from this node.
    pub fn point(&self) -> Option<&P> {
        match self {
            Self::Data { extent, .. } => extent.exact(),
            Self::NoData => None,
        }
    }

    /// Reads a published report. `None` also if it is of another term.
    pub fn parse(text: &str, term: u64) -> Option<Self> {
        if !is_of_term(text, term) {
            return None;
        }
        let data = find_field(text, "data");
        if data == Some("none") {
            return Some(Self::NoData);
        }
        let position = if let Some(point) = find_field(text, "point").and_then(P::parse) {
            DataExtent::At(point)
        } else if let Some(bound) = find_field(text, "bound").and_then(P::parse) {
            DataExtent::AtMost(bound)
        } else {
            DataExtent::Unknown
        };
        Some(Self::Data {
            system: find_field(text, "system")?.parse().ok()?,
            is_fresh: data == Some("fresh"),
            extent: position,
        })
    }

    /// The text to publish. `term` is that of the last promotion, or 0.
    pub fn format_for_term(&self, term: u64) -> String {
        let Self::Data {
            system,
            is_fresh,
            extent,
        } = self
        else {
            return format!("version={VERSION} term={term} data=none");
        };
        let position = match extent {
            DataExtent::At(point) => format!(" point={point}"),
            DataExtent::AtMost(point) => format!(" bound={point}"),
            DataExtent::Unknown => String::new(),
        };
        let data = if *is_fresh { " data=fresh" } else { "" };
        format!("version={VERSION} term={term} system={system}{position}{data}")
    }
}
