//! Lays out an agent's tree over the host's `OCF_ROOT`, as `make install` would, in a temporary directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::{Context, Result};
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::files;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::libraries::{self, Library, OWN_DIR};
use crate::project::Home;
use crate::{links, template};

const PREFIX: &str = "ocfkit-tree-";
const MAX_FILE_BYTES: usize = 16 << 20;
const LIBRARY_DIR: &str = "lib/heartbeat";

/// What an agent needs besides its own file and the host's. Agents with equal layouts share a stage.
#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    /// An `OCF_ROOT` that is not the host's.
    ocf_root: Option<PathBuf>,
    libraries: Vec<Library>,
    /// The agent's directory, if the agent cannot run where it lies.
    copied_dir: Option<PathBuf>,
    /// Whether that directory also holds the shell library, as upstream's `heartbeat` does.
    pub has_shell_library: bool,
}

impl Layout {
    /// `own_root` is the `OCF_ROOT` that the agent lies in, and `chosen_root` the one that the user has named.
    pub fn plan(
        agent: &Path,
        home: &Home,
        own_root: Option<&Path>,
        chosen_root: Option<&Path>,
    ) -> Self {
        let dir = agent.parent().unwrap_or(agent);
        let is_beside_library =
            own_root.is_none() && template::or_template(dir.join("ocf-shellfuncs")).is_file();
        let has_shell_library = is_beside_library && chosen_root.is_none();
        let mut libraries = libraries::find(agent, home);
        // The stage has these already.
        libraries.retain(|library| !is_beside_library || library.source.parent() != Some(dir));
        let needs_copy = is_beside_library
            || template::is_template(agent)
            || !files::is_executable(agent)
            || libraries
                .iter()
                .any(|library| library.installed.starts_with(OWN_DIR))
            || (own_root.is_none() && looks_for_neighbours(agent));
        Self {
            ocf_root: chosen_root
                .or(own_root)
                .filter(|root| *root != Path::new(DEFAULT_ROOT))
                .map(PathBuf::from),
            libraries,
            copied_dir: needs_copy.then(|| dir.into()),
            has_shell_library,
        }
    }

    /// Whether `OCF_ROOT` must show more than the host's does.
    fn extends_root(&self) -> bool {
        let is_in_root = |library: &Library| library.installed.starts_with(DEFAULT_ROOT);
        self.ocf_root.is_some() || self.has_shell_library || self.libraries.iter().any(is_in_root)
    }

    /// Where the copies lie in the stage.
    fn provider_dir(&self) -> &'static Path {
        Path::new(if self.has_shell_library {
            "resource.d/heartbeat"
        } else {
            "resource.d/local"
        })
    }
}

/// Whether a script seeks OCF's library by a path from the place where it will be installed.
fn looks_for_neighbours(agent: &Path) -> bool {
    if !files::head(agent).starts_with(b"#!") {
        return false;
    }
    let text = files::read(agent, MAX_FILE_BYTES).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let is_astray = |path: &&str| text.contains(path) && !agent.with_file_name(path).exists();
    ["../../lib/heartbeat", "../heartbeat/"]
        .iter()
        .any(is_astray)
}

pub struct Stage {
    layout: Layout,
    dir: TempDir,
    _lock: File,
    /// The author's file for each name among the copies.
    sources: BTreeMap<String, PathBuf>,
    /// What the stage links to, and the directories that installing its files writes to.
    pub needed_paths: Vec<PathBuf>,
}

impl Stage {
    /// `None` for an agent that runs as it lies, with the host's files alone.
    pub fn shared(agent: &Path, layout: Layout) -> Result<Option<Arc<Self>>> {
        static STAGES: Mutex<Vec<Weak<Stage>>> = Mutex::new(Vec::new());
        if layout == Layout::default() {
            return Ok(None);
        }
        let mut stages = STAGES.lock().unwrap_or_else(PoisonError::into_inner);
        stages.retain(|stage| stage.strong_count() > 0);
        let fits = |stage: &Arc<Self>| {
            let copied = stage.sources.get(&template::installed_name(agent));
            stage.layout == layout
                && (layout.copied_dir.is_none() || copied.is_some_and(|source| source == agent))
        };
        if let Some(stage) = stages.iter().filter_map(Weak::upgrade).find(fits) {
            return Ok(Some(stage));
        }
        let stage = Self::build(agent, layout)
            .with_context(|| format!("cannot lay out {}", agent.display()))?;
        let stage = Arc::new(stage);
        stages.push(Arc::downgrade(&stage));
        Ok(Some(stage))
    }

