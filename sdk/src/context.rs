//! What an agent can know about the call that it serves.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::log::{self, Severity};
use crate::parameters::Given;
use crate::value::boolean;
use crate::{Command, Error, Notification, Operation, Result, Transition, cluster, sys};

const PARAMETER: &str = "OCF_RESKEY_";
const META: &str = "OCF_RESKEY_CRM_meta_";

struct Shared {
    agent: &'static str,
    action: String,
    variables: BTreeMap<String, String>,
    host_name: OnceLock<String>,
    cluster: cluster::Backend,
    log: log::Sink,
}

/// The call in progress, and the way to the cluster, to commands and to the log.
#[derive(Clone)]
pub struct Context {
    shared: Arc<Shared>,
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
    /// Whether instances are notified, and get the [`Transition`].
    pub notify: bool,
    /// Whether the instances differ from each other.
    pub globally_unique: bool,
}

impl Context {
    pub(crate) fn new(
        agent: &'static str,
        action: &str,
        variables: BTreeMap<String, String>,
        advertised: Duration,
        cluster: cluster::Backend,
        log: log::Sink,
    ) -> Self {
        let began = Instant::now();
        let cx = Self {
            shared: Arc::new(Shared {
                agent,
                action: action.into(),
                variables,
                host_name: OnceLock::new(),
                cluster,
                log,
            }),
            deadline: began,
        };
        let timeout = cx
            .number("timeout")
            .filter(|&time| time > 0)
            .map_or(advertised, |time| Duration::from_millis(time.into()));
        Self {
            deadline: began + timeout - (timeout / 10).min(Duration::from_secs(1)),
            ..cx
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.shared
            .variables
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub(crate) fn meta(&self, name: &str) -> Option<&str> {
        self.variable(&format!("{META}{name}"))
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.meta(name)?.parse().ok()
    }

    pub(crate) fn parameters(&self) -> Given {
        let own =
            self.shared.variables.iter().filter(|(name, _)| {
                !name.starts_with(META) && *name != "OCF_RESKEY_crm_feature_set"
            });
        own.filter_map(|(name, value)| Some((name.strip_prefix(PARAMETER)?.into(), value.clone())))
            .collect()
    }

    pub(crate) fn action(&self) -> &str {
        &self.shared.action
    }

    pub(crate) fn backend(&self) -> &cluster::Backend {
        &self.shared.cluster
    }

    /// The resource's name.
    pub fn instance(&self) -> &str {
        self.variable("OCF_RESOURCE_INSTANCE").unwrap_or("default")
    }

    /// This node's name in the cluster. Outside a cluster it is the host name.
    pub fn node(&self) -> &str {
        self.meta("on_node")
            .unwrap_or_else(|| self.shared.host_name.get_or_init(sys::host_name))
    }

    /// When the work must be done: a little before Pacemaker kills the agent.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The time until the deadline.
    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The same context with a deadline at most `limit` from now.
    pub fn within(&self, limit: Duration) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            deadline: Instant::now() + limit.min(self.remaining()),
        }
    }

    /// Whether this is a one-off monitor, with which the cluster finds out where the resource is.
    pub fn is_probe(&self) -> bool {
        self.action() == "monitor" && self.number("interval").unwrap_or(0) == 0
    }

    /// Whether this is a recurring monitor, rather than an observation for some other purpose.
    pub fn is_recurring(&self) -> bool {
        self.action() == "monitor" && !self.is_probe()
    }

    /// Whether this is the recurring monitor of an instance that the cluster takes to be promoted.
    pub fn expects_promoted(&self) -> bool {
        let is_promoted = |role: &str| {
            ["Promoted", "Master"]
                .iter()
                .any(|name| role.eq_ignore_ascii_case(name))
        };
        self.is_recurring() && self.meta("role").is_some_and(is_promoted)
    }

    /// Whether a person or a tool is asking for validation, so that slow checks and advice are welcome.
    pub fn is_validation(&self) -> bool {
        self.action() == "validate-all"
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
        let flag = |name: &str| self.meta(name).and_then(boolean).unwrap_or(false);
        Some(CloneFacts {
            max: self.number("clone_max")?,
            number: self.number("clone").unwrap_or(0),
            promoted_max: self.number("promoted_max").or(self.number("master_max")),
            notify: flag("notify"),
            globally_unique: flag("globally_unique"),
        })
    }

