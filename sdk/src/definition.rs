//! Which actions an agent has, and how they are advertised.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use crate::{Agent, Context, Notification, Promotable, Result, Score, State, cluster, log, runner};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) type Effect<A> = fn(&A, &Context) -> Result;

#[doc(hidden)]
pub struct Roles<A> {
    pub(crate) promote: Effect<A>,
    pub(crate) demote: Effect<A>,
    pub(crate) score: fn(&A, &Context, &State) -> Result<Score>,
    pub(crate) keeper: Option<Keeper<A>>,
}

/// Where the SDK itself takes part in the actions of a replicated service.
#[doc(hidden)]
pub struct Keeper<A> {
    pub(crate) starting: Effect<A>,
    pub(crate) stopped: Effect<A>,
    pub(crate) notified: fn(&A, &Context, &State) -> Result<Score>,
    /// Why a replica that runs is of no use.
    pub(crate) doubt: fn(&Context) -> Option<String>,
}

/// Tells the derived code whether its type is promotable: an inherent method is chosen over a trait's if it applies.
#[doc(hidden)]
pub struct RolesOf<A>(pub std::marker::PhantomData<A>);

impl<A: Promotable> RolesOf<A> {
    pub fn roles(self) -> Option<Roles<A>> {
        Some(Roles {
            promote: A::promote,
            demote: A::demote,
            score: A::score,
            keeper: A::__keeper(),
        })
    }
}

#[doc(hidden)]
pub trait NoRoles<A>: Sized {
    fn roles(self) -> Option<Roles<A>> {
        None
    }
}

