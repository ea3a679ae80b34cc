//! One resource on one machine: makes each move, and keeps the transcript.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ocfkit_findings::{Unjudged, UnjudgedCause};
use ocfkit_mocks::Mock;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, CloneMode, Op, State};
use ocfkit_sandbox::{
    Exec, ExecResult, HostObject, HostObjects, Interrupt, ObjectKind, Process, Termination, Tracing,
};
use ocfkit_source::text::printable;
use ocfkit_stand_ins::StandIns;

use crate::environment::Plan;
use crate::instance::Request;
use crate::library::excuse;
use crate::rig::COMMAND_LIMIT;
use crate::witness::Witness;
use crate::{
    Call, Environment, Fixture, HostState, Instance, LASTING, Machine, ResourceKind, Sabotage,
    Step, Transcript, TranscriptEntry, leaks,
};

const KEPT_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Default)]
pub struct SessionOptions<'a> {
    pub mode: CloneMode,
    pub tracing: Tracing,
    /// The longest wait for one call, unless the user has chosen one.
    pub patience: Option<Duration>,
    /// What a crash takes, if that has been found out.
    pub nature: Option<ResourceKind>,
    /// Actions that are known never to return, so that nobody waits for them again.
    pub hanging: &'a [Action],
    /// Whether the user's set-up is left out.
    pub is_unprepared: bool,
    /// Whether a person is following, whose daemons lose their pipes as in a cluster.
    pub by_hand: bool,
    pub keeps_all_output: bool,
    /// Whether a script runs with line markers, which may change what it does.
    pub follows_lines: bool,
}

/// An action was not called, since it is among those that hang.
#[derive(Debug)]
pub struct ActionHangs(pub Action);

impl std::fmt::Display for ActionHangs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} does not return in time", self.0)
    }
}

type Alteration<'a> = Box<dyn Fn(&mut Environment) + 'a>;

pub struct Session<'a> {
    pub machine: Machine<'a>,
    pub instance: Instance<'a>,
    pub transcript: Transcript,
    pub terms: SessionOptions<'a>,
    /// Alters the variables of every call.
    pub alter: Option<Alteration<'a>>,
    /// Kills the next start, stop, promote or demote midway.
    pub interrupt: Option<Interrupt>,
    /// Stops waiting for a call after this long, without telling the agent.
    pub give_up_after: Option<Duration>,
    /// The last sabotage, if its call never ran into it.
    pub idle_sabotage: Option<Sabotage>,
    pub(super) rig: &'a Fixture,
    witness: Witness,
    /// The node attributes that the user's commands have set.
    foreign_attributes: HostObjects,
    sabotage: Option<Sabotage>,
    pub(super) stand_ins: StandIns,
    has_acted: bool,
}

impl<'a> Session<'a> {
    pub fn open(rig: &'a Fixture, terms: SessionOptions<'a>) -> Result<Self> {
        let terms = SessionOptions {
            patience: rig.settings.max_wait.or(terms.patience),
            ..terms
        };
        // It is the tracer that keeps a mocked command from running.
        let needs_tracer = terms.tracing == Tracing::Off && !rig.settings.mocks.is_empty();
        let mut machine = rig.boot(
            if needs_tracer {
                Tracing::Commands
            } else {
                terms.tracing
            },
            terms.is_unprepared,
        )?;
        if let Some(script) = rig.script().filter(|_| terms.follows_lines) {
            script.put_in_place(&mut machine.sandbox, &rig.agent)?;
            machine.disown_files()?;
        }
        let instance = Instance::new(rig, terms.mode, !terms.is_unprepared);
        let alter = Default::default();
        let interrupt = Default::default();
        let has_acted = Default::default();
        let transcript = Transcript {
            is_unprepared: terms.is_unprepared,
            ..Transcript::default()
        };
        let stand_ins = StandIns::new(rig.facts());
        let (give_up_after, witness, sabotage) = Default::default();
        let mut session = Self {
            machine,
            instance,
            transcript,
            terms,
            alter,
            interrupt,
            give_up_after,
            rig,
            witness,
            foreign_attributes: HostObjects::new(),
            sabotage,
            idle_sabotage: None,
            stand_ins,
            has_acted,
        };
        if terms.by_hand || terms.nature == Some(ResourceKind::KernelState) {
            session.begin_witness(Vec::new())?;
        }
        Ok(session)
    }

