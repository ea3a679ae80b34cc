//! Failovers of a service that exists only in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ocf_sdk::testing::{Cluster, Harness};
use ocf_sdk::*;

const NODES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Copy)]
struct Entry {
    generation: u32,
    /// `None` in the entry with which a leader begins.
    value: Option<u32>,
}

/// One node's copy of the service.
#[derive(Clone, Default)]
struct Server {
    entries: Vec<Entry>,
    is_up: bool,
    leads: bool,
    source: Option<String>,
    is_cut_off: bool,
}

impl Server {
    fn generation(&self) -> u32 {
        self.entries.last().map_or(0, |entry| entry.generation)
    }
}

/// By node.
type Servers = BTreeMap<String, Server>;

/// The servers of each test, by its parameter `world`.
static WORLDS: Mutex<BTreeMap<PathBuf, Servers>> = Mutex::new(BTreeMap::new());

/// Does the work, and then has every replica that can reach its source copy it.
fn in_world<T>(world: &Path, work: impl FnOnce(&mut Servers) -> T) -> T {
    let mut worlds = WORLDS.lock().unwrap();
    let servers = worlds.entry(world.into()).or_default();
    let result = work(servers);
    let before = servers.clone();
    for server in servers.values_mut() {
        if server.is_up
            && !server.is_cut_off
            && let Some(source) = &server.source
            && before[source].is_up
        {
            server.entries = before[source].entries.clone();
        }
    }
    result
}

/// A journal in memory.
#[derive(Parameters)]
struct Journal {
    /// Tells the tests apart.
    world: PathBuf,
    /// It is read only at the start.
    #[allow(dead_code)]
    size: Option<u32>,
}

impl Journal {
    fn with_server<T>(&self, cx: &Context, work: impl FnOnce(&mut Server) -> T) -> Result<T> {
        Ok(in_world(&self.world, |servers| {
            work(servers.entry(cx.node().into()).or_default())
        }))
    }
}

impl Agent for Journal {
    fn observe(&self, cx: &Context) -> Result<State> {
        self.with_server(cx, |server| match (server.is_up, server.leads) {
            (true, true) => State::Promoted,
            (false, false) => State::Stopped,
            _ => State::Running,
        })
    }

    fn start(&self, cx: &Context) -> Result {
        self.with_server(cx, |server| server.is_up = true)
    }

    fn stop(&self, cx: &Context) -> Result {
        self.with_server(cx, |server| {
            *server = Server {
                entries: server.entries.clone(),
                ..Server::default()
            }
        })
    }
}

impl Replicated for Journal {
    fn position(&self, cx: &Context) -> Result<Position> {
        self.with_server(cx, |server| {
            Position::new(server.generation(), server.entries.len() as u64)
        })
    }

    fn follow(&self, cx: &Context, source: Option<Source>) -> Result {
        self.with_server(cx, |server| {
            server.leads = false;
            server.source = source.map(|source| source.node.into());
            server.is_cut_off = false;
        })
    }

    fn lead(&self, cx: &Context, generation: u32) -> Result {
        self.with_server(cx, |server| {
            server.entries.push(Entry {
                generation,
                value: None,
            });
            server.leads = true;
        })
    }
}

struct TestCluster {
    cluster: Cluster<Journal>,
    world: PathBuf,
}

impl TestCluster {
    /// `a` leads.
    fn new(name: &str) -> Result<Self> {
        let world = PathBuf::from(format!("/{name}"));
        let mut cluster = Cluster::new(&NODES, |_| {
            Harness::new(Definition::new("journal")).parameter("world", world.display())
        });
        cluster.settle()?;
        cluster.take_calls();
        Ok(Self { cluster, world })
    }

    fn with_server<T>(&self, node: &str, work: impl FnOnce(&mut Server) -> T) -> T {
        in_world(&self.world, |servers| work(servers.get_mut(node).unwrap()))
    }

    fn write(&self, value: u32) {
        self.with_server(self.cluster.promoted().unwrap(), |server| {
            let generation = server.generation();
            server.entries.push(Entry {
                generation,
                value: Some(value),
            });
        });
    }

