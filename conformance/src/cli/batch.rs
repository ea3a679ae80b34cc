//! What is done with each agent that is run, and for `check --installed` and `check DIR` many checks side by side.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use ocfkit_engine::CheckOptions;
use ocfkit_findings::{Obstacle, ReportedStep, Subject, UnjudgedCause};
use ocfkit_ocf::{Action, Code};
use ocfkit_sandbox::{SandboxHost, WorkerPool};
use ocfkit_source::text::list;
use ocfkit_suite::{Recipe, SubjectConfig, Suite, packages};

use super::checker::Checker;
use super::terminal::Tally;

/// One agent that is run.
pub struct Job {
    pub run: SubjectConfig,
    /// Set where it was only worth a try.
    pub doubt: Option<Doubt>,
    /// What is known of it, if it is also among what is linted.
    pub linted: Option<Subject>,
    /// Whether it has about twice the usual work, with roles or with a systemd to boot for each case.
    pub is_long: bool,
}

/// Why an agent that does not start may be blameless.
pub enum Doubt {
    NoRecipe,
    /// This host cannot tell whether it has these packages of the recipe.
    Packages(String),
}

impl Doubt {
    /// What the agent lacks, if that explains the obstacle.
    fn lack(&self, obstacle: &Obstacle) -> Option<&str> {
        let misses_software = |call: &ReportedStep| {
            let said = |words: &str| {
                call.output.contains(words) || call.exit_reason.iter().any(|it| it.contains(words))
            };
            call.code == Some(Code::INSTALLED.0) || said(": not found") || said("command not found")
        };
        match (self, obstacle.hindrance?) {
            (Self::NoRecipe, UnjudgedCause::Subject | UnjudgedCause::Settings) => Some("a recipe"),
            (Self::Packages(missing), UnjudgedCause::Settings) => Some(missing),
            // The set-up has worked, so only the agent's own word shows that software is missing.
            (Self::Packages(missing), UnjudgedCause::Subject)
                if obstacle.calls.last().is_some_and(misses_software) =>
            {
                Some(missing)
            }
            _ => None,
        }
    }
}

impl Job {
    /// The error is the linted agent itself, with what it lacks.
    pub fn plan(
        given: String,
        linted: Subject,
        recipe: Option<Recipe>,
        checker: &Checker,
    ) -> Result<Self, Box<Subject>> {
        let lacking = |what: String| Subject {
            lacks: Some(what),
            ..linted.clone()
        };
        // The command line says what the resource is, and its set-up may be what the metadata needs.
        if !checker.settings.is_bare() && !matches!(recipe, Some(Recipe::Runs(_))) {
            let run = SubjectConfig {
                agent: given,
                ..SubjectConfig::default()
            };
            return Ok(Self {
                run,
                doubt: None,
                linted: Some(linted),
                is_long: false,
            });
        }
        let Some(interface) = &linted.interface else {
            return Err(lacking("usable metadata".into()).into());
        };
        let has_roles = interface
            .actions
            .iter()
            .any(|name| name == Action::Promote.name());
        let run = match recipe {
            Some(Recipe::Runs(run)) => *run,
            Some(Recipe::Lacks(what)) => return Err(lacking(what).into()),
            None => {
                let required = Vec::from_iter(
                    interface
                        .parameters
                        .iter()
                        .filter(|it| it.1.required)
                        .map(|it| it.0),
                );
                if !required.is_empty() {
                    return Err(lacking(format!("a recipe with {}", list(required))).into());
                }
                let run = SubjectConfig {
                    agent: given,
                    ..SubjectConfig::default()
                };
                return Ok(Self {
                    run,
                    doubt: Some(Doubt::NoRecipe),
                    linted: Some(linted),
                    is_long: has_roles,
                });
            }
        };
        let mut equipment = run.settings.equipment.clone();
        equipment.extend(checker.settings.equipment.clone());
        match (
            packages::missing(&run.packages),
            SandboxHost::lack(true, &equipment),
        ) {
            (Some(missing), _) if packages::are_known() => Err(lacking(missing).into()),
            (_, Some((_, lack))) => Err(lacking(lack).into()),
            (missing, None) => {
                let doubt = missing.map(Doubt::Packages);
                Ok(Self {
                    run,
                    doubt,
                    linted: Some(linted),
                    is_long: has_roles || equipment.systemd,
                })
            }
        }
    }