    /// Returns what the host holds by now, which is not the agent's. The files at `paths` are watched too.
    pub fn begin_witness(&mut self, paths: Vec<String>) -> Result<&HostObjects> {
        self.witness = Witness::begin(&mut self.machine, paths)?;
        self.foreign_attributes = self.node_attributes()?;
        Ok(self.witness.foreign())
    }

    /// What the agent has added and harmed since the witness began.
    pub fn look(&mut self) -> Result<HostState> {
        let mut sight = self.witness.look(&mut self.machine)?;
        let set = self
            .node_attributes()?
            .into_iter()
            .filter(|it| !self.foreign_attributes.contains(it));
        sight
            .held
            .extend(set.filter(|it| !it.name.starts_with("master-")));
        Ok(sight)
    }

    pub fn expand(&self, text: &str) -> String {
        self.rig.expand(text)
    }

    /// This node's attribute, or else the cluster's property.
    pub fn attribute(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self
            .stand_ins
            .attributes(&mut self.machine.sandbox)?
            .value(&self.rig.node, name)
            .map(String::from))
    }

    /// Those of every node, and the cluster's properties.
    fn node_attributes(&mut self) -> Result<HostObjects> {
        let attributes = self
            .stand_ins
            .attributes(&mut self.machine.sandbox)?
            .statements();
        Ok(attributes
            .map(|(name, value)| HostObject::new(ObjectKind::Attribute, name, value))
            .collect())
    }

    pub fn secrets(&self) -> Secrets {
        self.rig.settings.secrets()
    }

    /// From now on it answers, before any other mock. Returns its number.
    pub fn mock(&mut self, mock: &Mock) -> Result<usize> {
        let before = self.machine.service()?;
        let Machine { sandbox, mocks, .. } = &mut self.machine;
        let like = self.rig.shell(sandbox, "", COMMAND_LIMIT);
        let number = mocks.next_number();
        mocks.add(sandbox, std::slice::from_ref(mock), &like)?;
        self.rig.mocked.note_mock(mock);
        self.disturb(format!("a mock answers for {}", mock.name()));
        self.disown(&before).map(|()| number)
    }

    /// Makes a move, and returns the call at its centre if it has one.
    pub fn make(&mut self, made: &Step) -> Result<Option<Call>> {
        self.transcript
            .moves
            .push((self.transcript.entries.len(), made.clone()));
        let Some(sabotage) = self.sabotage.take() else {
            return self.carry_out(made);
        };
        let cover = sabotage.apply(&mut self.machine)?;
        let call = self.carry_out(made);
        let was_idle = call
            .iter()
            .flatten()
            .map(|call| cover.was_idle(&mut self.machine, &sabotage, &call.mock_uses))
            .next();
        self.idle_sabotage = matches!(was_idle, Some(Ok(true))).then_some(sabotage);
        cover.lift(&mut self.machine).and(call)
    }

    fn carry_out(&mut self, made: &Step) -> Result<Option<Call>> {
        let request = match made {
            Step::Shell(command) => {
                let outcome = self.change_world(command, Exec::ours)?;
                return self
                    .rig
                    .require("the command", command, &outcome)
                    .map(|()| None);
            }
            Step::Sabotage(sabotage) => {
                ensure!(
                    self.rig.facts().confined,
                    "a command can be made to go wrong only in the sandbox"
                );
                (self.sabotage, self.instance.ordinary) = (Some(sabotage.clone()), false);
                self.record(format!(
                    "in the next step, `{}` {}",
                    sabotage.command(),
                    sabotage.mishap.phrase()
                ));
                return Ok(None);
            }
            Step::Ops(ops) => return self.operate(ops).map(Some),
            Step::Fault(fault) => return self.inject(*fault).map(|()| None),
            Step::Disk(number, fault) => return self.spoil_disk(*number, *fault).map(|()| None),
            Step::Probe => self.instance.single(&Action::Probe, None),
            Step::Monitor(depth) => self.instance.single(&Action::Monitor, *depth),
            Step::Validate(level) => self.instance.single(&Action::ValidateAll, *level),
            Step::Action(action) => self.instance.single(action, None),
            Step::Notify { post, op } => {
                let plan = Plan {
                    ops: vec![*op],
                    on_peer: true,
                    before: self.instance.believed,
                };
                self.instance.notification(*post, *op, &plan)
            }
            Step::Set(name, value) => {
                self.instance.parameters.insert(name.clone(), value.clone());
                self.record(format!("the parameter {name} becomes {value:?}"));
                return Ok(None);
            }
            Step::Unset(name) => {
                self.instance.parameters.remove(name);
                self.record(format!("the parameter {name} is left out"));
                return Ok(None);
            }
        };
        self.invoke(request, None)
            .inspect(|call| self.instance.answered(call))
            .map(Some)
    }

    /// Makes a move that calls the agent.
    pub fn call(&mut self, made: impl Into<Step>) -> Result<Call> {
        self.make(&made.into())?
            .context("this move calls no action")
    }

    /// Whether monitor comes to report the state, for an agent that returns before its work is done.
    pub fn comes_to(&mut self, wanted: State) -> Result<bool> {
        self.eventually(|session| Ok(session.call(Action::Monitor)?.reports() == Some(wanted)))
    }

    pub fn eventually(&mut self, holds: impl Fn(&mut Self) -> Result<bool>) -> Result<bool> {
        let began = Instant::now();
        let mut paused = Duration::ZERO;
        let mut pause = Duration::from_millis(50);
        while !holds(self)? {
            // An emulated question takes much of the time that the service needs to get ready.
            if pause
                + if self.rig.facts().is_emulated {
                    paused
                } else {
                    began.elapsed()
                }
                > LASTING
            {
                return Ok(false);
            }
            std::thread::sleep(pause);
            (paused, pause) = (paused + pause, (pause * 2).min(Duration::from_secs(1)));
        }
        Ok(true)
    }

    pub(super) fn record(&mut self, event: impl Into<String>) {
        self.transcript
            .entries
            .push(TranscriptEntry::Event(event.into()));
    }

    /// Records something unusual that `ocfkit run` has no word for.
    pub fn disturb(&mut self, event: impl Into<String>) {
        self.transcript
            .wordless_from
            .get_or_insert(self.transcript.entries.len());
        self.instance.ordinary = false;
        self.record(event);
    }

    /// The promotion score that counts for this node.
    pub fn score(&mut self) -> Result<Option<String>> {
        let attributes = self.stand_ins.attributes(&mut self.machine.sandbox)?;
        Ok(attributes
            .score(
                &self.rig.node,
                &self.instance.name,
                self.instance.clone_number,
            )
            .map(String::from))
    }

    /// Whether the user's command, if there is one, agrees that the service serves or that it does not.
    pub fn serves_if(&mut self, should_serve: bool) -> Result<bool> {
        let Some(command) = &self.rig.settings.serves else {
            return Ok(true);
        };
        let limit = self
            .terms
            .patience
            .unwrap_or(Duration::MAX)
            .min(ocfkit_ocf::DEFAULT_TIMEOUT);
        let outcome = self.shell(command, |exec| Exec {
            timeout: limit,
            ..exec
        })?;
        match outcome.ending {
            Termination::Exited(code) if !matches!(code, 126 | 127) => {
                Ok((code == 0) == should_serve)
            }
            // A client may well wait for a service that has gone.
            Termination::TimedOut if !should_serve => Ok(true),
            _ => Err(self
                .rig
                .complaint("the --serves command", command, &outcome)
                .into()),
        }
    }

    /// Runs the user's command that stores a value. The inner error is a refusal.
    pub fn write(&mut self, value: u32) -> Result<Result<(), String>> {
        Ok(self
            .ask(
                "the --write command",
                self.rig.settings.write.as_deref(),
                Some(value),
            )?
            .map(drop))
    }

    pub fn read(&mut self) -> Result<Result<Vec<u32>, String>> {
        self.ask(
            "the --read command",
            self.rig.settings.read.as_deref(),
            None,
        )
    }

    fn ask(
        &mut self,
        what: &str,
        command: Option<&str>,
        value: Option<u32>,
    ) -> Result<Result<Vec<u32>, String>> {
        let command = command.with_context(|| format!("{what} is not given"))?;
        let outcome = self.shell(command, |mut exec| {
            exec.env
                .extend(value.map(|value| ("VALUE".into(), value.to_string())));
            Exec {
                timeout: ocfkit_ocf::DEFAULT_TIMEOUT,
                keep_bytes: 4 << 20,
                ..exec
            }
        })?;
        match outcome.ending {
            Termination::Exited(0) => Ok(Ok(
                ocfkit_source::text::numbers(&outcome.printed()).collect()
            )),
            Termination::Exited(126 | 127) => {
                Err(self.rig.complaint(what, command, &outcome).into())
            }
            _ => Ok(Err(self.rig.complaint(what, command, &outcome).reason)),
        }
    }

    /// Runs a shell command beside the agent, with the cluster as the agent sees it.
    pub(super) fn shell(
        &mut self,
        command: &str,
        adapt: impl FnOnce(Exec) -> Exec,
    ) -> Result<ExecResult> {
        let Machine { sandbox, mocks, .. } = &mut self.machine;
        self.stand_ins.publish(sandbox, self.instance.cluster())?;
        let exec = adapt(self.rig.shell(sandbox, command, COMMAND_LIMIT));
        let outcome = sandbox.exec(exec)?;
        // These would be taken for the next call's.
        self.stand_ins.new_calls(sandbox)?;
        mocks.new_uses(sandbox)?;
        past_mock(&outcome).map_or(Ok(outcome), |why| Err(why.into()))
    }

    /// Runs one whose effects are not the agent's.
    pub fn change_world(
        &mut self,
        command: &str,
        adapt: impl FnOnce(Exec) -> Exec,
    ) -> Result<ExecResult> {
        let before = self.machine.service()?;
        let attributes = self.node_attributes()?;
        self.instance.ordinary = false;
        let named = |(name, value): (&String, &String)| {
            (format!("OCF_RESKEY_{name}"), self.rig.expand(value))
        };
        let [old, new] = [&self.rig.settings.parameters, &self.instance.parameters]
            .map(|it| Vec::from_iter(it.iter().map(named)));
        let outcome = self.shell(command, |mut exec| {
            exec.env
                .retain(|name, _| old.iter().all(|it| it.0 != *name));
            exec.env.extend(new);
            adapt(exec)
        })?;
        let said = if self.terms.by_hand {
            format!("\n{}{}", outcome.printed(), outcome.stderr)
        } else {
            String::new()
        };
        self.record(format!(
            "$ {command}{}",
            said.trim_end().replace('\n', "\n  | ")
        ));
        let set = self
            .node_attributes()?
            .into_iter()
            .filter(|it| !attributes.contains(it));
        self.foreign_attributes.extend(set);
        self.disown(&before).map(|()| outcome)
    }

    pub(super) fn disown(&mut self, before: &[Process]) -> Result<()> {
        let started = self
            .machine
            .news()
            .and_then(|_| self.machine.estrange(before))?;
        self.witness.excuse(&mut self.machine, started)
    }

    fn operate(&mut self, ops: &[Op]) -> Result<Call> {
        let op = ops[0];
        let (plan, done) = self.instance.plan(ops);
        let announces =
            self.instance.is_notified() && !self.terms.hanging.contains(&Action::Notify);
        // An instance is not running yet before its start, and no longer after its stop.
        if announces && op != Op::Start {
            self.invoke(self.instance.notification(false, op, &plan), None)?;
        }
        let interrupt = self.interrupt.take();
        let call = self.invoke(self.instance.operation(&plan, done), interrupt)?;
        self.instance.operated(&plan, done, &call);
        if announces && op != Op::Stop && call.succeeded() {
            self.invoke(self.instance.notification(true, op, &plan), None)?;
        }
        Ok(call)
    }

    pub(super) fn invoke(
        &mut self,
        request: Request,
        interrupt: Option<Interrupt>,
    ) -> Result<Call> {
        let Request {
            action,
            label,
            mut variables,
            depth,
        } = request;
        let rig = self.rig;
        ensure!(!self.terms.hanging.contains(&action), ActionHangs(action));
        let advertised = || {
            rig.metadata
                .action(&action, self.instance.believed.is_promoted(), depth)?
                .timeout
        };
        let allowed = rig
            .settings
            .timeout(&action)
            .or_else(advertised)
            .unwrap_or(ocfkit_ocf::DEFAULT_TIMEOUT);
        let timeout = allowed.min(self.terms.patience.unwrap_or(allowed));
        variables.meta("timeout", timeout.as_millis());
        let timeout = timeout.min(self.give_up_after.unwrap_or(timeout));
        for (name, value) in &self.instance.parameters {
            variables.set(&format!("OCF_RESKEY_{name}"), rig.expand(value));
        }
        self.alter.iter().for_each(|alter| alter(&mut variables));
        rig.settings
            .env
            .iter()
            .for_each(|(name, value)| variables.set(name, rig.expand(value)));
        ocfkit_stand_ins::point_at_stand_ins(&mut variables.0, rig.facts());
        let script = rig.script().filter(|_| self.terms.follows_lines);
        script.inspect(|script| script.attach(&mut variables.0));
        self.stand_ins
            .publish(&mut self.machine.sandbox, self.instance.cluster())?;

        let keeps_all = action == Action::MetaData || self.terms.keeps_all_output;
        let began = Instant::now();
        let mut outcome = self.machine.sandbox.exec(Exec {
            env: variables.0,
            cwd: self.machine.cwd.clone(),
            umask: 0o026,
            keep_bytes: if keeps_all {
                ocfkit_ocf::metadata::MAX_BYTES / 2
            } else {
                KEPT_BYTES
            },
            spare_children: !self.terms.by_hand,
            interrupt,
            ..Exec::new(&rig.agent.path, &[action.as_sent().name()], timeout)
        })?;
        if script.is_none() {
            rig.time_in_calls
                .fetch_add(began.elapsed().as_micros() as u64, Ordering::Relaxed);
        }
        outcome.stderr = rig.agent.unstage(&outcome.stderr);
        let is_help = action == Action::MetaData;
        let trail =
            script.map(|script| script.collect(&mut self.machine.sandbox, &outcome, is_help));
        let trail = trail.transpose()?.unwrap_or_default();
        let mock_uses = self.machine.mocks.new_uses(&mut self.machine.sandbox)?;
        rig.mocked.note_uses(&mock_uses);
        rig.mocked.note_commands(&outcome);
        self.has_acted |= action != Action::Probe;
        let excuse = past_mock(&outcome).or(excuse(&action, &outcome, timeout, allowed));
        self.instance.ordinary &=
            self.instance.parameters == rig.settings.parameters && excuse.is_none();
        let Instance {
            state,
            believed,
            ordinary,
            ..
        } = self.instance;
        let left = self.machine.service()?;
        let defaults = rig
            .metadata
            .parameters
            .iter()
            .filter_map(|parameter| parameter.default.as_ref());
        let words = self
            .instance
            .parameters
            .values()
            .chain(defaults)
            .flat_map(|it| it.split(|c: char| !c.is_ascii_digit()));
        let given = words
            .filter_map(|word| word.parse().ok())
            .filter(|it| outcome.pids.contains(it))
            .collect();
        let (touched, log) = self.machine.news()?;
        let tool_calls = self.stand_ins.new_calls(&mut self.machine.sandbox)?;
        let mut call = Call {
            action,
            label,
            state,
            believed,
            ordinary,
            pacemaker: rig.settings.pacemaker(),
            timeout,
            outcome,
            log,
            tool_calls,
            mock_uses,
            trail,
            left,
            touched,
            given,
            leaks: Vec::new(),
        };
        call.leaks = leaks::of(&call, &self.instance.parameters, &mut self.machine.sandbox)?;
        let excuse = excuse.or_else(|| call.beyond_stand_ins().filter(|_| !self.terms.by_hand));
        let mut kept = call.clone();
        if !self.terms.by_hand {
            kept.outcome.drop_trace();
            (kept.touched, kept.trail.visits) = Default::default();
        }
        self.transcript
            .entries
            .push(TranscriptEntry::Call(Box::new(kept)));
        excuse.map_or(Ok(call), |excuse| Err(excuse.into()))
    }
}

/// Why an outcome says nothing, if a real command was about to run in the place of its mock.
fn past_mock(outcome: &ExecResult) -> Option<Unjudged> {
    let program = printable(outcome.barred.first()?);
    let reason = format!(
        "{program} was called past its mock, and kept from running; mock that path, in the sandbox"
    );
    Some(UnjudgedCause::Settings.because(reason))
}

impl Drop for Session<'_> {
    /// Outside a sandbox, stops the resource, since not all of it may be processes and scratch files.
    fn drop(&mut self) {
        if !self.rig.facts().confined && self.has_acted && !self.terms.by_hand {
            (self.alter, self.interrupt, self.stand_ins.failing) = (None, None, false);
            if self.instance.state.is_promoted() {
                let _ = self.call(Step::Ops(vec![Op::Demote, Op::Stop]));
            }
            let _ = self.call(Op::Stop);
        }
    }
}
