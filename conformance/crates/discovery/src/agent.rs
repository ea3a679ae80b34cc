//! An agent's file, and what it needs in order to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::files;
use ocfkit_source::text::{compile_regex, list, quote, suggestion};
use regex_lite::Regex;

use crate::layout::{Layout, OcfRoots};
use crate::script_text::{MAX_SCRIPT_BYTES, read_first_line};
use crate::stage::Stage;
use crate::template;
use crate::tree::Tree;

/// A resource agent or a fence agent, ready to be run.
#[derive(Clone)]
pub struct Agent {
    /// As the user named it.
    pub given_name: String,
    /// What is run.
    pub path: PathBuf,
    /// The author's file, which differs from `path` if a copy is run.
    pub source: PathBuf,
    pub provider: String,
    /// The last part of `ocf:PROVIDER:TYPE`.
    pub type_name: String,
    /// Whether it has a provider, by lying in a `resource.d` or by coming with ocfkit.
    pub is_installed: bool,
    /// The `OCF_ROOT` that it runs with.
    pub ocf_root: PathBuf,
    /// The `OCF_ROOT` that the user has named.
    pub chosen_root: Option<PathBuf>,
    tree: Tree,
    /// `None` if it runs where it lies, with the host's files alone.
    pub stage: Option<Arc<Stage>>,
}

impl Agent {
    /// `given_name` is a path, or `ocf:PROVIDER:TYPE`.
    pub fn find(given_name: &str, chosen_root: Option<&Path>) -> Result<Self> {
        let search_root = std::path::absolute(chosen_root.unwrap_or(DEFAULT_ROOT.as_ref()))?;
        let source = resolve_name(given_name, &search_root)?;
        let stat = source
            .metadata()
            .with_context(|| format!("cannot find the agent {given_name}"))?;
        ensure!(stat.is_file(), "{given_name} is not a file");
        let tree = source.parent().map_or(Tree::Host, Tree::detect);
        ensure!(
            can_be_run(&source, &tree, &search_root),
            "{given_name} is not executable; run: chmod +x {}",
            quote(&source.to_string_lossy())
        );

        let roots = OcfRoots {
            enclosing: enclosing_ocf_root(&source),
            chosen: chosen_root.map(|_| search_root.as_path()),
        };
        let layout = Layout::plan(&source, &tree, roots);
        let is_bundled = given_name.starts_with("ocf:ocfkit:");
        let provider = match source.parent().and_then(Path::file_name) {
            Some(dir) if roots.enclosing.is_some() => dir.to_string_lossy().into_owned(),
            _ if is_bundled => "ocfkit".into(),
            _ if layout.has_shell_library => "heartbeat".into(),
            _ => "local".into(),
        };
        let mut agent = Self {
            given_name: given_name.into(),
            path: source.clone(),
            source: source.clone(),
            provider,
            type_name: template::installed_name(&source),
            is_installed: roots.enclosing.is_some() || is_bundled,
            ocf_root: DEFAULT_ROOT.into(),
            chosen_root: chosen_root.map(PathBuf::from),
            tree,
            stage: Stage::find_or_build(&source, layout)?,
        };
        if let Some(stage) = &agent.stage {
            agent.ocf_root = stage.ocf_root().into();
            if let Some(copy) = stage.path_of_copy(&agent.type_name) {
                agent.path = copy;
            }
        }
        Ok(agent)
    }

    /// Replaces in a text the paths of staged copies with those of the author's files.
    pub fn restore_source_paths(&self, text: &str) -> String {
        match &self.stage {
            Some(stage) => stage.restore_source_paths(text),
            None => text.into(),
        }
    }

