//! Checks the agents of a suite, with what the command line adds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_engine::{CheckOptions, Targets};
use ocfkit_findings::{Baseline, Selection, Subject, TimelineEvent};
use ocfkit_rules::RULE_SET;
use ocfkit_scenario::Audience;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_suite::{SubjectConfig, Suite, packages};

use super::terminal::Progress;

#[derive(Clone)]
pub struct Checker<'a> {
    pub settings: Settings,
    pub chosen: ReleaseSet,
    pub root: Option<PathBuf>,
    pub selection: Selection,
    /// Its own selection is not used.
    pub options: CheckOptions,
    pub on_cluster: bool,
    pub baseline: Option<&'a Baseline>,
    /// Whether something else shows the progress.
    pub is_quiet: bool,
}

impl Checker<'_> {
    /// For the result of one rule, and nothing else.
    pub fn only(&self, rule: &str) -> Self {
        let options = CheckOptions {
            skips_coverage: true,
            ..self.options.clone()
        };
        Self {
            selection: Selection {
                only: vec![rule.into()],
                skip: Vec::new(),
            },
            options,
            ..self.clone()
        }
    }

    pub fn root<'s>(&'s self, suite: &'s Suite) -> Option<&'s Path> {
        self.root.as_deref().or(suite.ocf_root.as_deref())
    }

    pub fn agent(&self, suite: &Suite, run: &SubjectConfig) -> Result<Agent> {
        Agent::find(&run.agent, self.root(suite))
    }

    /// What reports call the agent.
    pub fn name(&self, suite: &Suite, run: &SubjectConfig) -> Result<String> {
        run.name
            .clone()
            .map_or_else(|| Ok(self.agent(suite, run)?.name()), Ok)
    }

    pub fn build(&self, suite: &Suite) -> Result<()> {
        let Some(command) = &suite.build else {
            return Ok(());
        };
        let ran = duct::cmd!("sh", "-ec", command)
            .dir(suite.dir.join("."))
            .stdout_to_stderr()
            .unchecked()
            .run()?;
        ensure!(
            ran.status.success(),
            "the suite's build command `{command}` failed"
        );
        Ok(())
    }

    pub fn lint(&self, suite: &Suite, targets: &Targets) -> Result<Vec<Subject>> {
        let chosen = self.chosen.or(&suite.chosen);
        let mut linted = RULE_SET.lint(
            targets,
            &self.settings,
            chosen,
            &self.selection,
            self.baseline,
        )?;
        let driven = RULE_SET
            .rules()
            .find(|rule| !rule.is_lint() && self.selection.runs(rule.name));
        for subject in linted
            .iter_mut()
            .filter(|subject| !subject.results.iter().any(|it| it.is_judged()))
        {
            subject
                .results
                .extend(driven.map(|rule| rule.info().inapplicable("the suite only lints it")));
        }
        Ok(linted)
    }

    /// With what the baseline and the waivers say of this subject.
    fn options_for(&self, name: &str, suite: &Suite, run: &SubjectConfig) -> CheckOptions {
        let mut options = self.options.clone();
        options.baseline = self
            .baseline
            .and_then(|baseline| baseline.subject(name))
            .cloned()
            .map(Arc::new);
        let waivers = suite
            .waivers
            .iter()
            .chain(&run.waivers)
            .filter(|waiver| waiver.is_for(name));
        options
            .named
            .add(waivers.filter_map(|waiver| waiver.id.as_deref()));
        options
    }

    pub fn check(&self, suite: &Suite, run: &SubjectConfig) -> Result<Subject> {
        let agent = self.agent(suite, run)?;
        let name = self.name(suite, run)?;
        let mut settings = run.settings.clone();
        settings.extend(self.settings.clone());
        settings.refuse_half_data()?;
        let is_equipped = settings.equipment != Default::default();
        ensure!(
            !self.on_cluster || !is_equipped,
            "--cluster takes no disks, virtual machine or systemd"
        );
        let selection = Selection {
            skip: [&self.selection.skip[..], &run.skip].concat(),
            ..self.selection.clone()
        };
        let quick = self.options.quick || run.quick;
        let deep = self.options.deep || run.deep;
        let progress = Progress::unless(self.is_quiet);
        let secrets = settings.secrets();
        let show = |what: &str| progress.show(&format!("{name}: {what}"));
        let on_event = |event: &TimelineEvent| show(&secrets.mask(&event.to_string()));
        let mut subject = if self.on_cluster {
            show("booting the nodes");
            let audience = Audience {
                on_event: &on_event,
                wants_notifications: false,
                hold: None,
            };
            Subject::unless_unjudged(
                name.clone(),
                ocfkit_scenario::check(&agent, &settings, &audience, &selection),
            )?
        } else {
            let check = |settings: Settings, selection| {
                let options = CheckOptions {
                    selection,
                    quick,
                    deep,
                    ..self.options_for(&name, suite, run)
                };
                let release = settings
                    .pacemaker
                    .map(|it| format!("Pacemaker {it}: "))
                    .unwrap_or_default();
                let earlier = self.baseline.and_then(|it| it.interface(&name));
                let show = |it: &str| show(&format!("{release}{it}"));
                let checked = RULE_SET.check(
                    agent.clone(),
                    settings,
                    &options,
                    &run.tests,
                    earlier,
                    &show,
                );
                Ok(vec![Subject::unless_unjudged(name.clone(), checked)?])
            };
            self.chosen
                .or(&run.chosen)
                .or(&suite.chosen)
                .judge(&settings, &selection, check)?
                .remove(0)
        };
        subject.recipe = settings.recipe;
        if let Some(obstacle) = &mut subject.obstacle {
            obstacle.message.extend(
                packages::missing(&run.packages)
                    .map(|missing| format!("\nThis host lacks {missing}.")),
            );
        }
        run.waivers
            .iter()
            .for_each(|waiver| waiver.apply(std::slice::from_mut(&mut subject), true));
        Ok(subject)
    }
}
