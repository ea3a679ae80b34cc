//! The agents that configurations name, asked for their metadata.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::{Result, anyhow};
use ocfkit_cib::Cib;
use ocfkit_cluster::fence_agent;
use ocfkit_discovery::Agent;
use ocfkit_driver::metadata_of_each;
use ocfkit_ocf::Action;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_settings::Settings;

use crate::input::Library;

/// A program gets at a notification through Pacemaker's variables, such as `OCF_RESKEY_CRM_meta_notify_operation`, or
/// through the OCF library's function for them.
const NOTIFICATION_NAMES: [&str; 3] = ["meta_notify", "notify_operation", "ocf_notify_env"];

pub fn own() -> impl Iterator<Item = (String, Result<Metadata, String>)> {
    Metadata::parse(fence_agent::METADATA)
        .into_iter()
        .map(|it| (format!("stonith:{}", fence_agent::NAME), Ok(it)))
}

pub fn find<'a>(
    configurations: impl Iterator<Item = &'a Cib>,
    root: Option<&Path>,
    settings: &Settings,
) -> Result<Library> {
    let mut library = BTreeMap::from_iter(own());
    let mut found = Vec::new();
    let names = configurations
        .flat_map(Cib::primitives)
        .map(|(_, resource)| &*resource.agent);
    for name in names
        .filter(|name| !library.contains_key(*name))
        .collect::<BTreeSet<&str>>()
    {
        // A name in a configuration is never a path.
        let agent = match name.split(':').collect::<Vec<_>>()[..] {
            ["ocf", ..] if name.contains('/') => Err(anyhow!("{name} is not the name of an agent")),
            ["ocf", _, _] => Agent::find(name, root),
            ["ocf", ..] => Err(anyhow!("{name} lacks a provider or a type")),
            ["stonith", kind] if kind.starts_with("fence_") && !kind.contains('/') => {
                find_fence_agent(kind, root)
            }
            [
                "stonith" | "systemd" | "service" | "lsb" | "upstart" | "nagios",
                ..,
            ] => continue,
            _ => Err(anyhow!(
                "{name:?} has no class that Pacemaker knows, such as ocf, stonith or systemd"
            )),
        };
        match agent {
            Ok(agent) => found.push((name.to_owned(), agent)),
            Err(error) => drop(library.insert(name.into(), Err(format!("{error:#}")))),
        }
    }
    let (names, agents): (Vec<String>, Vec<Agent>) = found.into_iter().unzip();
    let described = metadata_of_each(&agents, settings)?
        .into_iter()
        .map(|it| it.map_err(|error| error.to_string()));
    let mut notified = BTreeSet::new();
    for ((name, agent), metadata) in names.into_iter().zip(&agents).zip(described) {
        if metadata
            .as_ref()
            .is_ok_and(|it| it.advertises(&Action::Notify))
            && reads_notifications(agent)?
        {
            notified.insert(name.clone());
        }
        library.insert(name, metadata);
    }
    Ok(Library {
        metadata: library,
        notified,
    })
}

/// Metadata cannot tell an agent that needs notifications from one that merely accepts them.
fn reads_notifications(agent: &Agent) -> Result<bool> {
    let Ok(program) = std::fs::File::open(&agent.path) else {
        return Ok(false);
    };
    let names = AhoCorasick::new(NOTIFICATION_NAMES)?;
    Ok(names
        .stream_find_iter(program)
        .next()
        .transpose()?
        .is_some())
}

/// In the staged tree that holds the OCF root, or else on this host.
fn find_fence_agent(kind: &str, root: Option<&Path>) -> Result<Agent> {
    let staged = root
        .and_then(|root| root.ancestors().nth(2))
        .map(|usr| usr.join("sbin"));
    let dirs = staged.into_iter().chain(["/usr/sbin".into()]);
    let path = dirs
        .map(|dir| dir.join(kind))
        .find(|path| path.exists())
        .ok_or_else(|| anyhow!("{kind} is not installed in /usr/sbin"))?;
    Agent::find(&path.to_string_lossy(), None)
}
