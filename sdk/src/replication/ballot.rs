//! The election, for a service that may lag and may lose data in a crash. All here is pure.

use std::collections::BTreeSet;

use super::{History, Record};
use crate::election::{
    DataExtent, ElectionInput, Justification, PositionReport, Refusal, Verdict, elect, find_field,
    is_seeded, split_names,
};

/// The field of the record that names every node that has run the service.
const COPIES_FIELD: &str = "copies";
const ALL_HEARD: Justification = Justification {
    reason: "every copy was heard, and none is further",
    is_lossy: true,
};

/// What a copy says while there is no primary.
pub struct CopyReport {
    pub report: PositionReport<History>,
    pub has_followed: bool,
    /// Whether it is sure to hold every write that it has confirmed to the last primary.
    pub is_intact: bool,
}

impl CopyReport {
    pub fn new(position: Option<History>, has_followed: bool, is_intact: bool) -> Self {
        let reach = position.map_or(DataExtent::Unknown, DataExtent::At);
        Self {
            report: PositionReport::Data {
                system: 0,
                is_fresh: false,
                extent: reach,
            },
            has_followed,
            is_intact,
        }
    }

    pub fn parse(text: &str, term: u64) -> Option<Self> {
        Some(Self {
            report: PositionReport::parse(text, term)?,
            has_followed: find_field(text, "followed") == Some("true"),
            is_intact: find_field(text, "intact") == Some("true"),
        })
    }

    pub fn format_for_term(&self, term: u64) -> String {
        format!(
            "{} followed={} intact={}",
            self.report.format_for_term(term),
            self.has_followed,
            self.is_intact
        )
    }
}

/// Every node that has run the service, as far as the record knows.
pub fn copy_holders(record: &Record) -> Vec<String> {
    match record.extra_fields.get(COPIES_FIELD) {
        Some(list) => split_names(list),
        None => Vec::new(),
    }
}

/// Adds these nodes to them, and the record's own.
pub fn add_copy_holders(record: &mut Record, nodes: &[String]) {
    let mut holders: BTreeSet<String> = copy_holders(record).into_iter().collect();
    holders.extend(nodes.iter().cloned());
    holders.insert(record.node.clone());
    let sorted: Vec<String> = holders.into_iter().collect();
    record
        .extra_fields
        .insert(COPIES_FIELD.into(), sorted.join(","));
}

/// All that a copy knows of itself and of its peers when it asks whether it may be promoted.
pub struct CopyBallot<'a> {
    pub node: &'a str,
    pub position: History,
    pub reports: &'a [(String, PositionReport<History>)],
    pub record: Option<&'a Record>,
    /// The peers that may hold a copy.
    pub holders: &'a [String],
    /// Whether this copy, or one that was heard, kept up with the last primary until that went
    /// away.
    pub has_followed: bool,
    /// The copies that are not intact, this one included.
    pub forgetful: &'a [String],
    pub can_catch_up: bool,
}

impl CopyBallot<'_> {
    pub fn decide(&self) -> Verdict<History> {
        match self.decide_with_catching_up() {
            Verdict::CatchUp { from, to } if !self.can_catch_up => {
                Verdict::Refuse(Refusal::new(format!(
                    "{from} has newer data: it is at {to}, and this copy at {}",
                    self.position
                )))
            }
            verdict => verdict,
        }
    }

    fn decide_with_catching_up(&self) -> Verdict<History> {
        let record = self.record.map(|record| Record {
            is_restored: !self.trusts_last_primary(record),
            ..record.clone()
        });
        let mut ballot = ElectionInput::new(
            self.node,
            self.position.clone(),
            record.as_ref(),
            usize::MAX,
        );
        ballot.reports = self.reports;
        ballot.was_following = self.has_followed;
        if !is_seeded("trusts-restarted-witnesses") {
            ballot.forgetful = self.forgetful;
        }
        let verdict = elect(&ballot);
        if !matches!(verdict, Verdict::Refuse(_)) {
            return verdict;
        }
        if let Some(absent) = self.find_absent_holder()
            && !is_seeded("does-not-wait-for-absentees")
        {
            return Verdict::Refuse(Refusal {
                reason: format!(
                    "waiting for {absent}, which may have newer data than this copy at {}",
                    self.position
                ),
                awaited_node: Some(absent.clone()),
                is_premature: true,
            });
        }
        // Every copy has been heard, so whatever is missing is gone for good.
        let among_those_heard = ElectionInput {
            record: None,
            node_count: 0,
            forgetful: &[],
            ..ballot
        };
        match elect(&among_those_heard) {
            Verdict::Promote(_) => Verdict::Promote(ALL_HEARD),
            verdict => verdict,
        }
    }

    /// Whether the last primary's position shows all that it has acknowledged.
    ///
    /// One that crashed may have come back with less than its replicas have. A synchronous service
    /// promises that it has not, but its disk may have been lost or rolled back. So a witness must
    /// bear it out, unless there was none.
    fn trusts_last_primary(&self, record: &Record) -> bool {
        if record.end.is_some() || record.has_lapsed() {
            return true;
        }
        let (Some(witnesses), Some(own)) = (&record.witnesses, self.position_of(&record.node))
        else {
            return false;
        };
        let mut positions = witnesses.iter().filter_map(|node| self.position_of(node));
        positions.any(|position| !position.is_empty() && own.contains(position))
    }

    fn position_of(&self, node: &str) -> Option<&History> {
        if node == self.node {
            return Some(&self.position);
        }
        let (_, report) = self.reports.iter().find(|(name, _)| name == node)?;
        report.point()
    }

    /// A peer that may hold a copy and has not reported, by preference the last primary.
    fn find_absent_holder(&self) -> Option<&String> {
        if let Some(record) = self.record
            && self.holders.contains(&record.node)
            && !self.has_heard(&record.node)
        {
            return Some(&record.node);
        }
        self.holders.iter().find(|holder| !self.has_heard(holder))
    }

    fn has_heard(&self, node: &str) -> bool {
        self.reports.iter().any(|(name, _)| name == node)
    }
}
