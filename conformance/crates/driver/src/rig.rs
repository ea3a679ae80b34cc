//! An agent with its sandbox host and set-up: the source of identical, fresh machines.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use ocfkit_discovery::Agent;
use ocfkit_findings::{Subject, Unjudged, UnjudgedCause};
use ocfkit_mocks::{MockUsage, Mocks, STATE};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{Action, CloneMode, State};
use ocfkit_sandbox::scratch::{self, DIR};
use ocfkit_sandbox::{
    Exec, ExecResult, Sandbox, SandboxFacts, SandboxHost, SandboxSpec, Termination, Tracing,
    WorkerPool,
};
use ocfkit_settings::Settings;
use ocfkit_source::document::SourceLocation;
use ocfkit_source::text::{printable, quote};
use ocfkit_stand_ins::{SimulatedCluster, StandIns};

use crate::environment::PEER;
use crate::furnish::{furnish, install_own_files};
use crate::lines::Script;
use crate::{Call, Environment, Machine, MetadataCall, library};

const TEMPLATE: &str = "template";
const SET_UP: &str = "set-up";
pub(super) const COMMAND_LIMIT: Duration = Duration::from_secs(600);

pub struct Fixture {
    pub agent: Agent,
    pub settings: Settings,
    /// Empty if the agent has none that can be used.
    pub metadata: Metadata,
    pub node: String,
    /// `None` for an agent that is no script, and an error for one whose lines cannot be followed.
    script: Result<Option<Script>, String>,
    pub(super) mocked: MockUsage,
    /// In microseconds, by the clock on the wall.
    pub(super) time_in_calls: AtomicU64,
    host: SandboxHost,
    /// Whether a disk holds the result of the set-up.
    is_kept: OnceLock<Result<bool, Unjudged>>,
}

impl Fixture {
    /// Also returns what the agent says of itself once the set-up has run.
    pub fn new(agent: Agent, settings: Settings) -> Result<(Self, MetadataCall)> {
        let given_paths = settings
            .parameters
            .values()
            .filter(|value| value.starts_with('/'))
            .map(PathBuf::from);
        let mocked = settings
            .mocks
            .iter()
            .map(|mock| PathBuf::from(mock.name()))
            .filter(|path| path.is_absolute());
        let own = agent
            .needed_paths()
            .into_iter()
            .chain(agent.path.canonicalize())
            .chain(mocked);
        let needed: Vec<PathBuf> = own
            .chain(std::env::current_dir())
            .chain(given_paths)
            .collect();
        settings
            .refuse_absent_disks()
            .and(settings.refuse_recipe_on_host())?;
        let host = SandboxHost::equipped(!settings.unconfined, &needed, &settings.equipment)?;
        let real_name = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let node = if host.facts.confined {
            "n1".into()
        } else {
            real_name
        };
        let metadata = Default::default();
        let is_kept = Default::default();
        let mocked = Default::default();
        let time_in_calls = Default::default();
        let rig = Self {
            agent,
            settings,
            metadata,
            node,
            script: Ok(None),
            mocked,
            time_in_calls,
            host,
            is_kept,
        };
        rig.settings
            .mocks
            .iter()
            .for_each(|mock| rig.mocked.note_mock(mock));
        // A second guest takes longer to boot than either job.
        let crew = rig.crew(if rig.settings.equipment.vm { 1 } else { 2 });
        let (script, unprepared) =
            crew.join(|| rig.make_template(), || rig.describe_unprepared())?;
        let mut rig = Self {
            script: script?,
            ..rig
        };
        let description = rig.describe(unprepared?)?;
        rig.metadata = description.usable().cloned().unwrap_or_default();
        Ok((rig, description))
    }