    /// A fault of ocfkit's own must not cost the results of the other agents either.
    fn perform(&self, checker: &Checker, suite: &Suite) -> Subject {
        let checked = catch_unwind(AssertUnwindSafe(|| checker.check(suite, &self.run)));
        let checked =
            checked.unwrap_or_else(|_| Err(anyhow::anyhow!("ocfkit crashed while checking it")));
        self.complete(checked.unwrap_or_else(|error| Subject::hindered(self.run.name(), error)))
    }

    /// An agent that could not be run still has what linting found.
    pub fn complete(&self, mut subject: Subject) -> Subject {
        let Some((obstacle, linted)) = subject.obstacle.as_ref().zip(self.linted.clone()) else {
            return subject;
        };
        if let Some(what) = self.doubt.as_ref().and_then(|doubt| doubt.lack(obstacle)) {
            let last_word = obstacle
                .calls
                .last()
                .and_then(|call| call.exit_reason.as_deref());
            let why = last_word
                .or(obstacle.message.lines().next())
                .unwrap_or_default();
            return Subject {
                lacks: Some(format!("{what} ({why})")),
                ..linted
            };
        } else if subject.results.is_empty() {
            subject.results.extend(
                linted
                    .results
                    .into_iter()
                    .filter(|it| !self.run.skip.contains(&it.rule)),
            );
            (subject.file, subject.interface) = (linted.file, linted.interface);
            for waiver in &self.run.waivers {
                waiver.mark(std::slice::from_mut(&mut subject));
            }
        }
        subject
    }
}

/// The agents share one crew, so a slow one gets the room that the others have left.
pub fn perform_all(checker: &Checker, suite: &Suite, jobs: &[Job]) -> Result<Vec<Subject>> {
    let crew = Arc::new(WorkerPool::of(checker.options.jobs())?);
    let tally = Tally::new(jobs.len());
    let options = CheckOptions {
        crew: Some(crew.clone()),
        ..checker.options.clone()
    };
    let sharing = Checker {
        options,
        is_quiet: true,
        ..checker.clone()
    };
    let is_in_guest = |job: &&Job| job.run.settings.equipment.vm || checker.settings.equipment.vm;
    let queues: (VecDeque<&Job>, VecDeque<&Job>) = {
        let (long, short): (Vec<&Job>, Vec<&Job>) = jobs.iter().partition(|job| job.is_long);
        long.into_iter().chain(short).partition(is_in_guest)
    };
    let queues = Mutex::new(queues);
    // What takes longest goes first, so that all end together. Guests need more memory, so half the jobs at most have one.
    let guests = ocfkit_sandbox::guests().max(checker.options.jobs() / 2);
    let next = |worker: usize| {
        let (in_guests, others) = &mut *queues.lock().unwrap_or_else(PoisonError::into_inner);
        (worker < guests)
            .then(|| in_guests.pop_front())
            .flatten()
            .or_else(|| others.pop_front())
    };
    let work = |worker: usize| {
        let taken = std::iter::from_fn(|| next(worker));
        Vec::from_iter(taken.map(|job| {
            (
                job,
                tally.follow(job.run.name(), || job.perform(&sharing, suite)),
            )
        }))
    };
    let done = crew
        .map(0..checker.options.jobs().min(jobs.len()), work)?
        .into_iter()
        .flatten();
    // What the crowd of other agents kept from being judged is tried again alone.
    let alone = |(job, subject): (&Job, Subject)| {
        let of_whole = subject.obstacle.iter().map(|it| it.hindrance);
        let was_crowded = subject
            .results
            .iter()
            .map(|it| it.unjudged)
            .chain(of_whole)
            .any(|it| it == Some(UnjudgedCause::Host));
        if was_crowded {
            tally.follow_again(|| job.perform(checker, suite))
        } else {
            subject
        }
    };
    Ok(done.map(alone).collect())
}
