//! Several instances of a clone, driven in Pacemaker's order.

use std::time::{Duration, Instant};

use super::{Harness, error, state};
use crate::cluster::Memory;
use crate::runner::{Code, Reply};
use crate::{Agent, Error, Operation, Result, Scope, Score, State};

const MAX_TRANSITIONS: usize = 50;
const PATIENCE: Duration = Duration::from_secs(20);

/// What Pacemaker takes an instance to be.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Role {
    Stopped,
    Running,
    Promoted,
}

struct Node<A: Agent> {
    name: String,
    harness: Harness<A>,
    role: Role,
    has_failed: bool,
    has_power: bool,
    is_on_standby: bool,
}

/// The nodes of each operation, in the order of [`Operation`].
type Plan = [Vec<usize>; 4];

/// A clone on several nodes, with shared attributes, and with `notify=true`.
///
/// It does what Pacemaker would: it monitors, recovers what has failed, and promotes the highest score. Each round
/// demotes, stops, starts and promotes, with notifications before and after each, and is planned anew when a score
/// changes. All instances run on this machine, so give them different ports or paths. Or name the nodes `127.0.0.1`,
/// `127.0.0.2` and so on, and have each listen on its node's name.
///
/// ```no_run
/// # use ocf_sdk::{*, testing::*};
/// # fn example<A: Agent>(definition: fn() -> Definition<A>) -> Result {
/// let mut cluster = Cluster::new(&["n1", "n2"], |_| Harness::new(definition()).parameter("directory", "{dir}/data"));
/// cluster.settle()?;
/// assert_eq!(cluster.promoted(), Some("n1"));
///
/// cluster.power_off("n1")?;
/// cluster.settle()?;
/// assert_eq!(cluster.promoted(), Some("n2"));
/// # Ok(()) }
/// ```
///
/// # Panics
///
/// A method that is given a node panics if there is none of that name.
pub struct Cluster<A: Agent> {
    nodes: Vec<Node<A>>,
    attributes: Memory,
    preferred: Option<usize>,
    calls: Vec<String>,
}

impl<A: Agent> Cluster<A> {
    /// A cluster in which nothing runs yet. `harness` is given each node's name, and configures its instance.
    pub fn new(names: &[&str], harness: impl Fn(&str) -> Harness<A>) -> Self {
        let attributes = Memory::default();
        let node = |(number, &name): (usize, &&str)| {
            let mut harness = harness(name)
                .members(names)
                .meta("on_node", name)
                .meta("clone", number);
            harness.variables.insert(
                "HA_RSCTMP".into(),
                harness.dir.join("run").to_string_lossy().into(),
            );
            harness.attributes = attributes.clone();
            let harness = harness.meta("clone_max", names.len()).meta("notify", true);
            let role = Role::Stopped;
            let name = name.into();
            Node {
                name,
                harness,
                role,
                has_failed: false,
                has_power: true,
                is_on_standby: false,
            }
        };
        Self {
            nodes: names.iter().enumerate().map(node).collect(),
            attributes,
            preferred: None,
            calls: Vec::new(),
        }
    }

    fn index(&self, name: &str) -> usize {
        self.nodes
            .iter()
            .position(|node| node.name == name)
            .unwrap_or_else(|| panic!("there is no node {name}"))
    }

    /// One instance, with its directory, log and score. An action that is run on it goes behind the cluster's back.
    pub fn node(&self, name: &str) -> &Harness<A> {
        &self.nodes[self.index(name)].harness
    }

    /// The node whose instance the cluster has promoted.
    pub fn promoted(&self) -> Option<&str> {
        self.nodes
            .iter()
            .find(|node| node.role == Role::Promoted)
            .map(|node| node.name.as_str())
    }

    /// What has run since this was last called, such as `n1 demote`, `n2 post-demote` or `n2 promote failed: REASON`.
    ///
    /// Monitors are listed only if they failed.
    pub fn take_calls(&mut self) -> Vec<String> {
        std::mem::take(&mut self.calls)
    }

    /// Asks for the promoted role to be on this node, as `pcs resource move --promoted` does.
    pub fn prefer(&mut self, name: &str) {
        self.preferred = Some(self.index(name));
    }

    /// Puts a node on standby, or takes it off.
    pub fn standby(&mut self, name: &str, is_on_standby: bool) -> Result {
        let index = self.index(name);
        self.nodes[index].is_on_standby = is_on_standby;
        self.node(name).context().set_attribute(
            Scope::Permanent(name),
            "standby",
            &is_on_standby.to_string(),
        )
    }