    /// The metadata that counts is what the agent gives after the set-up, which may install its library.
    fn describe(&mut self, unprepared: Option<MetadataCall>) -> Result<MetadataCall> {
        let unprepared = match unprepared {
            Some(description) if !self.settings.has_setup() => return Ok(description),
            other => other,
        };
        // The stand-ins tell the set-up's commands whether the resource has roles.
        self.metadata = unprepared
            .as_ref()
            .and_then(MetadataCall::usable)
            .cloned()
            .unwrap_or_default();
        let failure = match self.prepared(Tracing::default()) {
            Ok((mut sandbox, _)) => {
                return library::describe(&mut sandbox, self.facts(), &self.agent, &self.settings);
            }
            Err(failure) => failure,
        };
        // The rules about metadata need no set-up, and the first case will report that it fails.
        let description = match unprepared {
            Some(description) => description,
            None => library::describe(
                &mut self.furnished(None)?,
                self.facts(),
                &self.agent,
                &self.settings,
            )?,
        };
        if description.usable().is_some() {
            Ok(description)
        } else {
            Err(failure)
        }
    }

    fn make_template(&self) -> Result<Result<Option<Script>, String>> {
        let mut sandbox = self.furnished(Some(TEMPLATE))?;
        let script = Script::install(&mut sandbox, self.facts(), &self.agent, &self.settings);
        sandbox.close();
        Ok(script.map_err(|why| format!("{why:#}")))
    }

    /// Asks without the set-up, unless that would leave traces on the host before the set-up has run.
    /// Also refuses commands of the user's that no shell can read.
    fn describe_unprepared(&self) -> Result<Option<MetadataCall>> {
        let (mut sandbox, _) = self.with_mocks(self.furnished(None)?)?;
        let may_ask = self.facts().confined || !self.settings.has_setup();
        let ask = || library::describe(&mut sandbox, self.facts(), &self.agent, &self.settings);
        let description = may_ask.then(ask).transpose()?;
        let Settings {
            crash,
            serves,
            write,
            read,
            ..
        } = &self.settings;
        for (what, command) in [
            ("--crash", crash),
            ("--serves", serves),
            ("--write", write),
            ("--read", read),
        ] {
            let Some(command) = command else { continue };
            let parsed = sandbox.exec(Exec::new("/bin/sh", &["-nc", command], COMMAND_LIMIT))?;
            anyhow::ensure!(
                parsed.ending == Termination::Exited(0),
                self.complaint(&format!("the {what} command"), command, &parsed)
            );
        }
        Ok(description)
    }

    fn furnished(&self, disk: Option<&str>) -> Result<Sandbox> {
        let spec = SandboxSpec {
            disk: disk.map(String::from),
            is_equipped: disk == Some(SET_UP),
            ..self.spec()
        };
        let mut sandbox = self.host.boot(&spec)?;
        furnish(
            &mut sandbox,
            self.facts(),
            &self.agent.needed_paths(),
            self.settings.pacemaker(),
        )?;
        install_own_files(&mut sandbox, self.facts(), &self.agent)?;
        Ok(sandbox)
    }

    fn with_mocks(&self, mut sandbox: Sandbox) -> Result<(Sandbox, Mocks<'_>)> {
        let mut mocks = Mocks::new(self.facts());
        if !self.settings.mocks.is_empty() {
            let like = self.shell(&mut sandbox, "", COMMAND_LIMIT);
            mocks.add(&mut sandbox, &self.settings.mocks, &like)?;
        }
        Ok((sandbox, mocks))
    }

    /// The agent's source, if its lines are followed.
    pub fn script(&self) -> Option<&Script> {
        self.script.as_ref().ok()?.as_ref()
    }

    /// Why they are not.
    pub fn lack_of_lines(&self) -> &str {
        self.script
            .as_ref()
            .err()
            .map_or("it is no shell or Python script", String::as_str)
    }

    /// Where in the script a call ended.
    pub fn place_of(&self, call: &Call) -> Option<SourceLocation> {
        let remark = format!(
            "{} {} here",
            call.action,
            if call.code().is_some() {
                "ended"
            } else {
                "was killed"
            }
        );
        Some(SourceLocation {
            remark: Some(remark),
            ..self.script()?.place(call.trail.ending?)
        })
    }

