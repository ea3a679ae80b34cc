//! One result from those of several releases of Pacemaker, with the release in which each difference began.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, btree_map};

use anyhow::Result;
use ocfkit_ocf::pacemaker::{Pacemaker, spans};

use crate::{Finding, Level, MatrixCell, Obstacle, Outcome, ReleaseDifference, Subject};

/// Judges the subjects for one release, always in the same order. Given rules, it may leave the others out.
pub type Judge<'a> = &'a dyn Fn(Pacemaker, Option<&[String]>) -> Result<Vec<Subject>>;

/// Something that can go wrong on some releases only.
#[derive(Clone, Copy)]
enum Trouble<'a> {
    Failure(&'a Finding),
    /// The subject cannot be run at all.
    Obstacle,
}

/// Whether a subject has a trouble, and how badly.
type Standing = Option<Level>;

impl Trouble<'_> {
    /// `None` if the subject's results leave that open.
    fn standing(self, subject: &Subject) -> Option<Standing> {
        let Self::Failure(failure) = self else {
            return Some(subject.obstacle.as_ref().map(|_| Level::Must));
        };
        let own = || subject.results.iter().filter(|it| it.rule == failure.rule);
        match own().find(|it| it.outcome == Outcome::Fail && it.id == failure.id) {
            Some(found) => Some(Some(found.level)),
            None => own().any(Finding::is_judged).then_some(None),
        }
    }
}

/// Runs for further releases, each made once.
struct Reruns<'a> {
    judge: Judge<'a>,
    /// The rules whose results differ.
    rules: Vec<String>,
    done: BTreeMap<(Pacemaker, bool), Vec<Subject>>,
}

impl Reruns<'_> {
    fn standing(
        &mut self,
        release: Pacemaker,
        is_whole: bool,
        index: usize,
        of: Trouble,
    ) -> Result<Option<Standing>> {
        let subjects = match self.done.entry((release, is_whole)) {
            btree_map::Entry::Occupied(done) => done.into_mut(),
            btree_map::Entry::Vacant(room) => {
                room.insert((self.judge)(release, (!is_whole).then_some(&self.rules))?)
            }
        };
        Ok(subjects.get(index).and_then(|subject| of.standing(subject)))
    }

    /// The release after `old` that changed the standing. Both sides of it are run anew, so chance names none.
    fn turn(
        &mut self,
        index: usize,
        of: Trouble,
        old: (Pacemaker, Standing),
        new: Pacemaker,
    ) -> Result<Option<Pacemaker>> {
        let between = Vec::from_iter(Pacemaker::all().filter(|it| (old.0..=new).contains(it)));
        // A rule that watches others' calls may find nothing by itself.
        for is_whole in [false, true] {
            let mut standing = |at: usize| self.standing(between[at], is_whole, index, of);
            let mut before = 0;
            let mut after = between.len() - 1;
            while after - before > 1 {
                let middle = before.midpoint(after);
                if standing(middle)? == Some(old.1) {
                    before = middle
                } else {
                    after = middle
                }
            }
            if standing(before)? == Some(old.1) && standing(after)?.is_some_and(|it| it != old.1) {
                return Ok(Some(between[after]));
            }
        }
        Ok(None)
    }

    /// `None` if all releases agree.
    fn compare(
        &mut self,
        index: usize,
        of: Trouble,
        runs: &[Run],
    ) -> Result<Option<ReleaseDifference>> {
        let standings = Vec::from_iter(
            runs.iter()
                .filter_map(|(release, it)| Some((*release, of.standing(it)?))),
        );
        let mut changed_in = Vec::new();
        for pair in standings.windows(2).filter(|pair| pair[0].1 != pair[1].1) {
            changed_in.extend(
                self.turn(index, of, pair[0], pair[1].0)?
                    .map(|it| it.to_string()),
            );
        }
        let with = |has: bool| {
            standings
                .iter()
                .filter(move |it| it.1.is_some() == has)
                .map(|it| it.0.to_string())
        };
        let releases = ReleaseDifference {
            on: with(true).collect(),
            not_on: with(false).collect(),
            changed_in,
        };
        Ok((releases.on.len() < runs.len() || !releases.changed_in.is_empty()).then_some(releases))
    }
}

type Run<'a> = (Pacemaker, &'a Subject);

