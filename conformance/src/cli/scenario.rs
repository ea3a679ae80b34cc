//! `ocfkit scenario`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ocfkit_catalogue::RuleCommand;
use ocfkit_findings::{Subject, TimelineEvent};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_scenario::{NodeShell, RunOptions};
use ocfkit_source::text::printable;
use ocfkit_verify::scenario_warnings;

use super::conclusion::{RunScope, conclude};
use super::progress::ProgressLine;
use super::report_args::ReportArgs;

/// Play failure stories on a real multi-node Pacemaker cluster, on this machine
#[derive(clap::Args)]
pub struct ScenarioCommand {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep the cluster up at the end, and say how to get a shell on each node
    #[arg(long)]
    hold: bool,
    /// Like --hold, but open a shell on this node
    #[arg(long, value_name = "NODE")]
    shell: Option<String>,
    /// Only read the files and report their mistakes
    #[arg(long)]
    dry_run: bool,
    /// Where agents and their shell library are installed
    #[arg(long, value_name = "DIR", env = "OCF_ROOT")]
    ocf_root: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

impl ScenarioCommand {
    pub fn run(self) -> Result<u8> {
        let named: Vec<&Path> = self.files.iter().map(PathBuf::as_path).collect();
        let selection = self.report.validate(RuleCommand::Scenario, &named)?;
        let suite = self.report.read_suite()?.unwrap_or_default();
        let mut scenarios = Vec::new();
        for file in &self.files {
            scenarios.push(ocfkit_scenario::load(file, self.ocf_root.as_deref())?);
        }
        for scenario in &scenarios {
            for finding in scenario_warnings(&scenario.cib, &scenario.source, &scenario.metadata) {
                anstream::eprintln!("{}\n", ocfkit_report::text::render_finding(&finding, false));
            }
        }
        if self.dry_run {
            return Ok(0);
        }
        let mut subjects = Vec::new();
        for scenario in &scenarios {
            let played =
                self.with_run_options(&scenario.name, &scenario.secrets(), |run_options| {
                    ocfkit_scenario::run(scenario, run_options, &selection)
                });
            subjects.push(match played {
                // One scenario's trouble should not hide the results of the others.
                Err(error) if scenarios.len() > 1 => Subject::from_error(&scenario.name, error),
                played => played?,
            });
        }
        let scope = RunScope {
            named: &named,
            ..RunScope::default()
        };
        self.report
            .finish(&conclude("scenario", subjects, &suite, &scope))
    }

    /// Gives `play` the callbacks that show the progress and hold the cluster.
    fn with_run_options(
        &self,
        name: &str,
        secrets: &Secrets,
        play: impl FnOnce(&RunOptions) -> Result<Subject>,
    ) -> Result<Subject> {
        let progress = ProgressLine::new();
        progress.show(&format!("{name}: booting the nodes"));
        let on_event =
            |event: &TimelineEvent| progress.show(&secrets.mask(&format!("{name}: {event}")));
        let hold = |shells: &[NodeShell]| self.hold_cluster(shells);
        let mut run_options = RunOptions {
            on_event: &on_event,
            wants_notifications: self.report.verbose,
            hold: None,
        };
        if self.hold || self.shell.is_some() {
            run_options.hold = Some(&hold);
        }
        play(&run_options)
    }

    /// Returns when the user is done.
    fn hold_cluster(&self, shells: &[NodeShell]) {
        let wanted = shells
            .iter()
            .find(|shell| Some(&shell.node) == self.shell.as_ref());
        if let Some(NodeShell { node, command }) = wanted {
            eprintln!("\nThis is a shell on {node}. Leaving it ends the cluster.");
            let _ = duct::cmd!("sh", "-c", command).unchecked().run();
            return;
        }
        eprintln!("\nThe cluster is still up. For a shell on a node, run in another terminal:");
        for NodeShell { node, command } in shells {
            eprintln!("  {}: {command}", printable(node));
        }
        eprintln!("Press Enter to end it.");
        let _ = std::io::stdin().read_line(&mut String::new());
    }
}
