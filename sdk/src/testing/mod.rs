//! Testing an agent with `cargo test`: no root, no cluster and no global state.
//!
//! ```
//! # use ocf_sdk::*;
//! # /// Keeps a flag file in place.
//! # #[derive(Parameters)]
//! # struct Flag { /** The file. */ path: std::path::PathBuf }
//! # impl Agent for Flag {
//! #     fn observe(&self, _: &Context) -> Result<State> { Ok(if self.path.exists() { State::Running } else { State::Stopped }) }
//! #     fn start(&self, _: &Context) -> Result { Ok(std::fs::write(&self.path, "")?) }
//! #     fn stop(&self, _: &Context) -> Result { Ok(std::fs::remove_file(&self.path)?) }
//! # }
//! use ocf_sdk::testing::Harness;
//!
//! let flag = Harness::new(Definition::<Flag>::new("flag")).parameter("path", "{dir}/flag");
//! flag.run("start")?;
//! assert_eq!(flag.monitor()?, State::Running);
//!
//! std::fs::remove_file(flag.dir().join("flag"))?;
//! assert_eq!(flag.monitor()?, State::Stopped);
//! # Result::Ok(())
//! ```

mod cluster;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub use self::cluster::Cluster;
use crate::cluster::{Backend, Memory};
use crate::log::Sink;
use crate::runner::{self, Code, Reply};
use crate::{
    Agent, Context, Definition, Error, Notification, Operation, Result, Scope, Score, State,
};

/// One resource on the node `n1`, with a scratch directory and attributes in memory.
///
/// Actions run through the same code as in a cluster, in this process. Dropping the harness stops
/// the resource and removes the directory.
pub struct Harness<A: Agent> {
    definition: Definition<A>,
    variables: BTreeMap<String, String>,
    dir: PathBuf,
    attributes: Memory,
    members: Vec<String>,
    log: Arc<Mutex<String>>,
}

impl<A: Agent> Harness<A> {
    /// A stopped resource named `test`. If the agent has roles, it is a promotable clone.
    ///
    /// # Panics
    ///
    /// If no scratch directory can be made.
    pub fn new(definition: Definition<A>) -> Self {
        let dir = crate::sys::scratch_dir().expect("cannot make a scratch directory");
        let variables = [
            ("OCF_RESOURCE_INSTANCE".into(), "test".into()),
            ("HA_RSCTMP".into(), dir.to_string_lossy().into()),
        ]
        .into();
        let is_promotable = definition.roles.is_some();
        let harness = Self {
            definition,
            variables,
            dir,
            attributes: Memory::default(),
            members: vec!["n1".into()],
            log: Arc::default(),
        }
        .meta("on_node", "n1");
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
        self.variables.insert(
            format!("OCF_RESKEY_{name}"),
            value
                .to_string()
                .replace("{dir}", &self.dir.to_string_lossy()),
        );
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

    /// The scratch directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The agent with the harness's parameters, for calling its methods.
    pub fn agent(&self) -> Result<A> {
        let cx = self.context();
        crate::parameters::read(&cx.parameters(), cx.instance(), false)
    }

    /// A context on the harness's cluster, for calling the agent's methods or for reading and setting attributes.
    pub fn context(&self) -> Context {
        self.context_for("", &[])
    }

    fn context_for(&self, action: &str, meta: &[(&str, &str)]) -> Context {
        let mut variables = self.variables.clone();
        variables.extend(
            meta.iter()
                .map(|(name, value)| (format!("OCF_RESKEY_CRM_meta_{name}"), (*value).into())),
        );
        let cluster = Backend::Memory(Arc::clone(&self.attributes), self.members.clone());
        Context::new(
            self.definition.name,
            action,
            variables,
            self.definition.timeout_of(action),
            cluster,
            Sink::Memory(Arc::clone(&self.log)),
        )
    }

    fn call(&self, action: &str, meta: &[(&str, &str)]) -> Reply {
        runner::run(&self.definition, action, &self.context_for(action, meta))
    }

    /// Runs an action. The error has the exit reason, and the reach that the cluster would see.
    pub fn run(&self, action: &str) -> Result {
        let reply = self.call(action, &[]);
        if reply.code == Code::Success {
            Ok(())
        } else {
            Err(error(reply))
        }
    }

    /// What a recurring monitor reports.
    pub fn monitor(&self) -> Result<State> {
        state(self.call("monitor", &[("interval", "10000")]))
    }

    /// What a probe reports.
    pub fn probe(&self) -> Result<State> {
        state(self.call("monitor", &[]))
    }

    /// Sends a notification. A failure of the handler shows in the [`log`](Self::log).
    pub fn notify(&self, notification: Notification) {
        let (phase, operation) = match notification {
            Notification::Before(operation) => ("pre", operation),
            Notification::After(operation) => ("post", operation),
        };
        self.call(
            "notify",
            &[
                ("notify_type", phase),
                ("notify_operation", operation.name()),
            ],
        );
    }

    /// This node's promotion score, if it has one.
    pub fn score(&self) -> Option<Score> {
        let cx = self.context();
        let value = cx
            .attribute(Scope::Transient(cx.node()), &cx.score_name())
            .ok()??;
        Some(value.parse().map_or(Score::Never, Score::Preference))
    }

    /// The metadata.
    pub fn metadata(&self) -> String {
        self.call("meta-data", &[]).output
    }

    /// All that has been logged so far.
    pub fn log(&self) -> String {
        self.log
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl<A: Agent> Drop for Harness<A> {
    fn drop(&mut self) {
        if crate::record::exists(&self.context()) {
            self.call("stop", &[]);
        }
        let _ = std::fs::remove_dir_all(&self.dir);
    }
}

fn error(reply: Reply) -> Error {
    let reason = reply.reason.unwrap_or_default();
    match reply.code {
        Code::NotInstalled => Error::host(reason),
        Code::NotConfigured => Error::everywhere(reason),
        _ => Error::attempt(reason),
    }
}

fn state(reply: Reply) -> Result<State> {
    let reason = reply.reason.clone().unwrap_or_default();
    Ok(match reply.code {
        Code::NotRunning => State::Stopped,
        Code::Success => State::Running,
        Code::Promoted => State::Promoted,
        Code::Degraded => State::Degraded(reason),
        Code::DegradedPromoted => State::DegradedPromoted(reason),
        Code::Failed => State::Failed(reason),
        Code::FailedPromoted => State::FailedPromoted(reason),
        _ => return Err(error(reply)),
    })
}
