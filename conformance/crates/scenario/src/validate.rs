//! Finds the mistakes in a scenario's steps before anything boots.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ocfkit_cib::{Cib, parse_score};
use ocfkit_cluster::CLIENT_NODE;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{Action, is_reserved_parameter};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::{count, list, suggestion};

use crate::file::ScenarioFile;
use crate::scenario::is_promotable;
use crate::step::{
    ALL_NODES, Change, ClusterAction, Expectation, ExpectedNodes, FailCounts, Force, Name, Names,
    NodeRole, Step,
};

type Span = Range<usize>;

/// The names of the actions that a cluster sends.
fn cluster_actions() -> impl Iterator<Item = &'static str> {
    Action::STANDARD
        .into_iter()
        .filter(|(_, action)| !matches!(action, Action::ValidateAll | Action::MetaData))
        .map(|(name, _)| name)
}

fn is_cluster_action(name: &str) -> bool {
    cluster_actions().any(|known| known == name)
}

/// Checks steps against the resources and nodes that the scenario has.
pub struct Validator<'a> {
    cib: &'a Cib,
    metadata: &'a BTreeMap<String, Metadata>,
    /// Includes the names that earlier steps remember.
    node_names: BTreeSet<String>,
}

impl<'a> Validator<'a> {
    pub fn new(cib: &'a Cib, metadata: &'a BTreeMap<String, Metadata>, nodes: &[String]) -> Self {
        let mut node_names: BTreeSet<String> = nodes.iter().cloned().collect();
        node_names.insert(CLIENT_NODE.into());
        node_names.insert(ALL_NODES.into());
        Self {
            cib,
            metadata,
            node_names,
        }
    }

    pub fn check_file(&mut self, file: &ScenarioFile) -> Result<(), Flaw> {
        for setup in &file.setup {
            self.check_optional_nodes(setup.on.as_ref())?;
        }
        for device in &file.fence_device {
            self.check_optional_nodes(device.targets.as_ref())?;
        }
        for step in &file.step {
            self.check_step(step.get_ref(), &step.span())?;
        }
        Ok(())
    }

    fn check_resource_id(&self, id: &str, span: &Span) -> Result<(), Flaw> {
        let ids = || self.cib.primitives().map(|(_, resource)| &*resource.id);
        if ids().any(|known| known == id) {
            return Ok(());
        }
        let hint = suggestion(id, ids());
        let message = format!("there is no primitive resource {id:?}{hint}");
        Err(Flaw::at(span, message))
    }

    fn check_resource(&self, id: &Name) -> Result<(), Flaw> {
        self.check_resource_id(id.get_ref(), &id.span())
    }

    fn check_node(&self, written: &str, span: &Span) -> Result<(), Flaw> {
        let name = written.trim_start_matches('!');
        if let Some((role, id)) = name.split_once(':')
            && NodeRole::parse(role).is_some()
        {
            return self.check_resource_id(id, span);
        }
        if self.node_names.contains(name) {
            return Ok(());
        }
        let known = list(&self.node_names);
        let message = format!("there is no node {written:?}; the names are {known}");
        Err(Flaw::at(span, message))
    }

    fn check_nodes(&self, names: &Names) -> Result<(), Flaw> {
        for name in &names.get_ref().0 {
            self.check_node(name, &names.span())?;
        }
        Ok(())
    }

    fn check_optional_nodes(&self, names: Option<&Names>) -> Result<(), Flaw> {
        names.map_or(Ok(()), |names| self.check_nodes(names))
    }

    fn check_members(&self, names: &Names) -> Result<(), Flaw> {
        if names.get_ref().0.iter().any(|name| name == CLIENT_NODE) {
            let message = format!("{CLIENT_NODE} is not in the cluster");
            return Err(Flaw::at(&names.span(), message));
        }
        self.check_nodes(names)
    }

    fn check_step(&mut self, step: &Step, span: &Span) -> Result<(), Flaw> {
        for names in step.remember.values() {
            self.check_nodes(names)?;
        }
        self.node_names.extend(step.remember.keys().cloned());
        if let Some(on) = &step.on
            && !step.action.as_ref().is_some_and(ClusterAction::takes_on)
        {
            let message = "`on` goes with a fault, force, lag, run or background";
            return Err(Flaw::at(&on.span(), message));
        }
        if step.action.is_none() && step.expect.is_none() && step.remember.is_empty() {
            return Err(Flaw::at(span, "this step does and expects nothing"));
        }
        self.check_optional_nodes(step.on.as_ref())?;
        if let Some(action) = &step.action {
            self.check_action(action)?;
        }
        if let Some(expect) = &step.expect {
            self.check_expectation(expect.get_ref(), &expect.span())?;
        }
        Ok(())
    }

    fn check_action(&self, action: &ClusterAction) -> Result<(), Flaw> {
        match action {
            ClusterAction::Fault(_, id)
            | ClusterAction::Unforce(id)
            | ClusterAction::Clear(id)
            | ClusterAction::Cleanup(id) => self.check_resource(id),
            ClusterAction::Force(force) => self.check_force(force),
            ClusterAction::PowerOn(names) | ClusterAction::PowerOff(names) => {
                self.check_nodes(names)
            }
            ClusterAction::Standby(names)
            | ClusterAction::Unstandby(names)
            | ClusterAction::Lag(names) => self.check_members(names),
            ClusterAction::Move(relocation) => {
                self.check_resource(&relocation.resource)?;
                self.check_members(&relocation.to)
            }
            ClusterAction::Set(change) => self.check_change(change),
            ClusterAction::Run(_) | ClusterAction::Background(_) => Ok(()),
            ClusterAction::Partition(groups) => self.check_partition(groups),
        }
    }

