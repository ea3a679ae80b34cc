//! Reads all that a shell agent loads with `.`, as it would find it when it runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ocfkit_ocf::DEFAULT_ROOT;

use crate::agent::Agent;
use crate::libraries::{HOST_STATE_DIRS, MAX_LIBRARIES, find_relative_to_agent};
use crate::script_text::{MAX_SCRIPT_BYTES, read_text};
use crate::shell_variables::{LoadedFile, ShellVariables};

#[derive(Default)]
pub struct SourcedScripts {
    pub texts: Vec<String>,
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
        scripts.loads_settings = unread.iter().any(is_settings);
        while let Some(file) = unread.pop() {
            let is_library = !is_settings(&file);
            let LoadedFile::Script(installed) = file else {
                continue;
            };
            if !is_library || !seen.insert(installed.clone()) {
                continue;
            }
            let text = read_text(&find_file(agent, &installed), MAX_SCRIPT_BYTES);
            if text.is_empty() || seen.len() > MAX_LIBRARIES {
                scripts.lacks_library = true;
                continue;
            }
            unread.extend(variables.scan(&text));
            scripts.texts.push(text);
        }
        scripts.lacks_library |= scripts.loads_settings && scripts.texts.is_empty();
        scripts
    }
}

fn is_settings(file: &LoadedFile) -> bool {
    match file {
        LoadedFile::Script(path) => HOST_STATE_DIRS.iter().any(|dir| path.starts_with(dir)),
        LoadedFile::UnknownScript => true,
        LoadedFile::Data(_) => false,
    }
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
