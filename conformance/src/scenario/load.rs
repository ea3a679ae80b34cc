//! Reading a scenario, and finding its mistakes before anything boots.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::file::{Expectation, FailCounts, File, Name, Names, Step, Where};
use super::{Part, Scenario, configuration};
use crate::cib::{self, Cib};
use crate::cluster::{CLIENT, MAX_NODES};
use crate::driver::{Agent, Settings, describe_all};
use crate::finding::Document;
use crate::metadata::Metadata;
use crate::text::{read_file, suggestion};
use crate::toml_file::{self, mistake};
use crate::xml::{self, Flaw};

const MAX_CIB_BYTES: usize = 16 << 20;
const MAX_PARTS: usize = 8;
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

pub fn load(path: &Path, root: Option<&Path>) -> Result<Scenario> {
    let mut parts: Vec<Part> = Vec::new();
    let mut next = Some(path.to_owned());
    while let Some(path) = next {
        let document = toml_file::read(&path)?;
        let file: File = toml_file::parse(&document)?;
        if let Some(base) = &file.extends {
            let only_steps = file.resource.is_empty()
                && file.group.is_empty()
                && file.fence_device.is_empty()
                && file.properties.is_empty()
                && file.resource_defaults.is_empty();
            let no_constraints = [&file.location, &file.colocation, &file.order, &file.fence_level]
                .iter()
                .all(|tables| tables.is_empty());
            if !only_steps || !no_constraints || file.cib.is_some() || file.nodes.is_some() || parts.len() == MAX_PARTS
            {
                return Err(mistake(
                    &document,
                    base.span(),
                    "a file that extends another adds only env, agents, set-up and steps, and does not lead back to \
                     itself",
                ));
            }
        }
        next = file.extends.as_ref().map(|base| path.with_file_name(base.get_ref()));
        parts.insert(0, Part { document, file });
    }
    assemble(path.to_string_lossy().into(), parts, root)
}

fn dir_of(part: &Part) -> PathBuf {
    Path::new(&part.document.file).parent().unwrap_or("".as_ref()).into()
}

