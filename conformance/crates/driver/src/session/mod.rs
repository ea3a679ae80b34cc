//! One case: a resource on a fresh machine, the steps that are run on it, and their transcript.

mod faults;
mod invoke;
mod observe;
mod options;
mod reuse;
mod steps;
mod user_commands;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use log::debug;
use ocfkit_ocf::Op;
use ocfkit_ocf::secrets::{Secrets, secrets_in};
use ocfkit_sandbox::{HostObjects, Interrupt, Tracing};
use ocfkit_stand_ins::StandIns;

pub use self::options::{ActionHangs, SessionOptions};
use crate::environment::Environment;
use crate::fixture::{Fixture, SandboxFeatures};
use crate::instance::Instance;
use crate::machine::Machine;
use crate::sabotage::Sabotage;
use crate::step::Step;
use crate::transcript::{Transcript, TranscriptEntry};
use crate::witness::Witness;

static NEXT_CASE_NUMBER: AtomicU64 = AtomicU64::new(1);

type EnvironmentEdit<'a> = Box<dyn Fn(&mut Environment) + 'a>;

/// One resource on one fresh machine. The manual calls this a case.
pub struct Session<'a> {
    pub machine: Machine,
    pub instance: Instance<'a>,
    pub transcript: Transcript,
    pub options: SessionOptions<'a>,
    /// Alters the variables of every call.
    pub edit_environment: Option<EnvironmentEdit<'a>>,
    /// Kills the next start, stop, promote or demote midway.
    pub interrupt: Option<Interrupt>,
    /// Stops waiting for a call after this long, without telling the agent.
    pub give_up_after: Option<Duration>,
    /// The same, but only the time in which nothing has work to do counts.
    pub max_idle: Option<Duration>,
    /// The last sabotage, if the call under it never ran the command.
    pub untriggered_sabotage: Option<Sabotage>,
    fixture: &'a Fixture,
    /// The resources that steps have turned away from.
    other_instances: Vec<Instance<'a>>,
    witness: Witness,
    /// The node attributes that the user's commands have set.
    foreign_attributes: HostObjects,
    /// What goes wrong during the next step.
    pending_sabotage: Option<Sabotage>,
    stand_ins: StandIns,
    /// Whether the agent was called for anything but a probe.
    has_acted: bool,
    /// Tells the lines of parallel cases apart in the debug log.
    case_number: u64,
    opened_at: Instant,
}

impl<'a> Session<'a> {
    pub fn open(fixture: &'a Fixture, options: SessionOptions<'a>) -> Result<Self> {
        let machine = boot_machine(fixture, &options)?;
        let mut session = Self::on_machine(fixture, options, machine);
        if options.has_witness() {
            session.begin_witness(Vec::new())?;
        }
        Ok(session)
    }

    fn on_machine(fixture: &'a Fixture, mut options: SessionOptions<'a>, machine: Machine) -> Self {
        let case_number = NEXT_CASE_NUMBER.fetch_add(1, Ordering::Relaxed);
        debug!("case {case_number}: opens for {}", fixture.agent.name());
        options.max_wait = fixture.settings.max_wait.or(options.max_wait);
        let mut instance = Instance::new(fixture, options.mode);
        instance.is_ordinary = !options.skips_setup;
        let transcript = Transcript {
            skips_setup: options.skips_setup,
            has_markers: options.follows_lines && fixture.script().is_some(),
            has_fast_clock: machine.sandbox.skips_time(),
            ..Transcript::default()
        };
        Self {
            machine,
            instance,
            transcript,
            options,
            edit_environment: None,
            interrupt: None,
            give_up_after: None,
            max_idle: None,
            untriggered_sabotage: None,
            fixture,
            other_instances: Vec::new(),
            witness: Witness::default(),
            foreign_attributes: HostObjects::new(),
            pending_sabotage: None,
            stand_ins: StandIns::new(fixture.facts()),
            has_acted: false,
            case_number,
            opened_at: Instant::now(),
        }
    }

    /// Fills in placeholders such as `{dir}`.
    pub fn expand(&self, text: &str) -> String {
        self.fixture.expand(text)
    }

    pub fn secrets(&self) -> Secrets {
        self.fixture.settings.secrets()
    }

    fn record_event(&mut self, event: impl Into<String>) {
        let entry = TranscriptEntry::Event(event.into());
        self.transcript.entries.push(entry);
    }

    /// Records something unusual that no step of `ocfkit run` can repeat.
    pub fn record_unrepeatable(&mut self, event: impl Into<String>) {
        let index = self.transcript.entries.len();
        self.transcript.unrepeatable_from.get_or_insert(index);
        self.instance.is_ordinary = false;
        self.record_event(event);
    }

    /// Stops the resource as well as that goes, with no fault in the way.
    fn stop_leftover_resource(&mut self) {
        self.edit_environment = None;
        self.interrupt = None;
        self.stand_ins.failing = false;
        if self.instance.state.is_promoted() {
            let _ = self.call(Step::Ops(vec![Op::Demote, Op::Stop]));
        }
        let _ = self.call(Op::Stop);
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // Outside a sandbox, the resource may be more than processes and scratch files.
        if !self.fixture.facts().confined && self.has_acted && !self.options.is_manual {
            self.stop_leftover_resource();
        }
        debug!(
            "case {}: ends after {} ms",
            self.case_number,
            self.opened_at.elapsed().as_millis()
        );
    }
}

fn boot_machine(fixture: &Fixture, options: &SessionOptions) -> Result<Machine> {
    let mut tracing = options.tracing;
    // The tracer keeps a mocked command from running, and sees a secret on a command line.
    let settings = &fixture.settings;
    let has_secret = settings
        .parameters
        .iter()
        .any(|(name, value)| !secrets_in(name, value).is_empty());
    if tracing == Tracing::Off && (has_secret || !settings.mocks.is_empty()) {
        tracing = Tracing::Commands;
    }
    // These kinds of tracing look for the sleeps themselves.
    let watches_sleeps = matches!(tracing, Tracing::CommandsAndPauses | Tracing::Usage);
    let features = SandboxFeatures {
        tracing,
        skips_time: options.skips_time && !watches_sleeps,
    };
    let mut machine = if options.skips_setup {
        fixture.boot_machine_without_setup(features)?
    } else {
        fixture.boot_machine(features)?
    };
    if options.follows_lines
        && let Some(script) = fixture.script()
    {
        script.activate(&mut machine.sandbox, &fixture.agent)?;
        machine.disown_files()?;
    }
    Ok(machine)
}
