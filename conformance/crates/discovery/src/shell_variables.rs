//! Works out which files a shell script loads, by following its variables without running it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::text::compile_regex;
use regex_lite::{Captures, Regex};

use crate::script_text::{code_lines, sourced_file, split_commands};

/// Stands for the agent's own directory, as in `$(dirname $0)`, while paths are worked out.
pub const AGENT_DIR: &str = "/usr/lib/ocf/resource.d/local";
const MAX_PATH_BYTES: usize = 4096;
/// A variable's default may itself hold a variable.
const EXPANSION_ROUNDS: usize = 3;

pub enum LoadedFile {
    Script(PathBuf),
    /// A script whose path is known only when the agent runs.
    UnknownScript,
    /// The same, among OCF's libraries.
    UnknownLibrary,
    Data(PathBuf),
}

/// The shell variables whose values can be told from the text.
pub struct ShellVariables {
    values: HashMap<String, String>,
}

impl ShellVariables {
    pub fn new() -> Self {
        let functions_dir = format!("{DEFAULT_ROOT}/lib/heartbeat");
        let values = HashMap::from([
            ("OCF_ROOT".into(), DEFAULT_ROOT.into()),
            ("OCF_FUNCTIONS_DIR".into(), functions_dir),
        ]);
        Self { values }
    }

    /// Returns the paths that the script sources or reads data from, and notes its assignments.
    pub fn scan_for_loaded_paths(&mut self, script: &str) -> Vec<PathBuf> {
        let loaded = self.scan(script).into_iter();
        loaded
            .filter_map(|file| match file {
                LoadedFile::Script(path) | LoadedFile::Data(path) => Some(path),
                LoadedFile::UnknownScript | LoadedFile::UnknownLibrary => None,
            })
            .collect()
    }

    /// Returns what the script loads, and notes its assignments.
    pub fn scan(&mut self, script: &str) -> Vec<LoadedFile> {
        let mut loaded = Vec::new();
        for command in code_lines(script).into_iter().flat_map(split_commands) {
            if let Some(word) = sourced_file(command) {
                loaded.push(match self.expand(word) {
                    Some(path) if path.starts_with('/') => LoadedFile::Script(path.into()),
                    _ if word.contains("OCF_ROOT") || word.contains("OCF_FUNCTIONS_DIR") => {
                        LoadedFile::UnknownLibrary
                    }
                    _ => LoadedFile::UnknownScript,
                });
            } else if let Some(word) = command.strip_prefix("cat ") {
                if let Some(path) = self.expand(word.trim())
                    && may_be_own_data_file(path.as_ref())
                {
                    loaded.push(LoadedFile::Data(path.into()));
                }
            } else if let Some((name, word)) = parse_path_assignment(command)
                && let Some(value) = self.expand(word)
            {
                if may_be_own_data_file(value.as_ref()) {
                    loaded.push(LoadedFile::Data(value.clone().into()));
                }
                self.values.insert(name.into(), value);
            }
        }
        loaded
    }

    /// `None` if the word's value is known only when the script runs.
    fn expand(&self, word: &str) -> Option<String> {
        static SCRIPT_DIR: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(
                r"\$\(dirname [^()]*(\$0|\$\{0\}|BASH_SOURCE)[^()]*\)|`dirname \$0`|\$\{(0|BASH_SOURCE)%/\*\}",
            )
        });
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(r"\$(?<bare>\w+)|\$\{(?<braced>\w+)(?::?[-=](?<default>[^{}]*))?\}")
        });
        let unquoted = word.replace(['"', '\''], "");
        let mut word = SCRIPT_DIR.replace_all(&unquoted, AGENT_DIR).into_owned();
        for _ in 0..EXPANSION_ROUNDS {
            if word.len() > MAX_PATH_BYTES {
                return None;
            }
            word = VARIABLE
                .replace_all(&word, |reference: &Captures| self.substitute(reference))
                .into_owned();
        }
        let is_literal = !word.contains(['$', '`', ' ']);
        (is_literal && word.len() <= MAX_PATH_BYTES).then_some(word)
    }

    /// The variable's value, or else its default, or else the reference as it stands.
    fn substitute(&self, reference: &Captures) -> String {
        let name = reference.name("bare").or(reference.name("braced"));
        if let Some(value) = name.and_then(|name| self.values.get(name.as_str())) {
            return value.clone();
        }
        match reference.name("default") {
            Some(default) => default.as_str().into(),
            None => reference[0].into(),
        }
    }
}

/// The name and the word in `NAME=WORD` or `: ${NAME:=WORD}`, if the word may be a path.
fn parse_path_assignment(command: &str) -> Option<(&str, &str)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r#"^(?:(?:export |readonly )?(\w+)=(.*)|: "?\$\{(\w+):?=(.*)\}"?)$"#)
    });
    let may_hold_path = command.contains('/') || command.contains("dirname");
    if !command.contains('=') || !may_hold_path {
        return None;
    }
    let (_, [name, word]) = ASSIGNMENT.captures(command)?.extract();
    Some((name, word))
}

/// Whether a path that a script merely names may be one of its own files, such as its metadata.
fn may_be_own_data_file(path: &Path) -> bool {
    let is_in_ocf_library = path.starts_with(Path::new(DEFAULT_ROOT).join("lib"));
    (is_in_ocf_library || path.starts_with("/usr/share")) && !path.exists()
}