    fn check_force(&self, force: &Force) -> Result<(), Flaw> {
        let action = force.action.get_ref();
        if !is_cluster_action(action) {
            let hint = suggestion(action, cluster_actions());
            let message = format!("there is no action {action:?}{hint}");
            return Err(Flaw::at(&force.action.span(), message));
        }
        self.check_resource(&force.resource)
    }

    fn check_partition(&self, groups: &[Names]) -> Result<(), Flaw> {
        let mut seen = BTreeSet::new();
        for group in groups {
            for name in &group.get_ref().0 {
                if !seen.insert(name) {
                    return Err(Flaw::at(&group.span(), format!("{name} is in two groups")));
                }
            }
            self.check_nodes(group)?;
        }
        Ok(())
    }

    fn check_change(&self, change: &Change) -> Result<(), Flaw> {
        self.check_resource(&change.resource)?;
        let Some(metadata) = self.metadata_of(change.resource.get_ref()) else {
            return Ok(());
        };
        for key in change.parameters.keys() {
            let name = key.get_ref();
            if metadata.parameter(name).is_none() && !is_reserved_parameter(name) {
                let known = metadata.parameters.iter().map(|known| &*known.name);
                let hint = suggestion(name, known);
                let message = format!("its agent has no parameter {name:?}{hint}");
                return Err(Flaw::at(&key.span(), message));
            }
        }
        Ok(())
    }

    fn metadata_of(&self, resource: &str) -> Option<&Metadata> {
        let index = self.cib.find_resource(resource)?;
        self.metadata.get(&self.cib.resources[index].agent)
    }

    fn check_expectation(&self, expect: &Expectation, span: &Span) -> Result<(), Flaw> {
        self.check_expected_resources(expect)?;
        for (id, nodes) in expect.running.iter().chain(&expect.promoted) {
            self.check_expected_nodes(nodes, &id.span())?;
        }
        let node_states = [&expect.online, &expect.unclean, &expect.fenced];
        for nodes in node_states.into_iter().flatten() {
            self.check_expected_nodes(nodes.get_ref(), &nodes.span())?;
        }
        for (id, counts) in &expect.fail_counts {
            self.check_fail_counts(counts, &id.span())?;
        }
        for (node, calls) in &expect.calls {
            self.check_node(node.get_ref(), &node.span())?;
            for call in calls {
                self.check_call(call)?;
            }
        }
        if expect.command.is_none() && (expect.output.is_some() || expect.on.is_some()) {
            return Err(Flaw::at(span, "`output` and `on` need a `command`"));
        }
        self.check_optional_nodes(expect.on.as_ref())
    }

    fn check_expected_resources(&self, expect: &Expectation) -> Result<(), Flaw> {
        let ids = (expect.running.keys())
            .chain(expect.promoted.keys())
            .chain(&expect.together)
            .chain(&expect.apart)
            .chain(expect.fail_counts.keys());
        for id in ids {
            self.check_resource(id)?;
        }
        for id in expect.promoted.keys() {
            if !is_promotable(self.cib, id.get_ref()) {
                return Err(Flaw::at(&id.span(), format!("{id} is not promotable")));
            }
        }
        for ids in [&expect.together, &expect.apart] {
            if let [alone] = ids.as_slice() {
                return Err(Flaw::at(&alone.span(), "this takes at least two resources"));
            }
        }
        Ok(())
    }

    fn check_expected_nodes(&self, nodes: &ExpectedNodes, span: &Span) -> Result<(), Flaw> {
        match nodes {
            ExpectedNodes::Names(names) => {
                let mut names = names.0.iter();
                names.try_for_each(|name| self.check_node(name, span))
            }
            ExpectedNodes::Count(wanted) if *wanted > self.cib.nodes.len() => {
                let nodes = count(self.cib.nodes.len(), "node");
                Err(Flaw::at(span, format!("the cluster has only {nodes}")))
            }
            ExpectedNodes::Count(_) => Ok(()),
        }
    }

    fn check_fail_counts(&self, counts: &FailCounts, span: &Span) -> Result<(), Flaw> {
        let are_scores = match counts {
            FailCounts::ByNode(counts) => {
                for name in counts.keys() {
                    self.check_node(name, span)?;
                }
                counts.values().all(|count| parse_score(&count.0).is_some())
            }
            FailCounts::Total(count) => parse_score(&count.0).is_some(),
        };
        if !are_scores {
            return Err(Flaw::at(span, "a fail count is a number or \"INFINITY\""));
        }
        Ok(())
    }

    fn check_call(&self, call: &Name) -> Result<(), Flaw> {
        let words: Vec<&str> = call.get_ref().split(' ').collect();
        if let [id, action, code] = words[..]
            && is_cluster_action(action)
            && (code == "killed" || code.parse::<u8>().is_ok())
        {
            return self.check_resource_id(id, &call.span());
        }
        let message = "write a call as resource, action and exit code, such as \"web start 0\"";
        Err(Flaw::at(&call.span(), message))
    }
}
