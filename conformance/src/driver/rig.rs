//! An agent with its sandbox host and set-up: the source of identical, fresh sessions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::environment::PEER;
use super::{Agent, BYSTANDER, DIR, Description, Mode, Nature, Session, Settings, tools};
use crate::metadata::Metadata;
use crate::sandbox::{Ending, Exec, Facts, Host, Outcome, Sandbox, Spec, Tracing};
use crate::text::{printable, quote};

const TEMPLATE: &str = "template";
const COMMAND_LIMIT: Duration = Duration::from_secs(600);

pub struct Rig {
    pub agent: Agent,
    pub settings: Settings,
    pub metadata: Metadata,
    pub mode: Mode,
    pub node: String,
    /// Actions that are known never to return, so that nobody waits for them again.
    pub hanging: Mutex<BTreeSet<String>>,
    pub(super) nature: OnceLock<Nature>,
    host: Host,
    /// Whether the template holds the result of the set-up.
    set_up: bool,
}

impl Rig {
    pub fn new(agent: Agent, settings: Settings) -> Result<Self> {
        let given_paths = settings.parameters.values().filter(|value| value.starts_with('/')).map(PathBuf::from);
        let needed: Vec<PathBuf> = [agent.path.clone(), agent.root.clone()]
            .into_iter()
            .chain(std::env::current_dir())
            .chain(given_paths)
            .collect();
        let host = Host::start(!settings.unconfined, &needed)?;
        let node = if host.facts.confined {
            "n1".into()
        } else {
            rustix::system::uname().nodename().to_string_lossy().into_owned()
        };
        let (metadata, mode) = Default::default();
        let rig = Self {
            agent,
            settings,
            metadata,
            mode,
            node,
            hanging: Mutex::default(),
            nature: OnceLock::new(),
            host,
            set_up: false,
        };
        let mut template = rig.host.boot(&Spec { disk: Some(TEMPLATE.into()), ..rig.spec() })?;
        furnish(&mut template, rig.facts(), &[&rig.agent.path, &rig.agent.root])?;
        template.close();
        Ok(rig)
    }

    /// Runs the set-up, and keeps its result if files are all that it consists of.
    pub fn set_up(&mut self) -> Result<()> {
        if self.settings.setup.is_empty() {
            return Ok(());
        }
        let mut sandbox = self.host.boot(&Spec { disk: Some("set-up".into()), ..self.spec() })?;
        furnish(&mut sandbox, self.facts(), &[&self.agent.path, &self.agent.root])?;
        let before = sandbox.live_state()?;
        self.run_all(&mut sandbox, &self.settings.setup)?;
        self.set_up = sandbox.live_state()? == before;
        if self.set_up && !self.facts().confined {
            self.run_all(&mut sandbox, &[format!("cp -a {DIR} {DIR}.kept")])?;
        }
        sandbox.close();
        Ok(())
    }

    pub fn facts(&self) -> &Facts {
        &self.host.facts
    }

    /// What `{dir}` stands for.
    pub fn dir(&self) -> PathBuf {
        self.facts().work_dir.join("dir")
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace(DIR, &self.dir().to_string_lossy())
    }

    /// How the metadata suggests that the resource be configured.
    pub fn natural_mode(&self) -> Mode {
        match () {
            () if self.settings.plain => Mode::Plain,
            () if self.metadata.advertises("promote") => Mode::Promotable,
            () if self.metadata.advertises("notify") => Mode::Clone,
            () => Mode::Plain,
        }
    }

    pub fn notifies(&self) -> bool {
        self.mode != Mode::Plain && self.metadata.advertises("notify")
    }

    fn spec(&self) -> Spec {
        Spec {
            hostname: self.node.clone(),
            hosts: format!("127.0.0.1 {}\n127.0.0.2 {PEER}\n", self.node),
            ..Spec::default()
        }
    }

