//! What an agent can know about the call that it serves.
//!
//! The modules for commands, the log, the cluster, scores and transitions each add their methods to
//! [`Context`].

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::action::Action;
use crate::backend::{Cancellation, ClusterBackend, CommandBackend, LogBackend, Shared};
use crate::trace::{Trace, TraceRequest};
use crate::value::parse_boolean;
use crate::{Error, Result, files, sys};

const PARAMETER_PREFIX: &str = "OCF_RESKEY_";
const META_PREFIX: &str = "OCF_RESKEY_CRM_meta_";
/// Pacemaker passes this like a parameter, though it is none.
pub(crate) const FEATURE_SET_VARIABLE: &str = "OCF_RESKEY_crm_feature_set";

/// Parameters by name, as the cluster gives them.
pub(crate) type RawParameters = BTreeMap<String, String>;

/// How the agent was called.
#[derive(Clone)]
pub(crate) struct Invocation {
    pub agent_name: &'static str,
    pub action_name: String,
    /// The `OCF_` and `HA_` variables of the environment.
    pub variables: BTreeMap<String, String>,
    /// It applies if the cluster gives no timeout.
    pub advertised_timeout: Duration,
    pub cluster: ClusterBackend,
    pub commands: CommandBackend,
    pub log: LogBackend,
}

/// What all contexts of one call have in common. They differ only in their deadlines.
struct Call {
    invocation: Invocation,
    action: Action,
    host_name: OnceLock<String>,
    trace: OnceLock<Trace>,
    /// Names and values, for standard output.
    printed_facts: Shared<Vec<(String, String)>>,
    has_secret_file: AtomicBool,
    cancellation: Cancellation,
}

/// The call in progress, and the way to the cluster, to commands and to the log.
#[derive(Clone)]
pub struct Context {
    call: Arc<Call>,
    deadline: Instant,
}

/// How the clone that this instance belongs to is configured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CloneFacts {
    /// The instance's number. It is not tied to a node, and can change.
    pub number: u32,
    /// How many instances there may be.
    pub max: u32,
    /// How many may be promoted; `None` if the clone is not promotable.
    pub promoted_max: Option<u32>,
    /// Whether instances are notified, and get the [`Transition`](crate::Transition).
    pub notify: bool,
    /// Whether the instances differ from each other.
    pub globally_unique: bool,
}

impl Context {
    pub(crate) fn new(invocation: Invocation) -> Self {
        let started_at = Instant::now();
        let call = Call {
            action: Action::from_name(&invocation.action_name),
            invocation,
            host_name: OnceLock::new(),
            trace: OnceLock::new(),
            printed_facts: Shared::default(),
            has_secret_file: AtomicBool::new(false),
            cancellation: Cancellation::default(),
        };
        let mut cx = Self {
            call: Arc::new(call),
            deadline: started_at,
        };
        let timeout = cx.timeout();
        let margin = (timeout / 10).min(Duration::from_secs(1));
        cx.deadline = started_at + timeout - margin;
        cx
    }

    /// After this long Pacemaker kills the agent.
    fn timeout(&self) -> Duration {
        match self.meta_number("timeout") {
            None | Some(0) => self.call.invocation.advertised_timeout,
            Some(milliseconds) => Duration::from_millis(milliseconds.into()),
        }
    }

    /// An environment variable, trimmed. An empty one counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.call.invocation.variables.get(name)?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// One of Pacemaker's `CRM_meta_` variables.
    pub(crate) fn meta(&self, name: &str) -> Option<&str> {
        self.variable(&format!("{META_PREFIX}{name}"))
    }

    /// The names of those variables, empty ones included.
    pub(crate) fn meta_names(&self) -> impl Iterator<Item = &str> {
        let names = self.call.invocation.variables.keys();
        names.filter_map(|name| name.strip_prefix(META_PREFIX))
    }

    fn meta_number(&self, name: &str) -> Option<u32> {
        self.meta(name)?.parse().ok()
    }

    fn meta_flag(&self, name: &str) -> bool {
        self.meta(name).and_then(parse_boolean).unwrap_or(false)
    }

