//! One instance of an agent, run in the test's own process.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::backend::{
    ClusterBackend, CommandBackend, LogBackend, MemoryAttributes, Shared, TestJob,
};
use crate::context::Invocation;
use crate::fakes::{Answer, CommandCall, Fakes, Responder};
use crate::parameters::{self, BadValues};
use crate::runner::{self, OcfCode, Reply};
use crate::{
    Agent, Context, Definition, Error, Notification, Operation, Result, Scope, Score, State, files,
    start_record,
};

/// `CRM_meta_` variables for one call, by the rest of their names.
pub(super) type MetaVariables = BTreeMap<String, String>;

/// One resource on the node `n1`, with a scratch directory and attributes in memory.
///
/// Actions run through the same code as in a cluster, in this process. Dropping the harness stops
/// the resource and removes the directory.
pub struct Harness<A: Agent> {
    definition: Definition<A>,
    variables: BTreeMap<String, String>,
    dir: PathBuf,
    attributes: MemoryAttributes,
    pub(super) members: Vec<String>,
    fakes: Shared<Fakes>,
    job: Shared<Option<TestJob>>,
    log: Shared<String>,
}

impl<A: Agent> Harness<A> {
    /// A stopped resource named `test`. If the agent has roles, it is a promotable clone.
    ///
    /// # Panics
    ///
    /// If no scratch directory can be made.
    pub fn new(definition: Definition<A>) -> Self {
        let dir = files::create_scratch_dir().expect("cannot make a scratch directory");
        let variables = BTreeMap::from([
            ("OCF_RESOURCE_INSTANCE".into(), "test".into()),
            ("HA_RSCTMP".into(), dir.to_string_lossy().into()),
        ]);
        let is_promotable = definition.roles.is_some();
        let harness = Self {
            definition,
            variables,
            dir,
            attributes: MemoryAttributes::default(),
            members: vec!["n1".into()],
            fakes: Shared::default(),
            job: Shared::default(),
            log: Shared::default(),
        };
        let harness = harness.meta("on_node", "n1");
        if is_promotable {
            harness
                .meta("clone_max", 3)
                .meta("promoted_max", 1)
                .meta("notify", true)
        } else {
            harness
        }
    }

    /// Sets a parameter. `{dir}` in the value stands for the scratch directory.
    #[must_use]
    pub fn parameter(mut self, name: &str, value: impl Display) -> Self {
        let value = value
            .to_string()
            .replace("{dir}", &self.dir.to_string_lossy());
        self.variables.insert(format!("OCF_RESKEY_{name}"), value);
        self
    }

    /// Sets one of Pacemaker's `CRM_meta_` variables, such as `notify_active_uname`.
    #[must_use]
    pub fn meta(self, name: &str, value: impl Display) -> Self {
        self.parameter(&format!("CRM_meta_{name}"), value)
    }

