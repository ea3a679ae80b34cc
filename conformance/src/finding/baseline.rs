//! An earlier report, whose failures no longer count.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Finding, Interface, Obstacle, Outcome, Report, SCHEMA, Subject};
use crate::document::Document;

const MAX_BYTES: usize = 256 << 20;
const NEW: &str = "the baseline does not have this subject, so every failure is new";
const VANISHED: &str = "the baseline has this subject, but it is gone; if that is meant, write a new baseline";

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
        ensure!(schema == SCHEMA, "it has schema {schema}, and this ocfkit reads schema {SCHEMA}");
        Ok(serde_json::from_str(&text)?)
    };
    parse().with_context(|| format!("{} is not a JSON report of ocfkit", path.display()))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::of(read_report(path)?.subjects))
    }

    pub fn of(subjects: Vec<Subject>) -> Self {
        Self(subjects.into_iter().map(|subject| (subject.name.clone(), subject)).collect())
    }

    pub fn interface(&self, subject: &str) -> Option<Interface> {
        self.0.get(subject)?.interface.clone()
    }

    /// Marks the failures that the baseline has too, and lists those that are gone.
    pub fn compare(&self, subject: &mut Subject) {
        // A merged report may have been compared before.
        subject.notes.retain(|note| note != NEW);
        subject.results.iter_mut().for_each(|finding| finding.known = false);
        subject.earlier_verdict = self.0.get(&subject.name).map(|earlier| earlier.verdict);
        let Some(earlier) = self.0.get(&subject.name) else { return subject.notes.push(NEW.into()) };
        if let Some(what) = subject.lacks.as_ref().filter(|_| !earlier.matrix.is_empty()) {
            let message = format!("it ran in the baseline, and now lacks {what}");
            subject.obstacle.get_or_insert(Obstacle { message, ..Obstacle::default() });
        }
        let has_ids = earlier.results.iter().all(|finding| !finding.id.is_empty());
        let identity = |it: &Finding| if has_ids { it.id.clone() } else { format!("{}:{}", it.rule, it.key) };
        let mut unmatched: BTreeMap<String, Vec<&Finding>> = BTreeMap::new();
        earlier.with(Outcome::Fail).for_each(|finding| unmatched.entry(identity(finding)).or_default().push(finding));
        // Without ids, one entry stood for all the failing variations of a rule that calls the agent.
        let whole_rules: HashMap<&str, &Finding> =
            earlier.with(Outcome::Fail).filter(|it| !has_ids && it.key.is_empty()).map(|it| (&*it.rule, it)).collect();
        for finding in subject.results.iter_mut().filter(|it| matches!(it.outcome, Outcome::Fail | Outcome::Waived)) {
            let old = unmatched.get_mut(&identity(finding)).and_then(Vec::pop);
            let old = old.or_else(|| whole_rules.get(&*finding.rule).copied().filter(|_| !finding.calls.is_empty()));
            finding.known |= old.is_some_and(|old| old.level <= finding.level);
        }
        let judged: HashSet<&str> =
            subject.results.iter().filter(|it| it.outcome != Outcome::Skip).map(|it| &*it.rule).collect();
        subject.fixed = unmatched.into_values().flatten().filter(|old| judged.contains(&*old.rule)).cloned().collect();
    }

    /// Its subjects that a run should have had. A run of the `named` paths leaves out whatever still exists elsewhere.
    pub fn vanished(&self, subjects: &[Subject], named: &[&Path]) -> Vec<Subject> {
        let real = |file: &Option<String>| Path::new(file.as_ref()?).canonicalize().ok();
        let present: HashMap<&str, Option<PathBuf>> = subjects.iter().map(|it| (&*it.name, real(&it.file))).collect();
        let reach: HashSet<PathBuf> =
            named.iter().flat_map(|path| path.canonicalize()).chain(present.values().flatten().cloned()).collect();
        let is_elsewhere = |old: &Subject| {
            !named.is_empty() && real(&old.file).is_some_and(|file| !file.ancestors().any(|path| reach.contains(path)))
        };
        let gone = self.0.values().filter(|old| !present.contains_key(&*old.name) && !is_elsewhere(old));
        // One that was already reported as gone does not haunt the baseline made from that report.
        let gone = gone.filter(|old| old.obstacle.as_ref().is_none_or(|obstacle| obstacle.message != VANISHED));
        let report = |old: &Subject| Subject {
            earlier_verdict: Some(old.verdict),
            ..Subject::obstructed(&old.name, VANISHED.into())
        };
        gone.map(report).collect()
    }
}
