//! One agent that is run, and what is reported if it cannot be.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::anyhow;
use ocfkit_findings::{Obstacle, ReportedStep, RunEnvironment, Subject, UnjudgedCause};
use ocfkit_ocf::{Action, Code};
use ocfkit_sandbox::{Confinement, SandboxHost};
use ocfkit_source::text::list;
use ocfkit_suite::{Recipe, SubjectConfig, Suite, packages};

use super::checker::Checker;
use super::earlier_commit::EarlierCommit;
use super::since::Comparer;

pub struct Job {
    pub config: SubjectConfig,
    /// What linting found, if the agent was linted too.
    pub linted: Option<Subject>,
    /// Whether it has about twice the usual work: it has roles, or each case boots systemd.
    pub is_long: bool,
    /// Set if the agent is only worth a try.
    possible_lack: Option<PossibleLack>,
}

/// What an agent may lack, so that it is not to blame if it does not start.
enum PossibleLack {
    Recipe,
    /// The recipe's packages, on a host that cannot tell whether it has them.
    Packages(String),
}

impl PossibleLack {
    /// What the agent lacks, if that explains the obstacle.
    fn explain(&self, obstacle: &Obstacle) -> Option<&str> {
        match (self, obstacle.cause?) {
            (Self::Recipe, UnjudgedCause::Subject | UnjudgedCause::Settings) => Some("a recipe"),
            (Self::Packages(missing), UnjudgedCause::Settings) => Some(missing),
            // The set-up has worked, so only the agent's own word shows that software is missing.
            (Self::Packages(missing), UnjudgedCause::Subject)
                if obstacle.calls.last().is_some_and(reports_missing_software) =>
            {
                Some(missing)
            }
            _ => None,
        }
    }
}

fn reports_missing_software(call: &ReportedStep) -> bool {
    let reason = call.exit_reason.as_deref().unwrap_or_default();
    let said = |words: &str| call.output.contains(words) || reason.contains(words);
    call.code == Some(Code::INSTALLED.0) || said(": not found") || said("command not found")
}

impl Job {
    pub fn new(config: SubjectConfig, linted: Option<Subject>) -> Self {
        Self {
            config,
            linted,
            is_long: false,
            possible_lack: None,
        }
    }

    /// Decides how to run an agent that a search has found. The error is what it lacks for that.
    pub fn plan(
        given: &str,
        linted: &Subject,
        recipe: Option<Recipe>,
        checker: &Checker,
    ) -> Result<Self, String> {
        let mut job = Self::new(SubjectConfig::new(given), Some(linted.clone()));
        // The set-up on the command line may be what the metadata needs, so run it even without.
        if checker.settings.describes_resource() && !matches!(recipe, Some(Recipe::Runs(_))) {
            return Ok(job);
        }
        let interface = linted.agent.interface.as_ref().ok_or("usable metadata")?;
        let promote = Action::Promote.name();
        job.is_long = interface.actions.iter().any(|name| name == promote);
        match recipe {
            Some(Recipe::Runs(config)) => job.use_recipe(*config, checker)?,
            Some(Recipe::Lacks(what)) => return Err(what),
            None => {
                let required: Vec<&String> = interface
                    .parameters
                    .iter()
                    .filter(|(_, parameter)| parameter.required)
                    .map(|(name, _)| name)
                    .collect();
                if !required.is_empty() {
                    return Err(format!("a recipe with {}", list(required)));
                }
                job.possible_lack = Some(PossibleLack::Recipe);
            }
        }
        Ok(job)
    }

    /// The error is what this host lacks for the recipe.
    fn use_recipe(&mut self, config: SubjectConfig, checker: &Checker) -> Result<(), String> {
        if let Some(missing) = packages::describe_missing(&config.packages) {
            if packages::are_known() {
                return Err(missing);
            }
            self.possible_lack = Some(PossibleLack::Packages(missing));
        }
        let mut settings = config.settings.clone();
        settings.merge(checker.settings.clone());
        if let Some(unmet) =
            SandboxHost::unmet_requirement(Confinement::Confined, &settings.equipment)
        {
            return Err(unmet.requirement);
        }
        self.is_long |= settings.equipment.systemd;
        self.config = config;
        Ok(())
    }

    /// With a commit, it also checks the agent as it was then.
    pub fn check(
        &self,
        checker: &Checker,
        suite: &Suite,
        commit: Option<&EarlierCommit>,
    ) -> anyhow::Result<Subject> {
        match commit {
            Some(commit) => Comparer {
                checker,
                commit,
                suite,
            }
            .check(&self.config),
            None => checker.check(suite, &self.config),
        }
    }

    /// Turns an error, and even a panic, into a result, so that the other agents keep theirs.
    pub fn run(&self, checker: &Checker, suite: &Suite, commit: Option<&EarlierCommit>) -> Subject {
        let checked = catch_unwind(AssertUnwindSafe(|| self.check(checker, suite, commit)))
            .unwrap_or_else(|_| Err(anyhow!("ocfkit crashed while checking it")));
        let subject =
            checked.unwrap_or_else(|error| Subject::from_error(self.config.name(), error));
        self.fall_back_on_lint(subject)
    }

    /// An agent that could not be run still has what linting found.
    pub fn fall_back_on_lint(&self, mut subject: Subject) -> Subject {
        let (Some(obstacle), Some(linted)) = (&subject.obstacle, self.linted.clone()) else {
            return subject;
        };
        if let Some(possible_lack) = &self.possible_lack
            && let Some(what) = possible_lack.explain(obstacle)
        {
            let exit_reason = obstacle
                .calls
                .last()
                .and_then(|call| call.exit_reason.as_deref());
            let why = exit_reason
                .or(obstacle.message.lines().next())
                .unwrap_or_default();
            return Subject {
                environment: RunEnvironment {
                    lacks: Some(format!("{what} ({why})")),
                    ..linted.environment
                },
                ..linted
            };
        }
        if subject.results.is_empty() {
            subject.results = linted.results;
            subject
                .results
                .retain(|finding| !self.config.skip.contains(&finding.rule));
            subject.file = linted.file;
            subject.agent.interface = linted.agent.interface;
            for waiver in &self.config.waivers {
                waiver.mark(std::slice::from_mut(&mut subject));
            }
        }
        subject
    }
}
