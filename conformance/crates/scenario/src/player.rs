//! What steps and expectations share: naming nodes, running commands, and keeping watch meanwhile.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ocfkit_cluster::{CLIENT, Job};
use ocfkit_findings::{RuleInfo, Unjudged};
use ocfkit_source::text::{list, shorten};

use crate::model::Scenario;
use crate::observer::Observer;
use crate::rules::{RECOVERY_ENDS, UNEXPECTED_FENCING};
use crate::step::{Expectation, Names, Where};

const COMMAND_LIMIT: Duration = Duration::from_secs(600);

/// Why a scenario ends early.
pub enum Stop {
    Step(String),
    Watch(&'static RuleInfo, String),
    Unjudged(Unjudged),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Unjudged>() {
            Self::Unjudged(error.into())
        } else {
            Self::Step(format!("{error:#}"))
        }
    }
}

pub struct Player<'a> {
    pub scenario: &'a Scenario,
    pub seen: Observer<'a>,
    pub remembered: BTreeMap<String, Vec<String>>,
    /// The next expectation, which says what may happen until then.
    pub upcoming: Option<&'a Expectation>,
}

impl Player<'_> {
    /// The nodes that names, roles such as `promoted:db`, and `!name` for all others stand for.
    pub fn nodes(&self, names: &[String]) -> Result<Vec<String>> {
        let status = &self.seen.status;
        let all = &self.scenario.nodes;
        let holds =
            |roles: &BTreeMap<String, std::collections::BTreeSet<String>>,
             id: &str,
             node: &String| { roles.get(id).is_some_and(|nodes| nodes.contains(node)) };
        let is_named = |name: &str, node: &String| match name.split_once(':') {
            Some(("running", id)) => holds(&status.running, id, node),
            Some(("promoted", id)) => holds(&status.promoted, id, node),
            Some(("successor", id)) => status.successor(id) == Some(node),
            Some((_, id)) => holds(&status.running, id, node) && !holds(&status.promoted, id, node),
            None => self
                .remembered
                .get(name)
                .map_or(name == node || (name == "all" && node != CLIENT), |nodes| {
                    nodes.contains(node)
                }),
        };
        let (excluded, included): (Vec<&String>, Vec<&String>) =
            names.iter().partition(|name| name.starts_with('!'));
        let is_wanted = |node: &String| {
            let is_among_others = included.is_empty() && node != CLIENT && !excluded.is_empty();
            let is_included = is_among_others || included.iter().any(|name| is_named(name, node));
            is_included && !excluded.iter().any(|name| is_named(&name[1..], node))
        };
        Ok(all
            .iter()
            .cloned()
            .chain([CLIENT.into()])
            .filter(is_wanted)
            .collect())
    }

    pub fn some_nodes(&self, names: &Names) -> Result<Vec<String>> {
        Some(self.nodes(&names.get_ref().0)?)
            .filter(|nodes| !nodes.is_empty())
            .with_context(|| format!("no node is {}", list(&names.get_ref().0)))
    }

    pub fn powered(&self) -> Vec<String> {
        self.scenario
            .nodes
            .iter()
            .filter(|node| self.seen.cluster.is_on(node))
            .cloned()
            .collect()
    }

    /// Where a command runs unless it says otherwise: on the first member that has power.
    pub fn places(&self, on: Option<&Names>) -> Result<Vec<String>> {
        let first = || {
            self.powered()
                .first()
                .map(|node| vec![node.clone()])
                .context("every node is switched off")
        };
        on.map_or_else(first, |names| self.some_nodes(names))
    }

    pub fn begin(&mut self, nodes: &[String], command: &str) -> Result<Vec<Job>> {
        let remembered = self
            .remembered
            .iter()
            .map(|(name, nodes)| (name.clone(), nodes.join(" ")));
        let variables = self
            .scenario
            .variables
            .clone()
            .into_iter()
            .chain(remembered)
            .collect();
        nodes
            .iter()
            .map(|node| self.seen.cluster.begin(node, command, &variables))
            .collect()
    }

    pub fn run_on(&mut self, nodes: &[String], command: &str) -> Result<(), Stop> {
        let jobs = self.begin(nodes, command)?;
        self.finish(&jobs, &format!("`{}`", shorten(command.trim(), 60)))
    }

    pub fn finish(&mut self, jobs: &[Job], what: &str) -> Result<(), Stop> {
        let deadline = Instant::now() + COMMAND_LIMIT;
        for job in jobs {
            let failed = |how: String| Err(Stop::Step(how.trim_end().into()));
            loop {
                match self.seen.cluster.result(job)? {
                    Some((0, _)) => break,
                    Some((code, output)) => {
                        return failed(format!(
                            "{what} exited with {code} on {}\n{output}",
                            job.node
                        ));
                    }
                    None if self.seen.cluster.is_on(&job.node) && Instant::now() < deadline => {
                        self.seen.listen(Duration::from_millis(10))?
                    }
                    None => return failed(format!("{what} did not end on {}", job.node)),
                }
                self.keep_watch()?;
            }
        }
        Ok(())
    }

    /// Whether a node may be among those meant.
    pub fn admits(&self, wanted: &Where, node: &str) -> bool {
        match wanted {
            Where::Count(count) => *count > 0,
            Where::Nodes(names) => self
                .nodes(&names.0)
                .is_ok_and(|nodes| nodes.iter().any(|named| named == node)),
        }
    }

    /// Fails if a watch has something to report.
    pub fn keep_watch(&mut self) -> Result<(), Stop> {
        if let Some((rule, message)) = self.seen.alarm.take() {
            return Err(Stop::Watch(rule, message));
        }
        let window = &self.seen.window;
        let allowed = self
            .upcoming
            .and_then(|expect| expect.fenced.as_ref())
            .map(|fenced| fenced.get_ref());
        if let Some(node) = window
            .fenced_alive
            .iter()
            .find(|node| !allowed.is_some_and(|allowed| self.admits(allowed, node)))
        {
            return Err(Stop::Watch(
                &UNEXPECTED_FENCING,
                format!("{node} was fenced"),
            ));
        }
        match &window.gave_up {
            Some(reason) if !self.upcoming.is_some_and(|expect| expect.gives_up) => Err(
                Stop::Watch(&RECOVERY_ENDS, format!("recovery gives up: {reason}")),
            ),
            _ => Ok(()),
        }
    }
}
