//! The subjects of one `ocfkit check`: which are run, which are only linted, and which are this shard's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use ocfkit_discovery::Agent;
use ocfkit_engine::Targets;
use ocfkit_findings::{Fingerprint, LeftOut, Shard, Subject};
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_sandbox::SandboxRefused;
use ocfkit_suite::{Recipe, SubjectConfig, Suite};

use super::batch::{self, Job};
use super::checker::Checker;
use super::fingerprint::{self, Entry};
use super::recipes::Book;

/// Which agents are checked besides those of the suite.
pub enum Extent<'a> {
    /// None; what the suite lints stays linted.
    Suite,
    Installed(Book),
    Directory {
        dir: &'a Path,
        book: Book,
        recipes: RecipeUse,
    },
}

/// Which agents of a directory get their recipe.
#[derive(Clone, Copy, PartialEq)]
pub enum RecipeUse {
    All,
    /// Those in a `resource.d`.
    Installed,
    None,
}

pub struct Plan<'a> {
    checker: &'a Checker<'a>,
    suite: &'a Suite,
    extent: Extent<'a>,
    /// The suite's agents.
    jobs: Vec<Job>,
    /// What is not among those. Unless the extent is the suite, these may yet be run.
    linted: Vec<Subject>,
    /// The programs among those, by name.
    agents: HashMap<String, Agent>,
    pub left_out: Vec<LeftOut>,
}

impl<'a> Plan<'a> {
    /// Lints, since the metadata says which agents can be run as they are.
    pub fn new(checker: &'a Checker, suite: &'a Suite, extent: Extent<'a>) -> Result<Self> {
        let root = checker.root(suite);
        let providers = root.unwrap_or(DEFAULT_ROOT.as_ref()).join("resource.d");
        let paths = match &extent {
            Extent::Suite => suite.lint.clone(),
            Extent::Installed(_) => vec![providers.to_string_lossy().into()],
            Extent::Directory { dir, .. } => vec![dir.to_string_lossy().into()],
        };
        let targets = Targets::find(&paths, root, checker.baseline)?;
        let file_of = |run: &SubjectConfig| {
            Some(
                checker
                    .agent(suite, run)
                    .ok()?
                    .source
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        let mut linted = checker.lint(suite, &targets)?;
        let by_file = HashMap::<_, _>::from_iter(
            linted.iter().filter_map(|it| Some((it.file.as_ref()?, it))),
        );
        let job = |run: &SubjectConfig| Job {
            run: run.clone(),
            doubt: None,
            linted: file_of(run).and_then(|file| by_file.get(&file).copied().cloned()),
            is_long: false,
        };
        let jobs = Vec::from_iter(suite.runs.iter().map(job));
        let also_run = HashSet::<_>::from_iter(
            jobs.iter()
                .filter_map(|job| Some(&job.linted.as_ref()?.file)),
        );
        linted.retain(|subject| !also_run.contains(&subject.file));
        let agents = targets
            .agents
            .into_iter()
            .map(|agent| (agent.name(), agent))
            .collect();
        Ok(Self {
            checker,
            suite,
            extent,
            jobs,
            linted,
            agents,
            left_out: targets.left_out,
        })
    }

    fn recipe(&self, name: &str) -> Option<Recipe> {
        match &self.extent {
            Extent::Suite => None,
            Extent::Installed(book) => book.get(name),
            Extent::Directory { book, recipes, .. } => {
                let agent = self.agents.get(name)?;
                let is_wanted = *recipes == RecipeUse::All
                    || (*recipes == RecipeUse::Installed && agent.is_installed);
                book.get_for(agent).filter(|_| is_wanted)
            }
        }
    }

    /// Of the whole run, so it is taken before a share is kept.
    pub fn fingerprint(&self) -> Fingerprint {
        let mut entries = Vec::new();
        for Job { run, .. } in &self.jobs {
            let file = self
                .checker
                .agent(self.suite, run)
                .ok()
                .map(|agent| agent.source.to_string_lossy().into());
            entries.push(Entry {
                name: run.name().into(),
                file,
                run: Some(run.clone()),
            });
        }
        for subject in &self.linted {
            let run = match self.recipe(&subject.name) {
                Some(Recipe::Runs(run)) => Some(*run),
                _ => None,
            };
            entries.push(Entry {
                name: subject.name.clone(),
                file: subject.file.clone(),
                run,
            });
        }
        fingerprint::take(self.checker, self.suite, &entries)
    }

    /// The slowest kinds are dealt out first. Nothing that a host has or lacks bears on the order.
    pub fn keep_share(&mut self, shard: Shard) -> Shard {
        let haste = |run: &SubjectConfig| u8::from(!run.settings.equipment.vm);
        let haste_of = |name: &str| match self.recipe(name) {
            Some(Recipe::Runs(run)) => haste(&run),
            _ => 2,
        };
        let mut all = Vec::from_iter(
            self.jobs
                .iter()
                .map(|Job { run, .. }| (haste(run), run.name().to_owned())),
        );
        all.extend(
            self.linted
                .iter()
                .map(|subject| (haste_of(&subject.name), subject.name.clone())),
        );
        all.sort();
        let own = HashSet::<&str>::from_iter(
            all.iter()
                .enumerate()
                .filter(|it| shard.takes(it.0))
                .map(|it| &*it.1.1),
        );
        self.jobs.retain(|job| own.contains(job.run.name()));
        self.linted.retain(|subject| own.contains(&*subject.name));
        Shard {
            subjects: all.len(),
            ..shard
        }
    }

    pub fn carry_out(mut self) -> Result<Vec<Subject>> {
        if matches!(self.extent, Extent::Suite) {
            return self.one_by_one();
        }
        let mut subjects = Vec::new();
        for linted in std::mem::take(&mut self.linted) {
            match self.job_for(linted) {
                Ok(job) => self.jobs.push(job),
                Err(only_linted) => subjects.push(*only_linted),
            }
        }
        subjects.extend(batch::perform_all(self.checker, self.suite, &self.jobs)?);
        subjects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(subjects)
    }

    /// The error is the linted subject itself, with what it lacks.
    fn job_for(&self, linted: Subject) -> Result<Job, Box<Subject>> {
        let lacking = |what: &str| {
            Box::new(Subject {
                lacks: Some(what.into()),
                ..linted.clone()
            })
        };
        let given = match self.agents.get(&linted.name) {
            None => return Err(lacking("a program to run")),
            Some(agent) if agent.is_fence_agent() => {
                return Err(lacking("rules for fence agents, which are only linted"));
            }
            Some(_) if matches!(self.extent, Extent::Installed(_)) => linted.name.clone(),
            Some(agent) => agent.given.clone(),
        };
        let recipe = self.recipe(&linted.name);
        let name = linted.name.clone();
        let mut job = Job::plan(given, linted, recipe, self.checker)?;
        job.run.name = Some(name);
        Ok(job)
    }

    fn one_by_one(self) -> Result<Vec<Subject>> {
        let has_others = self.suite.runs.len() + self.suite.lint.len() > 1;
        let check = |job: &Job| match self.checker.check(self.suite, &job.run) {
            // One agent's trouble should not hide the results of the others.
            Err(error) if has_others && !error.is::<SandboxRefused>() => {
                Ok(job.complete(Subject::hindered(job.run.name(), error)))
            }
            checked => checked.map(|subject| job.complete(subject)),
        };
        self.jobs
            .iter()
            .map(check)
            .chain(self.linted.into_iter().map(Ok))
            .collect()
    }
}
