//! Reads all that a shell agent loads with `.`, as it would find it when it runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ocfkit_ocf::DEFAULT_ROOT;

use crate::agent::Agent;
use crate::libraries::{MAX_LIBRARIES, find_relative_to_agent};
use crate::script_text::{MAX_SCRIPT_BYTES, read_text};
use crate::shell_variables::{LoadedFile, ShellVariables};

const SETTINGS_DIRS: [&str; 3] = ["/etc", "/run", "/var/lib"];

#[derive(Default)]
pub struct SourcedScripts {
    /// The author's file of each, with its text.
    pub files: Vec<(PathBuf, String)>,
    /// Whether it also loads a file of the node's, such as a service's settings.
    pub loads_settings: bool,
    /// Whether a library is among the files that could not be found.
    pub lacks_library: bool,
}

impl SourcedScripts {
    pub fn read(agent: &Agent, agent_text: &str) -> Self {
        let mut scripts = Self::default();
        let mut variables = ShellVariables::new();
        let mut seen = HashSet::new();
        let mut unread = variables.scan(agent_text);
        while let Some(file) = unread.pop() {
            match file {
                LoadedFile::Script(path) if is_settings(&path) => scripts.loads_settings = true,
                LoadedFile::Script(path) if seen.insert(path.clone()) => {
                    let file = find_file(agent, &path);
                    let text = read_text(&file, MAX_SCRIPT_BYTES);
                    if text.is_empty() || seen.len() > MAX_LIBRARIES {
                        scripts.lacks_library = true;
                    } else {
                        unread.extend(variables.scan(&text));
                        scripts.files.push((
                            agent.restore_source_paths(&file.to_string_lossy()).into(),
                            text,
                        ));
                    }
                }
                LoadedFile::UnknownScript => scripts.loads_settings = true,
                LoadedFile::UnknownLibrary => scripts.lacks_library = true,
                LoadedFile::Script(_) | LoadedFile::Data(_) => {}
            }
        }
        // If it loads nothing else, that file may well be its library.
        scripts.lacks_library |= scripts.loads_settings && scripts.files.is_empty();
        scripts
    }
}

fn is_settings(path: &Path) -> bool {
    SETTINGS_DIRS.iter().any(|dir| path.starts_with(dir))
}

fn find_file(agent: &Agent, installed: &Path) -> PathBuf {
    if let Some(path) = find_relative_to_agent(&agent.source, installed) {
        return path;
    }
    let mut own_libraries = agent.stage.iter().flat_map(|stage| stage.libraries());
    if let Some(library) = own_libraries.find(|library| library.installed == installed) {
        return library.source;
    }
    match installed.strip_prefix(DEFAULT_ROOT) {
        Ok(relative) => agent.ocf_root.join(relative),
        Err(_) => installed.into(),
    }
}
