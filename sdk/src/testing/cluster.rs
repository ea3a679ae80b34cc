//! Several instances of a clone, driven in Pacemaker's order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::harness::{Harness, MetaVariables, notification_variables, to_error};
use crate::backend::MemoryAttributes;
use crate::runner::Reply;
use crate::{
    Agent, Error, Explain, Notification, Operation, Result, Scope, Score, background, parallel,
};

const MAX_TRANSITIONS: usize = 50;
const WAIT_TIMEOUT: Duration = Duration::from_secs(20);

/// What Pacemaker takes an instance to be.
#[derive(Clone, Copy, PartialEq)]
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

impl<A: Agent> Node<A> {
    fn is_active(&self) -> bool {
        self.role != Role::Stopped
    }

    fn may_run(&self) -> bool {
        self.has_power && !self.is_on_standby
    }

    /// Whether its instance is active, and needs neither a stop nor a restart.
    fn keeps_running(&self) -> bool {
        self.is_active() && self.may_run() && !self.has_failed
    }

    /// Runs the monitor for its role, and returns what is wrong, if anything.
    fn monitor(&mut self) -> Option<String> {
        let expects_promoted = self.role == Role::Promoted;
        let role = if expects_promoted {
            "Promoted"
        } else {
            "Unpromoted"
        };
        let complaint = match self.harness.monitor_role(Some(role)) {
            Ok(state) if state.is_working() && state.is_promoted() == expects_promoted => {
                return None;
            }
            Ok(state) => {
                if state.is_promoted() {
                    self.role = Role::Promoted;
                }
                format!("{state:?}")
            }
            Err(error) => error.to_string(),
        };
        self.has_failed = true;
        Some(complaint)
    }

    /// Pacemaker takes the operation for done even if it has failed.
    fn note_finished(&mut self, operation: Operation) {
        self.role = match operation {
            Operation::Stop => Role::Stopped,
            Operation::Start | Operation::Demote => Role::Running,
            Operation::Promote => Role::Promoted,
        };
        if matches!(operation, Operation::Stop | Operation::Start) {
            self.has_failed = false;
        }
    }
}

/// Where one round performs each operation, as indices of nodes.
struct TransitionPlan {
    demote: Vec<usize>,
    stop: Vec<usize>,
    start: Vec<usize>,
    promote: Vec<usize>,
}

impl TransitionPlan {
    fn nodes(&self, operation: Operation) -> &[usize] {
        match operation {
            Operation::Demote => &self.demote,
            Operation::Stop => &self.stop,
            Operation::Start => &self.start,
            Operation::Promote => &self.promote,
        }
    }

    fn is_empty(&self) -> bool {
        Operation::ALL
            .iter()
            .all(|&operation| self.nodes(operation).is_empty())
    }
}

/// A node's claim to the promoted role. The greatest wins, and earlier fields weigh more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PromotionRank {
    is_preferred: bool,
    score: u32,
    is_promoted: bool,
    index: Reverse<usize>,
}

/// A clone on several nodes, with shared attributes, and with `notify=true`.
///
/// It does what Pacemaker would: it monitors, recovers what has failed, and promotes the highest
/// score. Each round demotes, stops, starts and promotes, with notifications before and after each,
/// and is planned anew when a score changes. All instances run on this machine, so give them
/// different ports or paths. Or name the nodes `127.0.0.1`, `127.0.0.2` and so on, and have each
/// listen on its node's name.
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
    attributes: MemoryAttributes,
    preferred: Option<usize>,
    calls: Vec<String>,
}

impl<A: Agent> Cluster<A> {
    /// A cluster in which nothing runs yet. `harness` is given each node's name, and configures its
    /// instance.
    pub fn new(names: &[&str], harness: impl Fn(&str) -> Harness<A>) -> Self {
        let attributes = MemoryAttributes::default();
        let mut nodes = Vec::new();
        for (number, &name) in names.iter().enumerate() {
            let mut harness = harness(name)
                .members(names)
                .meta("on_node", name)
                .meta("clone", number)
                .meta("clone_max", names.len())
                .meta("notify", true);
            harness.join_cluster(attributes.clone());
            nodes.push(Node {
                name: name.into(),
                harness,
                role: Role::Stopped,
                has_failed: false,
                has_power: true,
                is_on_standby: false,
            });
        }
        Self {
            nodes,
            attributes,
            preferred: None,
            calls: Vec::new(),
        }
    }

    fn index_of(&self, name: &str) -> usize {
        self.nodes
            .iter()
            .position(|node| node.name == name)
            .unwrap_or_else(|| panic!("there is no node {name}"))
    }

