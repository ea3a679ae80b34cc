//! A database in memory, with GTIDs, relay logs and synchronous commits.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use ocf_sdk::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub origin: String,
    pub value: u64,
}

/// One node's server.
#[derive(Clone, Default)]
pub struct Server {
    pub applied: Vec<Write>,
    /// What it has confirmed but not applied. A stop loses it.
    pub relay_log: Vec<Write>,
    pub is_up: bool,
    pub leads: bool,
    pub source: Option<String>,
    pub required_replicas: usize,
    pub is_cut_off: bool,
    pub veto: Option<String>,
    /// Whether its source no longer has the log from its position on.
    pub is_too_old: bool,
    /// While this is set, a repair stays half done.
    pub is_repair_held: bool,
    pub repairs: usize,
}

impl Server {
    pub fn apply(&mut self) {
        self.applied.append(&mut self.relay_log);
    }

    pub fn received(&self) -> Vec<Write> {
        [self.applied.clone(), self.relay_log.clone()].concat()
    }
}

/// The servers of one test, by node.
#[derive(Default)]
pub struct World(pub BTreeMap<String, Server>);

impl World {
    pub fn server(&mut self, node: &str) -> &mut Server {
        self.0.entry(node.into()).or_default()
    }

    /// The source from which the node is receiving now.
    fn live_source(&self, node: &str) -> Option<&Server> {
        let server = &self.0[node];
        let source = &self.0[server.source.as_ref()?];
        let is_linked = server.is_up && source.is_up && !server.is_cut_off && !server.is_too_old;
        (is_linked && source.applied.starts_with(&server.received())).then_some(source)
    }

    /// Has every replica receive what it can.
    pub fn replicate(&mut self) {
        for node in self.0.keys().cloned().collect::<Vec<_>>() {
            if let Some(log) = self.live_source(&node).map(|source| source.applied.clone()) {
                let server = self.server(&node);
                server.relay_log = log[server.applied.len()..].to_vec();
            }
        }
    }

    /// Returns whether it is acknowledged.
    pub fn write(&mut self, node: &str, value: u64) -> bool {
        let write = Write {
            origin: node.into(),
            value,
        };
        self.server(node).applied.push(write.clone());
        self.replicate();
        let replicas = self
            .0
            .values()
            .filter(|other| other.relay_log.contains(&write));
        replicas.count() >= self.0[node].required_replicas
    }
}

/// Does the work in the world of this name, which is made if need be.
pub fn in_world<T>(name: &str, work: impl FnOnce(&mut World) -> T) -> T {
    static WORLDS: Mutex<BTreeMap<String, World>> = Mutex::new(BTreeMap::new());
    let mut worlds: MutexGuard<_> = WORLDS.lock().unwrap_or_else(|error| error.into_inner());
    let world = worlds.entry(name.into()).or_default();
    let result = work(world);
    world.replicate();
    result
}

/// A database in memory.
#[derive(Parameters)]
pub struct Database {
    /// Tells the tests apart.
    world: String,
    /// How many replicas must have a commit.
    #[ocf(default = 1)]
    replicas: usize,
    /// Whether commits wait while there are fewer.
    strict: bool,
}

impl Database {
    fn with_server<T>(&self, cx: &Context, work: impl FnOnce(&mut Server) -> T) -> Result<T> {
        Ok(in_world(&self.world, |world| work(world.server(cx.node()))))
    }
}

impl Agent for Database {
    fn observe(&self, cx: &Context) -> Result<State> {
        self.with_server(cx, |server| match (server.is_up, server.leads) {
            (false, _) => State::Stopped,
            (true, false) => State::Running,
            (true, true) => State::Promoted,
        })
    }

    fn start(&self, cx: &Context) -> Result {
        self.with_server(cx, |server| server.is_up = true)
    }

    fn stop(&self, cx: &Context) -> Result {
        self.with_server(cx, |server| {
            server.is_up = false;
            server.leads = false;
            server.source = None;
            server.required_replicas = 0;
            server.relay_log.clear();
        })
    }
}

impl Replicated for Database {
    const FOLLOWS_REPLICAS: bool = true;
    const REPAIRS: bool = true;

    /// A replica applies only when it must, so that it has as much to lose as it can.
    fn history(&self, cx: &Context) -> Result<History> {
        self.with_server(cx, |server| {
            let mut history = History::default();
            for write in server.received() {
                history.add(write.origin, write.value..=write.value);
            }
            history
        })
    }

    fn follow(&self, cx: &Context, source: Option<Source>) -> Result {
        self.with_server(cx, |server| {
            server.apply();
            server.leads = false;
            server.source = source.map(|source| source.node.into());
            // Only the link to the last primary was at fault.
            server.is_cut_off &= source.is_some();
        })
    }

    fn lead(&self, cx: &Context, _: u32) -> Result {
        self.with_server(cx, |server| server.leads = true)
    }

    fn is_receiving(&self, cx: &Context) -> Result<bool> {
        Ok(in_world(&self.world, |world| {
            world.live_source(cx.node()).is_some()
        }))
    }

    fn synchrony(&self) -> Synchrony {
        if self.strict {
            Synchrony::Always(self.replicas)
        } else {
            Synchrony::WhilePossible(self.replicas)
        }
    }

    fn wait_for_replicas(&self, cx: &Context, count: usize) -> Result {
        self.with_server(cx, |server| server.required_replicas = count)
    }

    fn veto(&self, cx: &Context) -> Result<Option<String>> {
        self.with_server(cx, |server| server.veto.clone())
    }

    fn needs_repair(&self, cx: &Context) -> Result<Option<String>> {
        self.with_server(cx, |server| {
            server.is_too_old.then(|| "it is too old".into())
        })
    }

    fn repair(&self, cx: &Context, source: Source, progress: &Progress) -> Result {
        let backup = in_world(&self.world, |world| {
            world.server(source.node).applied.clone()
        });
        self.with_server(cx, |server| {
            assert!(!server.is_up);
            server.repairs += 1;
            server.is_too_old = false;
            // Half a copy looks further than any whole one.
            server.applied.clone_from(&backup);
            server.applied.push(Write {
                origin: "half-done".into(),
                value: 0,
            });
        })?;
        progress.report("50%");
        cx.wait_until("the test", || {
            self.with_server(cx, |server| !server.is_repair_held)
        })?;
        self.with_server(cx, |server| server.applied = backup)
    }
}
