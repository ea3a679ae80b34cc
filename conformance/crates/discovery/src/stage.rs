//! Lays an agent's files over the host's `OCF_ROOT`, as `make install` would, but in a temporary
//! directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::{Context, Result};
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::files;
use rustix::fs::{FlockOperation, flock};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::layout::{Layout, MAX_COPIED_BYTES};
use crate::libraries::Library;
use crate::link_tree::{LinkTree, link_missing_entries};
use crate::template;

const DIR_PREFIX: &str = "ocfkit-tree-";
/// Where OCF's shell library lies beneath `OCF_ROOT`.
const SHELL_LIBRARY_DIR: &str = "lib/heartbeat";

/// A temporary `OCF_ROOT` that shows the host's files, and the author's over them.
pub struct Stage {
    layout: Layout,
    dir: TempDir,
    /// Tells other runs that the directory is in use.
    _lock: File,
    /// The author's file for each name among the copies.
    copied_sources: BTreeMap<String, PathBuf>,
    /// What the stage links to, and the directories that installing its files writes to.
    pub(crate) needed_paths: Vec<PathBuf>,
}

impl Stage {
    /// Shares a stage with another agent where it can. `None` for an agent that needs none.
    pub(crate) fn find_or_build(agent: &Path, layout: Layout) -> Result<Option<Arc<Self>>> {
        static STAGES: Mutex<Vec<Weak<Stage>>> = Mutex::new(Vec::new());
        if layout.is_empty() {
            return Ok(None);
        }
        let mut stages = STAGES.lock().unwrap_or_else(PoisonError::into_inner);
        stages.retain(|stage| stage.strong_count() > 0);
        for stage in stages.iter().filter_map(Weak::upgrade) {
            if stage.suits(agent, &layout) {
                return Ok(Some(stage));
            }
        }
        let stage = Self::build(agent, layout)
            .with_context(|| format!("cannot lay out {}", agent.display()))?;
        let stage = Arc::new(stage);
        stages.push(Arc::downgrade(&stage));
        Ok(Some(stage))
    }

    fn suits(&self, agent: &Path, layout: &Layout) -> bool {
        let copied_source = self.copied_sources.get(&template::installed_name(agent));
        let has_copy = copied_source.is_some_and(|source| source == agent);
        self.layout == *layout && (layout.copied_dir.is_none() || has_copy)
    }

