//! The subjects of one `ocfkit check`: which are run, which are only linted, and which are this
//! shard's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use ocfkit_discovery::Agent;
use ocfkit_engine::Targets;
use ocfkit_findings::{Fingerprint, LeftOutFile, Shard, Subject};
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_sandbox::SandboxRefused;
use ocfkit_suite::{Recipe, SubjectConfig, Suite};

use super::batch;
use super::checker::Checker;
use super::earlier_commit::EarlierCommit;
use super::fingerprint::{self, PlannedSubject};
use super::job::Job;
use super::since::Comparer;
use crate::cli::recipe_lookup::RecipeLookup;

/// Where the agents to run come from. The suite's own are always among them.
pub enum AgentSource<'a> {
    /// Only the suite; what it lints stays linted.
    Suite,
    Installed(RecipeLookup),
    Directory {
        dir: &'a Path,
        recipes: RecipeLookup,
        recipe_use: RecipeUse,
    },
}

/// Which agents of a directory get their recipe.
#[derive(Clone, Copy)]
pub enum RecipeUse {
    All,
    /// Those in a `resource.d`.
    Installed,
    None,
}

impl RecipeUse {
    fn includes(self, agent: &Agent) -> bool {
        match self {
            Self::All => true,
            Self::Installed => agent.is_installed,
            Self::None => false,
        }
    }
}

/// How long a subject takes, the slowest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    InVm,
    InSandbox,
    WithoutRecipe,
}

impl Cost {
    fn estimate(config: Option<&SubjectConfig>) -> Self {
        match config {
            Some(config) if config.settings.equipment.vm => Self::InVm,
            Some(_) => Self::InSandbox,
            None => Self::WithoutRecipe,
        }
    }
}

pub struct CheckPlan<'a> {
    checker: &'a Checker<'a>,
    suite: &'a Suite,
    source: AgentSource<'a>,
    commit: Option<&'a EarlierCommit>,
    /// The suite's agents.
    jobs: Vec<Job>,
    /// All other subjects. Unless the source is the suite, these may yet be run.
    linted: Vec<Subject>,
    /// The programs among the linted subjects, by name.
    agents: HashMap<String, Agent>,
    pub left_out: Vec<LeftOutFile>,
}

impl<'a> CheckPlan<'a> {
    /// Lints, since the metadata says which agents can be run as they are.
    pub fn prepare(
        checker: &'a Checker,
        suite: &'a Suite,
        source: AgentSource<'a>,
        commit: Option<&'a EarlierCommit>,
    ) -> Result<Self> {
        let ocf_root = checker.ocf_root(suite);
        let providers = ocf_root.unwrap_or(DEFAULT_ROOT.as_ref()).join("resource.d");
        let paths = match &source {
            AgentSource::Suite => suite.lint.clone(),
            AgentSource::Installed(_) => vec![providers.to_string_lossy().into()],
            AgentSource::Directory { dir, .. } => vec![dir.to_string_lossy().into()],
        };
        let mut targets = Targets::find(&paths, ocf_root, checker.baseline)?;
        if let Some(commit) = commit {
            targets.agents.retain(|agent| commit.concerns(agent));
            targets
                .documents
                .retain(|file| commit.has_changed(file.as_ref()));
            targets.left_out.clear();
        }
        let mut linted = checker.lint(suite, &targets)?;
        if let Some(commit) = commit {
            Comparer {
                checker,
                commit,
                suite,
            }
            .compare_linted(&mut linted)?;
        }

        let mut jobs = Vec::new();
        let mut files_to_run = HashSet::new();
        for config in &suite.subjects {
            let file = agent_file(checker, suite, config);
            let same_file = linted
                .iter()
                .rfind(|subject| file.is_some() && subject.file == file);
            jobs.push(Job::new(config.clone(), same_file.cloned()));
            files_to_run.extend(file);
        }
        linted.retain(|subject| {
            subject
                .file
                .as_ref()
                .is_none_or(|file| !files_to_run.contains(file))
        });

        let agents = targets.agents.into_iter();
        Ok(Self {
            checker,
            suite,
            source,
            commit,
            jobs,
            linted,
            agents: agents.map(|agent| (agent.name(), agent)).collect(),
            left_out: targets.left_out,
        })
    }

