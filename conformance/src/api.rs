//! The library's public door: check or lint an agent, and read the report.

use std::fmt::{self, Display};
use std::path::Path;
use std::time::Duration;

use ocfkit_discovery::Agent;
use ocfkit_engine::{CheckOptions, Targets};
use ocfkit_findings::{Finding, Level, Outcome, Selection, Subject, Verdict};
use ocfkit_report::{Format, Rendering};
use ocfkit_rules::RULE_SET;
use ocfkit_settings::{ReleaseSet, Settings, installed};

/// A check of one agent. Each method does what the option of `ocfkit check` with its name does.
#[must_use]
#[derive(Clone)]
pub struct Check {
    agent: String,
    settings: Settings,
    options: CheckOptions,
    pacemaker: Vec<String>,
}

impl Check {
    /// The agent is a path or `ocf:PROVIDER:TYPE`.
    pub fn new(agent: impl AsRef<Path>) -> Self {
        let agent = agent.as_ref().to_string_lossy().into();
        Self {
            agent,
            settings: Settings::default(),
            options: CheckOptions::default(),
            pacemaker: Vec::new(),
        }
    }

    /// Sets a parameter, as `-o` does. `{dir}` stands for a fresh scratch directory.
    pub fn parameter(mut self, name: &str, value: impl Display) -> Self {
        self.settings
            .parameters
            .insert(name.into(), value.to_string());
        self
    }

    /// Adds a shell command that prepares the sandbox.
    pub fn setup(mut self, command: &str) -> Self {
        self.settings.setup.push(command.into());
        self
    }

    /// Gives the shell commands of `--write` and `--read`, so that the data is checked too.
    pub fn data(mut self, write: &str, read: &str) -> Self {
        (self.settings.write, self.settings.read) = (Some(write.into()), Some(read.into()));
        self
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
        self.pacemaker.push(version.into());
        self
    }

    /// Keeps to the metadata and the life cycle.
    pub fn quick(self) -> Self {
        Self {
            options: CheckOptions {
                quick: true,
                ..self.options
            },
            ..self
        }
    }

    /// Runs it in a sandbox. An agent that fails is no error, but a report that says so.
    pub fn run(self) -> Result<Report, Error> {
        ocfkit_catalogue::validate(&self.options.selection, "check").map_err(Error)?;
        let agent = Agent::find(&self.agent, None).map_err(Error)?;
        let chosen = ReleaseSet::of(&self.pacemaker).map_err(|why| Error(anyhow::anyhow!(why)))?;
        let subjects = chosen.judge(
            &self.settings,
            &self.options.selection,
            |settings, selection| {
                let options = CheckOptions {
                    selection,
                    ..self.options.clone()
                };
                let checked = RULE_SET.check(agent.clone(), settings, &options, &[], None, &|_| {});
                Ok(vec![Subject::unless_unjudged(agent.name(), checked)?])
            },
        );
        Ok(Report(ocfkit_findings::Report::new(
            "check",
            subjects.map_err(Error)?,
            installed::version(),
        )))
    }
}

/// Applies the rules about metadata to an agent, an XML file or a directory of them.
pub fn lint(path: impl AsRef<Path>) -> Result<Report, Error> {
    let paths = [path.as_ref().to_string_lossy().into()];
    let targets = Targets::find(&paths, None, None).map_err(Error)?;
    let subjects = RULE_SET.lint(
        &targets,
        &Settings::default(),
        &ReleaseSet::default(),
        &Selection::default(),
        None,
    );
    let report =
        ocfkit_findings::Report::new("lint", subjects.map_err(Error)?, installed::version());
    Ok(Report(ocfkit_findings::Report {
        left_out: targets.left_out,
        ..report
    }))
}

/// What was found. It is displayed as the command prints it.
#[must_use]
pub struct Report(ocfkit_findings::Report);

impl Report {
    /// Whether all was judged, and nothing failed at this level or a graver one.
    pub fn passes(&self, deny: Level) -> bool {
        self.0.exit_code(deny) == 0
    }

    /// The worst verdict of any subject.
    pub fn verdict(&self) -> Verdict {
        let worst_first = [
            Verdict::Nonconformant,
            Verdict::Incomplete,
            Verdict::Warnings,
        ];
        worst_first
            .into_iter()
            .find(|it| self.0.subjects.iter().any(|subject| subject.verdict == *it))
            .unwrap_or_default()
    }

    /// The failures, in the order of the rules.
    pub fn failures(&self) -> impl Iterator<Item = Failure<'_>> {
        self.0
            .subjects
            .iter()
            .flat_map(|subject| subject.with(Outcome::Fail))
            .map(Failure)
    }

    /// The JSON report, which has every detail.
    pub fn to_json(&self) -> String {
        self.render(Format::Json)
    }

    fn render(&self, format: Format) -> String {
        let rendering = Rendering {
            report: &self.0,
            rules: &ocfkit_catalogue::all(),
            deny: Level::Must,
            verbose: false,
        };
        anstream::adapter::strip_str(&rendering.render(format).unwrap_or_default()).to_string()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Format::Text))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// One failure in a [`Report`].
#[derive(Clone, Copy)]
pub struct Failure<'a>(&'a Finding);

impl<'a> Failure<'a> {
    /// The rule and what was varied, which stays the same from run to run and from release to release.
    pub fn id(self) -> &'a str {
        &self.0.id
    }

    /// The rule's name.
    pub fn rule(self) -> &'a str {
        &self.0.rule
    }

    /// How grave it is.
    pub fn level(self) -> Level {
        self.0.level
    }

    /// What happened, in words that may change.
    pub fn message(self) -> &'a str {
        &self.0.message
    }
}

/// Why there is no report: a mistake in what was asked for, or a host that gives no sandbox.
#[derive(Debug)]
pub struct Error(anyhow::Error);

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}
