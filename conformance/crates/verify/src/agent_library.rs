//! The agents that configurations name, asked for their metadata.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::{Result, anyhow, bail};
use ocfkit_cib::{AgentClass, Cib, builtin_fence_agent};
use ocfkit_discovery::Agent;
use ocfkit_driver::load_metadata_of_each;
use ocfkit_ocf::Action;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_settings::Settings;

/// A program gets at a notification through Pacemaker's variables, such as
/// `OCF_RESKEY_CRM_meta_notify_operation`, or through the OCF library's function for them.
const NOTIFICATION_NAMES: [&str; 3] = ["meta_notify", "notify_operation", "ocf_notify_env"];

/// What is known of the agents, by the name that resources use.
#[derive(Default)]
pub struct AgentLibrary {
    /// Each agent's metadata, or why it cannot be used. An agent of a class without metadata, such
    /// as systemd, has no entry.
    pub metadata: BTreeMap<String, Result<Metadata, String>>,
    /// The agents that advertise notify, and read what a notification says.
    pub notification_readers: BTreeSet<String>,
}

impl AgentLibrary {
    fn builtin() -> Self {
        let mut library = Self::default();
        if let Ok(metadata) = Metadata::parse(builtin_fence_agent::METADATA) {
            let name = format!("stonith:{}", builtin_fence_agent::NAME);
            library.metadata.insert(name, Ok(metadata));
        }
        library
    }

    pub fn from_metadata(agents: &BTreeMap<String, Metadata>) -> Self {
        let mut library = Self::builtin();
        for (name, metadata) in agents {
            library.metadata.insert(name.clone(), Ok(metadata.clone()));
        }
        library
    }

    /// Finds the agents of all primitives, and runs each to get its metadata.
    pub fn load(cibs: &[&Cib], ocf_root: Option<&Path>, settings: &Settings) -> Result<Self> {
        let mut library = Self::builtin();
        let wanted: BTreeSet<&str> = cibs
            .iter()
            .flat_map(|cib| cib.primitives())
            .map(|(_, resource)| resource.agent.as_str())
            .filter(|name| !library.metadata.contains_key(*name))
            .collect();
        let mut names = Vec::new();
        let mut agents = Vec::new();
        for name in wanted {
            match find_agent(name, ocf_root) {
                Ok(Some(agent)) => {
                    names.push(name);
                    agents.push(agent);
                }
                Ok(None) => {}
                Err(error) => {
                    library
                        .metadata
                        .insert(name.into(), Err(format!("{error:#}")));
                }
            }
        }
        let answers = load_metadata_of_each(&agents, settings)?;
        for ((name, agent), answer) in names.into_iter().zip(&agents).zip(answers) {
            if let Ok(metadata) = &answer
                && metadata.advertises(&Action::Notify)
                && reads_notifications(agent)?
            {
                library.notification_readers.insert(name.into());
            }
            library
                .metadata
                .insert(name.into(), answer.map_err(|error| error.to_string()));
        }
        Ok(library)
    }
}

/// `None` for an agent that has no metadata to ask for. A name in a configuration is never a path.
fn find_agent(name: &str, ocf_root: Option<&Path>) -> Result<Option<Agent>> {
    let parts: Vec<&str> = name.split(':').collect();
    let Some(class) = AgentClass::parse(parts[0]) else {
        bail!("{name:?} has no class that Pacemaker knows, such as ocf, stonith or systemd");
    };
    let is_path = name.contains('/');
    match (class, &parts[1..]) {
        (AgentClass::Ocf, _) if is_path => bail!("{name} is not the name of an agent"),
        (AgentClass::Ocf, [_provider, _type]) => Agent::find(name, ocf_root).map(Some),
        (AgentClass::Ocf, _) => bail!("{name} lacks a provider or a type"),
        (AgentClass::Stonith, [program]) if program.starts_with("fence_") && !is_path => {
            find_fence_agent(program, ocf_root).map(Some)
        }
        _ => Ok(None),
    }
}

/// Looks in the staged tree that holds the OCF root, and then on this host.
fn find_fence_agent(program: &str, ocf_root: Option<&Path>) -> Result<Agent> {
    let mut dirs: Vec<PathBuf> = Vec::new();
    if let Some(usr) = ocf_root.and_then(|root| root.ancestors().nth(2)) {
        dirs.push(usr.join("sbin"));
    }
    dirs.push("/usr/sbin".into());
    let path = dirs
        .iter()
        .map(|dir| dir.join(program))
        .find(|path| path.exists())
        .ok_or_else(|| anyhow!("{program} is not installed in /usr/sbin"))?;
    Agent::find(&path.to_string_lossy(), None)
}

/// Metadata cannot tell an agent that needs notifications from one that merely accepts them.
fn reads_notifications(agent: &Agent) -> Result<bool> {
    let Ok(program) = File::open(&agent.path) else {
        return Ok(false);
    };
    let names = AhoCorasick::new(NOTIFICATION_NAMES)?;
    let first_match = names.stream_find_iter(program).next().transpose()?;
    Ok(first_match.is_some())
}