    fn values(&self, node: &str) -> Vec<u32> {
        self.with_server(node, |server| {
            server
                .entries
                .iter()
                .filter_map(|entry| entry.value)
                .collect()
        })
    }

    fn standby(&mut self, nodes: &[&str], is_on: bool) -> Result {
        for node in nodes {
            self.cluster.standby(node, is_on)?;
            self.cluster.settle()?;
        }
        Ok(())
    }

    fn attribute(&self, scope: Scope, name: &str) -> Option<String> {
        self.cluster
            .node("a")
            .context()
            .attribute(scope, name)
            .unwrap()
    }
}

#[test]
fn a_switchover_runs_in_pacemakers_order() -> Result {
    let mut test = TestCluster::new("order")?;
    test.cluster.prefer("b");
    test.cluster.settle()?;
    let all = |what: &str| NODES.map(|node| format!("{node} {what}")).join(", ");
    let before = all("pre-demote");
    let after = all("post-demote");
    let expected = format!(
        "{before}, a demote, {after}, {}, b promote, {}",
        all("pre-promote"),
        all("post-promote")
    );
    assert_eq!(test.cluster.take_calls().join(", "), expected);
    test.write(1);
    assert_eq!(NODES.map(|node| test.values(node)), [[1], [1], [1]]);
    Ok(())
}

#[test]
fn the_furthest_replica_wins_without_a_failed_promote() -> Result {
    let mut test = TestCluster::new("furthest")?;
    test.with_server("b", |server| server.is_cut_off = true);
    test.write(1);
    test.cluster.power_off("a")?;
    test.cluster.settle()?;
    assert_eq!(
        (test.cluster.promoted(), test.values("b")),
        (Some("c"), vec![1])
    );
    assert!(!test.cluster.take_calls().concat().contains("failed"));
    Ok(())
}

#[test]
fn a_stale_copy_says_why_it_waits_until_it_is_forced() -> Result {
    let mut test = TestCluster::new("forced")?;
    test.standby(&["b", "c"], true)?;
    test.write(1);
    test.standby(&["a"], true)?;
    test.standby(&["b"], false)?;
    let b = test.cluster.node("b");
    assert_eq!(
        (test.cluster.promoted(), b.score()),
        (None, Some(Score::Never))
    );
    let reason = "waiting for a, which may have newer data than this copy at 1:1";
    test.cluster.wait_until("the reason", |cluster| {
        Ok(cluster.node("b").monitor()? == State::Degraded(reason.into()))
    })?;
    assert_eq!(
        test.attribute(Scope::Transient("b"), "test-status")
            .as_deref(),
        Some(reason)
    );

    test.cluster
        .node("b")
        .context()
        .set_attribute(Scope::Transient("b"), "test-force", "true")?;
    test.cluster.settle()?;
    assert_eq!(test.cluster.promoted(), Some("b"));
    assert_eq!(
        ["test-force", "test-status"].map(|name| test.attribute(Scope::Transient("b"), name)),
        [None, None]
    );
    Ok(())
}

#[test]
fn a_primary_that_something_else_promoted_is_adopted() -> Result {
    let mut test = TestCluster::new("adopted")?;
    test.standby(&["b"], true)?;
    test.cluster
        .node("a")
        .context()
        .delete_attribute(Scope::Cluster, "test-primary")?;
    test.write(1);
    test.standby(&["b"], false)?;
    assert_eq!(
        (test.cluster.promoted(), test.values("b")),
        (Some("a"), vec![1])
    );
    Ok(())
}

#[test]
fn a_dead_primary_does_not_start_while_replicas_follow_it() -> Result {
    let test = TestCluster::new("dead")?;
    test.cluster.crash("a")?;
    test.with_server("a", |server| server.entries.clear());
    assert!(
        test.cluster
            .node("a")
            .run("demote")
            .unwrap_err()
            .to_string()
            .contains("must be stopped")
    );
    Ok(())
}

