//! The election, for a service that may lag and may lose data in a crash. All here is pure.

use super::Position;
use crate::election::{
    Ballot, Grounds, Reach, Record, Refusal, Report, Verdict, elect, field, names,
};

/// The field of the record that names every node that has run the service.
const COPIES: &str = "copies";
const ALL_HEARD: Grounds = Grounds {
    reason: "every copy was heard, and none is further",
    is_lossy: true,
};

/// What a copy says while there is no primary.
#[derive(Clone, Copy)]
pub struct Word {
    pub report: Report<Position>,
    pub has_followed: bool,
}

impl Word {
    pub fn new(position: Option<Position>, has_followed: bool) -> Self {
        let reach = position.map_or(Reach::Unknown, Reach::At);
        Self {
            report: Report::Data {
                system: 0,
                is_fresh: false,
                reach,
            },
            has_followed,
        }
    }

    pub fn parse(text: &str, term: u64) -> Option<Self> {
        Some(Self {
            report: Report::parse(text, term)?,
            has_followed: field(text, "followed") == Some("true"),
        })
    }

    pub fn text(&self, term: u64) -> String {
        format!("{} followed={}", self.report.text(term), self.has_followed)
    }
}

pub fn copies(record: &Record<Position>) -> Vec<String> {
    record
        .own
        .get(COPIES)
        .map(|list| names(list))
        .unwrap_or_default()
}

pub fn with_copies(
    mut record: Record<Position>,
    more: impl IntoIterator<Item = String>,
) -> Record<Position> {
    let all = std::collections::BTreeSet::from_iter(
        copies(&record)
            .into_iter()
            .chain(more)
            .chain([record.node.clone()]),
    );
    record
        .own
        .insert(COPIES.into(), Vec::from_iter(all).join(","));
    record
}

pub struct Vote<'a> {
    pub node: &'a str,
    pub position: Position,
    pub reports: &'a [(String, Report<Position>)],
    pub record: Option<&'a Record<Position>>,
    /// The peers that may hold a copy.
    pub holders: &'a [String],
    /// Whether this copy, or one that was heard, kept up with the last primary until that went away.
    pub has_followed: bool,
    pub can_catch_up: bool,
}

impl Vote<'_> {
    pub fn verdict(&self) -> Verdict<Position> {
        let Self {
            node,
            position,
            reports,
            ..
        } = *self;
        // A primary that crashed may have come back with less than its replicas have.
        let record = self.record.map(|record| Record {
            is_restored: record.end.is_none(),
            ..record.clone()
        });
        let ballot = Ballot {
            node,
            system: 0,
            is_fresh: false,
            point: position,
            held: position,
            has_strayed: false,
            passes_fork: false,
            reports,
            record: record.as_ref(),
            nodes: usize::MAX,
            expected: &[],
            was_following: self.has_followed,
        };
        let silent = self.holders.iter().find(|holder| !self.has_heard(holder));
        let verdict = match (elect(&ballot), silent) {
            (Verdict::Refuse(_), Some(silent)) => {
                let last = record
                    .iter()
                    .find(|it| self.holders.contains(&it.node) && !self.has_heard(&it.node));
                let awaited = last.map_or(silent, |record| &record.node);
                let reason = format!(
                    "waiting for {awaited}, which may have newer data than this copy at {position}"
                );
                Verdict::Refuse(Refusal {
                    reason,
                    awaits: Some(awaited.clone()),
                    is_premature: true,
                })
            }
            // Whatever is missing is then gone for good.
            (Verdict::Refuse(_), None) => match elect(&Ballot {
                record: None,
                nodes: 0,
                ..ballot
            }) {
                Verdict::Promote(_) => Verdict::Promote(ALL_HEARD),
                other => other,
            },
            (verdict, _) => verdict,
        };
        match verdict {
            Verdict::CatchUp { from, to } if !self.can_catch_up => {
                let reason =
                    format!("{from} has newer data: it is at {to}, and this copy at {position}");
                Verdict::Refuse(Refusal {
                    reason,
                    awaits: None,
                    is_premature: false,
                })
            }
            verdict => verdict,
        }
    }

    fn has_heard(&self, node: &str) -> bool {
        self.reports.iter().any(|(name, _)| name == node)
    }
}
