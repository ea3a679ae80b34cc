//! `ocfkit scenario`, and `ocfkit check --cluster`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::output::{Output, Progress};
use crate::driver::{Agent, Settings, describe_all};
use crate::finding::policy::Selection;
use crate::finding::{Event, Subject};
use crate::scenario::{self, Audience, stories};
use crate::text::printable;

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
        let selection = self.output.selection(&self.files.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
        let suite = self.output.suite()?.unwrap_or_default();
        let scenarios =
            self.files.iter().map(|file| scenario::load(file, self.ocf_root.as_deref())).collect::<Result<Vec<_>>>()?;
        for scenario in &scenarios {
            super::verify::warn_of(scenario);
        }
        if self.dry_run {
            return Ok(0);
        }
        let mut subjects = Vec::new();
        for scenario in &scenarios {
            let hold = |shells: &[(String, String)]| self.hold(shells);
            let hold = (self.hold || self.shell.is_some()).then_some(&hold as _);
            let mut subject = match play(scenario, &Progress::new(), self.output.verbose, hold) {
                Err(error) if scenarios.len() > 1 => Subject::obstructed(&scenario.name, format!("{error:#}")),
                played => played?,
            };
            selection.apply(&mut subject);
            subjects.push(subject);
        }
        self.output.finish("scenario", subjects, &suite, None)
    }

    fn hold(&self, shells: &[(String, String)]) {
        if let Some((node, command)) = shells.iter().find(|(node, _)| Some(node) == self.shell.as_ref()) {
            eprintln!("\nThis is a shell on {node}. Leaving it ends the cluster.");
            return drop(duct::cmd!("sh", "-c", command).unchecked().run());
        }
        eprintln!("\nThe cluster is still up. For a shell on a node, run in another terminal:");
        shells.iter().for_each(|(node, command)| eprintln!("  {}: {command}", printable(node)));
        eprintln!("Press Enter to end it.");
        let _ = std::io::stdin().read_line(&mut String::new());
    }
}

fn play(
    scenario: &scenario::Scenario,
    progress: &Progress,
    verbose: bool,
    hold: Option<scenario::Holder>,
) -> Result<Subject> {
    let secrets = scenario.secrets();
    progress.show(&format!("{}: booting the nodes", scenario.name));
    let on_event = |event: &Event| {
        progress.show(&secrets.mask(&format!("{}: {:.0}s {} {}", scenario.name, event.seconds, event.node, event.text)))
    };
    scenario::run(scenario, &Audience { on_event: &on_event, wants_notifications: verbose, hold })
}

pub fn check_agent(agent: &Agent, settings: &Settings, selection: &Selection, progress: &Progress) -> Result<Subject> {
    let description = describe_all(std::slice::from_ref(agent), settings, |_, description| description)?.remove(0);
    let metadata = description
        .usable()
        .with_context(|| format!("{}: {}", agent.name(), description.trouble().unwrap_or_default()))?;
    settings.refuse_unknown_parameters(agent, metadata)?;
    let volatile = stories::with_volatile_state(agent, settings, metadata)?;
    let scenario = stories::scenario(agent, volatile.as_ref().unwrap_or(settings), metadata)?;
    let mut subject = stories::retell(play(&scenario, progress, false, None)?);
    subject
        .notes
        .extend(volatile.map(|_| "the resource is only files, so {dir} is /run, which a reboot empties".into()));
    for finding in subject.results.iter_mut().filter(|finding| finding.authority.is_some()) {
        finding.repeat = Some(format!("ocfkit check {} --cluster", settings.arguments(agent)));
    }
    selection.apply(&mut subject);
    Ok(Subject { file: Some(agent.path.to_string_lossy().into()), ..subject })
}