    fn build(agent: &Path, layout: Layout) -> Result<Self> {
        remove_abandoned_stages();
        let dir = tempfile::Builder::new().prefix(DIR_PREFIX).tempdir()?;
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o755))?;
        let lock = File::open(&dir)?;
        flock(&lock, FlockOperation::LockExclusive)?;
        let mut stage = Self {
            layout,
            dir,
            _lock: lock,
            copied_sources: BTreeMap::new(),
            needed_paths: Vec::new(),
        };
        link_missing_entries(stage.dir.path(), DEFAULT_ROOT.as_ref())?;
        for dir in stage.ocf_dirs() {
            let name = dir.file_name().unwrap_or_default();
            stage.links().overlay(name.as_ref(), &dir.canonicalize()?)?;
        }
        if let Some(dir) = stage.layout.copied_dir.clone() {
            stage.copy_agent_dir(&dir, agent)?;
        }
        for library in &stage.layout.libraries {
            if let Ok(relative) = library.installed.strip_prefix(DEFAULT_ROOT) {
                stage.links().write_executable(relative, &library.read()?)?;
            }
        }
        stage.needed_paths = stage.list_needed_paths();
        Ok(stage)
    }

    fn links(&self) -> LinkTree<'_> {
        LinkTree {
            root: self.dir.path(),
        }
    }

    /// Makes a provider's directory with copies of the scripts in `dir`, and links to all else.
    fn copy_agent_dir(&mut self, dir: &Path, agent: &Path) -> Result<()> {
        let provider_dir = self.layout.provider_dir();
        self.links().link(provider_dir, dir)?;
        let copies_dir = self.links().make_real_dir(provider_dir)?;

        let mut sources = BTreeMap::new();
        // In sorted order a template follows what an earlier build made of it, and so replaces it.
        for name in files::list_dir(dir) {
            let path = dir.join(name);
            if path.is_dir() {
                self.copy_templates_in(&path)?;
            } else if path.is_file() {
                sources.insert(template::installed_name(&path), path);
            }
        }
        sources.insert(template::installed_name(agent), agent.into());
        sources.retain(|_, source| source == agent || is_copyable_script(source));
        for (name, source) in &sources {
            self.copy_script(source, &provider_dir.join(name))?;
        }
        self.copied_sources = sources;

        if self.layout.has_shell_library {
            self.link_shell_library(&copies_dir)?;
        }
        // Paths that begin with `..` or `../..` then lead into the author's tree too.
        let real_dir = dir.canonicalize()?;
        let parents = copies_dir.ancestors().zip(real_dir.ancestors());
        for (staged_parent, real_parent) in parents.skip(1).take(2) {
            link_missing_entries(staged_parent, real_parent)?;
        }
        Ok(())
    }

    fn link_shell_library(&self, copies_dir: &Path) -> Result<()> {
        self.links().link(SHELL_LIBRARY_DIR.as_ref(), copies_dir)?;
        // Older agents look for the library under hidden names.
        for name in self.copied_sources.keys() {
            if name.starts_with("ocf-") {
                let hidden = self.layout.provider_dir().join(format!(".{name}"));
                self.links().link(&hidden, name.as_ref())?;
            }
        }
        Ok(())
    }

    fn copy_templates_in(&self, subdir: &Path) -> Result<()> {
        let subdir_name = subdir.file_name().unwrap_or_default();
        let staged_subdir = self.layout.provider_dir().join(subdir_name);
        for name in files::list_dir(subdir) {
            let source = subdir.join(&name);
            if name.ends_with(".in") && is_copyable_script(&source) {
                let target = staged_subdir.join(template::installed_name(&source));
                self.copy_script(&source, &target)?;
            }
        }
        Ok(())
    }

    /// Fills it in on the way, if it is a template.
    fn copy_script(&self, source: &Path, relative_target: &Path) -> Result<()> {
        let mut bytes = files::read(source, MAX_COPIED_BYTES)?;
        if template::is_template(source) {
            bytes = template::configure(&bytes, self.ocf_root());
        }
        Ok(self.links().write_executable(relative_target, &bytes)?)
    }

    pub(crate) fn ocf_root(&self) -> &Path {
        if self.layout.extends_ocf_root() {
            self.dir.path()
        } else {
            DEFAULT_ROOT.as_ref()
        }
    }

    /// The copy that is run in the place of the author's file, if there is one.
    pub(crate) fn path_of_copy(&self, name: &str) -> Option<PathBuf> {
        let path = self.dir.path().join(self.layout.provider_dir()).join(name);
        self.copied_sources.contains_key(name).then_some(path)
    }

    /// The libraries that were picked from the tree by their names.
    pub(crate) fn found_libraries(&self) -> &[Library] {
        &self.layout.libraries
    }

    /// All the author's libraries, each with its place on a system that has them installed.
    pub fn libraries(&self) -> Vec<Library> {
        let mut libraries = self.layout.libraries.clone();
        if !self.layout.has_shell_library {
            return libraries;
        }
        for (name, source) in &self.copied_sources {
            if name.starts_with("ocf-") || name.ends_with(".sh") || name == "ocf.py" {
                libraries.push(Library {
                    source: source.clone(),
                    installed: Path::new(DEFAULT_ROOT).join(SHELL_LIBRARY_DIR).join(name),
                });
            }
        }
        libraries
    }

    /// The directories of the author's own `OCF_ROOT`.
    pub fn ocf_dirs(&self) -> Vec<PathBuf> {
        let Some(root) = &self.layout.ocf_root else {
            return Vec::new();
        };
        let mut dirs = vec![root.join("lib"), root.join("resource.d")];
        dirs.retain(|dir| dir.is_dir());
        dirs
    }

    fn list_needed_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.ocf_dirs();
        paths.extend(self.layout.copied_dir.clone());
        for library in self.libraries() {
            paths.extend(library.installed.parent().map(PathBuf::from));
        }
        if let Some(root) = &self.layout.ocf_root {
            let entries = self.ocf_dirs().into_iter().flat_map(WalkDir::new).flatten();
            for entry in entries {
                if entry.file_type().is_dir()
                    && let Ok(relative) = entry.path().strip_prefix(root)
                {
                    paths.push(Path::new(DEFAULT_ROOT).join(relative));
                }
            }
        }
        paths
    }

    /// Replaces in a text each path into the stage with that of the real file.
    pub(crate) fn restore_source_paths(&self, text: &str) -> String {
        let ends_path = |c: char| !c.is_alphanumeric() && !"-_./+".contains(c);
        let stage_dir = self.dir.path().to_string_lossy();
        let mut parts = text.split(&*stage_dir);
        let mut restored = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (path, rest) = part.split_at(part.find(ends_path).unwrap_or(part.len()));
            let source = self.source_path(path.trim_start_matches('/').as_ref());
            restored += source.to_string_lossy().trim_end_matches('/');
            restored += rest;
        }
        restored
    }

    /// The real file behind a path that is relative to the stage.
    fn source_path(&self, relative: &Path) -> PathBuf {
        let on_host = Path::new(DEFAULT_ROOT).join(relative);
        let mut libraries = self.layout.libraries.iter();
        if let Some(library) = libraries.find(|library| library.installed == on_host) {
            return library.source.clone();
        }
        if let Some(source) = self.source_path_in_copied_dir(relative) {
            return source;
        }
        if let Some(root) = &self.layout.ocf_root {
            let in_own_root = root.join(relative);
            if in_own_root.exists() || !on_host.exists() {
                return in_own_root;
            }
        }
        on_host
    }

    fn source_path_in_copied_dir(&self, relative: &Path) -> Option<PathBuf> {
        let copied_dir = self.layout.copied_dir.as_ref()?;
        let name = match relative.strip_prefix(self.layout.provider_dir()) {
            Ok(name) => name,
            Err(_) if self.layout.has_shell_library => {
                relative.strip_prefix(SHELL_LIBRARY_DIR).ok()?
            }
            Err(_) => return None,
        };
        let name_text = name.to_string_lossy();
        match self.copied_sources.get(name_text.trim_start_matches('.')) {
            Some(source) => Some(source.clone()),
            None => Some(template::file_or_template(copied_dir.join(name))),
        }
    }
}

/// Whether it looks like a script, and is small enough to copy.
fn is_copyable_script(path: &Path) -> bool {
    let is_small_file = path
        .metadata()
        .is_ok_and(|stat| stat.is_file() && stat.len() <= MAX_COPIED_BYTES as u64);
    if !is_small_file {
        return false;
    }
    let head = files::read_head(path);
    let suffix = path.extension().and_then(|suffix| suffix.to_str());
    let has_script_suffix = matches!(suffix, Some("in" | "sh" | "py"));
    !head.is_empty() && (head.starts_with(b"#") || has_script_suffix)
}

/// A run that was killed leaves its stage behind, unlocked.
fn remove_abandoned_stages() {
    let temp_dir = std::env::temp_dir();
    for name in files::list_dir(&temp_dir) {
        let dir = temp_dir.join(&name);
        // A stage that has only just been created is unlocked too, but still empty.
        if name.starts_with(DIR_PREFIX) && dir.join("resource.d").is_dir() && is_unlocked(&dir) {
            let _ = fs::remove_dir_all(dir);
        }
    }
}

fn is_unlocked(dir: &Path) -> bool {
    File::open(dir).is_ok_and(|dir| flock(&dir, FlockOperation::NonBlockingLockExclusive).is_ok())
}
