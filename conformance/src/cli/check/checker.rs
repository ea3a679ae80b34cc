//! Checks one subject of a suite, with what the command line adds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_engine::{CheckOptions, ProgressEvent, Targets};
use ocfkit_findings::waiver::SubjectsGiven;
use ocfkit_findings::{Baseline, Finding, Selection, Subject, TimelineEvent};
use ocfkit_report::style::{DIM, paint};
use ocfkit_rules::RULE_SET;
use ocfkit_scenario::RunOptions;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::text::printable;
use ocfkit_suite::{SubjectConfig, Suite, packages};

use crate::cli::progress::ProgressLine;

/// What the command line says about every subject. It comes on top of what the suite says.
#[derive(Clone)]
pub struct Checker<'a> {
    pub settings: Settings,
    pub releases: ReleaseSet,
    pub ocf_root: Option<PathBuf>,
    pub selection: Selection,
    /// Its own selection is not used.
    pub options: CheckOptions,
    pub on_cluster: bool,
    pub baseline: Option<&'a Baseline>,
    /// Set if something else shows the progress.
    pub hides_progress: bool,
    /// Whether each failure is printed as soon as it is found.
    pub announces_failures: bool,
}

/// One subject, once the command line is merged into its configuration.
struct PreparedSubject {
    name: String,
    agent: Agent,
    settings: Settings,
    selection: Selection,
    progress: ProgressLine,
}

impl PreparedSubject {
    fn show_progress(&self, text: &str) {
        self.progress.show(&format!("{}: {text}", self.name));
    }
}

