//! Sorts the failures of all rules into those that stand alone, those that repeat another, and
//! those that might.

use ocfkit_findings::Level;

use super::finished_rule::FinishedRule;
use crate::outcome::Failure;
use crate::rule::Rule;

/// How a failure stands to the one at an index.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Independent,
    /// It shows nothing that the other does not.
    Repeats(usize),
    /// The other could be its cause, but nothing has shown that.
    MayFollow(usize),
}

pub struct RelatedFailure<'a> {
    pub rule: &'a Rule,
    pub failure: &'a Failure,
    pub level: Level,
    relation: Relation,
}

/// All failures of one check, the gravest first, each with the one that may explain it.
pub struct CauseGraph<'a> {
    failures: Vec<RelatedFailure<'a>>,
}

impl RelatedFailure<'_> {
    fn shares_cause_with(&self, other: &Self) -> bool {
        self.failure.cause.is_some() && self.failure.cause == other.failure.cause
    }

    fn repeats(&self, other: &Self) -> bool {
        self.failure.repeats(other.failure)
            || (self.shares_cause_with(other) && self.failure.ends_like(other.failure))
    }

    pub fn is_repetition(&self) -> bool {
        matches!(self.relation, Relation::Repeats(_))
    }

    fn is_independent(&self) -> bool {
        self.relation == Relation::Independent
    }
}

impl<'a> CauseGraph<'a> {
    /// The rules come in the order of reports.
    pub fn new(finished_rules: &'a [FinishedRule]) -> Self {
        let mut failures = Vec::new();
        for finished in finished_rules {
            for failure in finished.failures() {
                failures.push(RelatedFailure {
                    rule: finished.rule,
                    failure,
                    level: failure.level_within(finished.rule.level),
                    relation: Relation::Independent,
                });
            }
        }
        failures.sort_by_key(|related| related.level);

        let mut graph = Self { failures };
        for index in 0..graph.failures.len() {
            graph.failures[index].relation = graph.relate_to_basic_rules(index);
        }
        for index in 0..graph.failures.len() {
            graph.failures[index].relation = graph.relate_by_cause(index);
        }
        graph
    }

    /// Looks among the failures of more basic rules that are at least as grave.
    fn relate_to_basic_rules(&self, index: usize) -> Relation {
        let this = &self.failures[index];
        let is_basic =
            |other: &RelatedFailure| this.rule.builds_on(other.rule) && other.level <= this.level;
        if let Some(original) = self
            .failures
            .iter()
            .position(|other| is_basic(other) && this.repeats(other))
        {
            return Relation::Repeats(original);
        }
        match self.failures.iter().position(is_basic) {
            Some(suspect) => Relation::MayFollow(suspect),
            None => Relation::Independent,
        }
    }

    /// Looks among the earlier failures of other rules that name the same cause.
    fn relate_by_cause(&self, index: usize) -> Relation {
        let this = &self.failures[index];
        let earlier = &self.failures[..index];
        if this.is_repetition() {
            return this.relation;
        }
        let has_same_cause = |other: &RelatedFailure| {
            other.rule.name != this.rule.name && this.shares_cause_with(other)
        };
        let original = earlier.iter().position(|other| {
            has_same_cause(other) && !other.is_repetition() && this.repeats(other)
        });
        if let Some(original) = original {
            return Relation::Repeats(original);
        }
        match earlier
            .iter()
            .position(|other| has_same_cause(other) && other.is_independent())
        {
            Some(suspect) if this.is_independent() => Relation::MayFollow(suspect),
            _ => this.relation,
        }
    }

    pub fn all(&self) -> &[RelatedFailure<'a>] {
        &self.failures
    }

    pub fn failures_of(&self, rule: &Rule) -> impl Iterator<Item = &RelatedFailure<'a>> {
        self.failures
            .iter()
            .filter(|related| related.rule.name == rule.name)
    }

    /// The reported failure that this one repeats.
    pub fn original_of<'s>(&'s self, related: &'s RelatedFailure<'a>) -> &'s RelatedFailure<'a> {
        match related.relation {
            Relation::Repeats(index) => self.original_of(&self.failures[index]),
            _ => related,
        }
    }

    /// The independent failure that this one may follow from, by way of any others.
    pub fn suspected_cause_of(&self, related: &RelatedFailure) -> Option<&RelatedFailure<'a>> {
        let mut relation = related.relation;
        // The relations could form a circle, so the walk is bounded.
        for _ in 0..self.failures.len() {
            let (Relation::Repeats(index) | Relation::MayFollow(index)) = relation else {
                return None;
            };
            let other = &self.failures[index];
            if other.is_independent() {
                return Some(other);
            }
            relation = other.relation;
        }
        None
    }
}