impl<A> NoRoles<A> for RolesOf<A> {}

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
    pub(crate) extras: Vec<(&'static str, Effect<A>)>,
    /// Intervals by depth.
    pub(crate) monitors: BTreeMap<u32, Duration>,
    pub(crate) refuses_idle_demote: bool,
    pub(crate) score_refresh: Duration,
    timeouts: Vec<(&'static str, Duration)>,
}

impl<A: Agent> Definition<A> {
    /// An agent with start, stop, monitor, validate-all and meta-data. `name` is that of its installed file.
    ///
    /// If the type is [`Promotable`] or [`Replicated`](crate::Replicated), this is the same as [`Definition::promotable`].
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            version: None,
            roles: A::__roles(),
            notify: None,
            extras: Vec::new(),
            monitors: [(0, DEFAULT_INTERVAL)].into(),
            refuses_idle_demote: false,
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
    /// Naming an action that the agent lacks makes every call fail, so that the first test shows it.
    pub fn timeout(mut self, action: &'static str, timeout: Duration) -> Self {
        self.timeouts.push((action, timeout));
        self
    }

    /// Advertises a monitor at this depth. Depth 0 is always there, by default every 10 seconds.
    ///
    /// [`Agent::observe`] finds the depth in [`Context::check_level`]. Where two monitors would share
    /// an interval, as the two roles do, one gets a second more.
    pub fn monitor(mut self, depth: u32, interval: Duration) -> Self {
        self.monitors.insert(depth, interval);
        self
    }

    /// Handles the notifications of a clone. An error is logged, since Pacemaker ignores the result.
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
    /// Without this no parameter is advertised as reloadable, and each change restarts the resource.
    pub fn reload_agent(self, handler: fn(&A, &Context) -> Result) -> Self {
        self.action("reload-agent", handler)
    }

    /// Live migration: `to` runs on the source while the resource is active there, then `from` on the target.
    ///
    /// After `from`, the SDK waits until the resource is running. [`Context::migration`] names the nodes.
    pub fn migration(
        self,
        to: fn(&A, &Context) -> Result,
        from: fn(&A, &Context) -> Result,
    ) -> Self {
        self.action("migrate_to", to).action("migrate_from", from)
    }

    /// An action of your own, which is called with valid parameters in any state.
    pub fn action(mut self, name: &'static str, handler: fn(&A, &Context) -> Result) -> Self {
        self.extras.retain(|(known, _)| *known != name);
        self.extras.push((name, handler));
        self
    }

    /// Performs the action that the command line names. Return the result from `main`.
    pub fn run(self) -> ExitCode {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let wanted = |name: &std::ffi::OsString| {
            [&b"OCF_"[..], b"HA_"]
                .iter()
                .any(|prefix| name.as_encoded_bytes().starts_with(prefix))
        };
        let variables = std::env::vars_os()
            .filter(|(name, _)| wanted(name))
            .map(|(name, value)| (text(name), text(value)))
            .collect();
        let action = std::env::args_os().nth(1).map(text).unwrap_or_default();
        let cx = Context::new(
            self.name,
            &action,
            variables,
            self.timeout_of(&action),
            cluster::Backend::Tools,
            log::Sink::Host,
        );
        let reply = runner::run(&self, &action, &cx);
        if let Some(reason) = &reply.reason {
            let prefix = cx
                .variable("OCF_EXIT_REASON_PREFIX")
                .unwrap_or("ocf-exit-reason:");
            let reason = log::exit_reason(reason, cx.variable("OCF_RESKEY_crm_feature_set"));
            let _ = std::io::stderr().write_all(format!("{prefix}{reason}\n").as_bytes());
        }
        let _ = std::io::stdout().write_all(reply.output.as_bytes());
        ExitCode::from(reply.code as u8)
    }

    pub(crate) fn keeper(&self) -> Option<&Keeper<A>> {
        self.roles.as_ref()?.keeper.as_ref()
    }

    pub(crate) fn actions(&self) -> Vec<&'static str> {
        let mut all = vec!["start", "stop", "monitor"];
        all.extend(self.roles.iter().flat_map(|_| ["promote", "demote"]));
        // The notify lists tell demote whether a stop follows, and only notified clones get them.
        all.extend((self.roles.is_some() || self.notify.is_some()).then_some("notify"));
        all.extend(
            self.extras
                .iter()
                .map(|(name, _)| *name)
                .chain(["validate-all", "meta-data"]),
        );
        all
    }

    pub(crate) fn timeout_of(&self, action: &str) -> Duration {
        self.timeouts
            .iter()
            .rfind(|(name, _)| *name == action)
            .map_or(DEFAULT_TIMEOUT, |(_, timeout)| *timeout)
    }

    /// A mistake of the author that types cannot rule out.
    pub(crate) fn mistake(&self) -> Option<String> {
        let actions = self.actions();
        let unknown = self
            .timeouts
            .iter()
            .find(|(name, _)| !actions.contains(name))
            .map(|(name, _)| {
                format!("a timeout is set for {name}, which is no action of this agent")
            });
        let is_built_in = |name: &str| {
            [
                "start",
                "stop",
                "monitor",
                "promote",
                "demote",
                "notify",
                "validate-all",
                "meta-data",
            ]
            .contains(&name)
        };
        unknown.or_else(|| {
            self.extras
                .iter()
                .find(|(name, _)| is_built_in(name))
                .map(|(name, _)| format!("{name} cannot be a custom action"))
        })
    }
}

impl<A: Promotable> Definition<A> {
    /// An agent that also has promote, demote and notify, and a monitor for each role.
    ///
    /// Pacemaker sends demote even when the service has died. If the notify lists announce a stop,
    /// that succeeds and changes nothing. Otherwise the service is started unpromoted, since the
    /// cluster will take it to be running. Configure the clone with `notify=true` to spare that start.
    pub fn promotable(name: &'static str) -> Self {
        Self {
            roles: RolesOf(std::marker::PhantomData).roles(),
            ..Self::new(name)
        }
    }

    /// Has demote on a stopped resource report "not running" instead.
    ///
    /// That counts as a second failure, and fences the node under `on-fail=fence`.
    pub fn refuse_demote_when_stopped(self) -> Self {
        Self {
            refuses_idle_demote: true,
            ..self
        }
    }

    /// Lets a recurring monitor skip publishing a score that it published within this time.
    ///
    /// That spares a process for each monitor, but a score that someone deletes stays away that long.
    pub fn refresh_score_every(self, period: Duration) -> Self {
        Self {
            score_refresh: period,
            ..self
        }
    }
}