#[test]
fn the_first_election_waits_for_a_node_whose_start_failed() -> Result {
    let journal = Harness::new(Definition::<Journal>::new("journal"))
        .parameter("world", "/first")
        .members(&["n1", "n2"]);
    journal.context().set_attribute(
        Scope::Transient("n2"),
        "fail-count-test#start_0",
        "INFINITY",
    )?;
    journal.run("start")?;
    assert_eq!(journal.score(), Some(Score::Never));
    journal
        .context()
        .delete_attribute(Scope::Transient("n2"), "fail-count-test#start_0")?;
    journal.monitor()?;
    assert_ne!(journal.score(), Some(Score::Never));
    Ok(())
}

#[test]
fn a_primary_that_crashed_gives_way_to_an_equal_replica() -> Result {
    let mut test = TestCluster::new("equal")?;
    test.cluster.crash("a")?;
    test.cluster.settle()?;
    assert_eq!(test.cluster.promoted(), Some("b"));
    Ok(())
}

#[test]
fn a_replica_that_cannot_read_the_record_still_lets_go_of_a_lost_primary() -> Result {
    let mut test = TestCluster::new("unreadable")?;
    test.cluster
        .node("b")
        .context()
        .set_attribute(Scope::Cluster, "test-primary", "garbled")?;
    test.cluster.power_off("a")?;
    assert!(test.cluster.settle().is_err() || test.cluster.promoted().is_none());
    assert_eq!(
        ["b", "c"].map(|node| test.with_server(node, |server| server.source.clone())),
        [None, None]
    );
    Ok(())
}

#[test]
fn a_restart_that_the_cluster_forgets_after_the_demote_is_finished() -> Result {
    let node = Harness::new(Definition::<Journal>::new("journal"))
        .parameter("world", "/restart")
        .meta("clone_max", 1);
    node.run("start")?;
    node.run("promote")?;

    // A stop that is called off needs no restart.
    let node = node.announce(Operation::Stop, &["n1"]);
    node.run("demote")?;
    node.run("promote")?;
    assert_eq!(node.monitor()?, State::Promoted);

    let node = node.parameter("size", 2);
    node.run("demote")?;
    assert_eq!(
        node.monitor()?,
        State::Failed("it must restart for the change of size".into())
    );
    node.run("stop")?;
    node.run("start")?;
    assert_eq!(node.monitor()?, State::Running);
    Ok(())
}

#[test]
fn a_clone_without_notifications_is_refused() {
    let journal = Harness::new(Definition::<Journal>::new("journal"))
        .parameter("world", "/deaf")
        .meta("notify", false);
    assert_eq!(journal.run("start").unwrap_err().reach(), Reach::Everywhere);
}

/// What a random history can do to a node.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    PowerOff,
    Crash,
    /// As with a server that saves now and then.
    CrashAndLoseWrites,
    Standby,
    Prefer,
    CutOff,
    Rejoin,
}

/// Rejoining is twice as likely as the others.
const EVENTS: [Event; 8] = [
    Event::PowerOff,
    Event::Crash,
    Event::CrashAndLoseWrites,
    Event::Standby,
    Event::Prefer,
    Event::CutOff,
    Event::Rejoin,
    Event::Rejoin,
];

/// A random series of events, with a write after each one that leaves a primary.
struct History {
    test: TestCluster,
    seed: u64,
    random: fastrand::Rng,
    events: Vec<(Event, &'static str)>,
    /// The values that every later primary must have.
    owed: Vec<u32>,
    /// How often no copy was promoted, though one was running.
    refusals: u64,
}

impl History {
    fn new(seed: u64) -> Result<Self> {
        Ok(Self {
            test: TestCluster::new(&format!("seed-{seed}"))?,
            seed,
            random: fastrand::Rng::with_seed(seed),
            events: Vec::new(),
            owed: Vec::new(),
            refusals: 0,
        })
    }

    fn describe(&self) -> String {
        format!("seed {}, {:?}", self.seed, self.events)
    }

