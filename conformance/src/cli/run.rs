//! `ocfkit run`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use ocfkit_discovery::Agent;
use ocfkit_driver::{
    Call, Fixture, HostState, Session, SessionOptions, StatementVisit, Step, TranscriptEntry,
    discover_nature, name_processes,
};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, CloneMode, Fault, State};
use ocfkit_report::style::{BAD, BOLD, DIM, GOOD, PLAIN, paint};
use ocfkit_sandbox::{ObjectKind, Tracing};
use ocfkit_settings::Settings;
use ocfkit_source::text::{count, list, printable, quote_all, shorten};
use ocfkit_suite::Suite;

use super::resource::Resource;
use super::terminal::print;

/// A daemon in trouble may log one line hundreds of times.
const SHOWN_REPEATS: usize = 5;
const MAX_REPLAY: Duration = Duration::from_secs(5);
const WORDS: &str = "Besides the agent's own actions, a step can be:
  probe                 a monitor with no interval
  monitor:10            a monitor or validate-all with a check level
  demote+stop           demote, with a stop announced in the notify lists
  notify:post-start     a notification about the instance on the other node
  fault:crash           also freeze, stop, reboot, wipe-score, break-tools and mend-tools
  fault:disk1-failing   a scratch disk fails; also disk1-absent and disk1-read-only
  set:NAME=VALUE        change a parameter; unset:NAME leaves one out
  sh:COMMAND            change the world around the agent, with a shell command
  'fail:ip route del'   in the next step, calls of ip with those words fail; also hang, hide and warn

A clone is notified around its own actions, as in a cluster.
The exit code is 1 if Pacemaker would count any result as a failure, but 2 if that action
made a call that a stand-in does not support.";

/// Call actions as Pacemaker would, and say what each result would cause
#[derive(clap::Args)]
#[command(after_help = WORDS)]
pub struct Run {
    /// A path or ocf:PROVIDER:TYPE; with --suite, the name of a subject
    agent: String,
    /// The steps, which all run in one sandbox
    #[arg(required = true, value_name = "ACTION")]
    moves: Vec<Step>,
    /// Also show each command that runs, each file written, and the shell library's trace
    #[arg(long)]
    trace: bool,
    /// Show the lines of a shell or Python agent that this action runs, with their variables
    #[arg(
        long,
        value_name = "ACTION",
        value_delimiter = ',',
        conflicts_with = "no_lines"
    )]
    lines: Vec<String>,
    /// Take the agent, its settings and its mocks from a suite
    #[arg(long, value_name = "FILE", conflicts_with = "recipe")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    resource: Resource,
}

impl Run {
    pub fn run(self) -> Result<u8> {
        let suite = self.suite.as_deref().map(Suite::read).transpose()?;
        let entry = suite
            .as_ref()
            .map(|suite| suite.subject(&self.agent))
            .transpose()?;
        let root = self
            .resource
            .place
            .ocf_root
            .as_deref()
            .or(suite.as_ref().and_then(|it| it.ocf_root.as_deref()));
        let agent = Agent::find(entry.map_or(&self.agent, |it| &it.agent), root)?;
        let of_recipe = || self.resource.recipes.open(&[], root)?.require(&agent);
        let of_recipe = self.resource.recipe.then(of_recipe).transpose()?;
        let mut settings = entry
            .or(of_recipe.as_ref())
            .map(|it| it.settings.clone())
            .unwrap_or_default();
        settings.extend(self.resource.settings());
        settings
            .later_values
            .extend(self.moves.iter().filter_map(Step::assignment));
        let of_suite = entry
            .zip(suite.as_ref())
            .map(|(run, suite)| run.chosen.or(&suite.chosen).clone());
        let chosen = self
            .resource
            .place
            .chosen()
            .or(&of_suite.unwrap_or_default())
            .clone();
        let releases = chosen.releases();
        let mut code = 0;
        for (index, release) in releases.iter().enumerate() {
            let heading = paint(
                if releases.len() > 1 {
                    BOLD.underline()
                } else {
                    DIM
                },
                &format!("As Pacemaker {release}"),
            );
            let heading = format!("{}{heading}\n", if index > 0 { "\n" } else { "" });
            code = code.max(self.play(
                agent.clone(),
                chosen.settings(&settings, *release),
                &heading,
            )?);
        }
        Ok(code)
    }

