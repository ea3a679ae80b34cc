//! Tells the files that a resource may change from those of the rest of the node.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ocfkit_sandbox::{DamagedFile, FileChange};
use ocfkit_source::text::is_log;

use crate::prelude::*;

/// Besides `/` and the directories right under it, these hold the files of many programs.
const SHARED_DIRS: [&str; 15] = [
    "/etc/default",
    "/run/lock",
    "/run/resource-agents",
    "/usr/bin",
    "/usr/lib",
    "/usr/local",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/sbin",
    "/usr/share",
    "/var/cache",
    "/var/lib",
    "/var/log",
    "/var/spool",
    "/var/tmp",
];
/// What lies here is kept up by whichever program comes by.
const BOOKKEEPING: [&str; 4] = ["/var/cache", "/var/log", "/run/utmp", "/run/mount"];

/// Each directory right under these is one program's store, which it rewrites as it works.
const PARENTS_OF_STORES: [&str; 2] = ["/var/lib", "/run"];

/// The part of the file system that is the resource's own.
pub struct Territory {
    scratch: String,
    /// The paths in the resource's parameters.
    named_paths: Vec<String>,
    /// The directories in which it makes files that no parameter names, as a server does with its
    /// data.
    own_dirs: BTreeSet<String>,
    /// The files that have changed where a process was at work.
    files_in_use: BTreeSet<String>,
    /// Whether a command was made to go wrong, perhaps one that a login script runs.
    has_broken_command: bool,
}

impl Territory {
    pub fn new(agent: AgentInfo, recording: &Recording) -> Self {
        let named_paths = paths_in_values(agent, &recording.experiment);
        let damaged: Vec<&DamagedFile> = recording
            .calls
            .iter()
            .flat_map(|observed| &observed.host.damaged_files)
            .collect();
        let damaged_paths: BTreeSet<&String> = damaged.iter().map(|file| &file.path).collect();

        let mut own_dirs = BTreeSet::new();
        for object in recording
            .calls
            .iter()
            .flat_map(|observed| &observed.host.added)
        {
            let path = &object.name;
            let is_new_file = object.kind == ObjectKind::File && !damaged_paths.contains(path);
            let is_named =
                |named: &String| path.starts_with(named) && parent(path) == parent(named);
            if is_new_file && !named_paths.iter().any(is_named) {
                own_dirs.insert(parent(path).to_owned());
            }
        }
        let in_use = damaged.iter().filter(|file| file.is_in_use);
        Self {
            scratch: agent.expand(DIR),
            named_paths,
            own_dirs,
            files_in_use: in_use.map(|file| file.path.clone()).collect(),
            has_broken_command: recording
                .calls
                .iter()
                .any(|observed| observed.follows_fault),
        }
    }

    /// Whether the resource has any business with this file.
    pub fn covers(&self, file: &DamagedFile) -> bool {
        let dir = parent(&file.path);
        let is_named = self
            .named_paths
            .iter()
            .any(|named| Path::new(&file.path).starts_with(named) && !self.is_shared(named));
        let is_in_own_dir = !self.is_shared(dir)
            && (self.own_dirs.contains(dir) || self.files_in_use.contains(&file.path));
        let is_botched_by_login = self.has_broken_command && is_hidden_in_home(&file.path);
        is_named
            || is_in_own_dir
            || is_bookkeeping(file)
            || is_botched_by_login
            || self.is_record_of_a_tool(file)
    }

    /// Whether the file has new content in a store where a tool, such as a container engine, has
    /// chosen a place for the resource. Removing a file there is harm all the same.
    fn is_record_of_a_tool(&self, file: &DamagedFile) -> bool {
        let Some(store) = store_of(&file.path).filter(|store| !self.is_shared(store)) else {
            return false;
        };
        let is_named = |dir: &str| {
            let mut named_paths = self.named_paths.iter();
            named_paths.any(|named| Path::new(dir).starts_with(named) || parent(named) == dir)
        };
        let is_chosen_by_tool = |dir: &String| store_of(dir) == Some(store) && !is_named(dir);
        matches!(file.change, FileChange::Rewritten | FileChange::Extended)
            && self.own_dirs.iter().any(is_chosen_by_tool)
    }

    fn is_shared(&self, dir: &str) -> bool {
        parent(dir) == "/" || dir == self.scratch || SHARED_DIRS.contains(&dir)
    }
}

fn store_of(path: &str) -> Option<&str> {
    let mut ancestors = Path::new(path).ancestors().filter_map(Path::to_str);
    ancestors.find(|dir| PARENTS_OF_STORES.contains(&parent(dir)))
}

fn paths_in_values(agent: AgentInfo, experiment: &Experiment) -> Vec<String> {
    let configured = agent
        .metadata
        .parameters
        .iter()
        .filter_map(|parameter| agent.value_in_use(parameter));
    let mut paths = Vec::new();
    for value in configured.chain(experiment.values()) {
        let value = agent.expand(value);
        let mut words: Vec<&str> = value.split([' ', ',', '=', ':', '"', '\'']).collect();
        words.push(&value);
        words.retain(|word| word.starts_with('/'));
        paths.extend(words.into_iter().map(normalise));
    }
    paths
}

fn is_bookkeeping(file: &DamagedFile) -> bool {
    match file.change {
        FileChange::Removed | FileChange::Access { .. } => false,
        FileChange::Extended if is_log(&file.path) => true,
        FileChange::Extended | FileChange::Rewritten => {
            let path = Path::new(&file.path);
            BOOKKEEPING.iter().any(|tree| path.starts_with(tree))
                || parent(&file.path).ends_with("/__pycache__")
                || file.path.ends_with(".lock")
        }
    }
}

/// Under `su -`, a user's login scripts keep up such files, and botch them when their commands
/// fail.
fn is_hidden_in_home(path: &str) -> bool {
    let parts: Vec<&str> = path.split('/').collect();
    match parts[..] {
        ["", "root", name, ..] | ["", "home", _, name, ..] => name.starts_with('.'),
        _ => false,
    }
}

/// The path as a listing of the sandbox spells it.
fn normalise(path: &str) -> String {
    let mut path: PathBuf = Path::new(path).components().collect();
    if let Ok(inner) = path.strip_prefix("/var/run") {
        path = Path::new("/run").join(inner);
    }
    path.to_string_lossy().into()
}