/// `releases` are in order, and there is at least one.
pub fn across(releases: &[Pacemaker], judge: Judge) -> Result<Vec<Subject>> {
    let mut all = releases
        .iter()
        .map(|release| judge(*release, None))
        .collect::<Result<Vec<_>>>()?;
    let mut subjects = if all.len() == 1 {
        all.remove(0)
    } else {
        merge_all(releases, &all, judge)?
    };
    subjects
        .iter_mut()
        .for_each(|it| it.pacemaker = releases.iter().map(ToString::to_string).collect());
    Ok(subjects)
}

fn merge_all(releases: &[Pacemaker], all: &[Vec<Subject>], judge: Judge) -> Result<Vec<Subject>> {
    let runs_of = |index: usize| {
        Vec::from_iter(
            releases
                .iter()
                .copied()
                .zip(all.iter().filter_map(|it| it.get(index))),
        )
    };
    let by_subject = Vec::from_iter((0..all.first().map_or(0, Vec::len)).map(runs_of));
    let rules = BTreeSet::from_iter(
        by_subject
            .iter()
            .flat_map(|runs| disputed(runs))
            .map(|it| it.rule.clone()),
    );
    let mut reruns = Reruns {
        judge,
        rules: rules.into_iter().collect(),
        done: BTreeMap::new(),
    };
    by_subject
        .iter()
        .enumerate()
        .map(|(index, runs)| merge(index, runs, &mut reruns))
        .collect()
}

/// The failures that are not the same on every release, and a rule that an obstacle on some has stopped.
fn disputed<'a>(runs: &[Run<'a>]) -> Vec<&'a Finding> {
    let failures = || {
        runs.iter()
            .flat_map(|(_, subject)| subject.with(Outcome::Fail))
    };
    let mut counts: HashMap<(&str, Level), usize> = HashMap::new();
    failures().for_each(|it| *counts.entry((&it.id, it.level)).or_default() += 1);
    let obstructed = runs
        .iter()
        .filter(|(_, subject)| subject.obstacle.is_some());
    let stopped = obstructed
        .filter_map(|(_, subject)| subject.results.iter().find(|it| it.unjudged.is_some()));
    failures()
        .filter(|it| counts[&(&*it.id, it.level)] < runs.len())
        .chain(stopped)
        .collect()
}

fn merge(index: usize, runs: &[Run], reruns: &mut Reruns) -> Result<Subject> {
    let subjects = || runs.iter().rev().map(|(_, subject)| *subject);
    let mut results = results(runs);
    let disputed = HashSet::<&str>::from_iter(disputed(runs).iter().map(|it| &*it.id));
    for failure in results
        .iter_mut()
        .filter(|it| it.outcome == Outcome::Fail && disputed.contains(&*it.id))
    {
        failure.pacemaker = reruns.compare(index, Trouble::Failure(failure), runs)?;
    }
    let mut obstacle = subjects().find_map(|it| it.obstacle.clone());
    if let Some(Obstacle { message, .. }) = &mut obstacle {
        message.extend(
            reruns
                .compare(index, Trouble::Obstacle, runs)?
                .map(|it| format!("\nThat is so {it}.")),
        );
    }
    let notes = by_release(runs, |subject| subject.notes.clone());
    let interfaces = by_release(runs, |subject| {
        Vec::from_iter(serde_json::to_string(&subject.interface))
    });
    let unsteady =
        (interfaces.len() > 1).then(|| "its parameters or actions depend on the release".into());
    let mut seen = HashSet::new();
    let mut mocked = Vec::from_iter(subjects().flat_map(|it| it.mocked.clone()));
    mocked.retain(|it| seen.insert(it.clone()));
    Ok(Subject {
        results,
        obstacle,
        notes: notes
            .iter()
            .map(|(note, on)| qualified(note, on, runs))
            .chain(unsteady)
            .collect(),
        mocked,
        coverage: subjects()
            .filter_map(|it| it.coverage.clone())
            .reduce(super::Coverage::with),
        disturbances: by_release(runs, |it| it.disturbances.clone())
            .into_iter()
            .map(|(id, _)| id)
            .collect(),
        matrix: matrix(runs),
        calls: subjects().map(|it| it.calls).sum(),
        agent_seconds: subjects().map(|it| it.agent_seconds).sum(),
        seconds: subjects().map(|it| it.seconds).sum(),
        ..subjects()
            .find(|it| it.obstacle.is_none())
            .or(subjects().next())
            .cloned()
            .unwrap_or_default()
    })
}