    fn is_up(&self, node: &str) -> bool {
        self.test.with_server(node, |server| server.is_up)
    }

    fn play_step(&mut self, value: u32) -> Result {
        let node = NODES[self.random.usize(..NODES.len())];
        let event = EVENTS[self.random.usize(..EVENTS.len())];
        self.events.push((event, node));
        self.apply(event, node)?;
        self.test.cluster.settle().explain(self.describe())?;
        let Some(primary) = self.test.cluster.promoted() else {
            if NODES.iter().any(|node| self.is_up(node)) {
                self.refusals += 1;
            }
            return Ok(());
        };
        self.assert_has_owed_values(primary);
        self.test.write(value);
        self.owed.push(value);
        Ok(())
    }

    fn apply(&mut self, event: Event, node: &str) -> Result {
        let is_primary = self.test.cluster.promoted() == Some(node);
        if is_primary
            && matches!(
                event,
                Event::PowerOff | Event::Crash | Event::CrashAndLoseWrites
            )
        {
            self.forgive_values_only_on(node);
        }
        match event {
            Event::PowerOff => self.test.cluster.power_off(node)?,
            Event::Crash => self.test.cluster.crash(node)?,
            Event::CrashAndLoseWrites if is_primary => {
                self.test.cluster.crash(node)?;
                self.test.with_server(node, |server| {
                    let kept = self.random.usize(..=server.entries.len());
                    server.entries.truncate(kept);
                });
            }
            Event::Standby => self.test.cluster.standby(node, true)?,
            Event::Prefer => self.test.cluster.prefer(node),
            Event::CutOff if !is_primary => self
                .test
                .with_server(node, |server| server.is_cut_off = server.is_up),
            Event::Rejoin | Event::CrashAndLoseWrites | Event::CutOff => self.rejoin(node)?,
        }
        // Otherwise each planned change would wait for the last writes in vain.
        if matches!(event, Event::Standby | Event::Prefer | Event::Rejoin) {
            for node in NODES {
                self.reconnect(node);
            }
        }
        Ok(())
    }

    fn forgive_values_only_on(&mut self, failing: &str) {
        let mut surviving = Vec::new();
        for node in NODES {
            if node != failing && self.is_up(node) {
                surviving.extend(self.test.values(node));
            }
        }
        self.owed.retain(|value| surviving.contains(value));
    }

    fn reconnect(&self, node: &str) {
        self.test
            .with_server(node, |server| server.is_cut_off = false);
    }

    fn rejoin(&mut self, node: &str) -> Result {
        self.test.cluster.standby(node, false)?;
        self.test.cluster.power_on(node);
        Ok(())
    }

    /// With all nodes back, there must be a primary, and the copies must agree.
    fn finish(&mut self) -> Result {
        for node in NODES {
            self.reconnect(node);
            self.rejoin(node)?;
        }
        self.test.cluster.settle()?;
        let Some(primary) = self.test.cluster.promoted() else {
            panic!("{}: no primary", self.describe());
        };
        self.assert_has_owed_values(primary);
        for node in NODES {
            assert_eq!(
                self.test.values(node),
                self.test.values(primary),
                "{}",
                self.describe()
            );
        }
        Ok(())
    }

    fn assert_has_owed_values(&self, primary: &str) {
        let held = self.test.values(primary);
        assert!(
            self.owed.iter().all(|value| held.contains(value)),
            "{}: {held:?} of {:?}",
            self.describe(),
            self.owed
        );
    }
}

/// A write may be lost only with a primary that fails, and only if no copy that keeps running has
/// it.
#[test]
fn no_history_loses_what_it_need_not() -> Result {
    let count = std::env::var("HISTORIES").map_or(150, |count| count.parse().unwrap());
    let mut refusals = 0;
    for seed in 0..count {
        let mut history = History::new(seed)?;
        for value in 1..=12 {
            history.play_step(value)?;
        }
        history.finish()?;
        refusals += history.refusals;
    }
    assert!(refusals > count / 20, "{refusals}");
    Ok(())
}
