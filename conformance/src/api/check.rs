//! Checking and linting an agent from a program.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use ocfkit_catalogue::RuleCommand;
use ocfkit_discovery::Agent;
use ocfkit_engine::{CheckOptions, Targets};
use ocfkit_findings::{Selection, Subject};
use ocfkit_rules::RULE_SET;
use ocfkit_settings::{ReleaseSet, Settings, installed};

use super::error::Error;
use super::report::Report;

/// A check of one agent. Each method does what the option of `ocfkit check` with its name does.
#[must_use]
#[derive(Clone)]
pub struct Check {
    agent: String,
    settings: Settings,
    options: CheckOptions,
    releases: Vec<String>,
    /// The first mistake in a setting, which `run` returns.
    mistake: Option<String>,
}

impl Check {
    /// The agent is a path or `ocf:PROVIDER:TYPE`.
    pub fn new(agent: impl AsRef<Path>) -> Self {
        Self {
            agent: agent.as_ref().to_string_lossy().into(),
            settings: Settings::default(),
            options: CheckOptions::default(),
            releases: Vec::new(),
            mistake: None,
        }
    }

    /// Gives a setting that takes a value, by the name of its flag.
    ///
    /// `ocfkit check --help` lists the settings under "The resource", above `--recipe`.
    /// An unknown name or a wrong value makes [`run`](Self::run) fail.
    ///
    /// ```
    /// let check = ocfkit::Check::new("./cache")
    ///     .option("serves", "test -S {dir}/socket")
    ///     .option("env", "LANG=C")
    ///     .option("timeout", "start=90s")
    ///     .switch("no-lines");
    /// ```
    pub fn option(self, name: &str, value: impl Display) -> Self {
        self.apply_flag(name, Some(&value.to_string()))
    }

    /// Like [`option`](Self::option), for a flag without a value, such as `plain` or `vm`.
    pub fn switch(self, name: &str) -> Self {
        self.apply_flag(name, None)
    }

    fn apply_flag(mut self, name: &str, value: Option<&str>) -> Self {
        if let Err(why) = self.settings.apply_flag(name, value) {
            self.mistake.get_or_insert(why);
        }
        self
    }

    /// Sets a parameter, as `-o` does. `{dir}` stands for a fresh scratch directory.
    pub fn parameter(mut self, name: &str, value: impl Display) -> Self {
        self.settings
            .parameters
            .insert(name.into(), value.to_string());
        self
    }

    /// Adds a shell command that prepares the sandbox.
    pub fn setup(self, command: &str) -> Self {
        self.option("setup", command)
    }

    /// Gives the shell commands of `--write` and `--read`, so that the data is checked too.
    pub fn data(self, write: &str, read: &str) -> Self {
        self.option("write", write).option("read", read)
    }

    /// Replaces every advertised timeout.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeouts.insert(None, timeout);
        self
    }

    /// Runs only the rules that are named in this way. `*` stands for any text.
    pub fn only(mut self, rule: &str) -> Self {
        self.options.selection.only.push(rule.into());
        self
    }

    /// Leaves a rule out.
    pub fn skip(mut self, rule: &str) -> Self {
        self.options.selection.skip.push(rule.into());
        self
    }

    /// Adds a release of Pacemaker to answer for, such as `3.0.0`.
    pub fn pacemaker(mut self, version: &str) -> Self {
        self.releases.push(version.into());
        self
    }

    /// Keeps to the metadata and the life cycle.
    pub fn quick(mut self) -> Self {
        self.options.quick = true;
        self
    }

    /// Tries every disturbance, and not only the likeliest.
    pub fn deep(mut self) -> Self {
        self.options.deep = true;
        self
    }

    /// Lets the agent act on this system, where namespaces are refused.
    pub fn no_sandbox(mut self) -> Self {
        self.settings.no_sandbox = true;
        self
    }

    /// Runs it in a sandbox. An agent that fails is no error, but a report that says so.
    pub fn run(self) -> Result<Report, Error> {
        let subjects = self.judge().map_err(Error)?;
        let report = ocfkit_findings::Report::new("check", subjects, installed::version());
        Ok(Report(report))
    }

    fn judge(&self) -> anyhow::Result<Vec<Subject>> {
        if let Some(mistake) = &self.mistake {
            bail!("{mistake}");
        }
        self.settings.refuse_incomplete_data_commands()?;
        ocfkit_catalogue::validate(&self.options.selection, RuleCommand::Check)?;
        let agent = Agent::find(&self.agent, None)?;
        let releases = ReleaseSet::parse_all(&self.releases).map_err(anyhow::Error::msg)?;
        let check_release = |settings, selection| {
            let options = CheckOptions {
                selection,
                ..self.options.clone()
            };
            let checked = RULE_SET.check(agent.clone(), settings, &options, &[], None, &|_| {});
            Ok(vec![Subject::from_check_result(agent.name(), checked)?])
        };
        releases.judge_each(&self.settings, &self.options.selection, check_release)
    }
}

/// Applies the rules about metadata to an agent, an XML file or a directory of them.
pub fn lint(path: impl AsRef<Path>) -> Result<Report, Error> {
    let paths = [path.as_ref().to_string_lossy().into()];
    let targets = Targets::find(&paths, None, None).map_err(Error)?;
    let subjects = RULE_SET
        .lint(
            &targets,
            &Settings::default(),
            &ReleaseSet::default(),
            &Selection::default(),
            None,
        )
        .map_err(Error)?;
    let mut report = ocfkit_findings::Report::new("lint", subjects, installed::version());
    report.left_out = targets.left_out;
    Ok(Report(report))
}
