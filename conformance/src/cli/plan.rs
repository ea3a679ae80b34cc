//! The subjects of one `ocfkit check`: which are run, which are only linted, and which are this shard's.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::batch::{self, Job};
use super::checker::Checker;
use super::recipes::Book;
use crate::finding::{Shard, Subject};
use crate::ocf::DEFAULT_ROOT;
use crate::sandbox::Refused;
use crate::suite::{Recipe, Run, Suite};

pub struct Plan<'a> {
    checker: &'a Checker<'a>,
    suite: &'a Suite,
    /// With `--installed`.
    book: Option<&'a Book>,
    /// The suite's agents.
    jobs: Vec<Job>,
    /// What is not among those. With a book, these may yet be run.
    linted: Vec<Subject>,
}

impl<'a> Plan<'a> {
    /// Lints, since that is how the agents in a directory become known.
    pub fn new(checker: &'a Checker, suite: &'a Suite, book: Option<&'a Book>) -> Result<Self> {
        let providers = checker.root(suite).unwrap_or(DEFAULT_ROOT.as_ref()).join("resource.d");
        let paths = if book.is_some() { vec![providers.to_string_lossy().into()] } else { suite.lint.clone() };
        let file_of = |run: &Run| Some(checker.agent(suite, run).ok()?.source.to_string_lossy().into_owned());
        let mut linted = checker.lint(suite, &paths)?;
        let by_file = HashMap::<_, _>::from_iter(linted.iter().filter_map(|it| Some((it.file.as_ref()?, it))));
        let job = |run: &Run| Job {
            run: run.clone(),
            doubt: None,
            linted: file_of(run).and_then(|file| by_file.get(&file).copied().cloned()),
            is_long: false,
        };
        let jobs = Vec::from_iter(suite.runs.iter().map(job));
        let also_run = HashSet::<_>::from_iter(jobs.iter().filter_map(|job| Some(&job.linted.as_ref()?.file)));
        linted.retain(|subject| !also_run.contains(&subject.file));
        Ok(Self { checker, suite, book, jobs, linted })
    }

    /// The slowest kinds are dealt out first. Nothing that a host has or lacks bears on the order.
    pub fn keep_share(&mut self, shard: Shard) -> Shard {
        let haste = |run: &Run| u8::from(!run.settings.equipment.vm);
        let haste_of = |name: &str| match self.book.and_then(|book| book.get(name)) {
            Some(Recipe::Runs(run)) => haste(&run),
            _ => 2,
        };
        let mut all = Vec::from_iter(self.jobs.iter().map(|Job { run, .. }| (haste(run), run.name().to_owned())));
        all.extend(self.linted.iter().map(|subject| (haste_of(&subject.name), subject.name.clone())));
        all.sort();
        let own = HashSet::<&str>::from_iter(all.iter().enumerate().filter(|it| shard.takes(it.0)).map(|it| &*it.1.1));
        self.jobs.retain(|job| own.contains(job.run.name()));
        self.linted.retain(|subject| own.contains(&*subject.name));
        Shard { subjects: all.len(), ..shard }
    }

    pub fn carry_out(self) -> Result<Vec<Subject>> {
        let Some(book) = self.book else { return self.one_by_one() };
        let (mut jobs, mut subjects) = (self.jobs, Vec::new());
        for linted in self.linted {
            let recipe = book.get(&linted.name);
            match Job::plan(linted, recipe, self.checker) {
                Ok(job) => jobs.push(job),
                Err(only_linted) => subjects.push(*only_linted),
            }
        }
        subjects.extend(batch::perform_all(self.checker, self.suite, &jobs)?);
        subjects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(subjects)
    }

    fn one_by_one(self) -> Result<Vec<Subject>> {
        let has_others = self.suite.runs.len() + self.suite.lint.len() > 1;
        let check = |job: &Job| match self.checker.check(self.suite, &job.run) {
            // One agent's trouble should not hide the results of the others.
            Err(error) if has_others && !error.is::<Refused>() => {
                Ok(job.complete(Subject::hindered(job.run.name(), error)))
            }
            checked => checked.map(|subject| job.complete(subject)),
        };
        self.jobs.iter().map(check).chain(self.linted.into_iter().map(Ok)).collect()
    }
}