    fn recipe(&self, name: &str) -> Option<Recipe> {
        match &self.source {
            AgentSource::Suite => None,
            AgentSource::Installed(recipes) => recipes.find_by_name(name),
            AgentSource::Directory {
                recipes,
                recipe_use,
                ..
            } => {
                let agent = self.agents.get(name)?;
                recipes
                    .find_for(agent)
                    .filter(|_| recipe_use.includes(agent))
            }
        }
    }

    fn recipe_config(&self, name: &str) -> Option<SubjectConfig> {
        match self.recipe(name)? {
            Recipe::Runs(config) => Some(*config),
            Recipe::Lacks(_) => None,
        }
    }

    /// It is that of the whole run, so take it before `keep_shard`.
    pub fn fingerprint(&self) -> Fingerprint {
        let mut subjects = Vec::new();
        for Job { config, .. } in &self.jobs {
            subjects.push(PlannedSubject {
                name: config.name().into(),
                file: agent_file(self.checker, self.suite, config),
                config: Some(config.clone()),
            });
        }
        for subject in &self.linted {
            subjects.push(PlannedSubject {
                name: subject.name.clone(),
                file: subject.file.clone(),
                config: self.recipe_config(&subject.name),
            });
        }
        fingerprint::compute(self.checker, self.suite, &subjects)
    }

    /// Drops the subjects of the other shards. The slowest are dealt out first, and nothing that a
    /// host has or lacks bears on the order, so all machines agree on it.
    pub fn keep_shard(&mut self, shard: Shard) -> Shard {
        let mut ranked = Vec::new();
        for Job { config, .. } in &self.jobs {
            ranked.push((Cost::estimate(Some(config)), config.name().to_owned()));
        }
        for Subject { name, .. } in &self.linted {
            ranked.push((
                Cost::estimate(self.recipe_config(name).as_ref()),
                name.clone(),
            ));
        }
        ranked.sort();
        let mut kept = HashSet::new();
        for (index, (_, name)) in ranked.iter().enumerate() {
            if shard.includes(index) {
                kept.insert(name.as_str());
            }
        }
        self.jobs.retain(|job| kept.contains(job.config.name()));
        self.linted
            .retain(|subject| kept.contains(subject.name.as_str()));
        Shard {
            subjects: ranked.len(),
            ..shard
        }
    }

    pub fn run(self) -> Result<Vec<Subject>> {
        match self.source {
            AgentSource::Suite => self.run_one_by_one(),
            _ => self.run_side_by_side(),
        }
    }

    fn run_one_by_one(self) -> Result<Vec<Subject>> {
        let has_others = self.suite.subjects.len() + self.suite.lint.len() > 1;
        let mut subjects = Vec::new();
        for job in &self.jobs {
            let subject = match job.check(self.checker, self.suite, self.commit) {
                // One agent's trouble should not hide the results of the others.
                Err(error) if has_others && !error.is::<SandboxRefused>() => {
                    Subject::from_error(job.config.name(), error)
                }
                checked => checked?,
            };
            subjects.push(job.fall_back_on_lint(subject));
        }
        subjects.extend(self.linted);
        Ok(subjects)
    }

    fn run_side_by_side(mut self) -> Result<Vec<Subject>> {
        let mut subjects = Vec::new();
        for mut linted in std::mem::take(&mut self.linted) {
            match self.plan_job(&linted) {
                Ok(job) => self.jobs.push(job),
                Err(lack) => {
                    linted.environment.lacks = Some(lack);
                    subjects.push(linted);
                }
            }
        }
        log::debug!(
            "{} agents to run, {} only linted",
            self.jobs.len(),
            subjects.len()
        );
        subjects.extend(batch::run_all(
            self.checker,
            self.suite,
            self.commit,
            &self.jobs,
        )?);
        subjects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(subjects)
    }

    /// The error is what the subject lacks to be run.
    fn plan_job(&self, linted: &Subject) -> Result<Job, String> {
        let agent = self.agents.get(&linted.name).ok_or("a program to run")?;
        if agent.is_fence_agent() {
            return Err("rules for fence agents, which are only linted".into());
        }
        let given = match self.source {
            AgentSource::Installed(_) => &linted.name,
            _ => &agent.given_name,
        };
        let mut job = Job::plan(given, linted, self.recipe(&linted.name), self.checker)?;
        job.config.name = Some(linted.name.clone());
        Ok(job)
    }
}

fn agent_file(checker: &Checker, suite: &Suite, config: &SubjectConfig) -> Option<String> {
    let agent = checker.find_agent(suite, config).ok()?;
    Some(agent.source.to_string_lossy().into_owned())
}
