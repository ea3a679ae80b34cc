//! Finds the release of Pacemaker in which a problem began or ended.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;
use ocfkit_ocf::Pacemaker;

use super::run::{CheckRelease, ReleaseRun};
use crate::{Finding, Level, Outcome, ReleaseDifference, Subject};

/// Something that may go wrong on some releases only.
#[derive(Clone, Copy)]
pub enum Problem<'a> {
    Failure(&'a Finding),
    /// The subject cannot be run at all.
    Obstacle,
}

/// Whether a subject has a problem, and how badly.
#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Absent,
    Present(Level),
}

impl Problem<'_> {
    /// `None` if the subject's results do not tell.
    fn presence_in(self, subject: &Subject) -> Option<Presence> {
        match self {
            Self::Obstacle if subject.obstacle.is_some() => Some(Presence::Present(Level::Must)),
            Self::Obstacle => Some(Presence::Absent),
            Self::Failure(failure) => {
                let results = || subject.results_of_rule(&failure.rule);
                let is_same =
                    |other: &&Finding| other.outcome == Outcome::Fail && other.id == failure.id;
                match results().find(is_same) {
                    Some(same) => Some(Presence::Present(same.level)),
                    None => results()
                        .any(Finding::is_judged)
                        .then_some(Presence::Absent),
                }
            }
        }
    }
}

/// What a release showed of a problem.
#[derive(Clone, Copy)]
struct Observation {
    release: Pacemaker,
    presence: Presence,
}

/// Which rules a further run checks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RuleScope {
    Disputed,
    All,
}

/// Makes the further runs that the search needs, each of them once.
pub struct Bisector<'a> {
    check: CheckRelease<'a>,
    /// The rules whose results differ between releases.
    disputed_rules: Vec<String>,
    cache: BTreeMap<(Pacemaker, RuleScope), Vec<Subject>>,
}

impl<'a> Bisector<'a> {
    pub fn new(check: CheckRelease<'a>, disputed_rules: Vec<String>) -> Self {
        Self {
            check,
            disputed_rules,
            cache: BTreeMap::new(),
        }
    }

    /// How the problem of a subject depends on the release, or `None` if all its runs agree.
    pub fn find_difference(
        &mut self,
        subject_index: usize,
        problem: Problem,
        runs: &[ReleaseRun],
    ) -> Result<Option<ReleaseDifference>> {
        let mut difference = ReleaseDifference {
            on: Vec::new(),
            not_on: Vec::new(),
            changed_in: Vec::new(),
        };
        let mut previous: Option<Observation> = None;
        for &ReleaseRun { release, subject } in runs {
            let Some(presence) = problem.presence_in(subject) else {
                continue;
            };
            match presence {
                Presence::Present(_) => difference.on.push(release.to_string()),
                Presence::Absent => difference.not_on.push(release.to_string()),
            }
            if let Some(older) = previous
                && older.presence != presence
                && let Some(change) = self.find_change(subject_index, problem, older, release)?
            {
                difference.changed_in.push(change.to_string());
            }
            previous = Some(Observation { release, presence });
        }
        let differs = difference.on.len() < runs.len() || !difference.changed_in.is_empty();
        Ok(differs.then_some(difference))
    }

    /// The release after `older`, and up to `newer`, in which the problem changed.
    fn find_change(
        &mut self,
        subject_index: usize,
        problem: Problem,
        older: Observation,
        newer: Pacemaker,
    ) -> Result<Option<Pacemaker>> {
        let candidates: Vec<Pacemaker> = Pacemaker::all()
            .filter(|release| (older.release..=newer).contains(release))
            .collect();
        // A rule that watches the calls of other rules may find nothing when it runs alone.
        for scope in [RuleScope::Disputed, RuleScope::All] {
            let mut presence_at = |index: usize| -> Result<Option<Presence>> {
                let subjects = self.rerun(candidates[index], scope)?;
                let subject = subjects.get(subject_index);
                Ok(subject.and_then(|subject| problem.presence_in(subject)))
            };
            let mut before = 0;
            let mut after = candidates.len() - 1;
            while after - before > 1 {
                let middle = before.midpoint(after);
                if presence_at(middle)? == Some(older.presence) {
                    before = middle;
                } else {
                    after = middle;
                }
            }
            // Both sides come from further runs, so that a flaky result blames no release.
            if presence_at(before)? == Some(older.presence)
                && presence_at(after)?.is_some_and(|presence| presence != older.presence)
            {
                return Ok(Some(candidates[after]));
            }
        }
        Ok(None)
    }

    fn rerun(&mut self, release: Pacemaker, scope: RuleScope) -> Result<&[Subject]> {
        let rules = match scope {
            RuleScope::Disputed => Some(self.disputed_rules.as_slice()),
            RuleScope::All => None,
        };
        Ok(match self.cache.entry((release, scope)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((self.check)(release, rules)?),
        })
    }
}
