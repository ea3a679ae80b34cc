//! The text of a script agent, for the rules that read it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use ocfkit_discovery::{Agent, SourcedScripts};
use ocfkit_script::ShellScript;
use ocfkit_source::document::{Document, TextOrigin};
use ocfkit_source::files;

use crate::environment::parameter_variable;
use crate::lines::{Interpreter, Language, MAX_SCRIPT_BYTES};

pub struct AgentSource {
    /// The author's file. A template is not filled in.
    pub document: Document,
    /// `None` for Python.
    pub shell: Option<ShellSource>,
}

pub struct ShellSource {
    pub script: ShellScript,
    pub is_bash: bool,
    pub libraries: Vec<Arc<ShellLibrary>>,
    /// Whether it also loads a file of the node's, which may set any variable.
    pub loads_settings: bool,
    /// Whether it loads a library that ocfkit cannot find or read.
    pub lacks_library: bool,
}

pub struct ShellLibrary {
    pub file: PathBuf,
    pub script: ShellScript,
    pub bare_names: HashSet<String>,
}

impl AgentSource {
    /// `None` unless it is a Python script, or a shell script that can be parsed.
    pub(crate) fn read(agent: &Agent) -> Option<Self> {
        let interpreter = Interpreter::read(&agent.path)?;
        let language = interpreter.language()?;
        let bytes = files::read(&agent.source, MAX_SCRIPT_BYTES).ok()?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let shell = match language {
            Language::Shell => Some(ShellSource::parse(agent, &text, interpreter.is_bash())?),
            Language::Python => None,
        };
        let file = agent.source.to_string_lossy().into();
        let document = Document::new(file, text, TextOrigin::FileContent);
        Some(Self { document, shell })
    }
}

impl ShellSource {
    fn parse(agent: &Agent, text: &str, is_bash: bool) -> Option<Self> {
        let script = ShellScript::parse(text)?;
        let sourced = SourcedScripts::read(agent, text);
        let library_count = sourced.files.len();
        let libraries: Vec<_> = sourced
            .files
            .into_iter()
            .filter_map(|(file, text)| parse_library(file, text))
            .collect();
        Some(Self {
            script,
            is_bash,
            loads_settings: sourced.loads_settings,
            lacks_library: sourced.lacks_library || libraries.len() < library_count,
            libraries,
        })
    }

    /// The agent, and then its libraries.
    pub fn all_scripts(&self) -> impl Iterator<Item = &ShellScript> {
        let libraries = self.libraries.iter().map(|library| &library.script);
        std::iter::once(&self.script).chain(libraries)
    }

    /// The parameter's own variable, and those that are assigned its value and no other.
    pub fn variables_holding(&self, parameter: &str) -> Vec<String> {
        let mut variables = vec![parameter_variable(parameter)];
        for assignment in self.script.assignments() {
            let is_copy = match self.script.expansions_in(assignment.span) {
                [first, later @ ..] => {
                    variables.contains(&first.name)
                        && later
                            .iter()
                            .all(|inner| first.span.contains(&inner.span.start))
                }
                [] => false,
            };
            if is_copy && !assignment.value.contains('/') {
                variables.push(assignment.name.into());
            }
        }
        variables
    }

    pub fn function_names(&self) -> HashSet<&str> {
        let functions = self.all_scripts().flat_map(|script| &script.functions);
        functions.map(|function| function.name.as_str()).collect()
    }
}

/// All agents of a distribution load the same few libraries, so each is parsed once.
fn parse_library(file: PathBuf, text: String) -> Option<Arc<ShellLibrary>> {
    static PARSED: LazyLock<Mutex<HashMap<PathBuf, Arc<ShellLibrary>>>> =
        LazyLock::new(Mutex::default);
    let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    // Under `--watch`, the file may have changed since.
    if let Some(library) = parsed
        .get(&file)
        .filter(|library| library.script.text == text)
    {
        return Some(library.clone());
    }
    let script = ShellScript::parse(&text)?;
    let bare_names = script.bare_names().into_iter().map(String::from).collect();
    let library = Arc::new(ShellLibrary {
        file: file.clone(),
        script,
        bare_names,
    });
    parsed.insert(file, library.clone());
    Some(library)
}