    /// Adds what the calls so far ran with.
    pub fn tell_circumstances(&self, subject: &mut Subject) {
        self.mocked.tell(subject, &self.settings.secrets());
        subject.agent_seconds =
            Duration::from_micros(self.time_in_calls.load(Ordering::Relaxed)).as_secs_f64();
        subject.equipment = self.settings.equipment.describe(self.facts().is_emulated);
        subject.notes.extend(self.host.remark());
        subject.notes.extend(self.agent.note_on_libraries());
        subject.library = self.agent.library(&self.settings.env);
        subject.notes.extend(
            self.script
                .as_ref()
                .err()
                .map(|why| format!("its lines are not followed: {why}")),
        );
    }

    /// Runs the set-up, and keeps its result if files are all that it consists of.
    fn set_up(&self) -> Result<bool> {
        if self.settings.setup.is_empty() {
            return Ok(false);
        }
        let mut sandbox = self.furnished(Some(SET_UP))?;
        if self.script().is_some() {
            Script::install(&mut sandbox, self.facts(), &self.agent, &self.settings)?;
        }
        let (mut sandbox, mocks) = self.with_mocks(sandbox)?;
        let before = sandbox.live_state()?;
        self.prepare(&mut sandbox, &self.settings.setup)?;
        // Outside a sandbox, only the scratch directory can be copied.
        let has_only_dir = mocks.is_idle()
            && StandIns::new(self.facts())
                .attributes(&mut sandbox)?
                .0
                .is_empty();
        let is_kept = sandbox.live_state()? == before && (self.facts().confined || has_only_dir);
        if is_kept && !self.facts().confined {
            self.prepare(&mut sandbox, &[format!("cp -a {DIR} {DIR}.kept")])?;
        }
        sandbox.close();
        Ok(is_kept)
    }

    pub fn facts(&self) -> &SandboxFacts {
        &self.host.facts
    }

    /// Outside a sandbox, machines would share the host, so there is one at a time.
    pub fn crew(&self, wanted: usize) -> WorkerPool {
        self.host
            .crew(if self.facts().confined { wanted } else { 1 })
    }

    pub fn expand(&self, text: &str) -> String {
        scratch::expand(text, self.facts())
    }

    /// What the stand-ins are told of a stopped resource.
    pub(super) fn cluster(
        &self,
        mode: CloneMode,
        parameters: &BTreeMap<String, String>,
    ) -> SimulatedCluster {
        SimulatedCluster {
            pacemaker: self.settings.pacemaker(),
            nodes: vec![self.node.clone(), PEER.into()],
            resource: self.settings.instance().into(),
            provider: self.agent.provider.clone(),
            kind: self.agent.kind.clone(),
            parameters: parameters
                .iter()
                .map(|(name, value)| (name.clone(), self.expand(value)))
                .collect(),
            mode,
            notify: mode != CloneMode::Plain && self.metadata.advertises(&Action::Notify),
            state: Some(State::Stopped),
            failing: false,
        }
    }

    fn spec(&self) -> SandboxSpec {
        let hosts = format!("127.0.0.1 {}\n127.0.0.2 {PEER}\n", self.node);
        SandboxSpec {
            hostname: self.node.clone(),
            hosts,
            ..SandboxSpec::default()
        }
    }