    /// What a sandbox must let it reach.
    pub fn needed_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![
            self.path.clone(),
            self.ocf_root.clone(),
            self.source.clone(),
        ];
        if let Some(stage) = &self.stage {
            paths.extend_from_slice(&stage.needed_paths);
        }
        paths
    }

    /// The directory of the shell and Python library that it runs with, if it is a script that
    /// looks for one.
    pub fn library_dir(&self, env: &BTreeMap<String, String>) -> Option<String> {
        let bytes = files::read(&self.path, MAX_SCRIPT_BYTES).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let names_library = text.contains("OCF_FUNCTIONS") || text.contains("ocf-shellfuncs");
        if !text.starts_with("#!") || !names_library {
            return None;
        }
        let usual_dir =
            self.restore_source_paths(&format!("{}/lib/heartbeat/", self.ocf_root.display()));
        let dir = env.get("OCF_FUNCTIONS_DIR").unwrap_or(&usual_dir);
        Some(dir.trim_end_matches('/').into())
    }

    /// Says which files of a source tree stand in for those that it loads.
    pub fn note_on_libraries(&self) -> Option<String> {
        let libraries = self.stage.as_ref()?.found_libraries();
        if !self.tree.is_source() || libraries.is_empty() {
            return None;
        }
        let sources = list(libraries.iter().map(|library| library.source.display()));
        Some(format!("it ran with {sources} as if installed"))
    }

    /// The author's files that it consists of.
    pub fn source_files(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let Some(stage) = &self.stage {
            paths.extend(stage.libraries().into_iter().map(|library| library.source));
        }
        paths.push(self.source.clone());
        paths
    }

    /// Pacemaker too knows a fence agent by its name.
    pub fn is_fence_agent(&self) -> bool {
        self.type_name.starts_with("fence_")
    }

    /// The name in reports, which is the same wherever the tree is installed.
    pub fn name(&self) -> String {
        if self.is_installed {
            self.qualified_name()
        } else {
            self.given_name.clone()
        }
    }

    /// The name that it has once it is installed.
    pub fn qualified_name(&self) -> String {
        format!("ocf:{}:{}", self.provider, self.type_name)
    }

    /// Whether it runs here without files that an installation would give it.
    pub fn may_lack_files(&self, is_confined: bool) -> bool {
        // Only a sandbox shows a staging tree's files under their installed paths.
        self.tree.is_source() || (self.stage.is_some() && !is_confined)
    }

    /// Whether its first line is one that no system could run.
    pub fn has_garbled_first_line(&self) -> bool {
        let first_line = read_first_line(&self.path);
        !first_line.starts_with(b"#!") || first_line.ends_with(b"\r")
    }

    /// Why the kernel would not run the file, if its first line shows that. It ends a sentence.
    pub fn launch_hint(&self) -> &'static str {
        match read_first_line(&self.path)[..] {
            [0xef, 0xbb, 0xbf, ..] => {
                "; the file starts with a byte order mark, so save it without one"
            }
            [b'#', b'!', .., b'\r'] => "; the file has CRLF line ends, so save it with LF",
            [b'#', b'!', ..] => "; check the interpreter on its first line",
            _ => "",
        }
    }
}

/// Whether the error output of a call complains of a file, a module or a value that building and
/// installing would have brought.
pub fn is_unmet_dependency(stderr: &str) -> bool {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"No such file|: \.: .*(annot|n't) open|No module named|Can't locate \S+ in @INC|cannot load such file",
        )
    });
    MISSING.is_match(stderr) || template::has_placeholder(stderr)
}

/// The author's file for what the user gave.
fn resolve_name(name: &str, ocf_root: &Path) -> Result<PathBuf> {
    if name.contains('/') || template::file_or_template(name.into()).is_file() {
        return Ok(template::file_or_template(std::path::absolute(name)?));
    }
    let parts: Vec<&str> = name.split(':').collect();
    match parts[..] {
        ["ocf", provider, type_name] => find_installed(ocf_root, provider, type_name),
        [_, _, ..] => bail!("{name} is not an OCF agent; give a path or ocf:PROVIDER:TYPE"),
        _ => bail!("there is no file {name}; give a path or ocf:PROVIDER:TYPE"),
    }
}

fn find_installed(ocf_root: &Path, provider: &str, type_name: &str) -> Result<PathBuf> {
    let providers_dir = ocf_root.join("resource.d");
    let provider_dir = providers_dir.join(provider);
    let path = provider_dir.join(type_name);
    if path.exists() {
        return Ok(path);
    }
    if provider == "ocfkit" {
        return find_built_beside_ocfkit(type_name);
    }
    let hint = if provider_dir.is_dir() {
        suggest_file_name(type_name, &provider_dir)
    } else {
        suggest_file_name(provider, &providers_dir)
    };
    bail!(
        "ocf:{provider}:{type_name} is not installed in {}{hint}",
        providers_dir.display()
    )
}

fn suggest_file_name(misspelt: &str, dir: &Path) -> String {
    suggestion(misspelt, files::list_dir(dir).iter().map(String::as_str))
}

/// In a checkout, the project's own agents are built beside ocfkit.
fn find_built_beside_ocfkit(type_name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(type_name);
    let is_in_cargo_target = path.with_file_name(".cargo-lock").exists();
    ensure!(
        path.is_file() && is_in_cargo_target,
        "ocf:ocfkit:{type_name} is not installed; install ocfkit-agents, or in a checkout build with --workspace"
    );
    Ok(path)
}

/// Whether the file is executable, or an executable copy may take its place.
fn can_be_run(source: &Path, tree: &Tree, ocf_root: &Path) -> bool {
    if files::is_executable(source) || template::is_template(source) {
        return true;
    }
    // `make install` sets the mode, so only what has been through that must have it.
    let has_final_mode =
        matches!(tree, Tree::Staging(_)) || source.starts_with(ocf_root.join("resource.d"));
    !has_final_mode && files::read_head(source).starts_with(b"#!")
}

/// The `ROOT` of a path like `ROOT/resource.d/PROVIDER/TYPE`.
fn enclosing_ocf_root(agent: &Path) -> Option<&Path> {
    let providers_dir = agent.ancestors().nth(2)?;
    if providers_dir.ends_with("resource.d") {
        providers_dir.parent()
    } else {
        None
    }
}
