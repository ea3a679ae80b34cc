//! Finding the mistakes in a scenario's steps before anything boots.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ocfkit_cib::Cib;
use ocfkit_cluster::CLIENT;
use ocfkit_ocf::Action;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_source::document::Flaw;
use ocfkit_source::text::{count, list, suggestion};

use crate::file::File;
use crate::step::{Change, ClusterAction, Expectation, FailCounts, Name, Names, Step, Where};

/// Those that a cluster sends.
fn actions() -> impl Iterator<Item = &'static str> {
    Action::STANDARD
        .into_iter()
        .filter(|it| !matches!(it.1, Action::ValidateAll | Action::MetaData))
        .map(|it| it.0)
}

/// What steps may refer to.
pub struct Vocabulary<'a> {
    cib: &'a Cib,
    metadata: &'a BTreeMap<String, Metadata>,
    nodes: BTreeSet<String>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(cib: &'a Cib, metadata: &'a BTreeMap<String, Metadata>, nodes: &[String]) -> Self {
        Self {
            cib,
            metadata,
            nodes: nodes
                .iter()
                .cloned()
                .chain([CLIENT.into(), "all".into()])
                .collect(),
        }
    }

    fn resource(&self, id: &str, span: Range<usize>) -> Result<(), Flaw> {
        let ids = || self.cib.primitives().map(|(_, resource)| &*resource.id);
        if ids().any(|known| known == id) {
            Ok(())
        } else {
            Err(Flaw::at(
                &span,
                format!(
                    "there is no primitive resource {id:?}{}",
                    suggestion(id, ids())
                ),
            ))
        }
    }

    fn node(&self, name: &str, span: Range<usize>) -> Result<(), Flaw> {
        match name.trim_start_matches('!').split_once(':') {
            Some(("running" | "promoted" | "unpromoted" | "successor", id)) => {
                self.resource(id, span)
            }
            _ if self.nodes.contains(name.trim_start_matches('!')) => Ok(()),
            _ => Err(Flaw::at(
                &span,
                format!(
                    "there is no node {name:?}; the names are {}",
                    list(&self.nodes)
                ),
            )),
        }
    }

    fn all_nodes(&self, names: &Names) -> Result<(), Flaw> {
        names
            .get_ref()
            .0
            .iter()
            .try_for_each(|name| self.node(name, names.span()))
    }

    pub fn check(&mut self, file: &File) -> Result<(), Flaw> {
        let targets = file
            .fence_device
            .iter()
            .filter_map(|device| device.targets.as_ref());
        let places = file
            .setup
            .iter()
            .filter_map(|setup| setup.on.as_ref())
            .chain(targets);
        places
            .into_iter()
            .try_for_each(|names| self.all_nodes(names))?;
        file.step
            .iter()
            .try_for_each(|step| self.step(step.get_ref(), step.span()))
    }

    fn step(&mut self, step: &Step, span: Range<usize>) -> Result<(), Flaw> {
        step.remember
            .values()
            .try_for_each(|names| self.all_nodes(names))?;
        self.nodes.extend(step.remember.keys().cloned());
        let has_place = matches!(
            step.deed,
            Some(
                ClusterAction::Fault(..)
                    | ClusterAction::Force(_)
                    | ClusterAction::Lag(_)
                    | ClusterAction::Run { .. }
            )
        );
        if let Some(on) = step.on.as_ref().filter(|_| !has_place) {
            return Err(Flaw::at(
                &on.span(),
                "`on` goes with a fault, force, lag, run or background",
            ));
        } else if step.deed.is_none() && step.expect.is_none() && step.remember.is_empty() {
            return Err(Flaw::at(&span, "this step does and expects nothing"));
        }
        step.on.iter().try_for_each(|names| self.all_nodes(names))?;
        step.deed.iter().try_for_each(|deed| self.deed(deed))?;
        step.expect
            .iter()
            .try_for_each(|expect| self.expectation(expect.get_ref(), expect.span()))
    }

    fn deed(&self, deed: &ClusterAction) -> Result<(), Flaw> {
        let resource = |id: &Name| self.resource(id.get_ref(), id.span());
        let members = |names: &Names| match names.get_ref().0.iter().any(|name| name == CLIENT) {
            true => Err(Flaw::at(
                &names.span(),
                format!("{CLIENT} is not in the cluster"),
            )),
            false => self.all_nodes(names),
        };
        match deed {
            ClusterAction::Fault(_, id)
            | ClusterAction::Unforce(id)
            | ClusterAction::Clear(id)
            | ClusterAction::Cleanup(id) => resource(id),
            ClusterAction::Force(force) => match force.action.get_ref() {
                action if actions().any(|known| known == action) => resource(&force.resource),
                action => Err(Flaw::at(
                    &force.action.span(),
                    format!(
                        "there is no action {action:?}{}",
                        suggestion(action, actions())
                    ),
                )),
            },
            ClusterAction::Power(_, names) => self.all_nodes(names),
            ClusterAction::Standby(_, names) | ClusterAction::Lag(names) => members(names),
            ClusterAction::Move(relocation) => {
                resource(&relocation.resource).and_then(|()| members(&relocation.to))
            }
            ClusterAction::Set(change) => {
                resource(&change.resource).and_then(|()| self.change(change))
            }
            ClusterAction::Run { .. } => Ok(()),
            ClusterAction::Partition(groups) => {
                let mut seen = BTreeSet::new();
                groups.iter().try_for_each(|group| {
                    match group.get_ref().0.iter().find(|name| !seen.insert(*name)) {
                        Some(name) => {
                            Err(Flaw::at(&group.span(), format!("{name} is in two groups")))
                        }
                        None => self.all_nodes(group),
                    }
                })
            }
        }
    }

    fn change(&self, change: &Change) -> Result<(), Flaw> {
        let resource = self
            .cib
            .find(change.resource.get_ref())
            .map(|index| &self.cib.resources[index]);
        let Some(metadata) = resource.and_then(|resource| self.metadata.get(&resource.agent))
        else {
            return Ok(());
        };
        let is_known = |name: &str| {
            metadata.parameter(name).is_some() || ocfkit_ocf::is_reserved_parameter(name)
        };
        let Some(name) = change
            .parameters
            .keys()
            .find(|name| !is_known(name.get_ref()))
        else {
            return Ok(());
        };
        let hint = suggestion(
            name.get_ref(),
            metadata.parameters.iter().map(|it| &*it.name),
        );
        Err(Flaw::at(
            &name.span(),
            format!("its agent has no parameter {:?}{hint}", name.get_ref()),
        ))
    }

    fn expectation(&self, expect: &Expectation, span: Range<usize>) -> Result<(), Flaw> {
        let placed = expect.running.iter().chain(&expect.promoted);
        let related = expect
            .together
            .iter()
            .chain(&expect.apart)
            .chain(expect.fail_counts.keys());
        let ids = placed.clone().map(|(id, _)| id).chain(related);
        ids.into_iter()
            .try_for_each(|id| self.resource(id.get_ref(), id.span()))?;
        let has_roles = |id: &Name| {
            self.cib
                .find(id.get_ref())
                .and_then(|it| self.cib.promoted_max(it))
                .is_some()
        };
        if let Some(id) = expect.promoted.keys().find(|id| !has_roles(id)) {
            return Err(Flaw::at(&id.span(), format!("{id} is not promotable")));
        }
        if let Some(alone) = [&expect.together, &expect.apart]
            .into_iter()
            .find(|ids| ids.len() == 1)
        {
            return Err(Flaw::at(
                &alone[0].span(),
                "this takes at least two resources",
            ));
        }
        let states = [&expect.online, &expect.unclean, &expect.fenced]
            .into_iter()
            .flatten()
            .map(|it| (it.span(), it.get_ref()));
        for (span, nodes) in placed.map(|(id, nodes)| (id.span(), nodes)).chain(states) {
            match nodes {
                Where::Nodes(names) => names
                    .0
                    .iter()
                    .try_for_each(|name| self.node(name, span.clone()))?,
                Where::Count(wanted) if *wanted > self.cib.nodes.len() => {
                    let nodes = count(self.cib.nodes.len(), "node");
                    return Err(Flaw::at(&span, format!("the cluster has only {nodes}")));
                }
                Where::Count(_) => {}
            }
        }
        for (id, counts) in &expect.fail_counts {
            let counts = match counts {
                FailCounts::ByNode(counts) => counts
                    .keys()
                    .try_for_each(|name| self.node(name, id.span()))
                    .map(|()| counts.values().collect())?,
                FailCounts::Total(count) => vec![count],
            };
            if counts
                .iter()
                .any(|count| ocfkit_cib::score(&count.0).is_none())
            {
                return Err(Flaw::at(
                    &id.span(),
                    "a fail count is a number or \"INFINITY\"",
                ));
            }
        }
        for (node, calls) in &expect.calls {
            self.node(node.get_ref(), node.span())?;
            for call in calls {
                match call.get_ref().split(' ').collect::<Vec<_>>()[..] {
                    [id, action, code]
                        if actions().any(|known| known == action)
                            && (code == "killed" || code.parse::<u8>().is_ok()) =>
                    {
                        self.resource(id, call.span())?
                    }
                    _ => {
                        let message = "write a call as resource, action and exit code, such as \"web start 0\"";
                        return Err(Flaw::at(&call.span(), message));
                    }
                }
            }
        }
        if expect.command.is_none() && (expect.output.is_some() || expect.on.is_some()) {
            return Err(Flaw::at(&span, "`output` and `on` need a `command`"));
        }
        expect.on.iter().try_for_each(|names| self.all_nodes(names))
    }
}