    /// One instance, with its directory, log and score. An action that is run on it goes behind the
    /// cluster's back.
    pub fn node(&self, name: &str) -> &Harness<A> {
        &self.nodes[self.index_of(name)].harness
    }

    /// The node whose instance the cluster has promoted.
    pub fn promoted(&self) -> Option<&str> {
        self.nodes
            .iter()
            .find(|node| node.role == Role::Promoted)
            .map(|node| node.name.as_str())
    }

    /// What has run since this was last called, such as `n1 demote`, `n2 post-demote` or
    /// `n2 promote failed: REASON`.
    ///
    /// Monitors are listed only if they failed.
    pub fn take_calls(&mut self) -> Vec<String> {
        std::mem::take(&mut self.calls)
    }

    /// Asks for the promoted role to be on this node, as `pcs resource move --promoted` does.
    pub fn prefer(&mut self, name: &str) {
        self.preferred = Some(self.index_of(name));
    }

    /// Puts a node on standby, or takes it off.
    pub fn standby(&mut self, name: &str, is_on_standby: bool) -> Result {
        let index = self.index_of(name);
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
        background::cancel(&node.context())?;
        node.agent()?.stop(&node.context())
    }

    /// The same, and the node leaves the cluster. It loses its state directory and all but its
    /// permanent attributes.
    pub fn power_off(&mut self, name: &str) -> Result {
        let index = self.index_of(name);
        if self.nodes[index].is_active() {
            self.crash(name)?;
        }
        let _ = std::fs::remove_dir_all(self.node(name).run_dir());
        for scope in [Scope::Private(name), Scope::Transient(name)] {
            let prefix = scope.memory_key("");
            self.attributes
                .lock()
                .retain(|key, _| !key.starts_with(&prefix));
        }
        self.nodes[index].has_failed = true;
        self.set_power(index, false);
        Ok(())
    }

    /// The node joins again, with the files that it had.
    pub fn power_on(&mut self, name: &str) {
        self.set_power(self.index_of(name), true);
    }

    fn set_power(&mut self, index: usize, has_power: bool) {
        self.nodes[index].has_power = has_power;
        let powered = self.nodes.iter().filter(|node| node.has_power);
        let members: Vec<String> = powered.map(|node| node.name.clone()).collect();
        for node in &mut self.nodes {
            node.harness.members.clone_from(&members);
        }
    }

    /// Monitors and acts until nothing is left to do. It fails if a start or a stop does, or if
    /// recovery never ends.
    pub fn settle(&mut self) -> Result {
        for _ in 0..MAX_TRANSITIONS {
            self.monitor();
            let plan = self.plan();
            if plan.is_empty() {
                return Ok(());
            }
            self.run_transition(&plan)?;
        }
        let failure = self.calls.iter().rfind(|call| call.contains(" failed: "));
        Err(Error::attempt(format!(
            "the cluster does not come to rest: {}",
            failure.map_or("scores keep changing", String::as_str)
        )))
    }

