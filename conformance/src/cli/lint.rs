//! `ocfkit lint`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_engine::Targets;
use ocfkit_findings::{Baseline, Waiver};
use ocfkit_rules::RULE_SET;
use ocfkit_settings::Settings;

use super::output::{Output, Scope};
use super::resource::Where;

/// Check metadata only: of agents, XML files, or those in a directory or a checkout
#[derive(clap::Args)]
pub struct Lint {
    /// Agents, ocf:PROVIDER:TYPE, XML files or directories [default: those in ocfkit.toml]
    paths: Vec<String>,
    /// An earlier JSON report; only failures that it lacks count, and breaking changes are reported
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The longest wait for one agent [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = ocfkit_source::toml_file::time)]
    timeout: Option<std::time::Duration>,
    #[command(flatten)]
    place: Where,
    #[command(flatten)]
    output: Output,
}

impl Lint {
    pub fn run(self) -> Result<u8> {
        let named: Vec<&Path> = self.paths.iter().map(Path::new).collect();
        let selection = self.output.selection("lint", &named)?;
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let mut suite = self.output.suite()?.unwrap_or_default();
        let listed = || {
            suite
                .lint
                .iter()
                .chain(suite.runs.iter().map(|run| &run.agent))
                .cloned()
                .collect()
        };
        let paths: Vec<String> = if self.paths.is_empty() {
            listed()
        } else {
            self.paths.clone()
        };
        ensure!(
            !paths.is_empty(),
            "name an agent, an XML file or a directory"
        );
        let root = self.place.ocf_root.as_deref().or(suite.ocf_root.as_deref());
        let settings = Settings {
            timeouts: self.timeout.map(|time| (None, time)).into_iter().collect(),
            ..self.place.settings()
        };
        let chosen = self.place.chosen();
        let targets = Targets::find(&paths, root, baseline.as_ref())?;
        let subjects = RULE_SET.lint(
            &targets,
            &settings,
            chosen.or(&suite.chosen),
            &selection,
            baseline.as_ref(),
        )?;
        for run in &suite.runs {
            let name = Agent::find(&run.agent, root).ok().map(|agent| agent.name());
            if subjects
                .iter()
                .any(|subject| Some(&subject.name) == name.as_ref())
            {
                suite
                    .waivers
                    .extend(run.waivers.iter().map(|waiver| Waiver {
                        subject: name.clone(),
                        ..waiver.clone()
                    }));
            }
        }
        let scope = Scope {
            named: &named,
            baseline: baseline.as_ref(),
            left_out: &targets.left_out,
            ..Scope::default()
        };
        let report = Output::conclude("lint", subjects, &suite, &scope);
        self.output.write(&report)?;
        Ok(report.exit_code(self.output.deny))
    }
}