    /// Ends the service with [`Agent::stop`] alone, so that neither the cluster nor the SDK knows.
    pub fn crash(&self, name: &str) -> Result {
        let node = self.node(name);
        node.agent()?.stop(&node.context())
    }

    /// The same, and the node leaves the cluster. It loses its state directory and all but its permanent attributes.
    pub fn power_off(&mut self, name: &str) -> Result {
        let index = self.index(name);
        if self.nodes[index].role > Role::Stopped {
            self.crash(name)?;
        }
        let _ = std::fs::remove_dir_all(self.node(name).dir.join("run"));
        let lost = [Scope::Private(name), Scope::Transient(name)].map(|scope| scope.key(""));
        let mut attributes = self
            .attributes
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        attributes.retain(|key, _| !lost.iter().any(|prefix| key.starts_with(prefix)));
        drop(attributes);
        self.nodes[index].has_failed = true;
        self.set_power(index, false);
        Ok(())
    }

    /// The node joins again, with the files that it had.
    pub fn power_on(&mut self, name: &str) {
        self.set_power(self.index(name), true);
    }

    fn set_power(&mut self, index: usize, has_power: bool) {
        self.nodes[index].has_power = has_power;
        let members = Vec::from_iter(
            self.nodes
                .iter()
                .filter(|node| node.has_power)
                .map(|node| node.name.clone()),
        );
        self.nodes
            .iter_mut()
            .for_each(|node| node.harness.members.clone_from(&members));
    }

    /// Monitors and acts until nothing is left to do. It fails if a start or a stop does, or if recovery never ends.
    pub fn settle(&mut self) -> Result {
        for _ in 0..MAX_TRANSITIONS {
            self.monitor();
            let plan = self.plan();
            if plan.iter().all(Vec::is_empty) {
                return Ok(());
            }
            self.transition(&plan)?;
        }
        let failure = self.calls.iter().rfind(|call| call.contains(" failed: "));
        Err(Error::attempt(format!(
            "the cluster does not come to rest: {}",
            failure.map_or("scores keep changing", |it| it)
        )))
    }

