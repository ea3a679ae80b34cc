//! `ocfkit lint`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_catalogue::RuleCommand;
use ocfkit_discovery::Agent;
use ocfkit_engine::Targets;
use ocfkit_findings::{Baseline, Subject, Waiver};
use ocfkit_rules::RULE_SET;
use ocfkit_source::toml_file::parse_duration;
use ocfkit_suite::Suite;

use super::conclusion::{RunScope, conclude};
use super::report_args::ReportArgs;
use super::resource_args::HostArgs;

/// Check only metadata and source: of agents, XML files, or those in a directory or a checkout
#[derive(clap::Args)]
pub struct LintCommand {
    /// Agents, ocf:PROVIDER:TYPE, XML files or directories [default: those in ocfkit.toml]
    paths: Vec<String>,
    /// An earlier JSON report; only failures that it lacks count, and breaking changes are reported
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Also run ShellCheck and pyflakes, which takes about a second for each script
    #[arg(long)]
    deep: bool,
    /// The longest wait for one agent [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    host: HostArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl LintCommand {
    pub fn run(self) -> Result<u8> {
        let named: Vec<&Path> = self.paths.iter().map(Path::new).collect();
        let mut selection = self.report.validate(RuleCommand::Lint, &named)?;
        if !self.deep && selection.only.is_empty() {
            selection
                .skip
                .extend(RULE_SET.linters().map(|rule| rule.name.into()));
        }
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let mut suite = self.report.read_suite()?.unwrap_or_default();
        let mut paths = self.paths.clone();
        if paths.is_empty() {
            paths.extend_from_slice(&suite.lint);
            paths.extend(suite.subjects.iter().map(|config| config.agent.clone()));
        }
        ensure!(
            !paths.is_empty(),
            "name an agent, an XML file or a directory"
        );
        let ocf_root = self.host.ocf_root.as_deref().or(suite.ocf_root.as_deref());
        let mut settings = self.host.settings();
        if let Some(timeout) = self.timeout {
            settings.timeouts.insert(None, timeout);
        }
        let targets = Targets::find(&paths, ocf_root, baseline.as_ref())?;
        let subjects = RULE_SET.lint(
            &targets,
            &settings,
            self.host.releases().or(&suite.releases),
            &selection,
            baseline.as_ref(),
        )?;
        let waivers = waivers_of_linted_agents(&suite, &subjects, ocf_root);
        suite.waivers.extend(waivers);
        let scope = RunScope {
            named: &named,
            baseline: baseline.as_ref(),
            left_out: &targets.left_out,
            ..RunScope::default()
        };
        self.report
            .finish(&conclude("lint", subjects, &suite, &scope))
    }
}

/// Each `[[agent.waiver]]` of an agent that was linted, aimed at the name that `lint` gives it.
fn waivers_of_linted_agents(
    suite: &Suite,
    linted: &[Subject],
    ocf_root: Option<&Path>,
) -> Vec<Waiver> {
    let mut waivers = Vec::new();
    for config in &suite.subjects {
        let Ok(agent) = Agent::find(&config.agent, ocf_root) else {
            continue;
        };
        let name = agent.name();
        if linted.iter().any(|subject| subject.name == name) {
            waivers.extend(config.waivers.iter().map(|waiver| Waiver {
                subject: Some(name.clone()),
                ..waiver.clone()
            }));
        }
    }
    waivers
}
