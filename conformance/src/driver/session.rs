//! One resource in one sandbox, and the calls that Pacemaker would make to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::environment::{FEATURE_SET, PEER, Plan};
use super::tools::{self, Cluster, StandIns};
use super::{Call, Entry, Mode, Move, Op, Rig, Transcript, Variables};
use crate::ocf::{self, State, duration};
use crate::sandbox::{Ending, Exec, Files, Interrupt, Kind, Process, Sandbox};

/// The working directory of Pacemaker's daemons.
pub(super) const CORES: &str = "/var/lib/pacemaker/cores";
const KEPT_BYTES: usize = 4 << 10;

/// ocfkit stopped waiting before the agent's own time was up, which is no fault of the agent.
#[derive(Debug)]
pub struct CutShort(pub String);

impl std::fmt::Display for CutShort {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for CutShort {}

type Alteration<'a> = Box<dyn Fn(&mut Variables) + 'a>;

pub struct Session<'a> {
    pub rig: &'a Rig,
    pub sandbox: Sandbox,
    pub transcript: Transcript,
    pub parameters: BTreeMap<String, String>,
    pub instance: String,
    pub clone_number: u32,
    /// The state that the resource is in, as far as is known.
    pub state: State,
    /// The longest wait for one call.
    pub patience: Duration,
    /// Alters the variables of every call.
    pub alter: Option<Alteration<'a>>,
    /// Kills the next start, stop, promote or demote midway.
    pub interrupt: Option<Interrupt>,
    /// Whether pipes that a child inherited stay open after the call.
    pub spare_children: bool,
    /// Whether the transcript keeps long output, every command line and every path.
    pub keep_everything: bool,
    pub(super) believed: State,
    pub(super) ordinary: bool,
    pub(super) stand_ins: StandIns,
    /// Processes that are not the agent's.
    pub(super) strangers: Vec<Process>,
    pub(super) files_at_first: Files,
    /// The transition under way, and how many of its operations are done.
    plan: Option<(Plan, usize)>,
    files: Files,
    log_read: u64,
    cwd: PathBuf,
}

impl<'a> Session<'a> {
    pub(super) fn new(rig: &'a Rig, mut sandbox: Sandbox) -> Result<Self> {
        let files = sandbox.files()?;
        let has_cores = rig.facts().confined && sandbox.kind(CORES.as_ref())?.is_some();
        Ok(Self {
            rig,
            transcript: Transcript::default(),
            parameters: rig.settings.parameters.clone(),
            instance: rig.settings.instance().into(),
            clone_number: 0,
            state: State::Stopped,
            patience: rig.settings.max_wait.unwrap_or(Duration::MAX),
            alter: None,
            interrupt: None,
            spare_children: true,
            keep_everything: false,
            believed: State::Stopped,
            ordinary: true,
            stand_ins: StandIns::new(rig.facts()),
            strangers: sandbox.settle()?,
            files_at_first: files.clone(),
            plan: None,
            files,
            log_read: 0,
            cwd: if has_cores { CORES } else { "/" }.into(),
            sandbox,
        })
    }

    /// Makes a move, and returns the call at its centre if it has one.
    pub fn make(&mut self, made: &Move) -> Result<Option<Call>> {
        self.transcript.moves.push((self.transcript.entries.len(), made.clone()));
        let call = match made {
            Move::Ops(ops) => self.operate(ops)?,
            Move::Probe => self.monitor(true, None)?,
            Move::Monitor(depth) => self.monitor(false, *depth)?,
            Move::Validate(level) => self.validate(*level)?,
            Move::Notify { post, op } => {
                self.notify(*post, *op, &Plan { ops: vec![*op], on_peer: true, before: self.believed })?
            }
            Move::Action(name) => self.other(name)?,
            Move::Fault(fault) => return self.inject(*fault).map(|()| None),
            Move::Set(name, value) => {
                self.parameters.insert(name.clone(), value.clone());
                self.record(format!("the parameter {name} becomes {value:?}"));
                return Ok(None);
            }
            Move::Unset(name) => {
                self.parameters.remove(name);
                self.record(format!("the parameter {name} is left out"));
                return Ok(None);
            }
        };
        Ok(Some(call))
    }