    /// Settles again and again until the condition holds, for at most 20 seconds. An error means "not yet".
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Self) -> Result<bool>) -> Result {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.settle()?;
            match condition(self) {
                Ok(true) => return Ok(()),
                _ if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(20)),
                Ok(false) => return Err(Error::attempt(format!("timed out waiting for {what}"))),
                Err(error) => {
                    return Err(Error::attempt(format!(
                        "timed out waiting for {what}: {error}"
                    )));
                }
            }
        }
    }

    fn those(&self, is_wanted: impl Fn(&Node<A>) -> bool) -> Vec<usize> {
        (0..self.nodes.len())
            .filter(|index| is_wanted(&self.nodes[*index]))
            .collect()
    }

    fn monitor(&mut self) {
        for node in self
            .nodes
            .iter_mut()
            .filter(|node| node.role > Role::Stopped && !node.has_failed)
        {
            let role = if node.role == Role::Promoted {
                "Promoted"
            } else {
                "Unpromoted"
            };
            let complaint = match state(
                node.harness
                    .call("monitor", &[("interval", "10000"), ("role", role)]),
            ) {
                Ok(State::Running | State::Degraded(_)) if node.role == Role::Running => continue,
                Ok(State::Promoted | State::DegradedPromoted(_)) if node.role == Role::Promoted => {
                    continue;
                }
                Ok(found) => {
                    node.role = if found.is_promoted() {
                        Role::Promoted
                    } else {
                        node.role
                    };
                    format!("{found:?}")
                }
                Err(error) => error.to_string(),
            };
            node.has_failed = true;
            self.calls
                .push(format!("{} monitor failed: {complaint}", node.name));
        }
    }

    fn scores(&self) -> Vec<Option<Score>> {
        self.nodes.iter().map(|node| node.harness.score()).collect()
    }

    fn plan(&self) -> Plan {
        let may_run = |node: &Node<A>| node.has_power && !node.is_on_standby;
        let stays = |node: &Node<A>| node.role > Role::Stopped && may_run(node) && !node.has_failed;
        let weight = |index: &usize| match self.nodes[*index].harness.score()? {
            Score::Preference(score) => {
                let is_promoted = self.nodes[*index].role == Role::Promoted;
                Some((
                    self.preferred == Some(*index),
                    score,
                    is_promoted,
                    std::cmp::Reverse(*index),
                ))
            }
            _ => None,
        };
        let best = self
            .those(stays)
            .into_iter()
            .filter(|index| weight(index).is_some())
            .max_by_key(weight);
        let promoted = self.those(|node| node.role == Role::Promoted);
        [
            promoted
                .iter()
                .copied()
                .filter(|index| Some(*index) != best)
                .collect(),
            self.those(|node| node.role > Role::Stopped && !stays(node)),
            self.those(|node| may_run(node) && !stays(node)),
            best.into_iter()
                .filter(|index| !promoted.contains(index))
                .collect(),
        ]
    }

    /// Pacemaker lists the state before the whole round.
    fn notify_lists(&self, plan: &Plan) -> Vec<(String, String)> {
        let states = [
            ("available", self.those(|_| true)),
            ("active", self.those(|node| node.role > Role::Stopped)),
            ("promoted", self.those(|node| node.role == Role::Promoted)),
            ("unpromoted", self.those(|node| node.role == Role::Running)),
        ];
        let names = |nodes: Vec<usize>| {
            Vec::from_iter(nodes.iter().map(|index| &*self.nodes[*index].name)).join(" ")
        };
        let lists = Operation::ALL
            .map(Operation::name)
            .into_iter()
            .zip(plan.clone())
            .chain(states);
        lists
            .map(|(list, nodes)| (format!("notify_{list}_uname"), names(nodes)))
            .collect()
    }

    fn transition(&mut self, plan: &Plan) -> Result {
        let lists = self.notify_lists(plan);
        let scores = self.scores();
        let lists = Vec::from_iter(
            lists
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str())),
        );
        for (operation, nodes) in Operation::ALL
            .into_iter()
            .zip(plan)
            .filter(|(_, nodes)| !nodes.is_empty())
        {
            self.notify("pre", operation, &lists);
            let mut has_failed = false;
            for (index, reply) in self.call(nodes, operation.name(), operation.name(), &lists) {
                has_failed |= reply.code != Code::Success;
                self.nodes[index].has_failed |= reply.code != Code::Success;
                if reply.code != Code::Success
                    && matches!(operation, Operation::Start | Operation::Stop)
                {
                    let name = &self.nodes[index].name;
                    let action = operation.name();
                    return crate::Explain::explain(
                        Err::<(), _>(error(reply)),
                        format!("{action} failed on {name}"),
                    );
                }
            }
            for &index in nodes {
                let node = &mut self.nodes[index];
                node.role = [Role::Running, Role::Stopped, Role::Running, Role::Promoted]
                    [operation as usize];
                node.has_failed &= !matches!(operation, Operation::Stop | Operation::Start);
            }
            self.notify("post", operation, &lists);
            if has_failed || self.scores() != scores {
                break;
            }
        }
        Ok(())
    }

    fn notify(&mut self, phase: &str, operation: Operation, lists: &[(&str, &str)]) {
        let active = self.those(|node| {
            node.role > Role::Stopped && node.harness.definition.actions().contains(&"notify")
        });
        let meta = [
            lists,
            &[
                ("notify_type", phase),
                ("notify_operation", operation.name()),
            ],
        ]
        .concat();
        self.call(
            &active,
            "notify",
            &format!("{phase}-{}", operation.name()),
            &meta,
        );
    }

    /// All at once, as in a cluster. A node without power has been fenced, which stands for its demote and stop.
    fn call(
        &mut self,
        nodes: &[usize],
        action: &str,
        label: &str,
        meta: &[(&str, &str)],
    ) -> Vec<(usize, Reply)> {
        let replies: Vec<(usize, Reply)> = std::thread::scope(|scope| {
            let powered = nodes
                .iter()
                .map(|&index| (index, &self.nodes[index]))
                .filter(|(_, node)| node.has_power);
            let calls = Vec::from_iter(powered.map(|(index, node)| {
                scope.spawn(move || (index, node.harness.call(action, meta)))
            }));
            calls
                .into_iter()
                .map(|call| {
                    call.join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        });
        for (index, reply) in &replies {
            let failure = reply
                .reason
                .as_ref()
                .filter(|_| reply.code != Code::Success);
            let failure = failure
                .map(|reason| format!(" failed: {reason}"))
                .unwrap_or_default();
            self.calls
                .push(format!("{} {label}{failure}", self.nodes[*index].name));
        }
        replies
    }
}
