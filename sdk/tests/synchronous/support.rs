//! A cluster of the database, and what its clients were promised.

use std::time::Duration;

use ocf_sdk::testing::{Cluster, Harness};
use ocf_sdk::{Definition, Result, Scope, State};

use crate::database::{Database, Server, in_world};

pub const NODES: [&str; 3] = ["a", "b", "c"];

pub struct Test {
    pub cluster: Cluster<Database>,
    world: String,
    nodes: Vec<&'static str>,
    next_value: u64,
    pub acknowledged: Vec<u64>,
}

impl Test {
    /// `a` leads, and all hold one write.
    pub fn new(name: &str) -> Result<Self> {
        Self::with(name, &NODES, 1, false)
    }

    pub fn with(name: &str, nodes: &[&'static str], replicas: usize, strict: bool) -> Result<Self> {
        let cluster = Cluster::new(nodes, |_| {
            Harness::new(Definition::new("database"))
                .timeout(Duration::from_secs(2))
                .parameter("world", name)
                .parameter("replicas", replicas)
                .parameter("strict", strict)
        });
        let mut test = Self {
            cluster,
            world: name.into(),
            nodes: nodes.to_vec(),
            next_value: 1,
            acknowledged: Vec::new(),
        };
        test.wait_until_all_agree()?;
        assert!(test.write());
        Ok(test)
    }

    pub fn server<T>(&self, node: &str, work: impl FnOnce(&mut Server) -> T) -> T {
        in_world(&self.world, |world| work(world.server(node)))
    }

    /// Returns whether it is acknowledged.
    pub fn write(&mut self) -> bool {
        let Some(primary) = self.cluster.promoted() else {
            return false;
        };
        let value = self.next_value;
        self.next_value += 1;
        let is_acknowledged = in_world(&self.world, |world| world.write(primary, value));
        if is_acknowledged {
            self.acknowledged.push(value);
        }
        is_acknowledged
    }

    /// The acknowledged values that the primary lacks, if there is one.
    pub fn lost(&self) -> Vec<u64> {
        let Some(primary) = self.cluster.promoted() else {
            return Vec::new();
        };
        let held = self.server(primary, |server| server.applied.clone());
        let mut lost = self.acknowledged.clone();
        lost.retain(|value| !held.iter().any(|write| write.value == *value));
        lost
    }

    pub fn power_off(&mut self, nodes: &[&str]) -> Result {
        for node in nodes {
            self.cluster.power_off(node)?;
        }
        self.cluster.settle()
    }

    /// Waits until there is a primary, and every other node follows it in good health.
    pub fn wait_until_all_agree(&mut self) -> Result {
        let (name, nodes) = (&self.world, &self.nodes);
        self.cluster.wait_until("all copies to agree", |cluster| {
            let Some(primary) = cluster.promoted() else {
                return Ok(false);
            };
            Ok(in_world(name, |world| {
                let log = world.server(primary).applied.clone();
                nodes.iter().all(|node| {
                    let server = world.server(node);
                    let follows = server.source.as_deref() == Some(primary);
                    server.received() == log && (follows || *node == primary)
                })
            }))
        })?;
        // The primary learns of its replicas in a later monitor.
        self.cluster.settle()?;
        self.cluster.settle()
    }

    /// Waits until the node's monitor is degraded, for a reason that holds this text.
    pub fn wait_for_complaint(&mut self, node: &str, text: &str) -> Result {
        self.cluster.wait_until(text, |cluster| {
            let status = Scope::Transient(node);
            let shown = cluster
                .node(node)
                .context()
                .attribute(status, "test-status")?;
            Ok(shown.is_some_and(|shown| shown.contains(text)))
        })
    }

    pub fn monitor(&self, node: &str) -> Result<State> {
        self.cluster.node(node).monitor()
    }

    pub fn set_attribute(&self, scope: Scope, name: &str, value: &str) -> Result {
        self.cluster
            .node("a")
            .context()
            .set_attribute(scope, name, value)
    }
}
