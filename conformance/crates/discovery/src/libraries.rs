//! Finds, in an agent's own tree, the files that it loads from where they will be installed.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::files;

use crate::script_text::{ELF_MAGIC, MAX_SCRIPT_BYTES};
use crate::shell_variables::{AGENT_DIR, ShellVariables};
use crate::tree::Tree;
use crate::{file_index, template};

/// What an agent loads from these is the host's configuration or state, and no library.
const HOST_STATE_DIRS: [&str; 6] = ["/etc", "/var", "/run", "/tmp", "/proc", "/dev"];
pub const MAX_LIBRARIES: usize = 64;

/// A file of the author's, and where the agent expects it.
#[derive(Clone, PartialEq)]
pub struct Library {
    pub source: PathBuf,
    pub installed: PathBuf,
}

impl Library {
    /// Reads it as it would be once installed.
    pub fn read(&self) -> Result<Vec<u8>> {
        read_configured(&self.source)
    }
}

fn read_configured(source: &Path) -> Result<Vec<u8>> {
    let bytes = files::read(source, MAX_SCRIPT_BYTES)?;
    if template::is_template(source) {
        Ok(template::configure(&bytes, DEFAULT_ROOT.as_ref()))
    } else {
        Ok(bytes)
    }
}

/// The libraries that a shell script needs installed, and theirs in turn.
pub fn find_libraries(agent: &Path, tree: &Tree) -> Vec<Library> {
    if *tree == Tree::Host || files::read_head(agent).starts_with(ELF_MAGIC) {
        return Vec::new();
    }
    let mut sources_by_installed_path = BTreeMap::new();
    let mut variables = ShellVariables::new();
    let mut seen = HashSet::new();
    let mut unread_scripts = vec![agent.to_owned()];
    while let Some(script) = unread_scripts.pop()
        && seen.len() < MAX_LIBRARIES
    {
        // What cannot be read is no script, or will fail with its own message.
        let bytes = read_configured(&script).unwrap_or_default();
        for installed in variables.scan_for_loaded_paths(&String::from_utf8_lossy(&bytes)) {
            if !seen.insert(installed.clone()) {
                continue;
            }
            if let Some(source) = find_relative_to_agent(agent, &installed) {
                unread_scripts.push(source);
            } else if let Some(source) = find_in_tree(agent, &installed, tree) {
                sources_by_installed_path.insert(installed, source.clone());
                unread_scripts.push(source);
            }
        }
    }
    sources_by_installed_path
        .into_iter()
        .map(|(installed, source)| Library { source, installed })
        .collect()
}

/// The files that a shell script loads by a path that leads to them without any installing.
pub fn find_reachable_libraries(script: &Path, text: &str) -> Vec<PathBuf> {
    let paths = ShellVariables::new().scan_for_loaded_paths(text);
    paths
        .into_iter()
        .map(|path| find_relative_to_agent(script, &path).unwrap_or(path))
        .filter(|path| path.is_file())
        .collect()
}

/// The file, if the agent names it from its own directory and it is there.
pub fn find_relative_to_agent(agent: &Path, installed: &Path) -> Option<PathBuf> {
    let relative = installed.strip_prefix(AGENT_DIR).ok()?;
    let path = template::file_or_template(agent.parent()?.join(relative));
    path.is_file().then_some(path)
}

fn find_in_tree(agent: &Path, installed: &Path, tree: &Tree) -> Option<PathBuf> {
    let name = installed.file_name()?.to_str()?;
    let goes_up = installed
        .components()
        .any(|component| component == Component::ParentDir);
    if goes_up || HOST_STATE_DIRS.iter().any(|dir| installed.starts_with(dir)) {
        return None;
    }
    match tree {
        Tree::Host => None,
        Tree::Staging(top) => {
            let path = top.join(installed.strip_prefix("/").ok()?);
            path.is_file().then_some(path)
        }
        // In a provider's directory a library is often hidden, so that it is not taken for an
        // agent.
        Tree::Source(top) => find_by_name(agent, installed, top, name.trim_start_matches('.')),
    }
}

/// Picks the file called `name` in a source tree that is most likely the one to be installed.
fn find_by_name(agent: &Path, installed: &Path, top: &Path, name: &str) -> Option<PathBuf> {
    // A project's file with the name of OCF's own library is a stub for its tests, or lies beside
    // the agents anyway.
    if name.starts_with("ocf-") && installed.exists() {
        return None;
    }
    let is_candidate = |path: &PathBuf| path != agent && is_file_of_script_size(path);
    let sibling = template::file_or_template(agent.with_file_name(name));
    if is_candidate(&sibling) {
        return Some(sibling);
    }
    // Outside of OCF's directories, a file that the host has is most likely the system's own.
    if installed.exists() && !installed.starts_with(DEFAULT_ROOT) {
        return None;
    }
    file_index::find_files(top, name)
        .into_iter()
        .filter(is_candidate)
        .max_by_key(|candidate| Likeness::measure(candidate, installed, agent))
}

fn is_file_of_script_size(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|stat| stat.is_file() && stat.len() <= MAX_SCRIPT_BYTES as u64)
}

/// How well a file fits as the source of a library. The first field weighs more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    /// How many of the directories just above it are named as those of the installed path.
    matching_parent_dirs: usize,
    /// How much of its path it shares with the agent.
    nearness_to_agent: usize,
}

impl Likeness {
    fn measure(candidate: &Path, installed: &Path, agent: &Path) -> Self {
        let candidate_dirs = candidate.iter().rev().skip(1);
        let installed_dirs = installed.iter().rev().skip(1);
        Self {
            matching_parent_dirs: common_prefix_length(candidate_dirs, installed_dirs),
            nearness_to_agent: common_prefix_length(candidate.iter(), agent.iter()),
        }
    }
}

fn common_prefix_length<'a>(
    left: impl Iterator<Item = &'a OsStr>,
    right: impl Iterator<Item = &'a OsStr>,
) -> usize {
    left.zip(right)
        .take_while(|(left, right)| left == right)
        .count()
}
