//! `ocfkit scenario`, and `ocfkit check --cluster`.

use std::path::PathBuf;

use anyhow::Result;
use ocfkit_findings::{Subject, TimelineEvent};
use ocfkit_scenario::Audience;
use ocfkit_source::text::printable;

use super::output::Output;
use super::terminal::Progress;

/// Play failure stories on a real multi-node Pacemaker cluster, on this machine
#[derive(clap::Args)]
pub struct Scenario {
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
    output: Output,
}

impl Scenario {
    pub fn run(self) -> Result<u8> {
        let named = Vec::from_iter(self.files.iter().map(PathBuf::as_path));
        let selection = self.output.selection("scenario", &named)?;
        let suite = self.output.suite()?.unwrap_or_default();
        let scenarios = self
            .files
            .iter()
            .map(|file| ocfkit_scenario::load(file, self.ocf_root.as_deref()))
            .collect::<Result<Vec<_>>>()?;
        for finding in scenarios
            .iter()
            .flat_map(|it| ocfkit_verify::warnings(&it.cib, &it.source, &it.metadata))
        {
            anstream::eprintln!("{}\n", ocfkit_report::text::finding(&finding, false));
        }
        if self.dry_run {
            return Ok(0);
        }
        let mut subjects = Vec::new();
        for scenario in &scenarios {
            let hold = |shells: &[(String, String)]| self.hold(shells);
            let hold = (self.hold || self.shell.is_some()).then_some(&hold as _);
            let progress = Progress::new();
            let secrets = scenario.secrets();
            progress.show(&format!("{}: booting the nodes", scenario.name));
            let on_event = |event: &TimelineEvent| {
                progress.show(&secrets.mask(&format!("{}: {event}", scenario.name)))
            };
            let audience = Audience {
                on_event: &on_event,
                wants_notifications: self.output.verbose,
                hold,
            };
            subjects.push(
                match ocfkit_scenario::run(scenario, &audience, &selection) {
                    Err(error) if scenarios.len() > 1 => Subject::hindered(&scenario.name, error),
                    played => played?,
                },
            );
        }
        self.output
            .finish("scenario", subjects, &named, &suite, None)
    }

    fn hold(&self, shells: &[(String, String)]) {
        if let Some((node, command)) = shells
            .iter()
            .find(|(node, _)| Some(node) == self.shell.as_ref())
        {
            eprintln!("\nThis is a shell on {node}. Leaving it ends the cluster.");
            return drop(duct::cmd!("sh", "-c", command).unchecked().run());
        }
        eprintln!("\nThe cluster is still up. For a shell on a node, run in another terminal:");
        shells
            .iter()
            .for_each(|(node, command)| eprintln!("  {}: {command}", printable(node)));
        eprintln!("Press Enter to end it.");
        let _ = std::io::stdin().read_line(&mut String::new());
    }
}
