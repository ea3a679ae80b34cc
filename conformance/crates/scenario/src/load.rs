//! Reads a scenario, with the files and agents that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_cib::Cib;
use ocfkit_cib::build::is_id;
use ocfkit_cib::source::{self, LoadedCib};
use ocfkit_cluster::{CLIENT_NODE, MAX_NODES};
use ocfkit_discovery::Agent;
use ocfkit_driver::load_metadata_of_each;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_settings::Settings;
use ocfkit_source::document::Document;
use ocfkit_source::toml_file::{self, error_at};
use toml::Spanned;

use crate::configuration;
use crate::file::ScenarioFile;
use crate::scenario::{ParsedFile, Scenario};
use crate::step::Name;
use crate::validate::Validator;

const MAX_EXTENDS_DEPTH: usize = 8;
const DEFAULT_NODE_COUNT: usize = 3;
const DEFAULT_TOKEN_TIMEOUT: Duration = Duration::from_secs(3);

pub fn load(path: &Path, ocf_root: Option<&Path>) -> Result<Scenario> {
    let mut files: Vec<ParsedFile> = Vec::new();
    let mut next = Some(path.to_owned());
    while let Some(path) = next.take() {
        let document = toml_file::read(&path)?;
        let content: ScenarioFile = toml_file::parse(&document)?;
        if let Some(base) = &content.extends {
            if content.describes_cluster() || files.len() == MAX_EXTENDS_DEPTH {
                let message = "a file that extends another adds only env, agents, set-up and \
                               steps, and does not lead back to itself";
                return Err(error_at(&document, base.span(), message));
            }
            next = Some(path.with_file_name(base.get_ref()));
        }
        files.insert(0, ParsedFile { document, content });
    }
    assemble(path.to_string_lossy().into(), files, ocf_root)
}

/// Builds and checks a scenario. The first file describes the cluster, and the others extend it.
pub(crate) fn assemble(
    name: String,
    files: Vec<ParsedFile>,
    ocf_root: Option<&Path>,
) -> Result<Scenario> {
    let base = &files[0];
    let mut agents = AgentSet::from_agent_tables(&files, ocf_root)?;
    let resource_agents = agents.add_for_resources(base)?;
    let mut nodes = numbered_nodes(&base.content);
    let (source, saved_configuration) = match &base.content.cib {
        Some(path) => {
            let saved = load_cib(base, path)?;
            if !saved.cib.nodes.is_empty() {
                let names = saved.cib.nodes.iter().map(|node| node.name.clone());
                nodes = names.collect();
            }
            agents.add_for_cib(&saved)?;
            (saved.document, Some(saved.configuration))
        }
        None => (base.document.clone(), None),
    };
    check_nodes(&nodes, base, &source)?;

    let metadata = agents.fetch_metadata()?;
    let element = match saved_configuration {
        Some(element) => element,
        None => configuration::from_file(&base.content, &nodes, &resource_agents, &metadata)
            .map_err(|flaw| source.error(&flaw))?,
    };
    let element = configuration::adapt(element, &nodes);
    let cib = Cib::read(&element);
    if let Some(flaw) = cib.mistakes.first() {
        return Err(source.error(flaw));
    }
    let mut validator = Validator::new(&cib, &metadata, &nodes);
    for file in &files {
        validator
            .check_file(&file.content)
            .map_err(|flaw| file.document.error(&flaw))?;
    }
    let contents = || files.iter().map(|file| &file.content);
    let has_steps = contents().any(|content| !content.step.is_empty());
    ensure!(has_steps, "{name}: there is no [[step]]");

    let token = contents().rev().find_map(|content| content.token);
    Ok(Scenario {
        name,
        description: contents()
            .rev()
            .find_map(|content| content.description.clone()),
        variables: contents()
            .flat_map(|content| toml_file::string_pairs(&content.env))
            .collect(),
        token_timeout: token.map_or(DEFAULT_TOKEN_TIMEOUT, |time| time.0),
        dir: std::path::absolute(base.dir().join("."))?,
        configuration_xml: element.to_xml(),
        agents: agents.by_name,
        files,
        source,
        cib,
        nodes,
        metadata,
    })
}

