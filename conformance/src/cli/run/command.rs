//! The flags of `ocfkit run`, and the running of its steps.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use ocfkit_discovery::Agent;
use ocfkit_driver::{
    Call, Fixture, Session, SessionOptions, Step, TranscriptEntry, detect_resource_kind,
};
use ocfkit_ocf::{Action, CloneMode, Fault, State};
use ocfkit_report::style::{BOLD, DIM, paint};
use ocfkit_sandbox::Tracing;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_suite::Suite;

use super::display::StepDisplay;
use crate::cli::resource_args::ResourceArgs;
use crate::cli::terminal::print;

/// A failure's line is found by running all steps so far again, but only if they took less than
/// this.
const MAX_REPLAY: Duration = Duration::from_secs(5);
/// These make the shell library trace to standard error.
const TRACE_VARIABLES: [(&str, &str); 3] = [
    ("OCF_TRACE_RA", "1"),
    ("OCF_TRACE_FILE", "/dev/stderr"),
    ("HA_debug", "1"),
];
const STEPS_HELP: &str = "Besides the agent's own actions, a step can be:
  probe                 a monitor with no interval
  monitor:10            a monitor or validate-all with a check level
  demote+stop           demote, with a stop announced in the notify lists
  notify:post-start     a notification about the instance on the other node
  fault:crash           also freeze, stop, reboot, wipe-score, break-tools and mend-tools
  fault:disk1-failing   a scratch disk fails; also disk1-absent and disk1-read-only
  set:NAME=VALUE        change a parameter; unset:NAME leaves one out
  sh:COMMAND            change the world around the agent, with a shell command
  'fail:ip route del'   in the next step, calls of ip with those words fail; also hang, hide, warn, mute,
                        deny (it runs without privileges) and slow (it takes seconds to come up)
  resource:NAME         turn to another resource, which begins stopped and with the same parameters
  clone:anonymous       make the resource a clone; also clone:unique

A clone is notified around its own actions, as in a cluster.
The exit code is 1 if Pacemaker would count any result as a failure, but 2 if that action
made a call that a stand-in does not support.";

/// Call actions as Pacemaker would, and say what each result would cause
#[derive(clap::Args)]
#[command(after_help = STEPS_HELP)]
pub struct RunCommand {
    /// A path or ocf:PROVIDER:TYPE; with --suite, the name of a subject
    agent: String,
    /// The steps, which all run in one sandbox
    #[arg(required = true, value_name = "ACTION")]
    steps: Vec<Step>,
    /// Also show each command that runs, each file written, and the shell library's trace
    #[arg(long)]
    trace: bool,
    /// Show the lines of a shell or Python agent that this action runs, with their variables
    #[arg(
        long,
        value_name = "ACTION",
        value_delimiter = ',',
        conflicts_with = "no-lines"
    )]
    lines: Vec<String>,
    /// Take the agent, its settings and its mocks from a suite
    #[arg(long, value_name = "FILE", conflicts_with = "recipe")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    resource: ResourceArgs,
}

/// The agent, with what its suite or its recipe says.
struct RunTarget {
    agent: Agent,
    settings: Settings,
    releases: ReleaseSet,
}

impl RunCommand {
    pub fn run(self) -> Result<u8> {
        let mut target = self.find_target()?;
        target.settings.merge(self.resource.settings());
        let assignments = self.steps.iter().filter_map(Step::assignment);
        target.settings.values_from_steps.extend(assignments);
        target.settings.shows_values = !self.lines.is_empty();

        let release_set = self.resource.host.releases().or(&target.releases).clone();
        let releases = release_set.releases();
        let style = if releases.len() > 1 {
            BOLD.underline()
        } else {
            DIM
        };
        let mut exit_code = 0;
        for (index, &release) in releases.iter().enumerate() {
            let separator = if index > 0 { "\n" } else { "" };
            let title = paint(style, &format!("As Pacemaker {release}"));
            let settings = release_set.settings_for(release, &target.settings);
            let fixture = self.prepare_fixture(target.agent.clone(), settings)?;
            let code = self.run_steps(&fixture, &format!("{separator}{title}\n"))?;
            exit_code = exit_code.max(code);
        }
        Ok(exit_code)
    }

    fn find_target(&self) -> Result<RunTarget> {
        let ocf_root = self.resource.host.ocf_root.as_deref();
        if let Some(path) = &self.suite {
            let suite = Suite::read(path)?;
            let config = suite.subject(&self.agent)?;
            return Ok(RunTarget {
                agent: Agent::find(&config.agent, ocf_root.or(suite.ocf_root.as_deref()))?,
                settings: config.settings.clone(),
                releases: config.releases.or(&suite.releases).clone(),
            });
        }
        let agent = Agent::find(&self.agent, ocf_root)?;
        let settings = if self.resource.recipe {
            let recipes = self.resource.recipes.load(&[], ocf_root)?;
            recipes.require(&agent)?.settings
        } else {
            Settings::default()
        };
        Ok(RunTarget {
            agent,
            settings,
            releases: ReleaseSet::default(),
        })
    }