    fn play(&self, agent: Agent, settings: Settings, heading: &str) -> Result<u8> {
        let called: Vec<&Action> = self.moves.iter().filter_map(Step::action).collect();
        if let Some(name) = self
            .lines
            .iter()
            .find(|name| called.iter().all(|it| it.name() != *name))
        {
            bail!("--lines names {name:?}, which is not among the steps");
        }
        let (rig, description) = Fixture::new(
            agent,
            Settings {
                shows_values: !self.lines.is_empty(),
                ..settings
            },
        )?;
        if !self.lines.is_empty() && rig.script().is_none() {
            bail!(
                "the agent's lines cannot be followed: {}",
                rig.lack_of_lines()
            );
        }
        match description.trouble() {
            None => rig
                .settings
                .refuse_unknown(&rig.agent, &rig.metadata, &called)?,
            Some(trouble) => anstream::eprintln!("warning: {trouble}; going on without metadata"),
        }
        let has_roles = self.moves.iter().any(Step::needs_roles) && !rig.settings.plain;
        let mode = if has_roles {
            CloneMode::Promotable
        } else {
            CloneMode::natural(&rig.metadata, rig.settings.plain)
        };
        let terms = SessionOptions {
            mode,
            ..SessionOptions::default()
        };
        let crashes = self
            .moves
            .iter()
            .any(|made| matches!(made, Step::Fault(Fault::Crash | Fault::Reboot)));
        let nature = (crashes && rig.settings.crash.is_none())
            .then(|| discover_nature(&rig, terms))
            .transpose()?;
        let follows_lines = !self.lines.is_empty();
        let terms = SessionOptions {
            nature,
            tracing: Tracing::Commands,
            by_hand: true,
            keeps_all_output: true,
            follows_lines,
            ..terms
        };
        let mut session = Session::open(&rig, terms)?;
        if self.trace {
            let tracing = [
                ("OCF_TRACE_RA", "1"),
                ("OCF_TRACE_FILE", "/dev/stderr"),
                ("HA_debug", "1"),
            ];
            session.alter = Some(Box::new(move |variables| variables.set_all(tracing)));
        }
        print(heading)?;
        let mut code = 0;
        let secrets = rig.settings.secrets();
        for made in &self.moves {
            code = code.max(self.step(&rig, &mut session, made, &secrets)?);
        }
        Ok(code)
    }

    /// Makes a move and shows all that it led to. Returns the exit code that this calls for.
    fn step(
        &self,
        rig: &Fixture,
        session: &mut Session,
        made: &Step,
        secrets: &Secrets,
    ) -> Result<u8> {
        let score_before = session.score()?;
        let shown_before = session.transcript.entries.len();
        let outcome = session.make(made);
        if matches!(&outcome, Ok(Some(call)) if !call.is_good()) && is_quick_to_follow(rig, session)
        {
            session.transcript.find_lines(rig, session.terms);
        }
        let mut lines = Vec::new();
        let mut code = 0;
        for entry in &session.transcript.entries[shown_before..] {
            match entry {
                TranscriptEntry::Event(event) => {
                    lines.push(paint(BOLD.italic(), &secrets.mask(event)))
                }
                TranscriptEntry::Call(call) => {
                    let has_failed = !call.is_good() && call.action != Action::Notify;
                    code = code.max(if has_failed && call.beyond_stand_ins().is_some() {
                        2
                    } else {
                        has_failed.into()
                    });
                    lines.extend(self.show(
                        rig,
                        call,
                        secrets,
                        matches!(made, Step::Notify { .. }),
                    ));
                }
            }
        }
        let score = session.score()?;
        lines.extend((score != score_before).then(|| {
            paint(
                DIM,
                &format!("  promotion score: {}", score.as_deref().unwrap_or("none")),
            )
        }));
        let is_unseen =
            matches!(&outcome, Ok(Some(call)) if call.reports() == Some(State::Stopped));
        if matches!(made, Step::Ops(_)) || is_unseen {
            lines.extend(
                witnessed(&session.look()?)
                    .iter()
                    .map(|line| paint(DIM, &secrets.mask(&format!("  {line}")))),
            );
        }
        print(&(lines.join("\n") + "\n"))?;
        match outcome {
            Ok(_) => Ok(code),
            Err(error) => bail!(secrets.mask(&format!("{made}: {error:#}"))),
        }
    }