fn load_cib(base: &ParsedFile, path: &Spanned<PathBuf>) -> Result<LoadedCib> {
    if !base.content.resource.is_empty() || base.content.nodes.is_some() {
        let message = "a CIB has its own nodes and resources";
        return Err(error_at(&base.document, path.span(), message));
    }
    source::load(&base.dir().join(path.get_ref()), &[])
}

/// `n1`, `n2` and so on. One more than the maximum is enough for [`check_nodes`] to refuse them.
fn numbered_nodes(file: &ScenarioFile) -> Vec<String> {
    let written = file.nodes.as_ref();
    let count = written.map_or(DEFAULT_NODE_COUNT, |count| *count.get_ref());
    (1..=count.min(MAX_NODES + 1))
        .map(|number| format!("n{number}"))
        .collect()
}

fn check_nodes(nodes: &[String], base: &ParsedFile, source: &Document) -> Result<()> {
    if !(1..=MAX_NODES).contains(&nodes.len()) {
        let span = base.content.nodes.as_ref().map_or(0..0, Spanned::span);
        let message = format!("a cluster has 1 to {MAX_NODES} nodes");
        return Err(error_at(&base.document, span, message));
    }
    let is_host_name =
        |node: &String| is_id(&format!("_{node}")) && node != CLIENT_NODE && node.len() < 64;
    ensure!(
        nodes.iter().all(is_host_name),
        "{}: a node's name is no host name",
        source.file
    );
    Ok(())
}

/// The agents that a scenario uses.
struct AgentSet<'a> {
    by_name: BTreeMap<String, Agent>,
    ocf_root: Option<&'a Path>,
}

impl<'a> AgentSet<'a> {
    /// Starts with the `[agents]` tables, which override what is installed.
    fn from_agent_tables(files: &[ParsedFile], ocf_root: Option<&'a Path>) -> Result<Self> {
        let mut agents = Self {
            by_name: BTreeMap::new(),
            ocf_root,
        };
        for file in files {
            for (name, path) in &file.content.agents {
                let agent = agents.find(file, path)?;
                agents.by_name.insert(name.get_ref().clone(), agent);
            }
        }
        Ok(agents)
    }

    /// Finds an agent by its `ocf:` name, or by a path relative to the file.
    fn find(&self, file: &ParsedFile, written: &Name) -> Result<Agent> {
        let name = written.get_ref();
        let location = if name.starts_with("ocf:") {
            name.into()
        } else {
            file.dir().join(".").join(name)
        };
        Agent::find(&location.to_string_lossy(), self.ocf_root)
            .map_err(|error| error_at(&file.document, written.span(), format!("{error:#}")))
    }

    /// Adds the agent of each `[[resource]]`, and returns their full names in that order.
    fn add_for_resources(&mut self, file: &ParsedFile) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for resource in &file.content.resource {
            let written = resource.agent.get_ref();
            let agent = match self.by_name.get(written) {
                Some(agent) => agent.clone(),
                None => self.find(file, &resource.agent)?,
            };
            let name = if written.starts_with("ocf:") {
                written.clone()
            } else {
                format!("ocf:{}:{}", agent.provider, agent.type_name)
            };
            let replaced = self.by_name.insert(name.clone(), agent.clone());
            if replaced.is_some_and(|other| other.path != agent.path) {
                let message = "another agent has the same file name";
                return Err(error_at(&file.document, resource.agent.span(), message));
            }
            names.push(name);
        }
        Ok(names)
    }

    fn add_for_cib(&mut self, saved: &LoadedCib) -> Result<()> {
        for (_, resource) in saved.cib.primitives() {
            if resource.is_fence_device() || self.by_name.contains_key(&resource.agent) {
                continue;
            }
            let agent = Agent::find(&resource.agent, self.ocf_root)
                .map_err(|error| saved.document.error(&resource.flaw(format!("{error:#}"))))?;
            self.by_name.insert(resource.agent.clone(), agent);
        }
        Ok(())
    }

    fn fetch_metadata(&self) -> Result<BTreeMap<String, Metadata>> {
        let agents: Vec<Agent> = self.by_name.values().cloned().collect();
        let results = load_metadata_of_each(&agents, &Settings::default())?;
        let mut metadata = BTreeMap::new();
        for (name, result) in self.by_name.keys().zip(results) {
            metadata.insert(name.clone(), result?);
        }
        Ok(metadata)
    }
}