    /// Settles again and again until the condition holds, for at most 20 seconds. An error means
    /// "not yet".
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Self) -> Result<bool>) -> Result {
        let deadline = Instant::now() + WAIT_TIMEOUT;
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

    fn select(&self, is_wanted: impl Fn(&Node<A>) -> bool) -> Vec<usize> {
        (0..self.nodes.len())
            .filter(|&index| is_wanted(&self.nodes[index]))
            .collect()
    }

    fn monitor(&mut self) {
        for node in &mut self.nodes {
            if node.is_active()
                && !node.has_failed
                && let Some(complaint) = node.monitor()
            {
                self.calls
                    .push(format!("{} monitor failed: {complaint}", node.name));
            }
        }
    }

    fn scores(&self) -> Vec<Option<Score>> {
        self.nodes.iter().map(|node| node.harness.score()).collect()
    }

    fn properties(&self) -> BTreeMap<String, String> {
        let prefix = Scope::Cluster.memory_key("");
        let mut properties = self.attributes.lock().clone();
        properties.retain(|key, _| key.starts_with(&prefix));
        properties
    }

    /// `None` if the node is no candidate.
    fn promotion_rank(&self, index: usize) -> Option<PromotionRank> {
        let node = &self.nodes[index];
        let Score::Preference(score) = node.harness.score()? else {
            return None;
        };
        Some(PromotionRank {
            is_preferred: self.preferred == Some(index),
            score,
            is_promoted: node.role == Role::Promoted,
            index: Reverse(index),
        })
    }

    fn choose_promoted(&self) -> Option<usize> {
        let candidates = self.select(Node::keeps_running);
        let best = candidates
            .into_iter()
            .filter_map(|index| self.promotion_rank(index))
            .max()?;
        let Reverse(index) = best.index;
        Some(index)
    }

    fn plan(&self) -> TransitionPlan {
        let mut plan = TransitionPlan {
            demote: self.select(|node| node.role == Role::Promoted),
            stop: self.select(|node| node.is_active() && !node.keeps_running()),
            start: self.select(|node| node.may_run() && !node.keeps_running()),
            promote: Vec::new(),
        };
        if let Some(chosen) = self.choose_promoted() {
            plan.demote.retain(|&index| index != chosen);
            if self.nodes[chosen].role != Role::Promoted {
                plan.promote.push(chosen);
            }
        }
        plan
    }

    /// Pacemaker lists the state before the whole round.
    fn notify_lists(&self, plan: &TransitionPlan) -> MetaVariables {
        let mut lists = MetaVariables::new();
        let mut add_list = |list: &str, nodes: &[usize]| {
            let names: Vec<&str> = nodes
                .iter()
                .map(|&index| self.nodes[index].name.as_str())
                .collect();
            lists.insert(format!("notify_{list}_uname"), names.join(" "));
        };
        for operation in Operation::ALL {
            add_list(operation.name(), plan.nodes(operation));
        }
        add_list("available", &self.select(|_| true));
        add_list("active", &self.select(Node::is_active));
        add_list("promoted", &self.select(|node| node.role == Role::Promoted));
        add_list(
            "unpromoted",
            &self.select(|node| node.role == Role::Running),
        );
        lists
    }

    /// Ends early after a failure, a change of a score, or a notification that changes a cluster
    /// property, since Pacemaker would then plan anew.
    fn run_transition(&mut self, plan: &TransitionPlan) -> Result {
        let lists = self.notify_lists(plan);
        let scores = self.scores();
        for operation in Operation::ALL {
            let nodes = plan.nodes(operation);
            if nodes.is_empty() {
                continue;
            }
            let properties = self.properties();
            self.notify(Notification::Before(operation), &lists);
            if self.properties() != properties {
                break;
            }
            let has_succeeded = self.run_operation(operation, nodes, &lists)?;
            self.notify(Notification::After(operation), &lists);
            if !has_succeeded || self.scores() != scores {
                break;
            }
        }
        Ok(())
    }

    /// Whether it has succeeded on all nodes. A failed start or stop is an error.
    fn run_operation(
        &mut self,
        operation: Operation,
        nodes: &[usize],
        lists: &MetaVariables,
    ) -> Result<bool> {
        let action = operation.name();
        let mut has_succeeded = true;
        for (index, reply) in self.call_all(nodes, action, action, lists) {
            if reply.is_success() {
                continue;
            }
            has_succeeded = false;
            let node = &mut self.nodes[index];
            node.has_failed = true;
            if matches!(operation, Operation::Start | Operation::Stop) {
                return Err(to_error(reply)).explain(format!("{action} failed on {}", node.name));
            }
        }
        for &index in nodes {
            self.nodes[index].note_finished(operation);
        }
        Ok(has_succeeded)
    }

    fn notify(&mut self, notification: Notification, lists: &MetaVariables) {
        let nodes = self.select(|node| node.is_active() && node.harness.has_notify_action());
        let mut meta = lists.clone();
        meta.extend(notification_variables(notification));
        let label = format!(
            "{}-{}",
            notification.type_name(),
            notification.operation().name()
        );
        self.call_all(&nodes, "notify", &label, &meta);
    }

    /// All at once, as in a cluster. A node without power has been fenced, which stands for its
    /// demote and stop.
    fn call_all(
        &mut self,
        nodes: &[usize],
        action: &str,
        label: &str,
        meta: &MetaVariables,
    ) -> Vec<(usize, Reply)> {
        let mut powered = nodes.to_vec();
        powered.retain(|&index| self.nodes[index].has_power);
        let replies = parallel::map(&powered, |&index| {
            (index, self.nodes[index].harness.call_with(action, meta))
        });
        for (index, reply) in &replies {
            let mut call = format!("{} {label}", self.nodes[*index].name);
            if !reply.is_success()
                && let Some(reason) = &reply.reason
            {
                call.push_str(&format!(" failed: {reason}"));
            }
            self.calls.push(call);
        }
        replies
    }
}