    /// Makes a move that calls the agent.
    pub fn call(&mut self, made: impl Into<Move>) -> Result<Call> {
        self.make(&made.into())?.context("this move calls no action")
    }

    pub(super) fn record(&mut self, event: impl Into<String>) {
        self.transcript.entries.push(Entry::Event(event.into()));
    }

    /// Records something unusual that `ocfkit run` has no word for.
    pub fn disturb(&mut self, event: impl Into<String>) {
        self.transcript.wordless_from.get_or_insert(self.transcript.entries.len());
        self.ordinary = false;
        self.record(event);
    }

    /// Keeps the calls that follow out of the matrix, since the state is in doubt.
    pub fn set_aside(&mut self) {
        self.ordinary = false;
    }

    /// The promotion score that counts for this node.
    pub fn score(&mut self) -> Result<Option<String>> {
        let attributes = self.stand_ins.attributes(&mut self.sandbox)?;
        Ok(attributes.score(&self.rig.node, &self.instance, self.clone_number).map(String::from))
    }

    /// Runs the user's command that confirms the service, if there is one.
    pub fn serves(&mut self) -> Result<Option<bool>> {
        let Some(command) = &self.rig.settings.serves else { return Ok(None) };
        let outcome = self.rig.shell(&mut self.sandbox, command, self.patience.min(ocf::DEFAULT_TIMEOUT))?;
        Ok(Some(outcome.ending == Ending::Exited(0)))
    }

    fn operate(&mut self, ops: &[Op]) -> Result<Call> {
        let op = ops[0];
        let (plan, done) = match self.plan.take() {
            Some((plan, done)) if ops.len() == 1 && plan.ops.get(done) == Some(&op) => (plan, done),
            _ => (Plan { ops: ops.into(), on_peer: false, before: op.origin() }, 0),
        };
        let announced = &plan.ops[done + 1..];
        let notifies = self.rig.notifies() && !self.is_hanging("notify");
        self.believed = op.origin();
        // An instance is not running yet before its start, and no longer after its stop.
        if notifies && op != Op::Start {
            self.notify(false, op, &plan)?;
        }
        let mut variables = self.variables(op.name());
        if self.rig.notifies() {
            variables.add_lists(&plan, self.rig.mode, &self.instance, self.clone_number, &self.rig.node);
        }
        let stop_follows = announced.contains(&Op::Stop);
        let label = if stop_follows && self.rig.notifies() { "demote, stop announced" } else { op.name() };
        let interrupt = self.interrupt.take();
        let call = self.invoke(op.name(), label, variables, 0, interrupt)?;
        if call.succeeded() {
            self.believed = op.goal();
            self.state = match self.state {
                State::Stopped if stop_follows => State::Stopped,
                State::Failed | State::FailedPromoted if stop_follows => State::Failed,
                _ => op.goal(),
            };
            if notifies && op != Op::Stop {
                self.notify(true, op, &plan)?;
            }
            self.plan = Some((plan, done + 1));
        } else if self.state == op.origin() || call.code().is_none() {
            self.state = if op == Op::Promote { State::FailedPromoted } else { self.state.failed() };
            self.ordinary = false;
        }
        Ok(call)
    }

    fn notify(&mut self, post: bool, op: Op, plan: &Plan) -> Result<Call> {
        let mut variables = self.variables("notify");
        variables.add_lists(plan, self.rig.mode, &self.instance, self.clone_number, &self.rig.node);
        variables.add_notification(post, op);
        let label = format!(
            "notify {}-{}{}",
            if post { "post" } else { "pre" },
            op.name(),
            if plan.on_peer { " of the peer" } else { "" }
        );
        self.invoke("notify", &label, variables, 0, None)
    }