    pub(crate) fn parameters(&self) -> RawParameters {
        let mut parameters = RawParameters::new();
        for (variable, value) in &self.call.invocation.variables {
            let is_from_pacemaker =
                variable.starts_with(META_PREFIX) || variable == FEATURE_SET_VARIABLE;
            if !is_from_pacemaker && let Some(name) = variable.strip_prefix(PARAMETER_PREFIX) {
                parameters.insert(name.into(), value.clone());
            }
        }
        parameters
    }

    pub(crate) fn invocation(&self) -> &Invocation {
        &self.call.invocation
    }

    pub(crate) fn cancellation(&self) -> Cancellation {
        self.call.cancellation.clone()
    }

    pub(crate) fn agent_name(&self) -> &'static str {
        self.call.invocation.agent_name
    }

    pub(crate) fn action(&self) -> Action {
        self.call.action
    }

    pub(crate) fn action_name(&self) -> &str {
        &self.call.invocation.action_name
    }

    pub(crate) fn cluster_backend(&self) -> &ClusterBackend {
        &self.call.invocation.cluster
    }

    pub(crate) fn log_backend(&self) -> &LogBackend {
        &self.call.invocation.log
    }

    pub(crate) fn command_backend(&self) -> &CommandBackend {
        &self.call.invocation.commands
    }

    pub(crate) fn printed_facts(&self) -> &Shared<Vec<(String, String)>> {
        &self.call.printed_facts
    }

    pub(crate) fn note_secret_file(&self) {
        self.call.has_secret_file.store(true, Ordering::Relaxed);
    }

    /// Whether this call has written one.
    pub(crate) fn has_secret_file(&self) -> bool {
        self.call.has_secret_file.load(Ordering::Relaxed)
    }

    /// Opens the trace, if one is wanted, and notes the call in it.
    pub(crate) fn begin_trace(&self, secrets: impl FnOnce() -> Vec<String>) {
        let request = TraceRequest {
            switch: self
                .variable("OCF_TRACE_RA")
                .or(self.variable("OCF_RESKEY_trace_ra")),
            file: self
                .variable("OCF_TRACE_FILE")
                .or(self.variable("OCF_RESKEY_trace_file")),
            dir: self.variable("OCF_RESKEY_trace_dir"),
            agent: self.agent_name(),
            instance: self.instance(),
            action: self.action_name(),
        };
        let Some(path) = request.path() else {
            return;
        };
        let trace = match Trace::open(&path, secrets()) {
            Ok(trace) => self.call.trace.get_or_init(|| trace),
            Err(error) => return self.warn(format!("cannot trace to {}: {error}", path.display())),
        };
        trace.write(&format_args!(
            "{} {}",
            self.agent_name(),
            self.action_name()
        ));
        for (name, value) in &self.call.invocation.variables {
            // On standard error, its value would pass for an exit reason.
            if name != "OCF_EXIT_REASON_PREFIX" {
                trace.write(&format_args!("{name}={value}"));
            }
        }
    }

    pub(crate) fn open_trace(&self) -> Option<&Trace> {
        self.call.trace.get()
    }

    /// Adds an entry to the trace, if there is one.
    pub(crate) fn trace(&self, message: impl Display) {
        if let Some(trace) = self.open_trace() {
            trace.write(&message);
        }
    }

    /// The resource's name.
    pub fn instance(&self) -> &str {
        self.variable("OCF_RESOURCE_INSTANCE").unwrap_or("default")
    }

    /// This node's name in the cluster. Outside a cluster it is the host name.
    pub fn node(&self) -> &str {
        self.meta("on_node")
            .unwrap_or_else(|| self.call.host_name.get_or_init(sys::host_name))
    }

    /// When the work must be done: a little before Pacemaker kills the agent.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The time until the deadline.
    pub fn remaining(&self) -> Duration {
        if self.call.cancellation.is_cancelled() {
            return Duration::ZERO;
        }
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The same context with a deadline at most `limit` from now.
    pub fn within(&self, limit: Duration) -> Self {
        self.with_new_timeout(limit.min(self.remaining()))
    }

    /// The same context with a deadline that may also be later.
    pub(crate) fn with_new_timeout(&self, timeout: Duration) -> Self {
        Self {
            call: Arc::clone(&self.call),
            deadline: Instant::now() + timeout,
        }
    }

    /// The same context with half of the time that is left.
    pub(crate) fn with_half_the_time(&self) -> Self {
        self.within(self.remaining() / 2)
    }

    /// Whether this is a one-off monitor, with which the cluster finds out where the resource is.
    pub fn is_probe(&self) -> bool {
        self.action() == Action::Monitor && self.meta_number("interval").unwrap_or(0) == 0
    }

    /// Whether this is a recurring monitor, rather than an observation for some other purpose.
    pub fn is_recurring(&self) -> bool {
        self.action() == Action::Monitor && !self.is_probe()
    }

    /// Whether this is the recurring monitor of an instance that the cluster takes to be promoted.
    pub fn expects_promoted(&self) -> bool {
        let role = self.meta("role").unwrap_or_default();
        let is_promoted =
            role.eq_ignore_ascii_case("Promoted") || role.eq_ignore_ascii_case("Master");
        self.is_recurring() && is_promoted
    }

    /// Whether a person or a tool is asking for validation, so that slow checks and advice are
    /// welcome.
    pub fn is_validation(&self) -> bool {
        self.action() == Action::ValidateAll
    }

    /// How thorough the check should be: the monitor's depth, usually 0, 10 or 20.
    pub fn check_level(&self) -> u32 {
        self.variable("OCF_CHECK_LEVEL")
            .or(self.variable("OCF_RESKEY_OCF_CHECK_LEVEL"))
            .and_then(|level| level.parse().ok())
            .unwrap_or(0)
    }

    /// The facts of the clone. `None` for a plain resource, and in validate-all.
    pub fn clone_facts(&self) -> Option<CloneFacts> {
        Some(CloneFacts {
            max: self.meta_number("clone_max")?,
            number: self.meta_number("clone").unwrap_or(0),
            promoted_max: self
                .meta_number("promoted_max")
                .or(self.meta_number("master_max")),
            notify: self.meta_flag("notify"),
            globally_unique: self.meta_flag("globally_unique"),
        })
    }

    /// The source and the target node of a migration.
    pub fn migration(&self) -> Option<(&str, &str)> {
        self.meta("migrate_source").zip(self.meta("migrate_target"))
    }

    fn state_path(&self) -> PathBuf {
        let name = format!("{}-{}", self.agent_name(), self.instance()).replace('/', "_");
        let dir = self.variable("HA_RSCTMP").unwrap_or("/run/resource-agents");
        Path::new(dir).join(name)
    }

    /// A file that the SDK keeps for this resource.
    pub(crate) fn sdk_file(&self, purpose: &str) -> PathBuf {
        files::add_extension(&self.state_path(), purpose)
    }

    /// A directory of this resource's own, which is created if need be. A reboot empties it.
    pub fn state_dir(&self) -> Result<PathBuf> {
        let dir = self.state_path();
        match std::fs::create_dir_all(&dir) {
            Ok(()) => Ok(dir),
            // These only need to see that nothing is there, and a failed stop would fence the node.
            Err(_) if self.is_probe() || self.stop_follows() => Ok(dir),
            Err(error) => Err(Error::host(format!(
                "cannot create {}: {error}",
                dir.display()
            ))),
        }
    }

    /// Asks `condition` until it holds, more slowly as time passes. Its error ends the wait.
    ///
    /// At the deadline the error reads "timed out waiting for " and then `what`.
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result {
        let started_at = Instant::now();
        while !condition()? {
            if self.remaining().is_zero() {
                return Err(Error::timeout(format!("timed out waiting for {what}")));
            }
            let pause = (started_at.elapsed() / 8)
                .clamp(Duration::from_millis(1), Duration::from_millis(250));
            std::thread::sleep(pause.min(self.remaining()));
        }
        Ok(())
    }
}
