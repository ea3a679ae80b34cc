//! Which actions an agent has, and how they are advertised.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::Duration;

use crate::action::Action;
use crate::role_detection::RolesOf;
use crate::roles::{Handler, ReplicationHooks, Roles};
use crate::{Agent, Context, Notification, Promotable, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);

/// An agent with its name and its optional actions. The metadata follows from it.
///
/// ```no_run
/// # use ocf_sdk::*;
/// # use std::time::Duration;
/// # /// A cache.
/// # #[derive(Parameters)]
/// # struct Cache { /** Its size. */ size: u32 }
/// # impl Agent for Cache {
/// #     fn observe(&self, _: &Context) -> Result<State> { Ok(State::Stopped) }
/// #     fn start(&self, _: &Context) -> Result { Ok(()) }
/// #     fn stop(&self, _: &Context) -> Result { Ok(()) }
/// # }
/// # impl Cache { fn resize(&self, _: &Context) -> Result { Ok(()) } }
/// fn main() -> std::process::ExitCode {
///     Definition::<Cache>::new("cache")
///         .reload_agent(Cache::resize)
///         .timeout("start", Duration::from_secs(90))
///         .monitor(10, Duration::from_secs(60))
///         .run()
/// }
/// ```
#[must_use]
pub struct Definition<A> {
    pub(crate) name: &'static str,
    pub(crate) version: Option<&'static str>,
    pub(crate) roles: Option<Roles<A>>,
    pub(crate) notify: Option<fn(&A, &Context, Notification) -> Result>,
    /// The actions with a handler of their own, reload and migration included.
    pub(crate) custom_actions: Vec<(&'static str, Handler<A>)>,
    /// By depth.
    pub(crate) monitor_intervals: BTreeMap<u32, Duration>,
    pub(crate) refuses_demote_when_stopped: bool,
    pub(crate) score_refresh: Duration,
    timeouts: Vec<(&'static str, Duration)>,
}

impl<A: Agent> Definition<A> {
    /// An agent with start, stop, monitor, validate-all and meta-data. `name` is that of its
    /// installed file.
    ///
    /// If the type is [`Promotable`] or [`Replicated`](crate::Replicated), this is the same as
    /// [`Definition::promotable`].
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            version: None,
            roles: A::__roles(),
            notify: None,
            custom_actions: Vec::new(),
            monitor_intervals: [(0, DEFAULT_INTERVAL)].into(),
            refuses_demote_when_stopped: false,
            score_refresh: Duration::ZERO,
            timeouts: Vec::new(),
        }
    }

    /// The agent's own version, usually `env!("CARGO_PKG_VERSION")`.
    pub fn version(self, version: &'static str) -> Self {
        Self {
            version: Some(version),
            ..self
        }
    }

    /// The timeout to advertise for an action, instead of 20 seconds.
    ///
    /// Naming an action that the agent lacks makes every call fail, so that the first test shows
    /// it.
    pub fn timeout(mut self, action: &'static str, timeout: Duration) -> Self {
        self.timeouts.push((action, timeout));
        self
    }

    /// Advertises a monitor at this depth. Depth 0 is always there, by default every 10 seconds.
    ///
    /// [`Agent::observe`] finds the depth in [`Context::check_level`]. Where two monitors would
    /// share an interval, as the two roles do, one gets a second more.
    pub fn monitor(mut self, depth: u32, interval: Duration) -> Self {
        self.monitor_intervals.insert(depth, interval);
        self
    }

    /// Handles the notifications of a clone. An error is logged, since Pacemaker ignores the
    /// result.
    pub fn notify(self, handler: fn(&A, &Context, Notification) -> Result) -> Self {
        Self {
            notify: Some(handler),
            ..self
        }
    }

    /// Has the service read its own configuration again. It is called only on an active resource.
    pub fn reload(self, handler: fn(&A, &Context) -> Result) -> Self {
        self.action("reload", handler)
    }