    fn monitor(&mut self, probe: bool, depth: Option<u32>) -> Result<Call> {
        let action = if probe { "probe" } else { "monitor" };
        let mut variables = self.variables(action);
        let promoted = self.believed.is_promoted();
        if !probe {
            let advertised = self.rig.metadata.action("monitor", promoted, depth.unwrap_or(0));
            variables.meta(
                "interval",
                advertised.and_then(|action| action.interval).map_or(10_000, |interval| interval.as_millis()),
            );
            if self.rig.mode == Mode::Promotable && self.believed != State::Stopped {
                variables.meta("role", if promoted { "Promoted" } else { "Unpromoted" });
            }
        }
        depth.inspect(|depth| variables.set("OCF_CHECK_LEVEL", depth));
        let label = depth.map_or(action.into(), |depth| format!("monitor at depth {depth}"));
        let call = self.invoke(action, &label, variables, depth.unwrap_or(0), None)?;
        if let Some(reported) = call.reports().filter(|_| !matches!(self.state, State::Failed | State::FailedPromoted))
        {
            // After a surprise, the state is in doubt.
            self.ordinary &= reported == self.state;
            self.state = reported;
        }
        if probe {
            self.believed = call.reports().unwrap_or(self.state);
        }
        Ok(call)
    }

    /// Only tools call this, and they know of no node or clone.
    fn validate(&mut self, level: Option<u32>) -> Result<Call> {
        let mut variables = self.resource_variables();
        variables.0.remove("LC_ALL");
        let tool = [
            ("HA_debug", "0"),
            ("HA_logfacility", "none"),
            ("PCMK_logfacility", "none"),
            ("PCMK_service", "crm_resource"),
        ];
        tool.into_iter().for_each(|(name, value)| variables.set(name, value));
        level.inspect(|level| variables.set("OCF_CHECK_LEVEL", level));
        let label = level.map_or("validate-all".into(), |level| format!("validate-all at level {level}"));
        self.invoke("validate-all", &label, variables, 0, None)
    }

    fn other(&mut self, action: &str) -> Result<Call> {
        let mut variables = self.variables(action);
        let node = self.rig.node.as_str();
        if let Some((source, target)) = [("migrate_to", (node, PEER)), ("migrate_from", (PEER, node))]
            .iter()
            .find(|(name, _)| *name == action)
            .map(|(_, way)| way)
        {
            variables.meta("migrate_source", source);
            variables.meta("migrate_target", target);
        }
        let call = self.invoke(action, action, variables, 0, None)?;
        if call.succeeded() && action.starts_with("migrate_") {
            self.state = if action == "migrate_to" { State::Stopped } else { State::Running };
            self.believed = self.state;
        }
        Ok(call)
    }

    fn log_path(&self) -> PathBuf {
        self.rig.facts().work_dir.join("log/pacemaker.log")
    }

    fn resource_variables(&self) -> Variables {
        let mut variables = Variables::basic(&self.rig.agent, &self.instance);
        variables.set("OCF_RESKEY_crm_feature_set", FEATURE_SET);
        variables
    }

    fn variables(&self, action: &str) -> Variables {
        let mut variables = self.resource_variables();
        // Outside a sandbox, syslog is the host's.
        variables
            .add_daemon(&self.log_path().to_string_lossy(), if self.rig.facts().confined { "daemon" } else { "none" });
        variables.add_clone(self.rig.mode, self.clone_number, self.rig.notifies());
        variables.meta("on_node", &self.rig.node);
        variables.meta("on_node_uuid", 1);
        if action != "probe" {
            variables.meta("name", action);
        }
        variables
    }

    fn is_hanging(&self, action: &str) -> bool {
        self.rig.hanging.lock().is_ok_and(|hanging| hanging.contains(action))
    }