    pub fn session(&self, tracing: Tracing) -> Result<Session<'_>> {
        let base = if self.set_up { "set-up" } else { TEMPLATE };
        let mut sandbox = self.host.boot(&Spec { base: Some(base.into()), tracing, ..self.spec() })?;
        if !self.facts().confined {
            furnish(&mut sandbox, self.facts(), &[])?;
            if self.set_up {
                self.run_all(&mut sandbox, &[format!("cp -a {DIR}.kept/. {DIR}")])?;
            }
        }
        if !self.set_up {
            self.run_all(&mut sandbox, &self.settings.setup)?;
        }
        self.run_all(&mut sandbox, &self.settings.setup_each)?;
        Session::new(self, sandbox)
    }

    /// Runs one of the user's shell commands.
    pub(super) fn shell(&self, sandbox: &mut Sandbox, command: &str, limit: Duration) -> Result<Outcome> {
        let command = command.replace(DIR, &quote(&self.dir().to_string_lossy()));
        let mut exec = Exec::new("/bin/sh", &["-ec", &command], limit);
        exec.cwd = self
            .settings
            .cwd
            .clone()
            .or_else(|| std::env::current_dir().ok())
            .filter(|dir| sandbox.kind(dir).is_ok_and(|kind| kind.is_some()))
            .unwrap_or_else(|| self.dir());
        exec.env.extend(
            self.settings.parameters.iter().map(|(name, value)| (format!("OCF_RESKEY_{name}"), self.expand(value))),
        );
        exec.env.insert("OCF_ROOT".into(), self.agent.root.to_string_lossy().into());
        exec.env.insert("LANG".into(), "C.UTF-8".into());
        exec.env.extend(self.settings.env.iter().map(|(name, value)| (name.clone(), self.expand(value))));
        tools::point_at_stand_ins(&mut exec.env, self.facts());
        sandbox.exec(exec)
    }

    pub(super) fn run_all(&self, sandbox: &mut Sandbox, commands: &[String]) -> Result<()> {
        for command in commands {
            let outcome = self.shell(sandbox, command, COMMAND_LIMIT)?;
            let how = match outcome.ending {
                Ending::Exited(0) => continue,
                Ending::Exited(code) => format!("exited with {code}"),
                Ending::TimedOut => format!("did not end within {} minutes", COMMAND_LIMIT.as_secs() / 60),
                _ => "was killed".into(),
            };
            let message = format!("the command `{}` {how}\n{}{}", command.trim(), outcome.stdout, outcome.stderr);
            bail!("{}", printable(&self.settings.secrets().mask(message.trim_end())));
        }
        Ok(())
    }

    /// Asks for meta-data, before any set-up.
    pub fn describe(&self) -> Result<Description> {
        let mut sandbox = self.host.boot(&Spec { base: Some(TEMPLATE.into()), ..self.spec() })?;
        super::library::describe(&mut sandbox, self.facts(), &self.agent, &self.settings)
    }
}

/// Gives a sandbox the stand-ins and directories that a cluster node has, and opens the way to `paths`.
pub(super) fn furnish(sandbox: &mut Sandbox, facts: &Facts, paths: &[&Path]) -> Result<()> {
    let work = &facts.work_dir;
    for (name, mode) in [("dir", 0o777), ("log", 0o777), ("cluster", 0o777), ("run", 0o1755)] {
        sandbox.remove(&work.join(name))?;
        sandbox.make_dir(&work.join(name), mode)?;
    }
    sandbox.write(&work.join("log/pacemaker.log"), "", 0o666)?;
    sandbox.symlink("ocfkit".as_ref(), &work.join("bin").join(BYSTANDER))?;
    tools::install(sandbox, facts).context("cannot install the stand-ins for the cluster tools")?;
    if facts.confined {
        if sandbox.kind(super::session::CORES.as_ref())?.is_none() {
            // Without root, /var/lib may not be ours to write; the agent then runs in `/`.
            let _ = sandbox.make_dir(super::session::CORES.as_ref(), 0o755);
        }
        for path in paths.iter().filter(|path| path.exists()) {
            sandbox.expose(path)?;
        }
    }
    Ok(())
}