    /// Applies changed `reloadable` parameters. It is called only on an active resource.
    ///
    /// Without this no parameter is advertised as reloadable, and each change restarts the
    /// resource.
    pub fn reload_agent(self, handler: fn(&A, &Context) -> Result) -> Self {
        self.action("reload-agent", handler)
    }

    /// Live migration: `to` runs on the source while the resource is active there, then `from` on
    /// the target.
    ///
    /// After `from`, the SDK waits until the resource is running. [`Context::migration`] names the
    /// nodes.
    pub fn migration(
        self,
        to: fn(&A, &Context) -> Result,
        from: fn(&A, &Context) -> Result,
    ) -> Self {
        self.action("migrate_to", to).action("migrate_from", from)
    }

    /// An action of your own, which is called with valid parameters in any state.
    pub fn action(mut self, name: &'static str, handler: fn(&A, &Context) -> Result) -> Self {
        self.custom_actions.retain(|(known, _)| *known != name);
        self.custom_actions.push((name, handler));
        self
    }

    pub(crate) fn replication_hooks(&self) -> Option<&ReplicationHooks<A>> {
        self.roles.as_ref()?.replication.as_ref()
    }

    pub(crate) fn custom_handler(&self, action: &str) -> Option<Handler<A>> {
        let (_, handler) = self
            .custom_actions
            .iter()
            .find(|(name, _)| *name == action)?;
        Some(*handler)
    }

    /// The names of its actions, in the order of the metadata.
    pub(crate) fn actions(&self) -> Vec<&'static str> {
        let mut actions = vec!["start", "stop", "monitor"];
        if self.roles.is_some() {
            actions.extend(["promote", "demote"]);
        }
        // The notify lists tell demote whether a stop follows, and only notified clones get them.
        if self.roles.is_some() || self.notify.is_some() {
            actions.push("notify");
        }
        actions.extend(self.custom_actions.iter().map(|(name, _)| *name));
        actions.extend(["validate-all", "meta-data"]);
        actions
    }

    pub(crate) fn timeout_of(&self, action: &str) -> Duration {
        self.timeouts
            .iter()
            .rfind(|(name, _)| *name == action)
            .map_or(DEFAULT_TIMEOUT, |(_, timeout)| *timeout)
    }

    /// A mistake of the author that types cannot rule out.
    pub(crate) fn find_mistake(&self) -> Option<String> {
        let actions = self.actions();
        for (name, _) in &self.timeouts {
            if !actions.contains(name) {
                return Some(format!(
                    "a timeout is set for {name}, which is no action of this agent"
                ));
            }
        }
        for (name, _) in &self.custom_actions {
            if Action::from_name(name).is_built_in() {
                return Some(format!("{name} cannot be a custom action"));
            }
        }
        None
    }
}

impl<A: Promotable> Definition<A> {
    /// An agent that also has promote, demote and notify, and a monitor for each role.
    ///
    /// Pacemaker sends demote even when the service has died. If the notify lists announce a stop,
    /// that succeeds and changes nothing. Otherwise the service is started unpromoted, since the
    /// cluster will take it to be running. Configure the clone with `notify=true` to spare that
    /// start.
    pub fn promotable(name: &'static str) -> Self {
        Self {
            roles: RolesOf(PhantomData).roles(),
            ..Self::new(name)
        }
    }

    /// Has demote on a stopped resource report "not running" instead.
    ///
    /// That counts as a second failure, and fences the node under `on-fail=fence`.
    pub fn refuse_demote_when_stopped(self) -> Self {
        Self {
            refuses_demote_when_stopped: true,
            ..self
        }
    }

    /// Lets a recurring monitor skip publishing a score that it published within this time.
    ///
    /// That spares a process for each monitor, but a score that someone deletes stays away that
    /// long.
    pub fn refresh_score_every(self, period: Duration) -> Self {
        Self {
            score_refresh: period,
            ..self
        }
    }
}
