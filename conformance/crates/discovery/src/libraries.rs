//! Finds, in an agent's own tree, the files that it loads from where they will be installed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::files;
use ocfkit_source::text::pattern;
use regex_lite::{Captures, Regex};

use crate::code::{self, MAX_SCRIPT_BYTES};
use crate::project::{self, Home};
use crate::template;

/// Stands for the agent's own directory while paths are worked out.
pub const OWN_DIR: &str = "/usr/lib/ocf/resource.d/local";
/// What an agent loads from these is the host's configuration or state.
const NO_LIBRARIES: [&str; 6] = ["/etc", "/var", "/run", "/tmp", "/proc", "/dev"];
const MAX_LIBRARIES: usize = 64;
const MAX_PATH_BYTES: usize = 4096;

/// A file of the author's, and where the agent expects it.
#[derive(Clone, PartialEq)]
pub struct Library {
    pub source: PathBuf,
    pub installed: PathBuf,
}

impl Library {
    pub fn contents(&self) -> Result<Vec<u8>> {
        let bytes = files::read(&self.source, MAX_SCRIPT_BYTES)?;
        let is_template = template::is_template(&self.source);
        Ok(if is_template {
            template::configure(&bytes, DEFAULT_ROOT.as_ref())
        } else {
            bytes
        })
    }
}

/// The libraries of a shell script, and theirs in turn.
pub fn find(agent: &Path, home: &Home) -> Vec<Library> {
    if *home == Home::Host || files::head(agent).starts_with(b"\x7fELF") {
        return Vec::new();
    }
    let mut found: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
    let mut variables = Variables::new();
    let mut seen = HashSet::new();
    let mut unread = vec![Library {
        source: agent.into(),
        installed: PathBuf::new(),
    }];
    while let Some(script) = unread.pop().filter(|_| seen.len() < MAX_LIBRARIES) {
        // What cannot be read is no script, or will fail with its own message.
        let text = script.contents().unwrap_or_default();
        for installed in variables.paths_loaded_by(&String::from_utf8_lossy(&text)) {
            if !seen.insert(installed.clone()) {
                continue;
            }
            if let Some(source) = in_place(agent, &installed) {
                unread.push(Library { source, installed });
            } else if let Some(source) = locate(agent, &installed, home) {
                found.insert(installed.clone(), source.clone());
                unread.push(Library { source, installed });
            }
        }
    }
    found
        .into_iter()
        .map(|(installed, source)| Library { source, installed })
        .collect()
}

/// The files that a shell script loads by a path that leads to them as they lie.
pub fn loaded_in_place(script: &Path, text: &str) -> Vec<PathBuf> {
    let paths = Variables::new().paths_loaded_by(text).into_iter();
    paths
        .map(|path| in_place(script, &path).unwrap_or(path))
        .filter(|path| path.is_file())
        .collect()
}

/// The file, if the agent names it from its own directory and it is there.
fn in_place(agent: &Path, installed: &Path) -> Option<PathBuf> {
    let path = template::or_template(agent.parent()?.join(installed.strip_prefix(OWN_DIR).ok()?));
    path.is_file().then_some(path)
}

fn locate(agent: &Path, installed: &Path, home: &Home) -> Option<PathBuf> {
    let name = installed.file_name()?.to_str()?;
    let climbs = installed
        .components()
        .any(|part| part == Component::ParentDir);
    if climbs || NO_LIBRARIES.iter().any(|dir| installed.starts_with(dir)) {
        return None;
    }
    let top = match home {
        Home::Host => return None,
        Home::Staging(top) => {
            return Some(top.join(installed.strip_prefix("/").ok()?)).filter(|path| path.is_file());
        }
        Home::Source(top) => top,
    };
    // A project's file with the name of OCF's own library is a stub for its tests, or lies beside the agents anyway.
    if name.trim_start_matches('.').starts_with("ocf-") && installed.exists() {
        return None;
    }
    // A library in a provider's directory is often installed under a hidden name, so that it is not taken for an agent.
    let name = name.trim_start_matches('.');
    let fits = |path: &PathBuf| {
        path != agent
            && path
                .metadata()
                .is_ok_and(|facts| facts.is_file() && facts.len() <= MAX_SCRIPT_BYTES as u64)
    };
    let sibling = template::or_template(agent.with_file_name(name));
    if fits(&sibling) {
        return Some(sibling);
    }
    // Outside of OCF's directories, a file that the host has is most likely the system's own.
    if installed.exists() && !installed.starts_with(DEFAULT_ROOT) {
        return None;
    }
    let likeness = |candidate: &PathBuf| {
        let dirs = |path: &Path| Vec::from_iter(path.iter().rev().skip(1).map(ToOwned::to_owned));
        let same_end = dirs(candidate)
            .into_iter()
            .zip(dirs(installed))
            .take_while(|(a, b)| a == b)
            .count();
        let same_start = candidate
            .iter()
            .zip(agent)
            .take_while(|(a, b)| a == b)
            .count();
        (same_end, same_start)
    };
    project::files_named(top, name)
        .into_iter()
        .filter(fits)
        .max_by_key(likeness)
}

