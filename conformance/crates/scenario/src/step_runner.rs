//! What actions and expectations share: resolving node names, running commands, and checking the
//! cluster's invariants meanwhile.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ocfkit_cluster::{CLIENT_NODE, Job, JobResult};
use ocfkit_findings::Unjudged;
use ocfkit_source::text::{list, shorten};

use crate::observer::ClusterObserver;
use crate::rules::{RECOVERY_ENDS, UNEXPECTED_FENCING, Violation};
use crate::scenario::Scenario;
use crate::step::{ALL_NODES, Expectation, ExpectedNodes, Names, NodeRole};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);

/// Why a scenario ends early.
pub enum Abort {
    StepFailed(String),
    Violation(Violation),
    Unjudged(Unjudged),
}

impl From<anyhow::Error> for Abort {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Unjudged>() {
            Self::Unjudged(error.into())
        } else {
            Self::StepFailed(format!("{error:#}"))
        }
    }
}

/// Performs a scenario's steps on a cluster.
pub struct StepRunner<'a> {
    pub scenario: &'a Scenario,
    pub observer: ClusterObserver<'a>,
    /// The names that `remember` has given to nodes.
    pub aliases: BTreeMap<String, Vec<String>>,
    /// It says which fencing and giving up may happen until then.
    pub next_expectation: Option<&'a Expectation>,
}

impl<'a> StepRunner<'a> {
    pub fn new(scenario: &'a Scenario, observer: ClusterObserver<'a>) -> Self {
        Self {
            scenario,
            observer,
            aliases: BTreeMap::new(),
            next_expectation: None,
        }
    }

    /// The members, then the client.
    pub fn all_machines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let members = self.scenario.nodes.iter().map(String::as_str);
        members.chain([CLIENT_NODE])
    }

    /// The nodes that these names stand for. A name is a node's, an alias, or a role such as
    /// `promoted:db`; `!name` excludes. With only exclusions, all other members are meant.
    pub fn resolve(&self, names: &[String]) -> Vec<String> {
        let mut included = Vec::new();
        let mut excluded = Vec::new();
        for name in names {
            match name.strip_prefix('!') {
                Some(name) => excluded.push(name),
                None => included.push(name.as_str()),
            }
        }
        let means_others = included.is_empty() && !excluded.is_empty();
        let is_among =
            |names: &[&str], node: &str| names.iter().any(|name| self.refers_to(name, node));
        self.all_machines()
            .filter(|node| (means_others && *node != CLIENT_NODE) || is_among(&included, node))
            .filter(|node| !is_among(&excluded, node))
            .map(String::from)
            .collect()
    }

    fn refers_to(&self, name: &str, node: &str) -> bool {
        let status = &self.observer.status;
        if let Some((role, id)) = name.split_once(':') {
            return match NodeRole::parse(role) {
                Some(NodeRole::Running) => status.is_running(id, node),
                Some(NodeRole::Promoted) => status.is_promoted(id, node),
                Some(NodeRole::Successor) => status.successor(id) == Some(node),
                Some(NodeRole::Unpromoted) | None => {
                    status.is_running(id, node) && !status.is_promoted(id, node)
                }
            };
        }
        match self.aliases.get(name) {
            Some(nodes) => nodes.iter().any(|aliased| aliased == node),
            None => name == node || (name == ALL_NODES && node != CLIENT_NODE),
        }
    }

    pub fn resolve_nonempty(&self, names: &Names) -> Result<Vec<String>> {
        let names = &names.get_ref().0;
        let nodes = self.resolve(names);
        ensure!(!nodes.is_empty(), "no node is {}", list(names));
        Ok(nodes)
    }

    pub fn powered_members(&self) -> Vec<String> {
        let cluster = &self.observer.cluster;
        let members = self.scenario.nodes.iter();
        members
            .filter(|node| cluster.is_on(node))
            .cloned()
            .collect()
    }

    /// Where a command runs: as `on` says, or else on the first member that has power.
    pub fn command_nodes(&self, on: Option<&Names>) -> Result<Vec<String>> {
        if let Some(names) = on {
            return self.resolve_nonempty(names);
        }
        let first = self.powered_members().into_iter().next();
        Ok(vec![first.context("every node is switched off")?])
    }

    /// Starts a command on each node, with the scenario's variables and one for each alias.
    pub fn spawn_command(&mut self, nodes: &[String], command: &str) -> Result<Vec<Job>> {
        let mut variables = self.scenario.variables.clone();
        for (alias, nodes) in &self.aliases {
            variables.insert(alias.clone(), nodes.join(" "));
        }
        nodes
            .iter()
            .map(|node| self.observer.cluster.spawn_job(node, command, &variables))
            .collect()
    }

    pub fn run_command(&mut self, nodes: &[String], command: &str) -> Result<(), Abort> {
        let jobs = self.spawn_command(nodes, command)?;
        let label = format!("`{}`", shorten(command.trim(), 60));
        self.wait_for_jobs(&jobs, &label)
    }

    /// Waits until all have succeeded. `label` names them in a failure.
    pub fn wait_for_jobs(&mut self, jobs: &[Job], label: &str) -> Result<(), Abort> {
        let deadline = Instant::now() + COMMAND_TIMEOUT;
        for job in jobs {
            let node = &job.node;
            let JobResult { code, output } = loop {
                if let Some(result) = self.observer.cluster.poll_job(job)? {
                    break result;
                }
                if !self.observer.cluster.is_on(node) || Instant::now() >= deadline {
                    return Err(Abort::StepFailed(format!("{label} did not end on {node}")));
                }
                self.observer.handle_events(Duration::from_millis(10))?;
                self.check_invariants()?;
            };
            if code != 0 {
                let message = format!("{label} exited with {code} on {node}\n{output}");
                return Err(Abort::StepFailed(message.trim_end().into()));
            }
        }
        Ok(())
    }

    fn expects_fencing_of(&self, node: &String) -> bool {
        let expectation = self.next_expectation;
        let Some(fenced) = expectation.and_then(|expect| expect.fenced.as_ref()) else {
            return false;
        };
        match fenced.get_ref() {
            ExpectedNodes::Count(count) => *count > 0,
            ExpectedNodes::Names(names) => self.resolve(&names.0).contains(node),
        }
    }

    /// Fails if the cluster has broken one of the rules that hold throughout a scenario.
    pub fn check_invariants(&mut self) -> Result<(), Abort> {
        if let Some(violation) = self.observer.violation.take() {
            return Err(Abort::Violation(violation));
        }
        let recent = &self.observer.recent;
        for node in &recent.fenced_while_on {
            if !self.expects_fencing_of(node) {
                let violation = Violation::new(&UNEXPECTED_FENCING, format!("{node} was fenced"));
                return Err(Abort::Violation(violation));
            }
        }
        if let Some(reason) = &recent.give_up_reason
            && !self.next_expectation.is_some_and(|expect| expect.gives_up)
        {
            let violation = Violation::new(&RECOVERY_ENDS, format!("recovery gives up: {reason}"));
            return Err(Abort::Violation(violation));
        }
        Ok(())
    }
}
