//! What the nodes tell each other through the cluster.
//!
//! A cluster is upgraded node by node, so version 1 only ever gains fields that an earlier agent can safely ignore.

use std::collections::BTreeMap;
use std::fmt;

pub const VERSION: &str = "1";
const SHARED_FIELDS: &str = "version term node system timeline fork floor root end restored guarantee witnesses spare copying";

/// A place in a history of writes. A later timeline must sort after all of an earlier one.
pub trait Point: Copy + Ord + Default + Send + Sync + fmt::Debug + fmt::Display {
    /// Each promotion begins a new one.
    fn timeline(self) -> u32;
    /// The reverse of displaying it.
    fn parse(text: &str) -> Option<Self>;
}

/// The last promotion. It is written to the CIB before that takes effect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record<P> {
    /// Counts promotions. At 0 there has been none, and the node merely was shut down as a primary.
    pub term: u64,
    pub node: String,
    /// Tells unrelated sets of data apart.
    pub system: u64,
    /// The timeline that it began, or was about to.
    pub timeline: u32,
    /// Where that timeline left the one before.
    pub fork: P,
    /// Where that one began. A server that was promoted by hand may use its number for other writes.
    pub root: Option<P>,
    /// A successor needs the writes up to here at least.
    pub floor: P,
    /// Where its writes end, if it has given the role up cleanly.
    pub end: Option<P>,
    /// With synchronous replication: each acknowledged write beyond the floor is on at least one of these.
    pub witnesses: Option<Vec<String>>,
    /// How many more of them than one have each such write, and so how many an election can do without.
    pub spare: usize,
    /// The nodes that are being copied from it, and so have no position to wait for.
    pub copying: Vec<String>,
    /// Whether its data may have gone back in time, as when a backup replaced it.
    pub is_restored: bool,
    /// Fields that the election does not read. They hold no spaces.
    pub own: BTreeMap<String, String>,
}

/// How far a node's data goes, once it receives no more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach<P> {
    /// Exactly so far, and a peer can fetch it from there.
    At(P),
    /// No further, and it cannot be fetched now.
    AtMost(P),
    Unknown,
}

/// What a node without a primary says of its data. It holds for one term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Report<P> {
    NoData,
    Data {
        system: u64,
        is_fresh: bool,
        reach: Reach<P>,
    },
}

pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split(' ')
        .find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

pub fn names(list: &str) -> Vec<String> {
    list.split_terminator(',').map(String::from).collect()
}

pub fn is_of_term(text: &str, term: u64) -> bool {
    field(text, "version").is_none_or(|version| version == VERSION)
        && field(text, "term").is_some_and(|published| published.parse() == Ok(term))
}

impl<P: Point> Record<P> {
    pub fn parse(text: &str) -> Option<Self> {
        let field = |name: &str| field(text, name);
        field("version").filter(|version| *version == VERSION)?;
        let is_own =
            |(name, _): &(&str, &str)| !SHARED_FIELDS.split(' ').any(|shared| shared == *name);
        let own = text
            .split(' ')
            .filter_map(|word| word.split_once('='))
            .filter(is_own);
        Some(Self {
            term: field("term")?.parse().ok()?,
            node: field("node")?.into(),
            system: field("system")?.parse().ok()?,
            timeline: field("timeline")?.parse().ok()?,
            fork: P::parse(field("fork")?)?,
            root: field("root").and_then(P::parse),
            floor: P::parse(field("floor")?)?,
            end: field("end").and_then(P::parse),
            witnesses: field("witnesses").map(names),
            spare: field("spare")
                .and_then(|count| count.parse().ok())
                .unwrap_or(0),
            copying: field("copying").map(names).unwrap_or_default(),
            is_restored: field("restored").is_some(),
            own: own
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        })
    }

    /// The record of the promotion after `last`, at `fork`.
    pub fn after(last: Option<&Self>, node: &str, system: u64, timeline: u32, fork: P) -> Self {
        let term = last.map_or(0, |last| last.term) + 1;
        Self {
            term,
            node: node.into(),
            system,
            timeline,
            fork,
            floor: fork,
            ..Self::default()
        }
    }

    /// Whether data at this point holds writes that the promotion left behind.
    pub fn leaves_behind(&self, point: P) -> bool {
        point.timeline() < self.timeline && point > self.fork
    }

    /// Whether writes may have been acknowledged that only the primary has. It is then its own witness.
    pub fn has_lapsed(&self) -> bool {
        self.witnesses
            .as_ref()
            .is_some_and(|witnesses| witnesses.contains(&self.node))
    }

    pub fn lapsed(self) -> Self {
        Self {
            witnesses: Some(vec![self.node.clone()]),
            spare: 0,
            ..self
        }
    }
}

impl<P: Point> fmt::Display for Record<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            term,
            node,
            system,
            timeline,
            fork,
            floor,
            ..
        } = self;
        let Self {
            root,
            end,
            witnesses,
            spare,
            copying,
            is_restored,
            own,
            ..
        } = self;
        write!(
            f,
            "version={VERSION} term={term} node={node} system={system} timeline={timeline} fork={fork} floor={floor}"
        )?;
        let optional = [
            ("root", root.map(|root| root.to_string())),
            ("end", end.map(|end| end.to_string())),
            ("restored", is_restored.then(|| "yes".into())),
            ("guarantee", self.has_lapsed().then(|| "lapsed".into())),
            ("witnesses", witnesses.as_ref().map(|names| names.join(","))),
            ("spare", (*spare > 0).then(|| spare.to_string())),
            ("copying", (!copying.is_empty()).then(|| copying.join(","))),
        ];
        let present = optional
            .iter()
            .filter_map(|(name, value)| Some((*name, value.as_ref()?)));
        let own = own.iter().map(|(name, value)| (name.as_str(), value));
        present
            .chain(own)
            .try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

impl<P: Point> Report<P> {
    pub fn parse(text: &str, term: u64) -> Option<Self> {
        let point = |name: &str| field(text, name).and_then(P::parse);
        let reach = point("point")
            .map(Reach::At)
            .or(point("bound").map(Reach::AtMost))
            .unwrap_or(Reach::Unknown);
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
        let Self::Data {
            system,
            is_fresh,
            reach,
        } = self
        else {
            return format!("version={VERSION} term={term} data=none");
        };
        let reach = match reach {
            Reach::At(point) => format!(" point={point}"),
            Reach::AtMost(point) => format!(" bound={point}"),
            Reach::Unknown => String::new(),
        };
        format!(
            "version={VERSION} term={term} system={system}{reach}{}",
            if *is_fresh { " data=fresh" } else { "" }
        )
    }
}
