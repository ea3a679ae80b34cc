//! What a step does to the cluster.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::Signal;

use super::file::{Name, Names, Step};
use super::runner::{Player, Stop};
use crate::cluster::{CLIENT, Cluster, Force, Job};
use crate::text::{list, shorten};

const COMMAND_LIMIT: Duration = Duration::from_secs(600);

impl Player<'_> {
    /// The nodes that names, roles such as `promoted:db`, and `!name` for all others stand for.
    pub fn nodes(&self, names: &[String]) -> Result<Vec<String>> {
        let (status, all) = (&self.seen.status, &self.scenario.nodes);
        let holds = |roles: &BTreeMap<String, std::collections::BTreeSet<String>>, id: &str, node: &String| {
            roles.get(id).is_some_and(|nodes| nodes.contains(node))
        };
        let is_named = |name: &str, node: &String| match name.split_once(':') {
            Some(("running", id)) => holds(&status.running, id, node),
            Some(("promoted", id)) => holds(&status.promoted, id, node),
            Some((_, id)) => holds(&status.running, id, node) && !holds(&status.promoted, id, node),
            None => self
                .remembered
                .get(name)
                .map_or(name == node || (name == "all" && node != CLIENT), |nodes| nodes.contains(node)),
        };
        let (excluded, included): (Vec<&String>, Vec<&String>) = names.iter().partition(|name| name.starts_with('!'));
        let is_wanted = |node: &String| {
            let is_included = if included.is_empty() {
                node != CLIENT && !excluded.is_empty()
            } else {
                included.iter().any(|name| is_named(name, node))
            };
            is_included && !excluded.iter().any(|name| is_named(&name[1..], node))
        };
        Ok(all.iter().cloned().chain([CLIENT.into()]).filter(is_wanted).collect())
    }

    fn some_nodes(&self, names: &Names) -> Result<Vec<String>> {
        Some(self.nodes(&names.get_ref().0)?)
            .filter(|nodes| !nodes.is_empty())
            .with_context(|| format!("no node is {}", list(&names.get_ref().0)))
    }

    /// Where a command runs unless it says otherwise: on the first member that has power.
    pub fn places(&self, on: Option<&Names>) -> Result<Vec<String>> {
        let first = || {
            self.scenario
                .nodes
                .iter()
                .find(|node| self.seen.cluster.is_on(node))
                .map(|node| vec![node.clone()])
                .context("every node is switched off")
        };
        on.map_or_else(first, |names| self.some_nodes(names))
    }

    pub fn begin(&mut self, nodes: &[String], command: &str) -> Result<Vec<Job>> {
        let remembered = self.remembered.iter().map(|(name, nodes)| (name.clone(), nodes.join(" ")));
        let variables = self.scenario.variables.clone().into_iter().chain(remembered).collect();
        nodes.iter().map(|node| self.seen.cluster.begin(node, command, &variables)).collect()
    }

    pub fn run_on(&mut self, nodes: &[String], command: &str) -> Result<(), Stop> {
        let jobs = self.begin(nodes, command)?;
        self.finish(&jobs, &format!("`{}`", shorten(command.trim(), 60)))
    }

    fn finish(&mut self, jobs: &[Job], what: &str) -> Result<(), Stop> {
        let deadline = Instant::now() + COMMAND_LIMIT;
        for job in jobs {
            while job.code().is_none() && self.seen.cluster.is_on(&job.node) && Instant::now() < deadline {
                self.seen.listen(Duration::from_millis(10))?;
                self.keep_watch()?;
            }
            if job.code() != Some(0) {
                let how = job.code().map_or("did not end".into(), |code| format!("exited with {code}"));
                return Err(Stop::Step(format!("{what} {how} on {}\n{}", job.node, job.output()).trim_end().into()));
            }
        }
        Ok(())
    }

    fn announce(&mut self, step: &Step, text: String) {
        let title = step.title.as_ref().map(|title| format!("{title}: ")).unwrap_or_default();
        self.seen.record(Instant::now(), "", "step", title + &text, false);
    }

    /// The id by which Pacemaker's tools place a resource.
    fn top(&self, id: &Name) -> (String, bool) {
        let cib = &self.scenario.cib;
        cib.find(id.get_ref()).map_or((id.get_ref().clone(), false), |index| {
            (cib.resources[cib.top(index)].id.clone(), cib.promoted_max(index).is_some())
        })
    }

    pub fn act(&mut self, step: &Step) -> Result<(), Stop> {
        for (name, nodes) in &step.remember {
            // A role that several hold is remembered as the first of them.
            let first_only = nodes.get_ref().0.len() == 1 && nodes.get_ref().0[0] != "all";
            let found = self.some_nodes(nodes)?.into_iter().take(if first_only { 1 } else { usize::MAX }).collect();
            self.remembered.insert(name.clone(), found);
        }
        if let Some(resource) = step.stop.as_ref().or(step.kill.as_ref()).or(step.freeze.as_ref()) {
            return self.break_service(step, resource.get_ref());
        } else if let Some(command) = step.run.as_ref().or(step.background.as_ref()) {
            let nodes = self.places(step.on.as_ref())?;
            self.announce(
                step,
                format!("on {}, run {}", list(&nodes), shorten(command.trim().lines().next().unwrap_or_default(), 70)),
            );
            return if step.run.is_some() {
                self.run_on(&nodes, command)
            } else {
                Ok(self.begin(&nodes, command).map(drop)?)
            };
        }
        self.rewire(step)?;
        Ok(self.administer(step)?)
    }

    fn break_service(&mut self, step: &Step, resource: &str) -> Result<(), Stop> {
        let is_promotable =
            self.scenario.cib.find(resource).is_some_and(|index| self.scenario.cib.promoted_max(index).is_some());
        let usual = [format!("{}:{resource}", if is_promotable { "promoted" } else { "running" })];
        let nodes = step.on.as_ref().map_or_else(|| self.nodes(&usual), |names| self.some_nodes(names))?;
        if nodes.is_empty() {
            return Err(Stop::Step(format!("no node is {}", usual[0])));
        }
        let verb = if step.stop.is_some() {
            "stop"
        } else if step.kill.is_some() {
            "kill"
        } else {
            "freeze"
        };
        self.announce(step, format!("{verb} {resource} on {}, behind the cluster's back", list(&nodes)));
        for node in &nodes {
            let signalled = match verb {
                "stop" => 0,
                _ => self.seen.cluster.signal(
                    node,
                    resource,
                    if verb == "kill" { Signal::KILL } else { Signal::STOP },
                )?,
            };
            if signalled == 0 && verb == "freeze" {
                return Err(Stop::Step(format!("{resource} has no process on {node}")));
            } else if signalled == 0 {
                // A resource without processes can only be taken down by its agent.
                let job = self.seen.cluster.begin_secret_stop(node, resource)?;
                self.finish(&[job], "the agent's stop")?;
            }
            if verb != "freeze" {
                self.seen.forget(resource, node);
            }
        }
        Ok(())
    }

    /// Power, network and forced results.
    fn rewire(&mut self, step: &Step) -> Result<()> {
        if let Some(names) = &step.power_off {
            let nodes = self.some_nodes(names)?;
            self.announce(step, format!("power off {}", list(&nodes)));
            self.seen.power_off(&nodes)?;
        } else if let Some(names) = &step.power_on {
            let nodes = self.some_nodes(names)?;
            self.announce(step, format!("power on {}", list(&nodes)));
            nodes.iter().try_for_each(|node| self.seen.cluster.power_on(node))?;
        } else if step.heal || step.partition.is_some() {
            let groups =
                step.partition.iter().flatten().map(|names| self.some_nodes(names)).collect::<Result<Vec<_>>>()?;
            self.announce(
                step,
                if step.heal {
                    "heal the network".into()
                } else {
                    format!("cut off {}", groups.iter().map(list).collect::<Vec<_>>().join(", and apart "))
                },
            );
            self.seen.cluster.partition(&groups)?;
        } else if let Some(force) = &step.force {
            let nodes = step.on.as_ref().map(|names| self.some_nodes(names)).transpose()?.unwrap_or_default();
            let (resource, action) = (force.resource.get_ref().clone(), force.action.get_ref().clone());
            self.announce(
                step,
                format!(
                    "force {resource} {action} to give {}{}",
                    force.code,
                    if nodes.is_empty() { String::new() } else { format!(" on {}", list(&nodes)) }
                ),
            );
            self.seen.cluster.switchboard.edit_forces(|forces| {
                forces.push(Force {
                    resource,
                    action,
                    nodes,
                    code: force.code.into(),
                    times: force.times.unwrap_or(usize::MAX),
                })
            });
        } else if let Some(resource) = &step.unforce {
            self.announce(step, format!("let {} answer for itself", resource.get_ref()));
            self.seen
                .cluster
                .switchboard
                .edit_forces(|forces| forces.retain(|force| force.resource != *resource.get_ref()));
        }
        Ok(())
    }

    /// What an administrator would do with Pacemaker's tools.
    fn administer(&mut self, step: &Step) -> Result<()> {
        let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<String>>();
        let (text, commands) = if let Some(relocation) = &step.relocate {
            let ((top, promotable), node) =
                (self.top(&relocation.resource), self.some_nodes(&relocation.to)?.remove(0));
            let command = ["crm_resource", "--move", "--resource", &top, "--node", &node, "--master"];
            (
                format!("move {} to {node}", relocation.resource.get_ref()),
                vec![words(&command[..6 + usize::from(promotable)])],
            )
        } else if let Some(resource) = &step.clear {
            (
                format!("lift the move of {}", resource.get_ref()),
                vec![words(&["crm_resource", "--clear", "--resource", &self.top(resource).0])],
            )
        } else if let Some(resource) = &step.cleanup {
            (
                format!("clean up {}", resource.get_ref()),
                vec![words(&["crm_resource", "--cleanup", "--resource", resource.get_ref()])],
            )
        } else if let Some(names) = step.standby.as_ref().or(step.unstandby.as_ref()) {
            let (nodes, value) = (self.some_nodes(names)?, if step.standby.is_some() { "on" } else { "off" });
            let command =
                |node: &String| words(&["crm_attribute", "--node", node, "--name", "standby", "--update", value]);
            (format!("standby {value} for {}", list(&nodes)), nodes.iter().map(command).collect())
        } else if let Some(change) = &step.set {
            let (id, pairs) = (change.resource.get_ref(), || {
                change.parameters.iter().map(|(name, value)| (name.get_ref(), Cluster::expand(&value.0)))
            });
            let command = |(name, value): (&String, String)| {
                words(&[
                    "crm_resource",
                    "--resource",
                    id,
                    "--set-parameter",
                    name,
                    &format!("--parameter-value={value}"),
                ])
            };
            (format!("change {} of {id}", list(pairs().map(|(name, _)| name))), pairs().map(command).collect())
        } else {
            return Ok(());
        };
        self.announce(step, text);
        commands.iter().try_for_each(|command| {
            self.seen.cluster.tool(&command.iter().map(String::as_str).collect::<Vec<_>>()).map(drop)
        })
    }
}
