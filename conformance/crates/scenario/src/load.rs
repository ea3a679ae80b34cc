//! Reading a scenario, with the files and agents that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_cib::Cib;
use ocfkit_cib::source::{self, Source};
use ocfkit_cluster::{CLIENT, MAX_NODES};
use ocfkit_discovery::Agent;
use ocfkit_driver::metadata_of_each;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_settings::Settings;
use ocfkit_source::toml_file::{self, mistake};

use crate::configuration;
use crate::file::File;
use crate::model::{Part, Scenario};
use crate::step::Name;
use crate::vocabulary::Vocabulary;

const MAX_PARTS: usize = 8;

pub fn load(path: &Path, root: Option<&Path>) -> Result<Scenario> {
    let mut parts: Vec<Part> = Vec::new();
    let mut next = Some(path.to_owned());
    while let Some(path) = next {
        let document = toml_file::read(&path)?;
        let file: File = toml_file::parse(&document)?;
        if let Some(base) = &file.extends {
            let no_resources =
                file.resource.is_empty() && file.group.is_empty() && file.fence_device.is_empty();
            let only_steps =
                no_resources && file.properties.is_empty() && file.resource_defaults.is_empty();
            let no_constraints = [
                &file.location,
                &file.colocation,
                &file.order,
                &file.fence_level,
            ]
            .iter()
            .all(|tables| tables.is_empty());
            if !only_steps
                || !no_constraints
                || file.cib.is_some()
                || file.nodes.is_some()
                || parts.len() == MAX_PARTS
            {
                let rule = "a file that extends another adds only env, agents, set-up and steps";
                return Err(mistake(
                    &document,
                    base.span(),
                    format!("{rule}, and does not lead back to itself"),
                ));
            }
        }
        next = file
            .extends
            .as_ref()
            .map(|base| path.with_file_name(base.get_ref()));
        parts.insert(0, Part { document, file });
    }
    assemble(path.to_string_lossy().into(), parts, root)
}

fn dir_of(part: &Part) -> PathBuf {
    Path::new(&part.document.file)
        .parent()
        .unwrap_or("".as_ref())
        .into()
}

pub(super) fn assemble(name: String, parts: Vec<Part>, root: Option<&Path>) -> Result<Scenario> {
    let base = &parts[0];
    let file = &parts[0].file;
    let find = |part: &Part, given: &Name| {
        let name = given.get_ref();
        let located = if name.starts_with("ocf:") {
            name.into()
        } else {
            dir_of(part).join(".").join(name)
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
        let given = resource.agent.get_ref();
        let replaced = agents.get(resource.agent.get_ref()).cloned();
        let agent = replaced.map_or_else(|| find(base, &resource.agent), Ok)?;
        let name = if given.starts_with("ocf:") {
            given.clone()
        } else {
            format!("ocf:{}:{}", agent.provider, agent.kind)
        };
        if agents
            .insert(name.clone(), agent.clone())
            .is_some_and(|other| other.path != agent.path)
        {
            return Err(mistake(
                &base.document,
                resource.agent.span(),
                "another agent has the same file name",
            ));
        }
        chosen.push(name);
    }
    let count = file.nodes.as_ref().map_or(3, |nodes| *nodes.get_ref());
    let mut nodes: Vec<String> = (1..=count.min(MAX_NODES + 1))
        .map(|number| format!("n{number}"))
        .collect();
    let (source, existing) = match &file.cib {
        Some(path) if !file.resource.is_empty() || file.nodes.is_some() => {
            return Err(mistake(
                &base.document,
                path.span(),
                "a CIB has its own nodes and resources",
            ));
        }
        Some(path) => {
            let Source {
                document,
                configuration,
                cib,
                ..
            } = source::load(&dir_of(base).join(path.get_ref()), &[])?;
            if !cib.nodes.is_empty() {
                nodes = cib.nodes.iter().map(|node| node.name.clone()).collect();
            }
            for (_, resource) in cib
                .primitives()
                .filter(|(_, resource)| !resource.is_fence_device())
            {
                if !agents.contains_key(&resource.agent) {
                    let absent = |error| document.error(&resource.flaw(format!("{error:#}")));
                    agents.insert(
                        resource.agent.clone(),
                        Agent::find(&resource.agent, root).map_err(absent)?,
                    );
                }
            }
            (document, Some(configuration))
        }
        None => (base.document.clone(), None),
    };
    if !(1..=MAX_NODES).contains(&nodes.len()) {
        let span = file.nodes.as_ref().map_or(0..0, |nodes| nodes.span());
        return Err(mistake(
            &base.document,
            span,
            format!("a cluster has 1 to {MAX_NODES} nodes"),
        ));
    }
    let is_host = |node: &String| {
        ocfkit_cib::build::is_id(&format!("_{node}")) && node != CLIENT && node.len() < 64
    };
    ensure!(
        nodes.iter().all(is_host),
        "{}: a node's name is no host name",
        source.file
    );
    let described = metadata_of_each(
        &Vec::from_iter(agents.values().cloned()),
        &Settings::default(),
    )?;
    let metadata: BTreeMap<String, Metadata> = agents
        .keys()
        .cloned()
        .zip(described.into_iter().collect::<Result<Vec<_>>>()?)
        .collect();
    let described: Vec<(&str, &Metadata)> = chosen
        .iter()
        .map(|name| (&**name, &metadata[name]))
        .collect();
    let element = existing
        .map_or_else(|| configuration::from_file(file, &nodes, &described), Ok)
        .map_err(|flaw| source.error(&flaw))?;
    let element = configuration::adapt(element, &nodes);
    let cib = Cib::read(&element);
    if let Some(flaw) = cib.mistakes.first() {
        return Err(source.error(flaw));
    }
    let mut names = Vocabulary::new(&cib, &metadata, &nodes);
    for part in &parts {
        names
            .check(&part.file)
            .map_err(|flaw| part.document.error(&flaw))?;
    }
    ensure!(
        parts.iter().any(|part| !part.file.step.is_empty()),
        "{name}: there is no [[step]]"
    );
    let description = parts
        .iter()
        .rev()
        .find_map(|part| part.file.description.clone());
    let variables = parts
        .iter()
        .flat_map(|part| toml_file::strings(&part.file.env))
        .collect();
    let token = parts
        .iter()
        .rev()
        .find_map(|part| part.file.token)
        .map_or(Duration::from_secs(3), |time| time.0);
    let dir = std::path::absolute(dir_of(base).join("."))?;
    let configuration = element.to_xml();
    Ok(Scenario {
        name,
        description,
        parts,
        source,
        cib,
        configuration,
        nodes,
        agents,
        metadata,
        variables,
        token,
        dir,
    })
}