    fn show(&self, rig: &Fixture, call: &Call, secrets: &Secrets, asked_for: bool) -> Vec<String> {
        let detail = |text: String| paint(DIM, &secrets.mask(&format!("  {text}")));
        let is_routine = call.action == Action::Notify && call.succeeded() && !asked_for;
        let (name, result) = if is_routine {
            (DIM, DIM)
        } else {
            (BOLD, if call.is_good() { GOOD } else { BAD })
        };
        let line = call
            .trail
            .ending
            .map(|line| format!(", at line {line}"))
            .unwrap_or_default();
        let time = paint(
            DIM,
            &format!("in {} ms{line}", call.outcome.elapsed.as_millis()),
        );
        let mut lines = vec![format!(
            "{} -> {} {time}",
            paint(name, &call.label),
            paint(result, &call.result())
        )];
        if self.lines.iter().any(|name| name == call.action.name()) {
            lines.extend(trail(rig, call, secrets));
        }
        let output = secrets.mask(&call.output());
        let said = Vec::from_iter(
            output
                .lines()
                .filter(|line| !line.starts_with(ocfkit_ocf::EXIT_REASON_PREFIX)),
        );
        for alike in said.chunk_by(|a, b| a == b) {
            let (shown, rest) = alike.split_at(alike.len().min(SHOWN_REPEATS));
            lines.extend(
                shown
                    .iter()
                    .map(|line| format!("  {} {}", paint(DIM, "|"), printable(line))),
            );
            lines.extend(
                (!rest.is_empty())
                    .then(|| detail(format!("| ({} like that)", count(rest.len(), "more line")))),
            );
        }
        lines.extend(
            call.step(secrets)
                .exit_reason
                .map(|reason| format!("  exit reason: {reason}")),
        );
        for tool in call
            .tool_calls
            .iter()
            .filter(|it| self.trace || it.unsupported.is_some() || it.lack.is_some())
        {
            let ours = tool
                .unsupported
                .as_ref()
                .map(|what| format!(", as the stand-in lacks {what}"));
            let remark = ours
                .or(tool.lack.as_ref().map(|lack| format!(", as {lack}")))
                .unwrap_or_default();
            lines.push(detail(format!(
                "cluster: {} -> {}{remark}",
                quote_all(&tool.command),
                tool.code
            )));
        }
        for made in call
            .mock_uses
            .iter()
            .filter(|it| self.trace || !it.is_answered())
        {
            lines.push(detail(format!(
                "{}: {}",
                if made.is_answered() {
                    "mock"
                } else {
                    "no mock answers"
                },
                made.asked
            )));
        }
        if self.trace {
            lines.extend(
                call.outcome
                    .commands
                    .iter()
                    .map(|(command, _)| detail(format!("ran: {}", quote_all(command)))),
            );
            lines.extend(
                call.touched
                    .iter()
                    .map(|path| detail(format!("touched: {path}"))),
            );
        }
        let holders = call.outcome.pipe_holders.iter();
        lines.extend(
            holders.map(|process| {
                detail(format!("still holds the output pipes: {}", process.command))
            }),
        );
        lines.extend((!is_routine).then(|| format!("  {}", call.consequence())));
        lines
    }
}

/// A failure's line comes from playing the steps so far again, with markers.
fn is_quick_to_follow(rig: &Fixture, session: &Session) -> bool {
    let spent: Duration = session
        .transcript
        .calls()
        .map(|(_, call)| call.outcome.elapsed)
        .sum();
    rig.facts().confined && !session.terms.follows_lines && spent < MAX_REPLAY
}

/// The script's own lines in the order that they ran. The one that the result came from is marked.
fn trail(rig: &Fixture, call: &Call, secrets: &Secrets) -> Vec<String> {
    let by_line = Vec::from_iter(call.trail.visits.chunk_by(|a, b| a.line == b.line));
    let last = by_line
        .iter()
        .rposition(|visits| Some(visits[0].line) == call.trail.ending);
    let show = |(index, visits): (usize, &&[StatementVisit])| {
        let source = rig
            .script()
            .map(|script| script.place(visits[0].line).excerpt)
            .unwrap_or_default();
        let mut values = Vec::from_iter(
            visits
                .iter()
                .map(|it| it.values.trim())
                .filter(|it| !it.is_empty()),
        );
        values.dedup();
        let values = shorten(
            &secrets
                .mask(&rig.agent.unstage(&values.join(" ")))
                .replace('\n', "\\n"),
            200,
        );
        let (mark, style) = if last == Some(index) {
            (">", BOLD)
        } else {
            (" ", PLAIN)
        };
        let remark = if values.is_empty() {
            values
        } else {
            paint(DIM, &format!("  # {values}"))
        };
        format!(
            "  {}{remark}",
            paint(
                style,
                &format!(
                    "{mark}{:>4}  {}",
                    visits[0].line,
                    secrets.mask(source.trim())
                )
            )
        )
    };
    by_line.iter().enumerate().map(show).collect()
}

/// What the host holds, whatever the agent says.
fn witnessed(sight: &HostState) -> Vec<String> {
    let (files, rest): (Vec<_>, Vec<_>) = sight
        .held
        .iter()
        .partition(|it| it.sort == ObjectKind::File);
    let parts = [
        ("running", name_processes(&sight.processes)),
        ("holding", list(rest)),
        (
            "written",
            list(
                files
                    .iter()
                    .map(|it| &it.name)
                    .filter(|name| !name.contains("/__pycache__/")),
            ),
        ),
        ("harmed", list(&sight.harmed)),
    ];
    parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| format!("{label}: {text}"))
        .collect()
}