    fn prepare_fixture(&self, agent: Agent, settings: Settings) -> Result<Fixture> {
        let called: Vec<&Action> = self.steps.iter().filter_map(Step::action).collect();
        for name in &self.lines {
            ensure!(
                called.iter().any(|action| action.name() == name),
                "--lines names {name:?}, which is not among the steps"
            );
        }
        let (fixture, metadata_call) = Fixture::start(agent, settings)?;
        ensure!(
            self.lines.is_empty() || fixture.script().is_some(),
            "the agent's lines cannot be followed: {}",
            fixture.why_lines_are_not_followed()
        );
        match metadata_call.failure_message() {
            None => fixture
                .settings
                .refuse_unknown(&fixture.agent, &fixture.metadata, &called)?,
            Some(trouble) => anstream::eprintln!("warning: {trouble}; going on without metadata"),
        }
        Ok(fixture)
    }

    fn session_options(&self, fixture: &Fixture) -> Result<SessionOptions<'static>> {
        let plain = fixture.settings.plain;
        let mode = if self.steps.iter().any(Step::needs_roles) && !plain {
            CloneMode::Promotable
        } else {
            CloneMode::from_metadata(&fixture.metadata, plain)
        };
        let mut options = SessionOptions {
            mode,
            ..SessionOptions::default()
        };
        let is_crash = |step: &Step| matches!(step, Step::Fault(Fault::Crash | Fault::Reboot));
        // Without --crash, how the resource is made to die depends on what it consists of.
        if self.steps.iter().any(is_crash) && fixture.settings.crash.is_none() {
            options.resource_kind = Some(detect_resource_kind(fixture, options)?);
        }
        Ok(SessionOptions {
            tracing: Tracing::Commands,
            is_manual: true,
            keeps_all_output: true,
            follows_lines: !self.lines.is_empty(),
            ..options
        })
    }

    /// Runs all steps in one sandbox, and returns the exit code that they call for.
    fn run_steps(&self, fixture: &Fixture, heading: &str) -> Result<u8> {
        let mut session = Session::open(fixture, self.session_options(fixture)?)?;
        if self.trace {
            session.edit_environment =
                Some(Box::new(|variables| variables.set_all(TRACE_VARIABLES)));
        }
        print(heading)?;
        let display = StepDisplay {
            fixture,
            secrets: fixture.settings.secrets(),
            trace: self.trace,
            actions_with_lines: &self.lines,
        };
        let mut exit_code = 0;
        for step in &self.steps {
            exit_code = exit_code.max(run_step(&mut session, step, &display)?);
        }
        Ok(exit_code)
    }
}

/// Runs a step, and prints all that it led to. Returns the exit code that this calls for.
fn run_step(session: &mut Session, step: &Step, display: &StepDisplay) -> Result<u8> {
    let score_before = session.score()?;
    let entries_before = session.transcript.entries.len();
    let result = session.run_step(step);
    let main_call = result.as_ref().ok().and_then(Option::as_ref);
    if main_call.is_some_and(|call| !call.satisfies_pacemaker())
        && is_worth_replaying(display.fixture, session)
    {
        session
            .transcript
            .find_lines(display.fixture, session.options);
    }

    let mut lines = Vec::new();
    let mut exit_code = 0;
    for entry in &session.transcript.entries[entries_before..] {
        match entry {
            TranscriptEntry::Event(event) => lines.push(display.event(event)),
            TranscriptEntry::Call(call) => {
                exit_code = exit_code.max(exit_code_for(call));
                lines.extend(display.call(call, step));
            }
        }
    }
    let score = session.score()?;
    if score != score_before {
        let score = score.as_deref().unwrap_or("none");
        lines.push(paint(DIM, &format!("  promotion score: {score}")));
    }
    let reports_stopped =
        main_call.is_some_and(|call| call.reported_state() == Some(State::Stopped));
    if matches!(step, Step::Ops(_)) || reports_stopped {
        lines.extend(display.host_state(&session.observe_host()?));
    }
    print(&(lines.join("\n") + "\n"))?;
    if let Err(error) = result {
        bail!(display.secrets.mask(&format!("{step}: {error:#}")));
    }
    Ok(exit_code)
}

fn exit_code_for(call: &Call) -> u8 {
    // Pacemaker ignores the result of notify.
    if call.satisfies_pacemaker() || call.action == Action::Notify {
        0
    } else if call.unsupported_tool_call().is_some() {
        2
    } else {
        1
    }
}

fn is_worth_replaying(fixture: &Fixture, session: &Session) -> bool {
    let calls = session.transcript.calls();
    let spent: Duration = calls.map(|(_, call)| call.execution.elapsed).sum();
    fixture.facts().confined && !session.options.follows_lines && spent < MAX_REPLAY
}
