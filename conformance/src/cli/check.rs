//! `ocfkit check`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::output::Output;
use super::resource::Resource;
use super::terminal::Progress;
use crate::check::{self, Options};
use crate::driver::Agent;
use crate::finding::{Baseline, Event, Selection, Subject};
use crate::sandbox::{Host, Refused};
use crate::scenario::{self, Audience};
use crate::suite::{FILE_NAME, Run, Suite};
use crate::toml_file::time;

const DEMO: &str = include_str!("demo-agent.sh");

/// Drive an agent through its life cycle and faults, and report how compliant it is
#[derive(clap::Args)]
pub struct Check {
    /// A path or ocf:PROVIDER:TYPE [default: the agents in ocfkit.toml]
    agent: Option<String>,
    /// Check a small promotable agent that is built in
    #[arg(long, conflicts_with = "agent")]
    demo: bool,
    /// Keep to the life cycle: no faults, varied input, disturbances or random sequences
    #[arg(long)]
    quick: bool,
    /// Try every disturbance, and not only the likeliest
    #[arg(long, conflicts_with = "quick")]
    deep: bool,
    /// Instead, run standard stories on a real three-node cluster: start, crash, move, node loss and more
    #[arg(long, conflicts_with_all = ["quick", "deep", "explore", "no_sandbox"])]
    cluster: bool,
    /// Try random sequences for this long, instead of a few short ones
    #[arg(long, value_name = "TIME", value_parser = time, num_args = 0..=1, default_missing_value = "60s", conflicts_with = "quick")]
    explore: Option<Duration>,
    /// Choose other random sequences
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    seed: u64,
    /// How many cases run at once [default: four for each core]
    #[arg(short, long, value_name = "NUMBER", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// An earlier JSON report; only failures that it lacks count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    resource: Resource,
    #[command(flatten)]
    output: Output,
}

impl Check {
    pub fn run(self) -> Result<u8> {
        let named: Vec<&Path> = self.agent.iter().map(Path::new).collect();
        let selection = self.output.selection(if self.cluster { "check --cluster" } else { "check" }, &named)?;
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let scratch = self.demo.then(tempfile::tempdir).transpose()?;
        let suite = match (&self.agent, &scratch) {
            (_, Some(scratch)) => Suite { runs: vec![demo(scratch.path())?], ..Suite::default() },
            (Some(agent), _) => {
                let waivers = self.output.suite.as_deref().map(Suite::read).transpose()?.unwrap_or_default().waivers;
                Suite { runs: vec![Run { agent: agent.clone(), ..Run::default() }], waivers, ..Suite::default() }
            }
            _ => self.output.suite()?.with_context(|| {
                format!("name an agent, or write an {FILE_NAME} here; `ocfkit check --demo` shows an example")
            })?,
        };
        ensure!(!suite.runs.is_empty() || !suite.lint.is_empty(), "the suite has no [[agent]] and nothing to lint");
        build(&suite)?;
        let root = self.resource.place.ocf_root.as_deref().or(suite.ocf_root.as_deref());
        let mut subjects = Vec::new();
        for run in &suite.runs {
            match Agent::find(&run.agent, root).and_then(|agent| self.check(agent, run, &selection, baseline.as_ref()))
            {
                Ok(checked) => subjects.push(checked),
                // One agent's trouble should not hide the results of the others.
                Err(error) if suite.runs.len() + suite.lint.len() > 1 && !error.is::<Refused>() => {
                    subjects.push(Subject::obstructed(run.name.as_ref().unwrap_or(&run.agent), format!("{error:#}")));
                }
                Err(error) => return Err(error),
            }
        }
        let mut linted = check::lint(&suite.lint, root, &self.resource.settings(), &selection, baseline.as_ref())?;
        linted.retain(|subject| !subjects.iter().any(|checked| checked.file.is_some() && checked.file == subject.file));
        let driven = check::rules().find(|rule| !rule.is_lint() && selection.runs(rule.name));
        for subject in linted.iter_mut().filter(|subject| !subject.results.iter().any(|it| it.is_judged())) {
            subject.results.extend(driven.map(|rule| rule.info().inapplicable("the suite only lints it")));
        }
        subjects.extend(linted);
        self.output.finish("check", subjects, &named, &suite, baseline.as_ref())
    }

    fn check(&self, agent: Agent, run: &Run, selection: &Selection, baseline: Option<&Baseline>) -> Result<Subject> {
        let name = run.name.clone().unwrap_or_else(|| agent.name());
        let mut settings = run.settings.clone();
        settings.extend(self.resource.settings());
        let selection = Selection { skip: [&selection.skip[..], &run.skip].concat(), ..selection.clone() };
        let (quick, jobs) = (self.quick || run.quick, self.jobs.map(usize::from));
        let options =
            Options { selection, quick, deep: self.deep || run.deep, explore: self.explore, seed: self.seed, jobs };
        let (progress, secrets) = (Progress::new(), settings.secrets());
        let show = |what: &str| progress.show(&format!("{name}: {what}"));
        let on_event = |event: &Event| show(&secrets.mask(&event.to_string()));
        let checked = match self.cluster {
            true => {
                show("booting the nodes");
                let audience = Audience { on_event: &on_event, wants_notifications: false, hold: None };
                scenario::check(&agent, &settings, &audience, &options.selection)
            }
            false => check::check(agent, settings, &options, baseline.and_then(|it| it.interface(&name)), &show),
        };
        let mut subject = Subject::unless_unjudged(name, checked)?;
        run.waivers.iter().for_each(|waiver| waiver.apply(std::slice::from_mut(&mut subject), true));
        Ok(subject)
    }
}

fn demo(dir: &Path) -> Result<Run> {
    let path = dir.join("demo");
    std::fs::write(&path, DEMO)?;
    for path in [dir, &path] {
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755))?;
    }
    let mut run = Run { agent: path.to_string_lossy().into(), name: Some("demo".into()), ..Run::default() };
    run.settings.parameters.insert("rundir".into(), "{dir}/demo".into());
    // It touches nothing but its scratch directory, so it can do without a sandbox.
    run.settings.unconfined = Host::start(true, &[]).and_then(|host| host.boot(&Default::default()).map(drop)).is_err();
    Ok(run)
}

fn build(suite: &Suite) -> Result<()> {
    let Some(command) = &suite.build else { return Ok(()) };
    let status = duct::cmd!("sh", "-ec", command).dir(suite.dir.join(".")).stdout_to_stderr().unchecked().run()?.status;
    if !status.success() {
        bail!("the suite's build command `{command}` failed");
    }
    Ok(())
}