impl Checker<'_> {
    /// For the result of one rule, and nothing else.
    pub fn restricted_to(&self, rule: &str) -> Self {
        let mut checker = self.clone();
        checker.selection = Selection {
            only: vec![rule.into()],
            skip: Vec::new(),
        };
        checker.options.skips_coverage = true;
        checker
    }

    pub fn ocf_root<'s>(&'s self, suite: &'s Suite) -> Option<&'s Path> {
        self.ocf_root.as_deref().or(suite.ocf_root.as_deref())
    }

    pub fn find_agent(&self, suite: &Suite, config: &SubjectConfig) -> Result<Agent> {
        Agent::find(&config.agent, self.ocf_root(suite))
    }

    /// What reports call the subject.
    pub fn subject_name(&self, suite: &Suite, config: &SubjectConfig) -> Result<String> {
        match &config.name {
            Some(name) => Ok(name.clone()),
            None => Ok(self.find_agent(suite, config)?.name()),
        }
    }

    /// Runs the suite's `build` command, if it has one.
    pub fn build(&self, suite: &Suite) -> Result<()> {
        let Some(command) = &suite.build else {
            return Ok(());
        };
        log::debug!("running the suite's build command");
        let output = duct::cmd!("sh", "-ec", command)
            .dir(suite.dir.join("."))
            .stdout_to_stderr()
            .unchecked()
            .run()?;
        ensure!(
            output.status.success(),
            "the suite's build command `{command}` failed"
        );
        Ok(())
    }

    pub fn lint(&self, suite: &Suite, targets: &Targets) -> Result<Vec<Subject>> {
        let releases = self.releases.or(&suite.releases);
        let mut selection = self.selection.clone();
        if self.options.quick {
            selection
                .skip
                .extend(RULE_SET.linters().map(|rule| rule.name.into()));
        }
        let mut subjects =
            RULE_SET.lint(targets, &self.settings, releases, &selection, self.baseline)?;
        // If only rules that run an agent are selected, say why none was judged.
        let first_running_rule = RULE_SET
            .rules()
            .find(|rule| !rule.is_lint() && self.selection.runs(rule.name));
        if let Some(rule) = first_running_rule {
            for subject in &mut subjects {
                if !subject.results.iter().any(Finding::is_judged) {
                    let finding = rule.info().inapplicable("the suite only lints it");
                    subject.results.push(finding);
                }
            }
        }
        Ok(subjects)
    }

    pub fn check(&self, suite: &Suite, config: &SubjectConfig) -> Result<Subject> {
        let prepared = self.prepare(suite, config)?;
        log::debug!("checking {}", prepared.name);
        let mut subject = if self.on_cluster {
            check_on_cluster(&prepared)?
        } else {
            self.check_in_sandboxes(suite, config, &prepared)?
        };
        subject.environment.recipe = prepared.settings.recipe;
        if let Some(obstacle) = &mut subject.obstacle
            && let Some(missing) = packages::describe_missing(&config.packages)
        {
            obstacle.message += &format!("\nThis host lacks {missing}.");
        }
        for waiver in &config.waivers {
            waiver.apply(std::slice::from_mut(&mut subject), SubjectsGiven::All);
        }
        Ok(subject)
    }

    fn prepare(&self, suite: &Suite, config: &SubjectConfig) -> Result<PreparedSubject> {
        let agent = self.find_agent(suite, config)?;
        let name = self.subject_name(suite, config)?;
        let mut settings = config.settings.clone();
        settings.merge(self.settings.clone());
        settings.refuse_incomplete_data_commands()?;
        if self.on_cluster {
            settings.refuse_what_a_cluster_ignores()?;
        }
        let mut selection = self.selection.clone();
        selection.skip.extend_from_slice(&config.skip);
        let progress = if self.hides_progress {
            ProgressLine::hidden()
        } else {
            ProgressLine::new()
        };
        Ok(PreparedSubject {
            name,
            agent,
            settings,
            selection,
            progress,
        })
    }

    fn check_in_sandboxes(
        &self,
        suite: &Suite,
        config: &SubjectConfig,
        prepared: &PreparedSubject,
    ) -> Result<Subject> {
        let name = &prepared.name;
        let check_release = |settings: Settings, selection| {
            let options = CheckOptions {
                selection,
                ..self.options_for(name, suite, config)
            };
            let release = match settings.pacemaker {
                Some(release) => format!("Pacemaker {release}: "),
                None => String::new(),
            };
            let earlier_interface = self.baseline.and_then(|baseline| baseline.interface(name));
            let checked = RULE_SET.check(
                prepared.agent.clone(),
                settings,
                &options,
                &config.tests,
                earlier_interface,
                &|event| self.show_event(prepared, &release, event),
            );
            Ok(vec![Subject::from_check_result(name.clone(), checked)?])
        };
        let releases = self.releases.or(&config.releases).or(&suite.releases);
        let mut subjects =
            releases.judge_each(&prepared.settings, &prepared.selection, check_release)?;
        Ok(subjects.remove(0))
    }

    fn show_event(&self, prepared: &PreparedSubject, release: &str, event: ProgressEvent) {
        match event {
            ProgressEvent::Activity(text) => prepared.show_progress(&format!("{release}{text}")),
            ProgressEvent::Found { id, level, message } if self.announces_failures => {
                let name = &prepared.name;
                let level = level.name();
                let line = format!("{name}: {release}found {level} {id}: {message}");
                prepared
                    .progress
                    .print_above(&paint(DIM, &printable(&line)));
            }
            ProgressEvent::Found { .. } => {}
        }
    }

    /// With what the suite, the baseline and the waivers say of this subject.
    fn options_for(&self, name: &str, suite: &Suite, config: &SubjectConfig) -> CheckOptions {
        let mut options = self.options.clone();
        options.quick |= config.quick;
        options.deep |= config.deep;
        let earlier = self.baseline.and_then(|baseline| baseline.subject(name));
        options.baseline = earlier.cloned().map(Arc::new);
        let waived_ids = suite
            .waivers
            .iter()
            .chain(&config.waivers)
            .filter(|waiver| waiver.is_for(name))
            .filter_map(|waiver| waiver.id.as_deref());
        options.known_ids.add(waived_ids);
        options
    }
}

fn check_on_cluster(prepared: &PreparedSubject) -> Result<Subject> {
    let secrets = prepared.settings.secrets();
    let on_event =
        |event: &TimelineEvent| prepared.show_progress(&secrets.mask(&event.to_string()));
    let run_options = RunOptions {
        on_event: &on_event,
        wants_notifications: false,
        hold: None,
    };
    prepared.show_progress("booting the nodes");
    let checked = ocfkit_scenario::check(
        &prepared.agent,
        &prepared.settings,
        &run_options,
        &prepared.selection,
    );
    Subject::from_check_result(prepared.name.clone(), checked)
}
