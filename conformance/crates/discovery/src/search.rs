//! Finds the agents and the files of metadata in a directory, and says what else it has left out.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ocfkit_findings::{LeftOut, Omission};
use ocfkit_ocf::metadata;
use ocfkit_source::text::file_name;
use ocfkit_source::{files, xml};
use walkdir::WalkDir;

use crate::code::{self, MAX_SCRIPT_BYTES};
use crate::project::{self, Home};
use crate::recognise::{self, Signs};
use crate::{libraries, template};

/// A compiled program is searched for metadata up to this size.
const MAX_PROGRAM_BYTES: usize = 32 << 20;
const SOURCE_SUFFIXES: [&str; 5] = ["c", "cc", "cpp", "go", "rs"];
const SCRIPT_SUFFIXES: [&str; 4] = ["sh", "py", "pl", "bash"];

/// Paths begin as the user's did.
#[derive(Default)]
pub struct Search {
    pub agents: Vec<PathBuf>,
    pub documents: Vec<PathBuf>,
    pub left_out: Vec<LeftOut>,
}

enum Content {
    Agent,
    Metadata,
    /// What it is depends on the other scripts too.
    Script(Signs),
    Other(Omission),
    /// Nobody would take it for an agent.
    Unremarkable,
}

impl Search {
    /// `is_known_agent` names files that count whatever they hold.
    pub fn run(dir: &Path, is_known_agent: &dyn Fn(&Path) -> bool) -> Result<Self> {
        let mut search = Self::default();
        let is_source = Home::of(dir).is_source();
        // A staging tree may hold a whole system, of which Pacemaker sees only this.
        let providers = dir.join("usr/lib/ocf/resource.d");
        let is_staging = providers.is_dir() && !project::is_repository(dir);
        let mut contents = Vec::new();
        for path in list(if is_staging { &providers } else { dir })? {
            let content = match path.metadata() {
                Ok(facts) if facts.is_file() => examine(&path, is_known_agent(&path)),
                Ok(facts) if facts.is_dir() => Content::Other(Omission::Link),
                Ok(_) => Content::Unremarkable,
                // A source tree links to what its build makes. Elsewhere, the link may have led to an agent.
                Err(_) if is_source && !is_in_provider_dir(&path) => Content::Other(Omission::Link),
                Err(_) => Content::Agent,
            };
            contents.push((path, content));
        }
        let scripts = Scripts::among(&contents);
        for (path, content) in &contents {
            let omission = match content {
                Content::Unremarkable => continue,
                Content::Metadata => {
                    search.documents.push(path.clone());
                    continue;
                }
                Content::Agent => None,
                Content::Script(signs) => scripts.omission(path, signs),
                Content::Other(omission) => Some(*omission),
            };
            match omission {
                None => search.agents.push(path.clone()),
                Some(reason) => search.left_out.push(LeftOut {
                    file: path.to_string_lossy().into(),
                    reason,
                }),
            }
        }
        Ok(search)
    }
}

/// All but the directories, in order. A link to a directory is followed, unless a stranger's clone may have brought it.
fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(dir)
        .follow_links(!project::is_repository(dir))
        .sort_by_file_name();
    let mut paths = Vec::new();
    for entry in walk
        .into_iter()
        .filter_entry(|entry| !project::is_ignored(entry))
    {
        match entry {
            Ok(entry) if entry.file_type().is_dir() || entry.depth() == 0 => {}
            Ok(entry) => paths.push(entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(ref error)
                if let Some(link) = error
                    .path()
                    .filter(|path| path.is_symlink() && !path.exists()) =>
            {
                paths.extend(
                    (!template::installed_name(link).starts_with('.')).then(|| link.into()),
                );
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot list {}", dir.display()));
            }
        }
    }
    Ok(paths)
}

/// Pacemaker offers every program there as an agent.
fn is_in_provider_dir(path: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    path.ancestors()
        .nth(2)
        .is_some_and(|dir| dir.ends_with("resource.d"))
}

fn has_suffix(name: &str, suffixes: &[&str]) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, suffix)| suffixes.iter().any(|it| suffix.eq_ignore_ascii_case(it)))
}

fn examine(path: &Path, is_known_agent: bool) -> Content {
    let name = template::installed_name(path);
    if has_suffix(&path.to_string_lossy(), &["xml"]) {
        return if is_known_agent || is_metadata(path) {
            Content::Metadata
        } else {
            Content::Other(Omission::OtherXml)
        };
    }
    let is_executable = files::is_executable(path);
    if path.with_added_extension("in").is_file() {
        return if is_executable {
            Content::Other(Omission::Built)
        } else {
            Content::Unremarkable
        };
    }
    if is_known_agent {
        return Content::Agent;
    }
    let head = files::head(path);
    if head.starts_with(b"\x7fELF") {
        return examine_compiled(path, &name);
    }
    let no_program = if is_executable {
        Content::Other(Omission::NoProgram)
    } else {
        Content::Unremarkable
    };
    if head.contains(&0) {
        return no_program;
    }
    let Ok(bytes) = files::read(path, MAX_SCRIPT_BYTES) else {
        return match () {
            () if is_in_provider_dir(path) => Content::Agent,
            () if is_executable || head.is_empty() || head.starts_with(b"#!") => {
                Content::Other(Omission::Unread)
            }
            () => Content::Unremarkable,
        };
    };
    let text = String::from_utf8_lossy(&bytes);
    if code::interpreter_line(&text).is_some() {
        return Content::Script(Signs::read(&name, &text));
    }
    let mentions_ocf = text.contains("<resource-agent")
        || (text.contains("OCF_RESKEY") && text.contains("meta-data"));
    if has_suffix(&name, &SOURCE_SUFFIXES) && mentions_ocf {
        return Content::Other(Omission::Source);
    }
    let may_be_shell = !name.contains('.') || has_suffix(&name, &["sh", "ocf", "bash"]);
    if (is_executable || mentions_ocf) && may_be_shell && recognise::begins_as_shell(&text) {
        let mut signs = Signs::read(&name, &text);
        // Pacemaker hands a file without a #! line to the shell, but most such files are meant to be loaded.
        signs.is_library |= !signs.dispatches();
        return Content::Script(signs);
    }
    no_program
}