    /// What the cluster is doing to the clone. Monitors, and clones without `notify=true`, get `None`.
    pub fn transition(&self) -> Option<Transition<'_>> {
        self.shared
            .variables
            .keys()
            .any(|name| {
                name.strip_prefix(META)
                    .is_some_and(|name| name.starts_with("notify_"))
            })
            .then(|| Transition::new(self))
    }

    pub(crate) fn notification(&self) -> Option<Notification> {
        let operation = Operation::named(self.meta("notify_operation")?)?;
        match self.meta("notify_type")? {
            "pre" => Some(Notification::Before(operation)),
            "post" => Some(Notification::After(operation)),
            _ => None,
        }
    }

    /// Whether this action is a stop, or a demote that the cluster will follow with a stop of this instance.
    pub fn stop_follows(&self) -> bool {
        self.action() == "stop"
            || (self.action() == "demote"
                && self
                    .transition()
                    .is_some_and(|transition| transition.includes_us(Operation::Stop)))
    }

    /// The source and the target node of a migration.
    pub fn migration(&self) -> Option<(&str, &str)> {
        self.meta("migrate_source").zip(self.meta("migrate_target"))
    }

    fn state_path(&self) -> PathBuf {
        let name = format!("{}-{}", self.shared.agent, self.instance()).replace('/', "_");
        Path::new(self.variable("HA_RSCTMP").unwrap_or("/run/resource-agents")).join(name)
    }

    /// A file that the SDK keeps for this resource.
    pub(crate) fn own_file(&self, purpose: &str) -> PathBuf {
        self.state_path().with_added_extension(purpose)
    }

    /// A directory of this resource's own, which is created if need be. A reboot empties it.
    pub fn state_dir(&self) -> Result<PathBuf> {
        let dir = self.state_path();
        let lack = |error| Error::host(format!("cannot create {}: {error}", dir.display()));
        std::fs::create_dir_all(&dir).map_err(lack)?;
        Ok(dir)
    }

    /// A command that ends by the deadline.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(self.clone(), program.as_ref())
    }

    /// Asks `condition` until it holds, more slowly as time passes. Its error ends the wait.
    ///
    /// At the deadline the error reads "timed out waiting for " and then `what`.
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result {
        let began = Instant::now();
        while !condition()? {
            if self.remaining().is_zero() {
                return Err(Error::timeout(format!("timed out waiting for {what}")));
            }
            let pause =
                (began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(250));
            std::thread::sleep(pause.min(self.remaining()));
        }
        Ok(())
    }

    fn log(&self, severity: Severity, message: &dyn Display) {
        let tag = || {
            format!(
                "{}({})[{}]",
                self.shared.agent,
                self.instance(),
                std::process::id()
            )
        };
        self.shared.log.write(
            self,
            severity,
            &self.variable("HA_LOGTAG").map_or_else(tag, String::from),
            &message.to_string(),
        );
    }

    /// Logs what is also the exit reason, and so reaches standard error anyway.
    pub(crate) fn log_failure(&self, message: impl Display) {
        if log::has_destination(self) {
            self.error(message);
        }
    }

    /// Logs an error: to syslog and the log file if the cluster names them, otherwise to standard error.
    pub fn error(&self, message: impl Display) {
        self.log(Severity::Error, &message);
    }

    /// Logs a warning.
    pub fn warn(&self, message: impl Display) {
        self.log(Severity::Warning, &message);
    }

    /// Logs something that happened.
    pub fn info(&self, message: impl Display) {
        self.log(Severity::Info, &message);
    }

    /// Logs a detail, if `HA_debug` or the parameter `trace_ra` is on.
    pub fn debug(&self, message: impl Display) {
        if ["HA_debug", "OCF_TRACE_RA", "OCF_RESKEY_trace_ra"]
            .iter()
            .any(|name| {
                self.variable(name)
                    .is_some_and(|value| boolean(value) != Some(false))
            })
        {
            self.log(Severity::Debug, &message);
        }
    }
}
