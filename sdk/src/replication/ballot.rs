//! The election, for a service that may lag and may lose data in a crash. All here is pure.

use std::collections::BTreeSet;

use super::Position;
use crate::election::{
    DataExtent, ElectionInput, Justification, PositionReport, PromotionRecord, Refusal, Verdict,
    elect, find_field, is_seeded, split_names,
};

/// The field of the record that names every node that has run the service.
const COPIES_FIELD: &str = "copies";
const ALL_HEARD: Justification = Justification {
    reason: "every copy was heard, and none is further",
    is_lossy: true,
};

/// What a copy says while there is no primary.
#[derive(Clone, Copy)]
pub struct CopyReport {
    pub report: PositionReport<Position>,
    pub has_followed: bool,
}

impl CopyReport {
    pub fn new(position: Option<Position>, has_followed: bool) -> Self {
        let reach = position.map_or(DataExtent::Unknown, DataExtent::At);
        Self {
            report: PositionReport::Data {
                system: 0,
                is_fresh: false,
                extent: reach,
            },
            has_followed,
        }
    }

    pub fn parse(text: &str, term: u64) -> Option<Self> {
        Some(Self {
            report: PositionReport::parse(text, term)?,
            has_followed: find_field(text, "followed") == Some("true"),
        })
    }

    pub fn format_for_term(&self, term: u64) -> String {
        format!(
            "{} followed={}",
            self.report.format_for_term(term),
            self.has_followed
        )
    }
}

/// Every node that has run the service, as far as the record knows.
pub fn copy_holders(record: &PromotionRecord<Position>) -> Vec<String> {
    match record.extra_fields.get(COPIES_FIELD) {
        Some(list) => split_names(list),
        None => Vec::new(),
    }
}

/// Adds these nodes to them, and the record's own.
pub fn add_copy_holders(record: &mut PromotionRecord<Position>, nodes: &[String]) {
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
    pub position: Position,
    pub reports: &'a [(String, PositionReport<Position>)],
    pub record: Option<&'a PromotionRecord<Position>>,
    /// The peers that may hold a copy.
    pub holders: &'a [String],
    /// Whether this copy, or one that was heard, kept up with the last primary until that went
    /// away.
    pub has_followed: bool,
    pub can_catch_up: bool,
}

impl CopyBallot<'_> {
    pub fn decide(&self) -> Verdict<Position> {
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

    fn decide_with_catching_up(&self) -> Verdict<Position> {
        // A primary that crashed may have come back with less than its replicas have.
        let record = self.record.map(|record| PromotionRecord {
            is_restored: record.end.is_none(),
            ..record.clone()
        });
        let ballot = ElectionInput {
            node: self.node,
            system: 0,
            is_fresh: false,
            applied: self.position,
            received: self.position,
            is_on_foreign_timeline: false,
            passes_fork: false,
            reports: self.reports,
            record: record.as_ref(),
            node_count: usize::MAX,
            expected_peers: &[],
            was_following: self.has_followed,
        };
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
            ..ballot
        };
        match elect(&among_those_heard) {
            Verdict::Promote(_) => Verdict::Promote(ALL_HEARD),
            verdict => verdict,
        }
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
