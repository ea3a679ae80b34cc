//! Failovers of a service that exists only in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ocf_sdk::testing::{Cluster, Harness};
use ocf_sdk::*;

const NODES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Default)]
struct Copy {
    /// Generations and values. A leader begins with the value 0.
    entries: Vec<(u32, u32)>,
    is_up: bool,
    leads: bool,
    source: Option<String>,
    is_cut_off: bool,
}

type Copies = BTreeMap<String, Copy>;

static WORLDS: Mutex<BTreeMap<PathBuf, Copies>> = Mutex::new(BTreeMap::new());

/// Whatever can flow has flowed before and after the work.
fn in_world<T>(world: &Path, work: impl FnOnce(&mut Copies) -> T) -> T {
    let mut worlds = WORLDS.lock().unwrap();
    let copies = worlds.entry(world.into()).or_default();
    let result = work(copies);
    let before = copies.clone();
    for copy in copies
        .values_mut()
        .filter(|copy| copy.is_up && !copy.is_cut_off)
    {
        if let Some(source) = copy
            .source
            .as_ref()
            .map(|name| &before[name])
            .filter(|source| source.is_up)
        {
            copy.entries = source.entries.clone();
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
    fn with<T>(&self, cx: &Context, work: impl FnOnce(&mut Copy) -> T) -> Result<T> {
        Ok(in_world(&self.world, |copies| {
            work(copies.entry(cx.node().into()).or_default())
        }))
    }
}

impl Agent for Journal {
    fn observe(&self, cx: &Context) -> Result<State> {
        self.with(cx, |it| {
            [State::Stopped, State::Running, State::Promoted]
                [usize::from(it.is_up) + usize::from(it.leads)]
            .clone()
        })
    }

    fn start(&self, cx: &Context) -> Result {
        self.with(cx, |it| it.is_up = true)
    }

    fn stop(&self, cx: &Context) -> Result {
        self.with(cx, |it| {
            *it = Copy {
                entries: it.entries.clone(),
                ..Copy::default()
            }
        })
    }
}

impl Replicated for Journal {
    fn position(&self, cx: &Context) -> Result<Position> {
        self.with(cx, |it| {
            Position::new(
                it.entries.last().map_or(0, |last| last.0),
                it.entries.len() as u64,
            )
        })
    }

    fn follow(&self, cx: &Context, source: Option<Source>) -> Result {
        self.with(cx, |it| {
            (it.leads, it.source, it.is_cut_off) = (false, source.map(|it| it.node.into()), false)
        })
    }

    fn lead(&self, cx: &Context, generation: u32) -> Result {
        self.with(cx, |it| {
            it.entries.push((generation, 0));
            it.leads = true;
        })
    }
}

struct Test {
    cluster: Cluster<Journal>,
    world: PathBuf,
}

impl Test {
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

    fn copy<T>(&self, node: &str, work: impl FnOnce(&mut Copy) -> T) -> T {
        in_world(&self.world, |copies| work(copies.get_mut(node).unwrap()))
    }

    fn write(&self, value: u32) {
        self.copy(self.cluster.promoted().unwrap(), |it| {
            it.entries.push((it.entries.last().unwrap().0, value))
        });
    }

    fn values(&self, node: &str) -> Vec<u32> {
        self.copy(node, |it| {
            it.entries
                .iter()
                .map(|entry| entry.1)
                .filter(|value| *value != 0)
                .collect()
        })
    }

    fn standby(&mut self, nodes: &[&str], is_on: bool) -> Result {
        nodes.iter().try_for_each(|node| {
            self.cluster
                .standby(node, is_on)
                .and_then(|()| self.cluster.settle())
        })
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
    let mut test = Test::new("order")?;
    test.cluster.prefer("b");
    test.cluster.settle()?;
    let all = |what: &str| NODES.map(|node| format!("{node} {what}")).join(", ");
    let [before, after] = [all("pre-demote"), all("post-demote")];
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
    let mut test = Test::new("furthest")?;
    test.copy("b", |it| it.is_cut_off = true);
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
    let mut test = Test::new("forced")?;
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
    test.cluster.wait_until("the reason", |it| {
        Ok(it.node("b").monitor()? == State::Degraded(reason.into()))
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
    let mut test = Test::new("adopted")?;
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
    let test = Test::new("dead")?;
    test.cluster.crash("a")?;
    test.copy("a", |it| it.entries.clear());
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
    let mut test = Test::new("equal")?;
    test.cluster.crash("a")?;
    test.cluster.settle()?;
    assert_eq!(test.cluster.promoted(), Some("b"));
    Ok(())
}

#[test]
fn a_replica_that_cannot_read_the_record_still_lets_go_of_a_lost_primary() -> Result {
    let mut test = Test::new("unreadable")?;
    test.cluster
        .node("b")
        .context()
        .set_attribute(Scope::Cluster, "test-primary", "garbled")?;
    test.cluster.power_off("a")?;
    assert!(test.cluster.settle().is_err() || test.cluster.promoted().is_none());
    assert_eq!(
        ["b", "c"].map(|node| test.copy(node, |it| it.source.clone())),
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

/// A write may be lost only with a primary that fails, and only if no copy that keeps running has it.
#[test]
fn no_history_loses_what_it_need_not() -> Result {
    let count = std::env::var("HISTORIES").map_or(150, |count| count.parse().unwrap());
    let mut refusals = 0;
    for seed in 0..count {
        let mut test = Test::new(&format!("seed-{seed}"))?;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut owed = Vec::new();
        let mut story = Vec::new();
        for value in 1..=12 {
            let node = NODES[random.usize(..3)];
            let kind = random.usize(..8);
            story.push((kind, node));
            let is_up = |test: &Test, node: &str| test.copy(node, |it| it.is_up);
            let is_held = |test: &Test, value: &u32| {
                NODES
                    .iter()
                    .any(|it| *it != node && is_up(test, it) && test.values(it).contains(value))
            };
            if kind < 3 && test.cluster.promoted() == Some(node) {
                owed.retain(|value| is_held(&test, value));
            }
            match kind {
                0 => test.cluster.power_off(node)?,
                1 => test.cluster.crash(node)?,
                // As with a server that saves now and then.
                2 if test.cluster.promoted() == Some(node) => {
                    test.cluster.crash(node)?;
                    test.copy(node, |it| {
                        it.entries.truncate(random.usize(..=it.entries.len()))
                    });
                }
                3 => test.cluster.standby(node, true)?,
                4 => test.cluster.prefer(node),
                5 if test.cluster.promoted() != Some(node) => {
                    test.copy(node, |it| it.is_cut_off = it.is_up)
                }
                _ => test
                    .cluster
                    .standby(node, false)
                    .map(|()| test.cluster.power_on(node))?,
            }
            // Otherwise each planned change would wait for the last writes in vain.
            if matches!(kind, 3 | 4 | 6 | 7) {
                NODES
                    .iter()
                    .for_each(|node| test.copy(node, |it| it.is_cut_off = false));
            }
            test.cluster
                .settle()
                .explain(format!("seed {seed}, {story:?}"))?;
            let Some(primary) = test.cluster.promoted() else {
                refusals += u64::from(NODES.iter().any(|node| is_up(&test, node)));
                continue;
            };
            let held = test.values(primary);
            assert!(
                owed.iter().all(|value| held.contains(value)),
                "seed {seed}, {story:?}: {held:?} of {owed:?}"
            );
            test.write(value);
            owed.push(value);
        }
        for node in NODES {
            test.copy(node, |it| it.is_cut_off = false);
            test.cluster
                .standby(node, false)
                .map(|()| test.cluster.power_on(node))?;
        }
        test.cluster.settle()?;
        let held = test.values(
            test.cluster
                .promoted()
                .unwrap_or_else(|| panic!("seed {seed}, {story:?}: no primary")),
        );
        assert!(
            owed.iter().all(|value| held.contains(value)),
            "seed {seed}, {story:?}: {held:?} of {owed:?}"
        );
        assert!(
            NODES.iter().all(|node| test.values(node) == held),
            "seed {seed}, {story:?}"
        );
    }
    assert!(refusals > count / 20, "{refusals}");
    Ok(())
}
