//! An earlier report, whose failures no longer count.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ocfkit_source::document::Document;

use crate::{AgentInterface, Finding, Level, Obstacle, Outcome, Report, SCHEMA, Subject};

const MAX_BYTES: usize = 256 << 20;
const NEW: &str = "the baseline does not have this subject, so every failure is new";
const VANISHED: &str =
    "the baseline has this subject, but it is gone; if that is meant, write a new baseline";

/// Its subjects, by name.
pub struct Baseline(BTreeMap<String, Subject>);

pub fn read_report(path: &Path) -> Result<Report> {
    let text = Document::read(path, MAX_BYTES)?.text;
    let parse = || -> Result<Report> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            schema: u32,
        }
        let Versioned { schema } = serde_json::from_str(&text)?;
        ensure!(
            schema == SCHEMA,
            "it has schema {schema}, and this ocfkit reads schema {SCHEMA}"
        );
        Ok(serde_json::from_str(&text)?)
    };
    parse().with_context(|| format!("{} is not a JSON report of ocfkit", path.display()))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::of(read_report(path)?.subjects))
    }

    pub fn of(subjects: Vec<Subject>) -> Self {
        Self(
            subjects
                .into_iter()
                .map(|subject| (subject.name.clone(), subject))
                .collect(),
        )
    }

    pub fn subject(&self, name: &str) -> Option<&Subject> {
        self.0.get(name)
    }

    pub fn interface(&self, subject: &str) -> Option<AgentInterface> {
        self.0.get(subject)?.interface.clone()
    }

    /// Marks the failures that the baseline has too, and lists those that are gone.
    pub fn compare(&self, subject: &mut Subject) {
        // A merged report may have been compared before.
        subject.notes.retain(|note| note != NEW);
        subject
            .results
            .iter_mut()
            .for_each(|finding| finding.known = false);
        subject.earlier_verdict = self.0.get(&subject.name).map(|earlier| earlier.verdict);
        let Some(earlier) = self.0.get(&subject.name) else {
            return subject.notes.push(NEW.into());
        };
        if let Some(what) = subject
            .lacks
            .as_ref()
            .filter(|_| !earlier.matrix.is_empty())
        {
            let message = format!("it ran in the baseline, and now lacks {what}");
            subject.obstacle.get_or_insert(Obstacle {
                message,
                ..Obstacle::default()
            });
        }
        let mut entries: Vec<Finding> = earlier.with(Outcome::Fail).cloned().collect();
        crate::Scrubber(&subject.secrets).scrub_findings(&mut entries, subject.interface.as_ref());
        let unmatched = mark_known(&entries, &mut subject.results);
        if !earlier.lists_every_failure {
            mark_unlisted(earlier, &mut subject.results);
        }
        let fixed = unmatched
            .into_iter()
            .filter(|entry| was_tried_again(entry, earlier, subject));
        subject.fixed = fixed.cloned().collect();
    }

    /// Its subjects that a run should have had. A run of the `named` paths leaves out whatever still exists elsewhere.
    pub fn vanished(&self, subjects: &[Subject], named: &[&Path]) -> Vec<Subject> {
        let real = |file: &Option<String>| Path::new(file.as_ref()?).canonicalize().ok();
        let present: HashMap<&str, Option<PathBuf>> = subjects
            .iter()
            .map(|it| (&*it.name, real(&it.file)))
            .collect();
        let reach: HashSet<PathBuf> = named
            .iter()
            .flat_map(|path| path.canonicalize())
            .chain(present.values().flatten().cloned())
            .collect();
        let is_elsewhere = |old: &Subject| {
            !named.is_empty()
                && real(&old.file)
                    .is_some_and(|file| !file.ancestors().any(|path| reach.contains(path)))
        };
        let gone = self
            .0
            .values()
            .filter(|old| !present.contains_key(&*old.name) && !is_elsewhere(old));
        // One that was already reported as gone does not haunt the baseline made from that report.
        let gone = gone.filter(|old| {
            old.obstacle
                .as_ref()
                .is_none_or(|obstacle| obstacle.message != VANISHED)
        });
        let report = |old: &Subject| Subject {
            earlier_verdict: Some(old.verdict),
            ..Subject::obstructed(&old.name, VANISHED.into())
        };
        gone.map(report).collect()
    }
}