    /// Gives every action this timeout, instead of the advertised one.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        self.meta("timeout", timeout.as_millis())
    }

    /// Sets the check level of monitors and of validate-all.
    #[must_use]
    pub fn check_level(mut self, level: u32) -> Self {
        self.variables
            .insert("OCF_CHECK_LEVEL".into(), level.to_string());
        self
    }

    /// Sets a variable that Pacemaker's tools would, such as `OCF_OUTPUT_FORMAT`.
    #[must_use]
    pub fn variable(mut self, name: &str, value: impl Display) -> Self {
        self.variables.insert(name.into(), value.to_string());
        self
    }

    /// Announces in the notify lists that the operation runs on these nodes.
    #[must_use]
    pub fn announce(self, operation: Operation, nodes: &[&str]) -> Self {
        self.meta(
            &format!("notify_{}_uname", operation.name()),
            nodes.join(" "),
        )
    }

    /// Says which nodes are online.
    #[must_use]
    pub fn members(mut self, nodes: &[&str]) -> Self {
        self.members = nodes.iter().map(|&node| node.into()).collect();
        self
    }

    /// From now on, each command that [matches](CommandCall::matches) the pattern gives this answer
    /// instead of running. Of several fakes that match, the newest wins.
    ///
    /// Once there is a fake, a command that none matches is an error, so that a test cannot change
    /// the host by mistake. [`Answer::Real`] lets one run.
    pub fn fake(&self, pattern: &str, answer: Answer) {
        self.add_fake(pattern, Responder::Fixed(answer));
    }

    /// The same with a function that answers, and that may keep state.
    pub fn fake_with(
        &self,
        pattern: &str,
        respond: impl Fn(&CommandCall) -> Answer + Send + Sync + 'static,
    ) {
        self.add_fake(pattern, Responder::Computed(Arc::new(respond)));
    }

    fn add_fake(&self, pattern: &str, responder: Responder) {
        let mut fakes = self.fakes.lock();
        fakes.unit_dir.clone_from(&self.dir);
        fakes.responders.push((pattern.into(), responder));
    }

    /// The commands so far, faked or real, that [match](CommandCall::matches) the pattern.
    pub fn commands(&self, pattern: &str) -> Vec<CommandCall> {
        let mut calls = self.fakes.lock().calls.clone();
        calls.retain(|call| call.matches(pattern));
        calls
    }

    /// The scratch directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The agent with the harness's parameters, for calling its methods.
    pub fn agent(&self) -> Result<A> {
        let cx = self.context();
        parameters::read(&cx.parameters(), cx.instance(), BadValues::Refuse)
    }

    /// A context on the harness's cluster, for calling the agent's methods or for reading and
    /// setting attributes.
    pub fn context(&self) -> Context {
        self.context_for("", &MetaVariables::new())
    }

    fn context_for(&self, action: &str, meta: &MetaVariables) -> Context {
        let mut variables = self.variables.clone();
        for (name, value) in meta {
            variables.insert(format!("OCF_RESKEY_CRM_meta_{name}"), value.clone());
        }
        Context::new(Invocation {
            agent_name: self.definition.name,
            action_name: action.into(),
            variables,
            advertised_timeout: self.definition.timeout_of(action),
            cluster: ClusterBackend::Memory {
                attributes: self.attributes.clone(),
                members: self.members.clone(),
            },
            commands: CommandBackend::Test {
                fakes: self.fakes.clone(),
                job: self.job.clone(),
            },
            log: LogBackend::Memory(self.log.clone()),
        })
    }

    /// Makes it a node that shares its attributes with others, and whose state directory can be
    /// wiped by itself.
    pub(super) fn join_cluster(&mut self, attributes: MemoryAttributes) {
        let run_dir = self.run_dir().to_string_lossy().into();
        self.variables.insert("HA_RSCTMP".into(), run_dir);
        self.attributes = attributes;
    }

    /// In a cluster, this stands for the node's /run.
    pub(super) fn run_dir(&self) -> PathBuf {
        self.dir.join("run")
    }

    pub(super) fn has_notify_action(&self) -> bool {
        self.definition.actions().contains(&"notify")
    }

    fn call(&self, action: &str) -> Reply {
        self.call_with(action, &MetaVariables::new())
    }

    pub(super) fn call_with(&self, action: &str, meta: &MetaVariables) -> Reply {
        runner::run(&self.definition, &self.context_for(action, meta))
    }

    /// A recurring monitor, for the role that the cluster expects.
    pub(super) fn monitor_role(&self, role: Option<&str>) -> Result<State> {
        let mut meta = MetaVariables::from([("interval".into(), "10000".into())]);
        if let Some(role) = role {
            meta.insert("role".into(), role.into());
        }
        to_state(self.call_with("monitor", &meta))
    }

    /// Runs an action. The error has the exit reason, and the reach that the cluster would see.
    pub fn run(&self, action: &str) -> Result {
        self.output(action)?;
        Ok(())
    }

    /// The same, and returns what the action has [printed](Context::print).
    pub fn output(&self, action: &str) -> Result<String> {
        let reply = self.call(action);
        if reply.is_success() {
            Ok(reply.output)
        } else {
            Err(to_error(reply))
        }
    }

    /// What a recurring monitor reports. As for the cluster, an error that reaches only this attempt
    /// is [`State::Failed`].
    pub fn monitor(&self) -> Result<State> {
        self.monitor_role(None)
    }

    /// What a probe reports.
    pub fn probe(&self) -> Result<State> {
        to_state(self.call("monitor"))
    }

    /// Sends a notification. A failure of the handler shows in the [`log`](Self::log).
    pub fn notify(&self, notification: Notification) {
        self.call_with("notify", &notification_variables(notification));
    }

    /// This node's promotion score, if it has one.
    pub fn score(&self) -> Option<Score> {
        let cx = self.context();
        let value = cx
            .attribute(Scope::Transient(cx.node()), &cx.score_name())
            .ok()??;
        Some(Score::from_attribute(&value))
    }

    /// The metadata.
    pub fn metadata(&self) -> String {
        self.call("meta-data").output
    }

    /// All that has been logged so far.
    pub fn log(&self) -> String {
        self.log.lock().clone()
    }
}

impl<A: Agent> Drop for Harness<A> {
    fn drop(&mut self) {
        if start_record::exists(&self.context()) {
            self.call("stop");
        }
        let _ = std::fs::remove_dir_all(&self.dir);
    }
}

pub(super) fn notification_variables(notification: Notification) -> MetaVariables {
    MetaVariables::from([
        ("notify_type".into(), notification.type_name().into()),
        (
            "notify_operation".into(),
            notification.operation().name().into(),
        ),
    ])
}

pub(super) fn to_error(reply: Reply) -> Error {
    let reason = reply.reason.unwrap_or_default();
    match reply.code {
        OcfCode::NotInstalled => Error::host(reason),
        OcfCode::NotConfigured => Error::everywhere(reason),
        _ => Error::attempt(reason),
    }
}

fn to_state(reply: Reply) -> Result<State> {
    let reason = reply.reason.clone().unwrap_or_default();
    Ok(match reply.code {
        OcfCode::NotRunning => State::Stopped,
        OcfCode::Success => State::Running,
        OcfCode::Promoted => State::Promoted,
        OcfCode::Degraded => State::Degraded(reason),
        OcfCode::DegradedPromoted => State::DegradedPromoted(reason),
        OcfCode::Failed => State::Failed(reason),
        OcfCode::FailedPromoted => State::FailedPromoted(reason),
        _ => return Err(to_error(reply)),
    })
}
