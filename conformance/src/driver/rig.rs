//! An agent with its sandbox host and set-up: the source of identical, fresh machines.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Result;

use super::environment::PEER;
use super::machine::furnish;
use super::{Agent, DIR, Description, Machine, Settings, library, tools};
use crate::finding::{Hindrance, Unjudged};
use crate::metadata::Metadata;
use crate::sandbox::{Crew, Ending, Exec, Facts, Host, Outcome, Sandbox, Spec, Tracing};
use crate::text::{printable, quote};

const TEMPLATE: &str = "template";
const SET_UP: &str = "set-up";
const COMMAND_LIMIT: Duration = Duration::from_secs(600);

pub struct Rig {
    pub agent: Agent,
    pub settings: Settings,
    /// Empty if the agent has none that can be used.
    pub metadata: Metadata,
    pub node: String,
    host: Host,
    /// Whether a disk holds the result of the set-up.
    is_kept: OnceLock<Result<bool, Unjudged>>,
}

impl Rig {
    /// Also returns what the agent says of itself, before any set-up.
    pub fn new(agent: Agent, settings: Settings) -> Result<(Self, Description)> {
        let given_paths = settings.parameters.values().filter(|value| value.starts_with('/')).map(PathBuf::from);
        let own = [agent.path.clone(), agent.root.clone()];
        let needed: Vec<PathBuf> = own.into_iter().chain(std::env::current_dir()).chain(given_paths).collect();
        let host = Host::start(!settings.unconfined, &needed)?;
        let real_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let node = if host.facts.confined { "n1".into() } else { real_name };
        let rig = Self { agent, settings, metadata: Metadata::default(), node, host, is_kept: OnceLock::new() };
        rig.furnished(TEMPLATE)?.close();
        let mut sandbox = rig.host.boot(&Spec { base: Some(TEMPLATE.into()), ..rig.spec() })?;
        let description = library::describe(&mut sandbox, rig.facts(), &rig.agent, &rig.settings)?;
        for (what, command) in [("--crash", &rig.settings.crash), ("--serves", &rig.settings.serves)] {
            let Some(command) = command else { continue };
            let parsed = sandbox.exec(Exec::new("/bin/sh", &["-nc", command], COMMAND_LIMIT))?;
            anyhow::ensure!(
                parsed.ending == Ending::Exited(0),
                rig.complaint(&format!("the {what} command"), command, &parsed)
            );
        }
        drop(sandbox);
        Ok((Self { metadata: description.usable().cloned().unwrap_or_default(), ..rig }, description))
    }

    fn furnished(&self, disk: &str) -> Result<Sandbox> {
        let mut sandbox = self.host.boot(&Spec { disk: Some(disk.into()), ..self.spec() })?;
        furnish(&mut sandbox, self.facts(), &[self.agent.path.clone(), self.agent.root.clone()]).map(|()| sandbox)
    }

    /// Runs the set-up, and keeps its result if files are all that it consists of.
    fn set_up(&self) -> Result<bool> {
        if self.settings.setup.is_empty() {
            return Ok(false);
        }
        let mut sandbox = self.furnished(SET_UP)?;
        let before = sandbox.live_state()?;
        self.prepare(&mut sandbox, &self.settings.setup)?;
        let is_kept = sandbox.live_state()? == before;
        if is_kept && !self.facts().confined {
            self.prepare(&mut sandbox, &[format!("cp -a {DIR} {DIR}.kept")])?;
        }
        sandbox.close();
        Ok(is_kept)
    }

    pub fn facts(&self) -> &Facts {
        &self.host.facts
    }

    /// Outside a sandbox, machines would share the host, so there is one at a time.
    pub fn crew(&self, wanted: usize) -> Crew {
        self.host.crew(if self.facts().confined { wanted } else { 1 })
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace(DIR, &self.facts().work_dir.join("dir").to_string_lossy())
    }

    fn spec(&self) -> Spec {
        let hosts = format!("127.0.0.1 {}\n127.0.0.2 {PEER}\n", self.node);
        Spec { hostname: self.node.clone(), hosts, ..Spec::default() }
    }

    pub(super) fn boot(&self, tracing: Tracing, is_unprepared: bool) -> Result<Machine<'_>> {
        if is_unprepared {
            return Machine::new(
                self.host.boot(&Spec { base: Some(TEMPLATE.into()), tracing, ..self.spec() })?,
                self.facts(),
            );
        }
        let is_kept = self.is_kept.get_or_init(|| Ok(self.set_up()?)).clone()?;
        let base = Some(if is_kept { SET_UP } else { TEMPLATE }.into());
        let mut sandbox = self.host.boot(&Spec { base, tracing, ..self.spec() })?;
        if !self.facts().confined {
            furnish(&mut sandbox, self.facts(), &[])?;
        }
        if !is_kept {
            self.prepare(&mut sandbox, &self.settings.setup)?;
        } else if !self.facts().confined {
            self.prepare(&mut sandbox, &[format!("cp -a {DIR}.kept/. {DIR}")])?;
        }
        self.prepare(&mut sandbox, &self.settings.setup_each)?;
        Machine::new(sandbox, self.facts())
    }

    fn prepare(&self, sandbox: &mut Sandbox, commands: &[String]) -> Result<()> {
        commands.iter().try_for_each(|command| self.run(sandbox, "the command", command))
    }

    /// Runs one of the user's shell commands.
    pub(super) fn shell(&self, sandbox: &mut Sandbox, command: &str, limit: Duration) -> Result<Outcome> {
        let command = command.replace(DIR, &quote(&self.expand(DIR)));
        let mut exec = Exec::new("/bin/sh", &["-ec", &command], limit);
        let chosen = self.settings.cwd.clone().or_else(|| std::env::current_dir().ok());
        let visible = chosen.filter(|dir| sandbox.kind(dir).is_ok_and(|kind| kind.is_some()));
        exec.cwd = visible.unwrap_or_else(|| self.expand(DIR).into());
        exec.env.extend(
            self.settings.parameters.iter().map(|(name, value)| (format!("OCF_RESKEY_{name}"), self.expand(value))),
        );
        exec.env.insert("OCF_ROOT".into(), self.agent.root.to_string_lossy().into());
        exec.env.insert("LANG".into(), "C.UTF-8".into());
        exec.env.extend(self.settings.env.iter().map(|(name, value)| (name.clone(), self.expand(value))));
        tools::point_at_stand_ins(&mut exec.env, self.facts());
        sandbox.exec(exec)
    }

    /// Runs one that must succeed.
    pub(super) fn run(&self, sandbox: &mut Sandbox, what: &str, command: &str) -> Result<()> {
        let outcome = self.shell(sandbox, command, COMMAND_LIMIT)?;
        if outcome.ending == Ending::Exited(0) { Ok(()) } else { Err(self.complaint(what, command, &outcome).into()) }
    }

    pub(super) fn complaint(&self, what: &str, command: &str, outcome: &Outcome) -> Unjudged {
        let how = match outcome.ending {
            Ending::Exited(code) => format!("exited with {code}"),
            Ending::TimedOut => format!("did not end within {}s", outcome.elapsed.as_secs()),
            _ => "was killed".into(),
        };
        let message = format!("{what} `{}` {how}\n{}{}", command.trim(), outcome.printed(), outcome.stderr);
        Hindrance::Settings.because(printable(&self.settings.secrets().mask(message.trim_end())))
    }
}