/// Whether a path that a script merely names may be one of its own files, such as its metadata.
fn is_data(path: &Path) -> bool {
    let is_in_ocf_library = path.starts_with(Path::new(DEFAULT_ROOT).join("lib"));
    (is_in_ocf_library || path.starts_with("/usr/share")) && !path.exists()
}

/// The shell variables whose values can be told from the text.
struct Variables(HashMap<String, String>);

impl Variables {
    fn new() -> Self {
        let known = [
            ("OCF_ROOT", DEFAULT_ROOT.into()),
            ("OCF_FUNCTIONS_DIR", format!("{DEFAULT_ROOT}/lib/heartbeat")),
        ];
        Self(
            known
                .into_iter()
                .map(|(name, value)| (name.into(), value))
                .collect(),
        )
    }

    /// The paths that it sources or reads data from. Also takes note of its assignments.
    fn paths_loaded_by(&mut self, script: &str) -> Vec<PathBuf> {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"^(?:(?:export |readonly )?(\w+)=(.*)|: "?\$\{(\w+):?=(.*)\}"?)$"#)
        });
        let mut paths = Vec::new();
        for command in code::lines(script).into_iter().flat_map(code::commands) {
            if let Some(word) = code::loaded_by(command) {
                paths.extend(
                    self.expand(word)
                        .map(PathBuf::from)
                        .filter(|path| path.is_absolute()),
                );
            } else if let Some(word) = command.strip_prefix("cat ") {
                paths.extend(
                    self.expand(word.trim())
                        .map(PathBuf::from)
                        .filter(|path| is_data(path)),
                );
            } else if command.contains('=')
                && (command.contains('/') || command.contains("dirname"))
                && let Some((_, [name, value])) =
                    ASSIGNMENT.captures(command).map(|found| found.extract())
                && let Some(value) = self.expand(value)
            {
                paths.extend(Some(PathBuf::from(&value)).filter(|path| is_data(path)));
                self.0.insert(name.into(), value);
            }
        }
        paths
    }

    /// `None` if the word's value is known only when the script runs.
    fn expand(&self, word: &str) -> Option<String> {
        static OWN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\$\(dirname [^()]*(\$0|\$\{0\}|BASH_SOURCE)[^()]*\)|`dirname \$0`|\$\{(0|BASH_SOURCE)%/\*\}",
            )
        });
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^{}]*))?\}"));
        let value = |found: &Captures| {
            let name = found
                .get(1)
                .or(found.get(2))
                .map_or("", |name| name.as_str());
            let default = found.get(3).map(|default| default.as_str());
            self.0
                .get(name)
                .map(String::as_str)
                .or(default)
                .unwrap_or(&found[0])
                .to_owned()
        };
        let mut word = OWN
            .replace_all(&word.replace(['"', '\''], ""), OWN_DIR)
            .into_owned();
        // A default may itself hold a variable.
        for _ in 0..3 {
            if word.len() > MAX_PATH_BYTES {
                return None;
            }
            word = VARIABLE.replace_all(&word, value).into_owned();
        }
        (!word.contains(['$', '`', ' ']) && word.len() <= MAX_PATH_BYTES).then_some(word)
    }
}
