//! Sorts the failures of all rules into those that stand alone, those that repeat another, and those that might.

use ocfkit_findings::Level;

use crate::failure::Failure;
use crate::rule::Rule;

/// How a failure stands to the one at an index.
#[derive(Clone, Copy, PartialEq)]
enum Kinship {
    Alone,
    /// It shows nothing that the other does not.
    Repeats(usize),
    /// The other could be its cause, but nothing has shown that.
    MayFollow(usize),
}

pub struct Member<'a> {
    pub rule: &'a Rule,
    pub failure: &'a Failure,
    pub level: Level,
    kinship: Kinship,
}

/// All failures of one check, the gravest first.
pub struct Family<'a>(Vec<Member<'a>>);

impl Member<'_> {
    fn shares_cause_with(&self, other: &Self) -> bool {
        self.failure.cause.is_some() && self.failure.cause == other.failure.cause
    }

    fn repeats(&self, other: &Self) -> bool {
        self.failure.repeats(other.failure)
            || (self.shares_cause_with(other) && self.failure.ends_as(other.failure))
    }

    pub fn is_repetition(&self) -> bool {
        matches!(self.kinship, Kinship::Repeats(_))
    }
}

impl<'a> Family<'a> {
    /// The failures come in the order of their rules.
    pub fn of(failures: impl Iterator<Item = (&'a Rule, &'a Failure)>) -> Self {
        let member = |(rule, failure): (&'a Rule, &'a Failure)| Member {
            rule,
            failure,
            level: failure.level_under(rule.level),
            kinship: Kinship::Alone,
        };
        let mut family = Self(failures.map(member).collect());
        family.0.sort_by_key(|member| member.level);
        for index in 0..family.0.len() {
            family.0[index].kinship = family.kinship_by_need(&family.0[index]);
        }
        for index in 0..family.0.len() {
            family.0[index].kinship = family.kinship_by_cause(index);
        }
        family
    }

    /// With a failure of a more basic rule, which is at least as grave.
    fn kinship_by_need(&self, member: &Member) -> Kinship {
        let is_basic =
            |other: &Member| member.rule.needs(other.rule) && other.level <= member.level;
        let repeated = self
            .0
            .iter()
            .position(|other| is_basic(other) && member.repeats(other));
        let suspect = self.0.iter().position(is_basic);
        repeated
            .map(Kinship::Repeats)
            .or(suspect.map(Kinship::MayFollow))
            .unwrap_or(Kinship::Alone)
    }

    /// With an earlier failure of another rule, which names the same cause.
    fn kinship_by_cause(&self, index: usize) -> Kinship {
        let member = &self.0[index];
        let earlier = &self.0[..index];
        let is_kin =
            |other: &Member| other.rule.name != member.rule.name && member.shares_cause_with(other);
        let repeated = earlier
            .iter()
            .position(|it| is_kin(it) && !it.is_repetition() && member.repeats(it));
        let suspect = earlier
            .iter()
            .position(|it| is_kin(it) && it.kinship == Kinship::Alone);
        match (member.kinship, repeated, suspect) {
            (Kinship::Alone | Kinship::MayFollow(_), Some(other), _) => Kinship::Repeats(other),
            (Kinship::Alone, None, Some(other)) => Kinship::MayFollow(other),
            (known, ..) => known,
        }
    }

    pub fn of_rule(&self, rule: &Rule) -> impl Iterator<Item = &Member<'a>> {
        self.0.iter().filter(|member| member.rule.name == rule.name)
    }

    /// The reported failure that this one repeats.
    pub fn original_of<'s>(&'s self, member: &'s Member<'a>) -> &'s Member<'a> {
        match member.kinship {
            Kinship::Repeats(other) => self.original_of(&self.0[other]),
            _ => member,
        }
    }

    /// The failure at the head of those that this one may follow from.
    pub fn suspect_of(&self, member: &Member) -> Option<&Member<'a>> {
        let before = |member: &Member| match member.kinship {
            Kinship::Repeats(other) | Kinship::MayFollow(other) => Some(&self.0[other]),
            Kinship::Alone => None,
        };
        let chain = std::iter::successors(before(member), |member| before(member));
        chain
            .take(self.0.len())
            .find(|member| member.kinship == Kinship::Alone)
    }
}