    fn build(agent: &Path, layout: Layout) -> Result<Self> {
        remove_abandoned();
        let dir = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o755))?;
        let lock = File::open(&dir)?;
        lock.lock()?;
        let mut stage = Self {
            layout,
            dir,
            _lock: lock,
            sources: BTreeMap::new(),
            needed_paths: Vec::new(),
        };
        links::fill(stage.dir.path(), DEFAULT_ROOT.as_ref())?;
        for dir in stage.ocf_dirs() {
            links::lay_over(
                stage.dir.path(),
                dir.file_name().unwrap_or_default().as_ref(),
                &dir.canonicalize()?,
            )?;
        }
        if let Some(dir) = stage.layout.copied_dir.clone() {
            stage.copy_agents(&dir, agent)?;
        }
        for library in &stage.layout.libraries {
            if let Ok(inner) = library.installed.strip_prefix(DEFAULT_ROOT) {
                links::write(stage.dir.path(), inner, &library.contents()?)?;
            }
        }
        stage.needed_paths = stage.list_needed_paths();
        Ok(stage)
    }

    fn copy_agents(&mut self, dir: &Path, agent: &Path) -> Result<()> {
        let root = self.dir.path();
        let provider_dir = self.layout.provider_dir();
        symlink(dir, links::make_room(root, provider_dir)?)?;
        let copies = links::open_dir(root, provider_dir)?;
        // In sorted order a template follows what an earlier build made of it, and so takes its place.
        for path in files::names_in(dir).into_iter().map(|name| dir.join(name)) {
            if path.is_dir() {
                self.configure_templates_in(&path)?;
            } else if path.is_file() {
                self.sources.insert(template::installed_name(&path), path);
            }
        }
        self.sources
            .insert(template::installed_name(agent), agent.into());
        // Other files stay links.
        self.sources
            .retain(|_, source| source == agent || is_script(source));
        for (name, source) in &self.sources {
            self.copy(source, &provider_dir.join(name))?;
        }
        if self.layout.has_shell_library {
            symlink(&copies, links::make_room(root, LIBRARY_DIR.as_ref())?)?;
            // Older agents look for the library under hidden names.
            for name in self.sources.keys().filter(|name| name.starts_with("ocf-")) {
                symlink(
                    name,
                    links::make_room(root, &provider_dir.join(format!(".{name}")))?,
                )?;
            }
        }
        // Paths that begin with `..` then lead into the author's tree too.
        for (ours, theirs) in copies
            .ancestors()
            .zip(dir.canonicalize()?.ancestors())
            .skip(1)
            .take(2)
        {
            links::fill(ours, theirs)?;
        }
        Ok(())
    }

    fn configure_templates_in(&self, subdir: &Path) -> Result<()> {
        let inner = self
            .layout
            .provider_dir()
            .join(subdir.file_name().unwrap_or_default());
        for source in files::names_in(subdir)
            .iter()
            .filter(|name| name.ends_with(".in"))
            .map(|name| subdir.join(name))
        {
            if is_script(&source) {
                self.copy(&source, &inner.join(template::installed_name(&source)))?;
            }
        }
        Ok(())
    }

    fn copy(&self, source: &Path, inner: &Path) -> Result<()> {
        let mut bytes = files::read(source, MAX_FILE_BYTES)?;
        if template::is_template(source) {
            bytes = template::configure(&bytes, self.ocf_root());
        }
        Ok(links::write(self.dir.path(), inner, &bytes)?)
    }

    pub fn ocf_root(&self) -> &Path {
        if self.layout.extends_root() {
            self.dir.path()
        } else {
            DEFAULT_ROOT.as_ref()
        }
    }

    /// The copy that is run in the place of the author's file, if there is one.
    pub fn copy_of(&self, name: &str) -> Option<PathBuf> {
        self.sources
            .contains_key(name)
            .then(|| self.dir.path().join(self.layout.provider_dir()).join(name))
    }

    /// Those that were picked from the tree by their names.
    pub fn found_libraries(&self) -> &[Library] {
        &self.layout.libraries
    }

    /// All the author's libraries, each with its place on a system that has them installed.
    pub fn libraries(&self) -> Vec<Library> {
        let mut libraries = self.layout.libraries.clone();
        for (name, source) in self
            .sources
            .iter()
            .filter(|_| self.layout.has_shell_library)
        {
            if name.starts_with("ocf-") || name.ends_with(".sh") || name == "ocf.py" {
                let installed = Path::new(DEFAULT_ROOT).join(LIBRARY_DIR).join(name);
                libraries.push(Library {
                    source: source.clone(),
                    installed,
                });
            }
        }
        libraries
    }

    /// The directories of the author's own `OCF_ROOT`.
    pub fn ocf_dirs(&self) -> Vec<PathBuf> {
        let dirs = self
            .layout
            .ocf_root
            .iter()
            .flat_map(|root| [root.join("lib"), root.join("resource.d")]);
        dirs.filter(|dir| dir.is_dir()).collect()
    }

    fn list_needed_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.ocf_dirs();
        paths.extend(self.layout.copied_dir.clone());
        paths.extend(
            self.libraries()
                .iter()
                .filter_map(|library| library.installed.parent().map(PathBuf::from)),
        );
        if let Some(root) = &self.layout.ocf_root {
            let entries = self.ocf_dirs().into_iter().flat_map(WalkDir::new).flatten();
            for dir in entries.filter(|entry| entry.file_type().is_dir()) {
                paths.extend(
                    dir.path()
                        .strip_prefix(root)
                        .map(|inner| Path::new(DEFAULT_ROOT).join(inner)),
                );
            }
        }
        paths
    }

    /// The text with the real files in the place of the staged ones.
    pub fn unstage(&self, text: &str) -> String {
        let root = self.dir.path().to_string_lossy();
        let mut parts = text.split(&*root);
        let mut restored = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let is_end = |c: char| !c.is_alphanumeric() && !"-_./+".contains(c);
            let (inner, rest) = part.split_at(part.find(is_end).unwrap_or(part.len()));
            let original = self.original(inner.trim_start_matches('/').as_ref());
            restored += original.to_string_lossy().trim_end_matches('/');
            restored += rest;
        }
        restored
    }

    fn original(&self, inner: &Path) -> PathBuf {
        let on_host = Path::new(DEFAULT_ROOT).join(inner);
        if let Some(library) = self
            .layout
            .libraries
            .iter()
            .find(|library| library.installed == on_host)
        {
            return library.source.clone();
        }
        let in_library = inner
            .strip_prefix(LIBRARY_DIR)
            .ok()
            .filter(|_| self.layout.has_shell_library);
        let among_copies = inner
            .strip_prefix(self.layout.provider_dir())
            .ok()
            .or(in_library);
        if let Some((name, dir)) = among_copies.zip(self.layout.copied_dir.as_ref()) {
            let source = self
                .sources
                .get(name.to_string_lossy().trim_start_matches('.'));
            return source
                .cloned()
                .unwrap_or_else(|| template::or_template(dir.join(name)));
        }
        let in_own_root = self.layout.ocf_root.as_ref().map(|root| root.join(inner));
        in_own_root
            .filter(|path| path.exists() || !on_host.exists())
            .unwrap_or(on_host)
    }
}

/// Whether it is text of a size that can be copied.
fn is_script(path: &Path) -> bool {
    let is_small = path
        .metadata()
        .is_ok_and(|facts| facts.is_file() && facts.len() <= MAX_FILE_BYTES as u64);
    let head = if is_small {
        files::head(path)
    } else {
        Vec::new()
    };
    let is_named_so = ["in", "sh", "py"]
        .iter()
        .any(|suffix| path.extension() == Some(suffix.as_ref()));
    !head.is_empty() && (head.starts_with(b"#") || is_named_so)
}

/// A run that was killed leaves its stage behind, unlocked. One that has only just begun is still empty.
fn remove_abandoned() {
    let temp = std::env::temp_dir();
    for name in files::names_in(&temp)
        .into_iter()
        .filter(|name| name.starts_with(PREFIX))
    {
        let stage = temp.join(name);
        if stage.join("resource.d").is_dir()
            && File::open(&stage).is_ok_and(|dir| dir.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(stage);
        }
    }
}
