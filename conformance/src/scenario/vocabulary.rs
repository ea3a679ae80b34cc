//! Finding the mistakes in a scenario's steps before anything boots.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::file::{Expectation, FailCounts, File, Name, Names, Step, Where};
use crate::cib::{self, Cib};
use crate::cluster::CLIENT;
use crate::metadata::Metadata;
use crate::ocf;
use crate::text::{count, list, suggestion};
use crate::xml::Flaw;

const ACTIONS: [&str; 11] = [
    "start",
    "stop",
    "monitor",
    "probe",
    "promote",
    "demote",
    "notify",
    "reload",
    "reload-agent",
    "migrate_to",
    "migrate_from",
];

/// What steps may refer to.
pub struct Vocabulary<'a> {
    cib: &'a Cib,
    metadata: &'a BTreeMap<String, Metadata>,
    nodes: BTreeSet<String>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(cib: &'a Cib, metadata: &'a BTreeMap<String, Metadata>, nodes: &[String]) -> Self {
        Self { cib, metadata, nodes: nodes.iter().cloned().chain([CLIENT.into(), "all".into()]).collect() }
    }

    fn resource(&self, id: &str, span: Range<usize>) -> Result<(), Flaw> {
        let ids = || self.cib.primitives().map(|(_, resource)| &*resource.id);
        if ids().any(|known| known == id) {
            Ok(())
        } else {
            Err(Flaw { span, message: format!("there is no primitive resource {id:?}{}", suggestion(id, ids())) })
        }
    }

    fn node(&self, name: &str, span: Range<usize>) -> Result<(), Flaw> {
        match name.trim_start_matches('!').split_once(':') {
            Some(("running" | "promoted" | "unpromoted", id)) => self.resource(id, span),
            _ if self.nodes.contains(name.trim_start_matches('!')) => Ok(()),
            _ => Err(Flaw { span, message: format!("there is no node {name:?}; the names are {}", list(&self.nodes)) }),
        }
    }

    fn all_nodes(&self, names: &Names) -> Result<(), Flaw> {
        names.get_ref().0.iter().try_for_each(|name| self.node(name, names.span()))
    }

    pub fn check(&mut self, file: &File) -> Result<(), Flaw> {
        let places = file
            .setup
            .iter()
            .filter_map(|setup| setup.on.as_ref())
            .chain(file.fence_device.iter().filter_map(|device| device.targets.as_ref()));
        places.into_iter().try_for_each(|names| self.all_nodes(names))?;
        file.step.iter().try_for_each(|step| self.step(step.get_ref(), step.span()))
    }

    fn step(&mut self, step: &Step, span: Range<usize>) -> Result<(), Flaw> {
        step.remember.values().try_for_each(|names| self.all_nodes(names))?;
        self.nodes.extend(step.remember.keys().cloned());
        let nested = [
            step.force.as_ref().map(|it| &it.resource),
            step.relocate.as_ref().map(|it| &it.resource),
            step.set.as_ref().map(|it| &it.resource),
        ];
        let resources: Vec<&Name> = [&step.stop, &step.kill, &step.freeze, &step.unforce, &step.clear, &step.cleanup]
            .into_iter()
            .flatten()
            .chain(nested.into_iter().flatten())
            .collect();
        resources.iter().try_for_each(|id| self.resource(id.get_ref(), id.span()))?;
        let switched: Vec<&Names> =
            [&step.power_off, &step.power_on, &step.standby, &step.unstandby].into_iter().flatten().collect();
        let others =
            step.on.iter().chain(step.partition.iter().flatten()).chain(step.relocate.as_ref().map(|it| &it.to));
        switched.iter().copied().chain(others).try_for_each(|names| self.all_nodes(names))?;
        if let Some(action) = step
            .force
            .as_ref()
            .map(|force| &force.action)
            .filter(|action| !ACTIONS.contains(&action.get_ref().as_str()))
        {
            return Err(Flaw {
                span: action.span(),
                message: format!("there is no action {:?}{}", action.get_ref(), suggestion(action.get_ref(), ACTIONS)),
            });
        }
        self.sense(step)?;
        let flags = [step.heal, step.partition.is_some(), step.run.is_some(), step.background.is_some()];
        match resources.len() + switched.len() + flags.into_iter().filter(|is_set| *is_set).count() {
            0 if step.expect.is_none() && step.remember.is_empty() => {
                Err(Flaw { span, message: "this step does and expects nothing".into() })
            }
            2.. => Err(Flaw { span, message: "a step does one thing; begin another [[step]]".into() }),
            _ => step.expect.iter().try_for_each(|expect| self.expectation(expect.get_ref(), expect.span())),
        }
    }

    /// Refuses a step whose names all exist, but which cannot mean what it says.
    fn sense(&self, step: &Step) -> Result<(), Flaw> {
        let refuse = |span: Range<usize>, message: String| Err(Flaw { span, message });
        let places = [&step.stop, &step.kill, &step.freeze].iter().any(|it| it.is_some())
            || step.force.is_some()
            || step.run.is_some()
            || step.background.is_some();
        if let Some(on) = step.on.as_ref().filter(|_| !places) {
            return refuse(on.span(), "`on` goes with stop, kill, freeze, force, run or background".into());
        }
        let mut members = step.standby.iter().chain(&step.unstandby).chain(step.relocate.as_ref().map(|it| &it.to));
        if let Some(names) = members.find(|names| names.get_ref().0.iter().any(|name| name == CLIENT)) {
            return refuse(names.span(), format!("{CLIENT} is not in the cluster"));
        }
        let mut seen = BTreeSet::new();
        for group in step.partition.iter().flatten() {
            if let Some(name) = group.get_ref().0.iter().find(|name| !seen.insert(*name)) {
                return refuse(group.span(), format!("{name} is in two groups"));
            }
        }
        if let Some(change) = &step.set {
            let resource = self.cib.find(change.resource.get_ref()).map(|index| &self.cib.resources[index]);
            let Some(metadata) = resource.and_then(|resource| self.metadata.get(&resource.agent)) else {
                return Ok(());
            };
            let is_unknown = |name: &&Name| {
                metadata.parameter(name.get_ref()).is_none() && !ocf::is_reserved_parameter(name.get_ref())
            };
            if let Some(name) = change.parameters.keys().find(is_unknown) {
                let hint = suggestion(name.get_ref(), metadata.parameters.iter().map(|it| &*it.name));
                return refuse(name.span(), format!("its agent has no parameter {:?}{hint}", name.get_ref()));
            }
        }
        Ok(())
    }

    fn expectation(&self, expect: &Expectation, span: Range<usize>) -> Result<(), Flaw> {
        let placed = expect.running.iter().chain(&expect.promoted);
        let ids = placed
            .clone()
            .map(|(id, _)| id)
            .chain(&expect.together)
            .chain(&expect.apart)
            .chain(expect.fail_counts.keys());
        ids.into_iter().try_for_each(|id| self.resource(id.get_ref(), id.span()))?;
        if let Some(id) = expect
            .promoted
            .keys()
            .find(|id| self.cib.find(id.get_ref()).and_then(|it| self.cib.promoted_max(it)).is_none())
        {
            return Err(Flaw { span: id.span(), message: format!("{} is not promotable", id.get_ref()) });
        }
        if let Some(alone) = [&expect.together, &expect.apart].into_iter().find(|ids| ids.len() == 1) {
            return Err(Flaw { span: alone[0].span(), message: "this takes at least two resources".into() });
        }
        let states =
            [&expect.online, &expect.unclean, &expect.fenced].into_iter().flatten().map(|it| (it.span(), it.get_ref()));
        for (span, nodes) in placed.map(|(id, nodes)| (id.span(), nodes)).chain(states) {
            match nodes {
                Where::Nodes(names) => names.0.iter().try_for_each(|name| self.node(name, span.clone()))?,
                Where::Count(wanted) if *wanted > self.cib.nodes.len() => {
                    return Err(Flaw {
                        span,
                        message: format!("the cluster has only {}", count(self.cib.nodes.len(), "node")),
                    });
                }
                Where::Count(_) => {}
            }
        }
        for (id, counts) in &expect.fail_counts {
            let counts = match counts {
                FailCounts::ByNode(counts) => {
                    counts.keys().try_for_each(|name| self.node(name, id.span())).map(|()| counts.values().collect())?
                }
                FailCounts::Total(count) => vec![count],
            };
            if counts.iter().any(|count| cib::score(&count.0).is_none()) {
                return Err(Flaw { span: id.span(), message: "a fail count is a number or \"INFINITY\"".into() });
            }
        }
        for (node, calls) in &expect.calls {
            self.node(node.get_ref(), node.span())?;
            for call in calls {
                match call.get_ref().split(' ').collect::<Vec<_>>()[..] {
                    [id, action, code]
                        if ACTIONS.contains(&action) && (code == "killed" || code.parse::<u8>().is_ok()) =>
                    {
                        self.resource(id, call.span())?
                    }
                    _ => {
                        return Err(Flaw {
                            span: call.span(),
                            message: "write a call as resource, action and exit code, such as \"web start 0\"".into(),
                        });
                    }
                }
            }
        }
        if expect.command.is_none() && (expect.output.is_some() || expect.on.is_some()) {
            return Err(Flaw { span, message: "`output` and `on` need a `command`".into() });
        }
        expect.on.iter().try_for_each(|names| self.all_nodes(names))
    }
}