    fn invoke(
        &mut self,
        action: &str,
        label: &str,
        mut variables: Variables,
        depth: u32,
        interrupt: Option<Interrupt>,
    ) -> Result<Call> {
        if self.is_hanging(action) {
            return Err(CutShort(format!("{action} does not return in time")).into());
        }
        let rig = self.rig;
        let argument = if action == "probe" { "monitor" } else { action };
        let advertised = || rig.metadata.action(argument, self.believed.is_promoted(), depth)?.timeout;
        let chosen = rig.settings.timeouts.get(argument).or(rig.settings.timeouts.get("")).copied();
        let allowed = chosen.or_else(advertised).unwrap_or(ocf::DEFAULT_TIMEOUT);
        let timeout = allowed.min(self.patience);
        variables.meta("timeout", timeout.as_millis());
        for (name, value) in &self.parameters {
            variables.set(&format!("OCF_RESKEY_{name}"), rig.expand(value));
        }
        if let Some(alter) = &self.alter {
            alter(&mut variables);
        }
        rig.settings.env.iter().for_each(|(name, value)| variables.set(name, rig.expand(value)));
        tools::point_at_stand_ins(&mut variables.0, rig.facts());
        self.publish()?;

        let exec = Exec {
            env: variables.0,
            cwd: self.cwd.clone(),
            umask: 0o026,
            keep_bytes: if action == "meta-data" || self.keep_everything {
                crate::metadata::MAX_BYTES / 2
            } else {
                KEPT_BYTES
            },
            spare_children: self.spare_children,
            interrupt,
            ..Exec::new(&rig.agent.path, &[argument], timeout)
        };
        let outcome = self.sandbox.exec(exec)?;
        let cut_short = outcome.ending == Ending::TimedOut && timeout < allowed;
        let left = self.service()?;
        let (touched, log) = self.written()?;
        let call = Call {
            action: action.into(),
            label: label.into(),
            state: self.state,
            believed: self.believed,
            ordinary: self.ordinary && self.parameters == rig.settings.parameters && !cut_short,
            tool_calls: self.stand_ins.new_calls(&mut self.sandbox)?,
            timeout,
            outcome,
            log,
            left,
            touched,
        };
        let mut kept = call.clone();
        if !self.keep_everything {
            (kept.outcome.commands, kept.touched) = Default::default();
        }
        self.transcript.entries.push(Entry::Call(Box::new(kept)));
        if cut_short {
            let (waited, allowed) = (duration::show(timeout), duration::show(allowed));
            return Err(CutShort(format!(
                "ocfkit waited {waited} of the {allowed} that {action} may take; --max-wait lengthens that"
            ))
            .into());
        }
        Ok(call)
    }

    /// Tells the stand-ins what Pacemaker believes.
    fn publish(&mut self) -> Result<()> {
        let rig = self.rig;
        let cluster = Cluster {
            nodes: vec![rig.node.clone(), PEER.into()],
            resource: self.instance.clone(),
            provider: rig.agent.provider.clone(),
            kind: rig.agent.kind.clone(),
            parameters: self.parameters.iter().map(|(name, value)| (name.clone(), rig.expand(value))).collect(),
            mode: rig.mode,
            notify: rig.notifies(),
            state: Some(self.believed),
            failing: self.stand_ins.failing,
        };
        self.stand_ins.publish(&mut self.sandbox, cluster)
    }

    /// Whether ocfkit itself keeps this path.
    pub fn is_ours(&self, path: &str) -> bool {
        let work = &self.rig.facts().work_dir;
        ["log", "cluster", "bin", "dir.kept"].iter().any(|name| Path::new(path).starts_with(work.join(name)))
    }

    /// The paths that changed since the last call, and what the log gained.
    fn written(&mut self) -> Result<(Vec<String>, String)> {
        let now = self.sandbox.files()?;
        let changed =
            now.iter().filter(|(path, stamp)| stamp.kind != Kind::Dir && self.files.get(*path) != Some(stamp));
        let gone = self.files.iter().filter(|(path, _)| !now.contains_key(*path));
        let touched = changed.chain(gone).map(|(path, _)| path.clone()).filter(|path| !self.is_ours(path)).collect();
        let log_path = self.log_path();
        let length = now.get(&*log_path.to_string_lossy()).map_or(0, |stamp| stamp.size);
        let from = self.log_read.max(length.saturating_sub(2 * KEPT_BYTES as u64));
        let log = if length > from { self.sandbox.read(&log_path, from, length - from)? } else { String::new() };
        (self.files, self.log_read) = (now, length);
        Ok((touched, log))
    }
}