fn is_metadata(path: &Path) -> bool {
    let Ok(bytes) = files::read_start(path, metadata::MAX_BYTES) else {
        return false;
    };
    let (document, _) = xml::decode(String::new(), &bytes);
    match xml::root_name(&document.text) {
        Some(root) => root == "resource-agent",
        None => document.text.contains("<resource-agent"),
    }
}

/// Cluster tools and tests also hold OCF's words, so only metadata under the program's own name counts.
fn examine_compiled(path: &Path, name: &str) -> Content {
    if name.ends_with(".o") || name.ends_with(".so") || name.contains(".so.") {
        return Content::Other(Omission::Library);
    }
    let describes_itself = || {
        let bytes = files::read(path, MAX_PROGRAM_BYTES).unwrap_or_default();
        String::from_utf8_lossy(&bytes).contains(&format!("<resource-agent name=\"{name}\""))
    };
    if is_in_provider_dir(path) || describes_itself() {
        Content::Agent
    } else {
        Content::Other(Omission::Compiled)
    }
}

/// The scripts of a directory, by the names under which others load them.
struct Scripts<'a> {
    by_name: HashMap<String, &'a Signs>,
    /// What the scripts with signs of an agent load.
    loaded: HashSet<&'a str>,
    /// The Python modules that they import.
    imported: HashSet<&'a str>,
}

impl<'a> Scripts<'a> {
    fn among(contents: &'a [(PathBuf, Content)]) -> Self {
        let mut scripts = Self {
            by_name: HashMap::new(),
            loaded: HashSet::new(),
            imported: HashSet::new(),
        };
        for (path, content) in contents {
            let Content::Script(signs) = content else {
                continue;
            };
            if signs.are_of_agent() {
                scripts
                    .by_name
                    .insert(template::installed_name(path), signs);
            }
            if !signs.are_absent() {
                scripts
                    .loaded
                    .extend(signs.loads.iter().map(String::as_str));
                scripts
                    .imported
                    .extend(signs.imports.iter().map(String::as_str));
            }
        }
        scripts
    }

    /// `None` for an agent.
    fn omission(&self, path: &Path, signs: &Signs) -> Option<Omission> {
        let name = template::installed_name(path);
        let is_loaded = self.loaded.contains(name.as_str());
        let module = name.split('.').next().unwrap_or_default();
        if signs.is_importable && self.imported.contains(module) && !is_in_provider_dir(path) {
            return Some(Omission::Library);
        }
        // Agents may share one file that picks the action, and load it last.
        if signs.is_library || (is_loaded && !signs.holds_metadata() && !is_in_provider_dir(path)) {
            return Some(Omission::Library);
        }
        if signs.are_of_agent() || self.hands_over_to_agent(path, signs) {
            return None;
        }
        if is_in_provider_dir(path) && !has_suffix(&name, &SCRIPT_SUFFIXES) {
            return None;
        }
        // It may be a thin front of that agent, or a tool that borrows from it.
        let imports_agent = signs
            .imports
            .iter()
            .any(|module| self.by_name.contains_key(&format!("{module}.py")));
        let is_doubtful = signs.dispatches() || imports_agent || is_in_provider_dir(path);
        Some(if is_doubtful {
            Omission::Doubtful
        } else {
            Omission::OtherProgram
        })
    }

    /// Whether the script ends by passing its action on to another agent, or to a library that makes one of it.
    fn hands_over_to_agent(&self, path: &Path, signs: &Signs) -> bool {
        let last = signs.last_command.trim_start_matches("exec ");
        let word = code::loaded_by(last)
            .or(last.split_whitespace().next())
            .unwrap_or_default();
        let word = word.trim_matches(['"', '\'']);
        let passes_action = code::loaded_by(last).is_some()
            || ["$@", "$*", "$1"].iter().any(|it| last.contains(it));
        if passes_action
            && (word.contains("/resource.d/") || self.by_name.contains_key(file_name(word)))
        {
            return true;
        }
        let is_frame = |library: &Signs| {
            library.is_library
                && library.are_of_agent()
                && library.dispatches()
                && library.defines(word)
        };
        if signs
            .loads
            .iter()
            .filter_map(|name| self.by_name.get(name))
            .any(|library| is_frame(library))
        {
            return true;
        }
        // The library may lie outside of the directory.
        let read = |path: &Path| {
            String::from_utf8_lossy(&files::read(path, MAX_SCRIPT_BYTES).unwrap_or_default())
                .into_owned()
        };
        let may_call_frame = !signs.loads.is_empty() && (passes_action || last == word);
        may_call_frame
            && libraries::loaded_in_place(path, &read(path))
                .iter()
                .any(|it| is_frame(&Signs::read("", &read(it))))
    }
}