/// Lets each entry cover the one failure that it names, and returns the entries that cover none.
fn mark_known<'a>(entries: &'a [Finding], results: &mut [Finding]) -> Vec<&'a Finding> {
    let has_ids = entries.iter().all(|entry| !entry.id.is_empty());
    let identity = |finding: &Finding| match finding.site {
        _ if !has_ids => format!("{}:{}", finding.rule, finding.key),
        // Twins change their numbers as others come and go.
        Some(_) => finding.unnumbered_id().to_owned(),
        None => finding.id.clone(),
    };
    let mut unmatched: BTreeMap<String, Vec<&Finding>> = BTreeMap::new();
    for entry in entries {
        unmatched.entry(identity(entry)).or_default().push(entry);
    }
    // Without ids, one entry stood for all the failing variations of a rule that calls the agent.
    let is_whole_rule = |entry: &&Finding| !has_ids && entry.key.is_empty();
    let whole_rules: HashMap<&str, &Finding> = entries
        .iter()
        .filter(is_whole_rule)
        .map(|entry| (&*entry.rule, entry))
        .collect();

    for failure in results
        .iter_mut()
        .filter(|it| matches!(it.outcome, Outcome::Fail | Outcome::Waived))
    {
        let namesakes = unmatched.entry(identity(failure)).or_default();
        let place = namesakes
            .iter()
            .position(|entry| entry.site.is_none() || entry.site == failure.site);
        let of_whole_rule = whole_rules
            .get(&*failure.rule)
            .copied()
            .filter(|_| !failure.calls.is_empty());
        let entry = place.map(|place| namesakes.remove(place)).or(of_whole_rule);
        failure.known = entry.is_some_and(|entry| entry.level <= failure.level);
    }
    unmatched.into_values().flatten().collect()
}

/// An older report left out a failure's twins, and all that might follow from it. It still covers those.
fn mark_unlisted(earlier: &Subject, results: &mut [Finding]) {
    let passed: HashSet<&str> = earlier
        .with(Outcome::Pass)
        .map(|finding| &*finding.rule)
        .collect();
    let known: HashMap<String, (String, Level)> = results
        .iter()
        .filter(|it| it.known)
        .map(|it| (it.id.clone(), (it.rule.clone(), it.level)))
        .collect();
    for failure in results
        .iter_mut()
        .filter(|it| it.outcome == Outcome::Fail && !passed.contains(&*it.rule))
    {
        let leader = failure.like.as_ref().and_then(|id| known.get(id));
        let may_follow = leader.is_some_and(|(rule, _)| *rule != failure.rule);
        let twin = known
            .get(failure.unnumbered_id())
            .filter(|_| failure.site.is_some());
        failure.known |= may_follow || twin.is_some_and(|(_, level)| *level <= failure.level);
    }
}

/// Whether this run would have shown the entry's failure, were it still there.
fn was_tried_again(entry: &Finding, earlier: &Subject, now: &Subject) -> bool {
    let of_rule = || {
        now.results
            .iter()
            .filter(|finding| finding.rule == entry.rule)
    };
    let is_judged = of_rule().any(|finding| finding.outcome != Outcome::Skip);
    // A failure at another site may have ended the rule before it came to this one.
    let leaves_it_open = |finding: &Finding| match finding.outcome {
        Outcome::Skip => true,
        Outcome::Fail | Outcome::Waived => entry.site.is_some(),
        Outcome::Pass => false,
    };
    let is_open = of_rule()
        .filter(|finding| finding.id == entry.unnumbered_id())
        .any(leaves_it_open);
    let releases = entry
        .pacemaker
        .as_ref()
        .map_or(&earlier.pacemaker, |releases| &releases.on);
    let has_its_release = releases.is_empty()
        || releases
            .iter()
            .any(|release| now.pacemaker.contains(release));
    is_judged && !is_open && has_its_release
}