    pub(super) fn boot(&self, tracing: Tracing, is_unprepared: bool) -> Result<Machine<'_>> {
        let (sandbox, mocks) = if is_unprepared {
            let spec = SandboxSpec {
                base: Some(TEMPLATE.into()),
                tracing,
                is_equipped: true,
                ..self.spec()
            };
            self.with_mocks(self.host.boot(&spec)?)?
        } else {
            self.prepared(tracing)?
        };
        Machine::new(sandbox, self.facts(), mocks)
    }

    /// A fresh sandbox in which the set-up has run.
    fn prepared(&self, tracing: Tracing) -> Result<(Sandbox, Mocks<'_>)> {
        let spec = SandboxSpec {
            tracing,
            is_equipped: true,
            ..self.spec()
        };
        let is_kept = self.is_kept.get_or_init(|| Ok(self.set_up()?)).clone()?;
        let base = Some(if is_kept { SET_UP } else { TEMPLATE }.into());
        let mut sandbox = self.host.boot(&SandboxSpec { base, ..spec })?;
        if !self.facts().confined {
            furnish(&mut sandbox, self.facts(), &[], self.settings.pacemaker())?;
        }
        let (mut sandbox, mocks) = self.with_mocks(sandbox)?;
        if !is_kept {
            self.prepare(&mut sandbox, &self.settings.setup)?;
        } else if !self.facts().confined {
            self.prepare(&mut sandbox, &[format!("cp -a {DIR}.kept/. {DIR}")])?;
        }
        self.prepare(&mut sandbox, &self.settings.setup_each)?;
        if !mocks.is_idle() {
            mocks.forget(&mut sandbox)?;
        }
        Ok((sandbox, mocks))
    }

    fn prepare(&self, sandbox: &mut Sandbox, commands: &[String]) -> Result<()> {
        if commands.is_empty() {
            return Ok(());
        }
        let mut stand_ins = StandIns::new(self.facts());
        let mode = CloneMode::natural(&self.metadata, self.settings.plain);
        stand_ins.publish(sandbox, self.cluster(mode, &self.settings.parameters))?;
        for command in commands {
            let exec = self.shell(sandbox, command, COMMAND_LIMIT);
            self.require("the command", command, &sandbox.exec(exec)?)?;
        }
        stand_ins.new_calls(sandbox).map(drop)
    }

    /// How one of the user's shell commands is run.
    pub(super) fn shell(&self, sandbox: &mut Sandbox, command: &str, limit: Duration) -> Exec {
        let command = self.expand(&command.replace(DIR, &quote(&self.expand(DIR))));
        let mut exec = Exec::new("/bin/sh", &["-ec", &command], limit);
        let chosen = self
            .settings
            .cwd
            .clone()
            .or_else(|| std::env::current_dir().ok());
        let visible = chosen.filter(|dir| sandbox.kind(dir).is_ok_and(|kind| kind.is_some()));
        exec.cwd = visible.unwrap_or_else(|| self.expand(DIR).into());
        exec.env.extend(
            self.settings
                .parameters
                .iter()
                .map(|(name, value)| (format!("OCF_RESKEY_{name}"), self.expand(value))),
        );
        let basic = Environment::basic(&self.agent, self.settings.instance()).0;
        exec.env
            .extend(basic.into_iter().filter(|(name, _)| name != "LC_ALL"));
        exec.env.insert("NODE".into(), self.node.clone());
        exec.env.insert(
            "STATE".into(),
            self.facts().work_dir.join(STATE).to_string_lossy().into(),
        );
        exec.env.extend(
            self.settings
                .env
                .iter()
                .map(|(name, value)| (name.clone(), self.expand(value))),
        );
        ocfkit_stand_ins::point_at_stand_ins(&mut exec.env, self.facts());
        exec
    }

    /// For a command that must succeed.
    pub(super) fn require(&self, what: &str, command: &str, outcome: &ExecResult) -> Result<()> {
        if outcome.ending == Termination::Exited(0) {
            Ok(())
        } else {
            Err(self.complaint(what, command, outcome).into())
        }
    }

    pub(super) fn complaint(&self, what: &str, command: &str, outcome: &ExecResult) -> Unjudged {
        let how = match outcome.ending {
            Termination::Exited(code) => format!("exited with {code}"),
            Termination::TimedOut => format!("did not end within {}s", outcome.elapsed.as_secs()),
            _ => "was killed".into(),
        };
        let message = format!(
            "{what} `{}` {how}\n{}{}",
            command.trim(),
            outcome.printed(),
            outcome.stderr
        );
        UnjudgedCause::Settings
            .because(printable(&self.settings.secrets().mask(message.trim_end())))
    }
}