pub(super) fn assemble(name: String, parts: Vec<Part>, root: Option<&Path>) -> Result<Scenario> {
    let (base, file) = (&parts[0], &parts[0].file);
    let find = |part: &Part, given: &Name| {
        let located = if given.get_ref().starts_with("ocf:") {
            given.get_ref().into()
        } else {
            dir_of(part).join(".").join(given.get_ref())
        };
        Agent::find(&located.to_string_lossy(), root)
            .map_err(|error| mistake(&part.document, given.span(), format!("{error:#}")))
    };
    let mut agents = BTreeMap::new();
    for part in &parts {
        for (name, path) in &part.file.agents {
            agents.insert(name.get_ref().clone(), find(part, path)?);
        }
    }
    let mut chosen = Vec::new();
    for resource in &file.resource {
        let (given, replaced) = (resource.agent.get_ref(), agents.get(resource.agent.get_ref()).cloned());
        let agent = replaced.map_or_else(|| find(base, &resource.agent), Ok)?;
        let name =
            if given.starts_with("ocf:") { given.clone() } else { format!("ocf:{}:{}", agent.provider, agent.kind) };
        if agents.insert(name.clone(), agent.clone()).is_some_and(|other| other.path != agent.path) {
            return Err(mistake(&base.document, resource.agent.span(), "another agent has the same file name"));
        }
        chosen.push(name);
    }
    let count = file.nodes.as_ref().map_or(3, |nodes| *nodes.get_ref());
    let mut nodes: Vec<String> = (1..=count.min(MAX_NODES + 1)).map(|number| format!("n{number}")).collect();
    let (source, existing) = match &file.cib {
        Some(path) if !file.resource.is_empty() || file.nodes.is_some() => {
            return Err(mistake(&base.document, path.span(), "a CIB has its own nodes and resources"));
        }
        Some(path) => {
            let path = dir_of(base).join(path.get_ref());
            let document = Document::new(path.to_string_lossy().into(), read_file(&path, MAX_CIB_BYTES)?, false);
            let element = xml::parse(&document.text).map_err(|flaw| document.error(&flaw))?;
            let cib = Cib::read(&element).map_err(|flaw| document.error(&flaw))?;
            if !cib.nodes.is_empty() {
                nodes = cib.nodes.iter().map(|node| node.name.clone()).collect();
            }
            for (_, resource) in cib.primitives().filter(|(_, resource)| !resource.is_fence_device()) {
                if !agents.contains_key(&resource.agent) {
                    agents.insert(
                        resource.agent.clone(),
                        Agent::find(&resource.agent, root)
                            .map_err(|error| document.error(&resource.flaw(format!("{error:#}"))))?,
                    );
                }
            }
            (document, Some(element.child("configuration").cloned().unwrap_or(element)))
        }
        None => (Document::new(base.document.file.clone(), base.document.text.clone(), false), None),
    };
    if !(1..=MAX_NODES).contains(&nodes.len()) {
        return Err(mistake(
            &base.document,
            file.nodes.as_ref().map_or(0..0, |nodes| nodes.span()),
            format!("a cluster has 1 to {MAX_NODES} nodes"),
        ));
    }
    ensure!(
        nodes.iter().all(|node| cib::build::is_id(&format!("_{node}")) && node != CLIENT && node.len() < 64),
        "{}: a node's name is no host name",
        source.file
    );
    let metadata = describe(&agents)?;
    let described: Vec<(&str, &Metadata)> = chosen.iter().map(|name| (&**name, &metadata[name])).collect();
    let element = existing
        .map_or_else(|| configuration::from_file(file, &nodes, &described), Ok)
        .map_err(|flaw| source.error(&flaw))?;
    let element = configuration::adapt(element, &nodes);
    let cib = Cib::read(&element).map_err(|flaw| source.error(&flaw))?;
    if let Some(flaw) = cib.mistakes.first() {
        return Err(source.error(flaw));
    }
    let mut names =
        Vocabulary { cib: &cib, nodes: nodes.iter().cloned().chain([CLIENT.into(), "all".into()]).collect() };
    for part in &parts {
        names.check(&part.file).map_err(|flaw| part.document.error(&flaw))?;
    }
    ensure!(parts.iter().any(|part| !part.file.step.is_empty()), "{name}: there is no [[step]]");
    Ok(Scenario {
        description: parts.iter().rev().find_map(|part| part.file.description.clone()),
        variables: parts.iter().flat_map(|part| toml_file::strings(&part.file.env)).collect(),
        token: parts.iter().rev().find_map(|part| part.file.token).map_or(Duration::from_secs(3), |time| time.0),
        dir: std::path::absolute(dir_of(base).join("."))?,
        configuration: element.to_xml(),
        name,
        parts,
        source,
        cib,
        nodes,
        agents,
        metadata,
    })
}

fn describe(agents: &BTreeMap<String, Agent>) -> Result<BTreeMap<String, Metadata>> {
    let described =
        describe_all(&agents.values().cloned().collect::<Vec<_>>(), &Settings::default(), |agent, description| {
            description
                .usable()
                .cloned()
                .with_context(|| format!("{}: {}", agent.name(), description.trouble().unwrap_or_default()))
        })?;
    agents.keys().zip(described).map(|(name, metadata)| Ok((name.clone(), metadata?))).collect()
}

/// What steps may refer to.
struct Vocabulary<'a> {
    cib: &'a Cib,
    nodes: BTreeSet<String>,
}

impl Vocabulary<'_> {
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
            _ => Err(Flaw {
                span,
                message: format!("there is no node {name:?}; the names are {}", crate::text::list(&self.nodes)),
            }),
        }
    }

    fn all_nodes(&self, names: &Names) -> Result<(), Flaw> {
        names.get_ref().0.iter().try_for_each(|name| self.node(name, names.span()))
    }

    fn check(&mut self, file: &File) -> Result<(), Flaw> {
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
        let flags = [step.heal, step.partition.is_some(), step.run.is_some(), step.background.is_some()];
        match resources.len() + switched.len() + flags.into_iter().filter(|is_set| *is_set).count() {
            0 if step.expect.is_none() && step.remember.is_empty() => {
                Err(Flaw { span, message: "this step does and expects nothing".into() })
            }
            2.. => Err(Flaw { span, message: "a step does one thing; begin another [[step]]".into() }),
            _ => step.expect.iter().try_for_each(|expect| self.expectation(expect.get_ref(), expect.span())),
        }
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
        let states =
            [&expect.online, &expect.unclean, &expect.fenced].into_iter().flatten().map(|it| (it.span(), it.get_ref()));
        for (span, nodes) in placed.map(|(id, nodes)| (id.span(), nodes)).chain(states) {
            if let Where::Nodes(names) = nodes {
                names.0.iter().try_for_each(|name| self.node(name, span.clone()))?;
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
