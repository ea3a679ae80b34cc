//! What a step does to the cluster.

use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cluster::{ForcedResult, NodeState, expand_placeholders};
use ocfkit_findings::EventKind;
use ocfkit_ocf::{Action, Fault};
use ocfkit_source::text::{list, shorten};
use rustix::process::Signal;

use crate::step::{ALL_NODES, Change, ClusterAction, Force, Name, Names, Relocation, Step};
use crate::step_runner::{Abort, StepRunner};
use crate::timeline::NO_NODE;

/// The longest that a rebooting node stays off, waiting for the others to get over its loss.
const MAX_REBOOT_WAIT: Duration = Duration::from_secs(60);

impl StepRunner<'_> {
    /// Does what the step says, without waiting for its expectation.
    pub fn perform(&mut self, step: &Step) -> Result<(), Abort> {
        for (alias, names) in &step.remember {
            self.remember(alias, names)?;
        }
        let Some(action) = &step.action else {
            return Ok(());
        };
        match action {
            ClusterAction::Fault(fault, id) => self.inject_fault(step, *fault, id.get_ref())?,
            ClusterAction::Run(command) => {
                let nodes = self.announce_command(step, command)?;
                self.run_command(&nodes, command)?;
            }
            ClusterAction::Background(command) => {
                let nodes = self.announce_command(step, command)?;
                self.spawn_command(&nodes, command)?;
            }
            ClusterAction::PowerOn(names) => {
                let nodes = self.resolve_nonempty(names)?;
                self.announce(step, format!("power on {}", list(&nodes)));
                for node in &nodes {
                    self.observer.cluster.power_on(node)?;
                }
            }
            ClusterAction::PowerOff(names) => {
                let nodes = self.resolve_nonempty(names)?;
                self.announce(step, format!("power off {}", list(&nodes)));
                self.observer.power_off(&nodes)?;
            }
            ClusterAction::Partition(groups) if groups.is_empty() => self.heal_network(step)?,
            ClusterAction::Partition(groups) => self.partition(step, groups)?,
            ClusterAction::Lag(names) => self.begin_lag(step, names)?,
            ClusterAction::Force(force) => self.force_result(step, force)?,
            ClusterAction::Unforce(id) => {
                self.announce(step, format!("let {id} answer for itself"));
                self.observer.cluster.events.unforce(id.get_ref());
            }
            ClusterAction::Move(relocation) => self.move_resource(step, relocation)?,
            ClusterAction::Clear(id) => {
                self.announce(step, format!("lift the move of {id}"));
                self.crm_resource(&self.top_level_id(id), &["--clear"])?;
            }
            ClusterAction::Cleanup(id) => {
                self.announce(step, format!("clean up {id}"));
                self.crm_resource(id.get_ref(), &["--cleanup"])?;
            }
            ClusterAction::Standby(names) => self.set_standby(step, names, "on")?,
            ClusterAction::Unstandby(names) => self.set_standby(step, names, "off")?,
            ClusterAction::Set(change) => self.set_parameters(step, change)?,
        }
        Ok(())
    }

    fn remember(&mut self, alias: &str, names: &Names) -> Result<()> {
        let mut nodes = self.resolve_nonempty(names)?;
        // A role that several hold is remembered as the first of them.
        if matches!(names.get_ref().0.as_slice(), [name] if name != ALL_NODES) {
            nodes.truncate(1);
        }
        self.aliases.insert(alias.into(), nodes);
        Ok(())
    }

    /// Puts the step on the timeline.
    fn announce(&mut self, step: &Step, text: String) {
        let text = match &step.title {
            Some(title) => format!("{title}: {text}"),
            None => text,
        };
        let timeline = &mut self.observer.timeline;
        timeline.record(Instant::now(), NO_NODE, EventKind::Step, text);
    }

    /// Returns the nodes on which the command is to run.
    fn announce_command(&mut self, step: &Step, command: &str) -> Result<Vec<String>> {
        let nodes = self.command_nodes(step.on.as_ref())?;
        let first_line = command.trim().lines().next().unwrap_or_default();
        let text = format!("on {}, run {}", list(&nodes), shorten(first_line, 70));
        self.announce(step, text);
        Ok(nodes)
    }

    fn inject_fault(&mut self, step: &Step, fault: Fault, resource: &str) -> Result<(), Abort> {
        let default_target = if self.scenario.is_promotable(resource) {
            format!("promoted:{resource}")
        } else {
            format!("running:{resource}")
        };
        let nodes = match &step.on {
            Some(names) => self.resolve_nonempty(names)?,
            None => self.resolve(std::slice::from_ref(&default_target)),
        };
        if nodes.is_empty() {
            return Err(Abort::StepFailed(format!("no node is {default_target}")));
        }
        let text = format!(
            "{} {resource} on {}, behind the cluster's back",
            fault.name(),
            list(&nodes)
        );
        self.announce(step, text);
        for node in &nodes {
            self.inject_fault_on(node, fault, resource)?;
        }
        Ok(())
    }

    fn inject_fault_on(&mut self, node: &str, fault: Fault, resource: &str) -> Result<(), Abort> {
        let cluster = &mut self.observer.cluster;
        match fault {
            Fault::Freeze => {
                if cluster.signal_resource(node, resource, Signal::STOP)? == 0 {
                    let message = format!("{resource} has no process on {node}");
                    return Err(Abort::StepFailed(message));
                }
            }
            Fault::Crash => {
                if cluster.signal_resource(node, resource, Signal::KILL)? == 0 {
                    // A resource without processes can only be taken down by its agent.
                    self.stop_unreported(node, resource)?;
                }
                self.observer.note_service_down(resource, node);
            }
            Fault::Stop => {
                self.stop_unreported(node, resource)?;
                self.observer.note_service_down(resource, node);
            }
            Fault::Reboot => self.reboot(node)?,
            Fault::WipeScore => {
                let attribute = format!("master-{resource}");
                cluster.run_tool(&["attrd_updater", "-D", "-N", node, "-n", &attribute])?;
            }
            Fault::BreakTools => cluster.break_tools(node, resource)?,
            Fault::MendTools => cluster.mend_tools(node, resource)?,
        }
        Ok(())
    }

    fn stop_unreported(&mut self, node: &str, resource: &str) -> Result<(), Abort> {
        let cluster = &mut self.observer.cluster;
        let job = cluster.spawn_unreported_stop(node, resource)?;
        self.wait_for_jobs(&[job], "the agent's stop")
    }

    fn reboot(&mut self, node: &str) -> Result<()> {
        self.observer.power_off(&[node.into()])?;
        // A node that came back before it counts as offline would be fenced on its way up.
        let deadline = Instant::now() + MAX_REBOOT_WAIT;
        while let Some(state) = self.observer.status.nodes.get(node)
            && *state != NodeState::Offline
            && Instant::now() < deadline
        {
            self.observer.poll()?;
        }
        self.observer.cluster.power_on(node)
    }

    fn partition(&mut self, step: &Step, groups: &[Names]) -> Result<()> {
        let groups: Vec<Vec<String>> = groups
            .iter()
            .map(|names| self.resolve_nonempty(names))
            .collect::<Result<_>>()?;
        let listed: Vec<String> = groups.iter().map(list).collect();
        self.announce(step, format!("cut off {}", listed.join(", and apart ")));
        self.observer.cluster.partition(&groups)
    }

    fn heal_network(&mut self, step: &Step) -> Result<()> {
        self.announce(step, "heal the network".into());
        for node in self.powered_members() {
            self.observer.cluster.end_lag(&node)?;
        }
        self.observer.cluster.partition(&[])
    }

    fn begin_lag(&mut self, step: &Step, receivers: &Names) -> Result<()> {
        let receivers = self.resolve_nonempty(receivers)?;
        let mut senders = match &step.on {
            Some(names) => self.resolve_nonempty(names)?,
            None => self.powered_members(),
        };
        senders.retain(|node| !receivers.contains(node));
        let text = format!(
            "only Corosync gets from {} to {}",
            list(&senders),
            list(&receivers)
        );
        self.announce(step, text);
        for sender in &senders {
            self.observer.cluster.begin_lag(sender, &receivers)?;
        }
        Ok(())
    }

    fn force_result(&mut self, step: &Step, force: &Force) -> Result<()> {
        let nodes = match &step.on {
            Some(names) => self.resolve_nonempty(names)?,
            None => Vec::new(),
        };
        let resource = force.resource.get_ref().clone();
        let action = Action::from_word(force.action.get_ref());
        let mut text = format!("force {resource} {action} to give {}", force.code);
        if !nodes.is_empty() {
            text += &format!(" on {}", list(&nodes));
        }
        self.announce(step, text);
        self.observer.cluster.events.force(ForcedResult {
            resource,
            action,
            nodes,
            code: force.code.into(),
            remaining_uses: force.times.unwrap_or(usize::MAX),
        });
        Ok(())
    }

    fn move_resource(&mut self, step: &Step, relocation: &Relocation) -> Result<()> {
        let id = &relocation.resource;
        let node = self.resolve_nonempty(&relocation.to)?.remove(0);
        self.announce(step, format!("move {id} to {node}"));
        let mut args = vec!["--move", "--node", &node];
        if self.scenario.is_promotable(id.get_ref()) {
            args.push("--master");
        }
        self.crm_resource(&self.top_level_id(id), &args)
    }

    fn set_standby(&mut self, step: &Step, names: &Names, value: &str) -> Result<()> {
        let nodes = self.resolve_nonempty(names)?;
        self.announce(step, format!("standby {value} for {}", list(&nodes)));
        for node in &nodes {
            let command = ["crm_attribute", "-N", node, "-n", "standby", "-v", value];
            self.observer.cluster.run_tool(&command)?;
        }
        Ok(())
    }

    fn set_parameters(&mut self, step: &Step, change: &Change) -> Result<()> {
        let id = &change.resource;
        let names = list(change.parameters.keys());
        self.announce(step, format!("change {names} of {id}"));
        for (name, value) in &change.parameters {
            let value = format!("--parameter-value={}", expand_placeholders(&value.0));
            self.crm_resource(id.get_ref(), &["--set-parameter", name.get_ref(), &value])?;
        }
        Ok(())
    }

    /// The outermost group or clone around a resource, which is what Pacemaker's tools move.
    fn top_level_id(&self, id: &Name) -> String {
        let cib = &self.scenario.cib;
        match cib.find_resource(id.get_ref()) {
            Some(index) => cib.resources[cib.top_level(index)].id.clone(),
            None => id.get_ref().clone(),
        }
    }

    fn crm_resource(&mut self, id: &str, args: &[&str]) -> Result<()> {
        let command = [&["crm_resource", "--resource", id], args].concat();
        self.observer.cluster.run_tool(&command)?;
        Ok(())
    }
}