/// Each distinct text, in the order met, with the releases that have it.
fn by_release(
    runs: &[Run],
    texts: impl Fn(&Subject) -> Vec<String>,
) -> Vec<(String, Vec<Pacemaker>)> {
    let mut found = Vec::new();
    let mut places = HashMap::new();
    for (release, text) in runs
        .iter()
        .flat_map(|(release, it)| texts(it).into_iter().map(move |text| (release, text)))
    {
        let place = *places.entry(text.clone()).or_insert(found.len());
        found.extend((place == found.len()).then_some((text, Vec::new())));
        found[place].1.push(*release);
    }
    found
}

fn qualified(text: &str, on: &[Pacemaker], runs: &[Run]) -> String {
    if on.len() >= runs.len() {
        text.into()
    } else {
        format!("{text} (on {})", spans(on))
    }
}

/// Each failure once, at its gravest and newest; all that was not judged; and the rest where no release failed.
fn results(runs: &[Run]) -> Vec<Finding> {
    let mut all = Vec::from_iter(
        runs.iter()
            .rev()
            .flat_map(|(_, it)| it.results.iter().enumerate()),
    );
    let mut order: HashMap<&str, usize> = HashMap::new();
    all.iter()
        .for_each(|(place, it)| _ = order.entry(&it.rule).or_insert(*place));
    let words = |it: &Finding| format!("{} {}", it.id, it.message);
    let releases: HashMap<String, Vec<Pacemaker>> =
        by_release(runs, |subject| subject.results.iter().map(words).collect())
            .into_iter()
            .collect();
    let rank = |it: &Finding| match it.outcome {
        Outcome::Fail | Outcome::Waived => 0,
        _ if it.unjudged.is_some() => 1,
        Outcome::Pass => 2,
        Outcome::Skip => 3,
    };
    all.sort_by_key(|(_, it)| (rank(it), it.level));
    let mut settled = HashSet::new();
    let mut said = HashSet::new();
    let mut kept = Vec::new();
    for (_, finding) in all {
        let on = &releases[&words(finding)];
        let is_remark = rank(finding) == 1 || (rank(finding) == 3 && on.len() >= runs.len());
        let is_first = settled.insert(&*finding.id);
        settled.extend(
            (rank(finding) == 0)
                .then_some(&*finding.rule)
                .filter(|rule| *rule != finding.id),
        );
        if said.insert(words(finding)) && (is_first || is_remark) {
            let message = if rank(finding) == 1 {
                qualified(&finding.message, on, runs)
            } else {
                finding.message.clone()
            };
            kept.push(Finding {
                message,
                ..finding.clone()
            });
        }
    }
    kept.sort_by_key(|it| order[&*it.rule]);
    kept
}

fn matrix(runs: &[Run]) -> Vec<MatrixCell> {
    let mut cells: Vec<MatrixCell> = Vec::new();
    for cell in runs.iter().rev().flat_map(|(_, subject)| &subject.matrix) {
        let is_it = |it: &MatrixCell| (&it.action, it.state) == (&cell.action, cell.state);
        if cells.iter().any(is_it) {
            continue;
        }
        let twins = || {
            runs.iter()
                .filter_map(|(_, subject)| subject.matrix.iter().find(|it| is_it(it)))
        };
        let given = by_release(runs, |it| {
            it.matrix
                .iter()
                .filter(|it| is_it(it))
                .map(|it| it.results.join("/"))
                .collect()
        });
        let mut merged = MatrixCell {
            failed: twins().filter_map(|it| it.failed).min(),
            ..cell.clone()
        };
        if given.len() > 1 {
            merged.results = Vec::from_iter(BTreeSet::from_iter(
                twins().flat_map(|it| it.results.clone()),
            ));
            merged.explanation = Some(
                Vec::from_iter(
                    given
                        .iter()
                        .map(|(it, on)| format!("{it} on {}", spans(on))),
                )
                .join("; "),
            );
        }
        let place = cells
            .iter()
            .rposition(|it| it.action == cell.action)
            .map_or(cells.len(), |last| last + 1);
        cells.insert(place, merged);
    }
    cells
}
