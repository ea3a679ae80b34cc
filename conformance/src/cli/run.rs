//! `ocfkit run`.

use anyhow::{Result, bail};

use super::print;
use super::resource::Resource;
use crate::driver::{Agent, Call, Entry, Fault, Mode, Move, Rig, Session};
use crate::finding::secrets::Secrets;
use crate::ocf::State;
use crate::report::style::{BAD, BOLD, DIM, GOOD, paint};
use crate::sandbox::Tracing;
use crate::text::{list, printable, quote, shorten};

const WORDS: &str = "Besides the agent's own actions, a step can be:
  probe                 a monitor with no interval
  monitor:10            a monitor or validate-all with a check level
  demote+stop           demote, with a stop announced in the notify lists
  notify:post-start     a notification about the instance on the other node
  fault:crash           also freeze, reboot, wipe-score, break-tools and mend-tools
  set:NAME=VALUE        change a parameter; unset:NAME leaves one out

A clone is notified around its own actions, as in a cluster.
The exit code is 1 if Pacemaker would count any result as a failure.";

/// Call actions as Pacemaker would, and say what each result would cause
#[derive(clap::Args)]
#[command(after_help = WORDS)]
pub struct Run {
    /// A path or ocf:PROVIDER:TYPE
    agent: String,
    /// The steps, which all run in one sandbox
    #[arg(required = true, value_name = "ACTION")]
    moves: Vec<Move>,
    /// Also show each command that runs, each file written, and the shell library's trace
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    resource: Resource,
}

impl Run {
    pub fn run(self) -> Result<u8> {
        let agent = Agent::find(&self.agent, self.resource.place.ocf_root.as_deref())?;
        let mut rig = Rig::new(agent, self.resource.settings())?;
        let description = rig.describe()?;
        match description.usable() {
            Some(metadata) => {
                rig.settings.refuse_unknown_parameters(&rig.agent, metadata)?;
                rig.metadata = metadata.clone();
            }
            None => {
                anstream::eprintln!("warning: {}; going on without metadata", description.trouble().unwrap_or_default())
            }
        }
        let uses_roles = self.moves.iter().any(|made| made.to_string().contains("mote"));
        rig.mode = if uses_roles && !rig.settings.plain { Mode::Promotable } else { rig.natural_mode() };
        rig.set_up()?;
        if self.moves.iter().any(|made| matches!(made, Move::Fault(Fault::Crash | Fault::Reboot)))
            && rig.settings.crash.is_none()
        {
            rig.nature();
        }
        let mut session = rig.session(Tracing::Commands)?;
        (session.spare_children, session.keep_everything) = (false, true);
        if self.trace {
            session.alter = Some(Box::new(|variables| {
                [("OCF_TRACE_RA", "1"), ("OCF_TRACE_FILE", "/dev/stderr"), ("HA_debug", "1")]
                    .into_iter()
                    .for_each(|(name, value)| variables.set(name, value))
            }));
        }
        let mut failed = false;
        for made in &self.moves {
            failed |= self.step(&mut session, made)?;
        }
        Ok(failed.into())
    }

    /// Makes a move and shows all that it led to. Returns whether that counts as a failure.
    fn step(&self, session: &mut Session, made: &Move) -> Result<bool> {
        let secrets = session.rig.settings.secrets();
        let score_before = session.score()?;
        let outcome = session.make(made);
        let mut lines = Vec::new();
        let mut failed = false;
        for entry in std::mem::take(&mut session.transcript.entries) {
            match entry {
                Entry::Event(event) => lines.push(paint(BOLD.italic(), &secrets.mask(&event))),
                Entry::Call(call) => {
                    failed |= !is_good(&call) && call.action != "notify";
                    lines.extend(self.show(&call, &secrets, matches!(made, Move::Notify { .. })));
                }
            }
        }
        let score = session.score()?;
        lines.extend(
            (score != score_before)
                .then(|| paint(DIM, &format!("  promotion score: {}", score.as_deref().unwrap_or("none")))),
        );
        let running = session.settled_service()?;
        if matches!(made, Move::Ops(_)) && !running.is_empty() {
            lines.push(paint(
                DIM,
                &secrets.mask(&format!(
                    "  running: {}",
                    list(running.iter().map(|process| format!("`{}`", shorten(&process.command, 60))))
                )),
            ));
        }
        print(&(lines.join("\n") + "\n"))?;
        match outcome {
            Ok(_) => Ok(failed),
            Err(error) => bail!("{made}: {error:#}"),
        }
    }

    fn show(&self, call: &Call, secrets: &Secrets, asked_for: bool) -> Vec<String> {
        let detail = |text: String| paint(DIM, &secrets.mask(&format!("  {text}")));
        let is_routine = call.action == "notify" && call.succeeded() && !asked_for;
        let (name, result) = if is_routine { (DIM, DIM) } else { (BOLD, if is_good(call) { GOOD } else { BAD }) };
        let time = paint(DIM, &format!("in {} ms", call.outcome.elapsed.as_millis()));
        let mut lines = vec![format!("{} -> {} {time}", paint(name, &call.label), paint(result, &call.result()))];
        let output = secrets.mask(&call.output());
        lines.extend(
            output
                .lines()
                .filter(|line| !line.starts_with(crate::ocf::EXIT_REASON_PREFIX))
                .map(|line| format!("  {} {}", paint(DIM, "|"), printable(line))),
        );
        lines.extend(call.step(secrets).exit_reason.map(|reason| format!("  exit reason: {reason}")));
        let shell = |words: &[String]| words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        for tool in call.tool_calls.iter().filter(|tool| self.trace || tool.unsupported.is_some()) {
            let remark =
                tool.unsupported.as_ref().map(|what| format!(", as the stand-in lacks {what}")).unwrap_or_default();
            lines.push(detail(format!("cluster: {} -> {}{remark}", shell(&tool.command), tool.code)));
        }
        if self.trace {
            lines.extend(call.outcome.commands.iter().map(|command| detail(format!("ran: {}", shell(command)))));
            lines.extend(call.touched.iter().map(|path| detail(format!("touched: {path}"))));
        }
        lines.extend(
            call.outcome
                .pipe_holders
                .iter()
                .map(|process| detail(format!("still holds the output pipes: {}", process.command))),
        );
        lines.extend((!is_routine).then(|| format!("  {}", call.consequence())));
        lines
    }
}

fn is_good(call: &Call) -> bool {
    match call.action.as_str() {
        "monitor" if call.believed != State::Stopped => call.reports() == Some(call.believed),
        "monitor" | "probe" => call.reports().is_some(),
        _ => call.succeeded(),
    }
}
