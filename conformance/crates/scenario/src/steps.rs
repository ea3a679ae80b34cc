//! What a step does to the cluster.

use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cluster::{Cluster, Force};
use ocfkit_ocf::{Action, Fault};
use ocfkit_source::text::{list, shorten};
use rustix::process::Signal;

use crate::player::{Player, Stop};
use crate::step::{ClusterAction, Name, Step};

/// The longest that a rebooting node stays off, waiting for the others to get over its loss.
const REBOOT_LIMIT: Duration = Duration::from_secs(60);

impl Player<'_> {
    fn announce(&mut self, step: &Step, text: String) {
        let title = step
            .title
            .as_ref()
            .map(|title| format!("{title}: "))
            .unwrap_or_default();
        self.seen
            .record(Instant::now(), "", "step", title + &text, false);
    }

    /// The id by which Pacemaker's tools place a resource.
    fn top(&self, id: &Name) -> String {
        let cib = &self.scenario.cib;
        cib.find(id.get_ref())
            .map_or(id.get_ref(), |index| &cib.resources[cib.top(index)].id)
            .clone()
    }

    pub fn act(&mut self, step: &Step) -> Result<(), Stop> {
        for (name, nodes) in &step.remember {
            // A role that several hold is remembered as the first of them.
            let first_only = nodes.get_ref().0.len() == 1 && nodes.get_ref().0[0] != "all";
            let found = self
                .some_nodes(nodes)?
                .into_iter()
                .take(if first_only { 1 } else { usize::MAX })
                .collect();
            self.remembered.insert(name.clone(), found);
        }
        match &step.deed {
            None => Ok(()),
            Some(ClusterAction::Fault(fault, resource)) => {
                self.inject(step, *fault, resource.get_ref())
            }
            Some(ClusterAction::Run { command, waits }) => {
                let nodes = self.places(step.on.as_ref())?;
                let line = command.trim().lines().next().unwrap_or_default();
                self.announce(
                    step,
                    format!("on {}, run {}", list(&nodes), shorten(line, 70)),
                );
                if *waits {
                    self.run_on(&nodes, command)
                } else {
                    Ok(self.begin(&nodes, command).map(drop)?)
                }
            }
            Some(deed) => Ok(self.administer(step, deed)?),
        }
    }

    fn inject(&mut self, step: &Step, fault: Fault, resource: &str) -> Result<(), Stop> {
        let usual = [format!(
            "{}:{resource}",
            if self.scenario.is_promotable(resource) {
                "promoted"
            } else {
                "running"
            }
        )];
        let nodes = step
            .on
            .as_ref()
            .map_or_else(|| self.nodes(&usual), |names| self.some_nodes(names))?;
        if nodes.is_empty() {
            return Err(Stop::Step(format!("no node is {}", usual[0])));
        }
        self.announce(
            step,
            format!(
                "{} {resource} on {}, behind the cluster's back",
                fault.name(),
                list(&nodes)
            ),
        );
        for node in &nodes {
            let cluster = &mut self.seen.cluster;
            match fault {
                Fault::Freeze if cluster.signal(node, resource, Signal::STOP)? > 0 => {}
                Fault::Freeze => {
                    return Err(Stop::Step(format!("{resource} has no process on {node}")));
                }
                Fault::Crash if cluster.signal(node, resource, Signal::KILL)? > 0 => {
                    self.seen.forget(resource, node)
                }
                // A resource without processes can only be taken down by its agent.
                Fault::Crash | Fault::Stop => {
                    let job = cluster.begin_secret_stop(node, resource)?;
                    self.finish(&[job], "the agent's stop")?;
                    self.seen.forget(resource, node);
                }
                Fault::Reboot => self.reboot(node)?,
                Fault::WipeScore => {
                    cluster.tool(&[
                        "attrd_updater",
                        "-D",
                        "-N",
                        node,
                        "-n",
                        &format!("master-{resource}"),
                    ])?;
                }
                Fault::BreakTools | Fault::MendTools => {
                    cluster.break_tools(node, resource, fault == Fault::BreakTools)?
                }
            }
        }
        Ok(())
    }

    /// A node that came back sooner would be fenced on its way up.
    fn reboot(&mut self, node: &String) -> Result<()> {
        self.seen.power_off(std::slice::from_ref(node))?;
        let deadline = Instant::now() + REBOOT_LIMIT;
        while self
            .seen
            .status
            .nodes
            .get(node)
            .is_some_and(|state| *state != "offline")
            && Instant::now() < deadline
        {
            self.seen.tick()?;
        }
        self.seen.cluster.power_on(node)
    }

    /// What an administrator would do, with a switch or with Pacemaker's tools.
    fn administer(&mut self, step: &Step, deed: &ClusterAction) -> Result<()> {
        match deed {
            ClusterAction::Power(on, names) => {
                let nodes = self.some_nodes(names)?;
                self.announce(
                    step,
                    format!("power {} {}", if *on { "on" } else { "off" }, list(&nodes)),
                );
                if *on {
                    nodes
                        .iter()
                        .try_for_each(|node| self.seen.cluster.power_on(node))
                } else {
                    self.seen.power_off(&nodes)
                }
            }
            ClusterAction::Partition(groups) => {
                let groups = groups
                    .iter()
                    .map(|names| self.some_nodes(names))
                    .collect::<Result<Vec<_>>>()?;
                let cut = format!(
                    "cut off {}",
                    groups
                        .iter()
                        .map(list)
                        .collect::<Vec<_>>()
                        .join(", and apart ")
                );
                self.announce(
                    step,
                    if groups.is_empty() {
                        "heal the network".into()
                    } else {
                        cut
                    },
                );
                for node in self.powered().iter().filter(|_| groups.is_empty()) {
                    self.seen.cluster.lift_lag(node)?;
                }
                self.seen.cluster.partition(&groups)
            }
            ClusterAction::Lag(names) => {
                let behind = self.some_nodes(names)?;
                let mut senders = step
                    .on
                    .as_ref()
                    .map_or(Ok(self.powered()), |names| self.some_nodes(names))?;
                senders.retain(|node| !behind.contains(node));
                self.announce(
                    step,
                    format!(
                        "only Corosync gets from {} to {}",
                        list(&senders),
                        list(&behind)
                    ),
                );
                senders
                    .iter()
                    .try_for_each(|node| self.seen.cluster.lag(node, &behind))
            }
            ClusterAction::Force(force) => {
                let nodes = step
                    .on
                    .as_ref()
                    .map(|names| self.some_nodes(names))
                    .transpose()?
                    .unwrap_or_default();
                let resource = force.resource.get_ref().clone();
                let action = Action::from_word(force.action.get_ref());
                let place = if nodes.is_empty() {
                    String::new()
                } else {
                    format!(" on {}", list(&nodes))
                };
                self.announce(
                    step,
                    format!("force {resource} {action} to give {}{place}", force.code),
                );
                let code = force.code.into();
                let times = force.times.unwrap_or(usize::MAX);
                self.seen.cluster.switchboard.edit_forces(|all| {
                    all.push(Force {
                        resource,
                        action,
                        nodes,
                        code,
                        times,
                    })
                });
                Ok(())
            }
            ClusterAction::Unforce(id) => {
                self.announce(step, format!("let {id} answer for itself"));
                self.seen
                    .cluster
                    .switchboard
                    .edit_forces(|all| all.retain(|force| force.resource != *id.get_ref()));
                Ok(())
            }
            ClusterAction::Move(relocation) => {
                let id = &relocation.resource;
                let node = self.some_nodes(&relocation.to)?.remove(0);
                self.announce(step, format!("move {id} to {node}"));
                let words = ["--move", "--node", &node, "--master"];
                self.crm_resource(
                    &self.top(id),
                    &words[..3 + usize::from(self.scenario.is_promotable(id.get_ref()))],
                )
            }
            ClusterAction::Clear(id) => {
                self.announce(step, format!("lift the move of {id}"));
                self.crm_resource(&self.top(id), &["--clear"])
            }
            ClusterAction::Cleanup(id) => {
                self.announce(step, format!("clean up {id}"));
                self.crm_resource(id.get_ref(), &["--cleanup"])
            }
            ClusterAction::Standby(on, names) => {
                let nodes = self.some_nodes(names)?;
                let value = if *on { "on" } else { "off" };
                self.announce(step, format!("standby {value} for {}", list(&nodes)));
                let set = |node: &String| {
                    self.seen.cluster.tool(&[
                        "crm_attribute",
                        "-N",
                        node,
                        "-n",
                        "standby",
                        "-v",
                        value,
                    ])
                };
                nodes.iter().map(set).try_for_each(|said| said.map(drop))
            }
            ClusterAction::Set(change) => {
                self.announce(
                    step,
                    format!(
                        "change {} of {}",
                        list(change.parameters.keys()),
                        change.resource
                    ),
                );
                change.parameters.iter().try_for_each(|(name, value)| {
                    let value = format!("--parameter-value={}", Cluster::expand(&value.0));
                    self.crm_resource(
                        change.resource.get_ref(),
                        &["--set-parameter", name.get_ref(), &value],
                    )
                })
            }
            ClusterAction::Fault(..) | ClusterAction::Run { .. } => {
                unreachable!("these happen on the nodes")
            }
        }
    }

    fn crm_resource(&mut self, id: &str, words: &[&str]) -> Result<()> {
        self.seen
            .cluster
            .tool(&[&["crm_resource", "--resource", id], words].concat())
            .map(drop)
    }
}
