//! Lays out a source tree as `make install` would, so that its agents run unbuilt and with its own library.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::files;

const TEMPLATE: &str = ".in";
const PREFIX: &str = "ocfkit-tree-";
const MAX_FILE_BYTES: usize = 16 << 20;
/// What `configure` finds on a usual system. The places of agents and their library are added to these.
const CONFIGURED: &str = "AWK=awk,BASH_PATH=/bin/bash,BASH_SHELL=/bin/bash,EGREP=grep -E,FGREP=grep -F,\
                          HA_RSCTMPDIR=/run/resource-agents,HA_VARRUNDIR=/run,IFCONFIG_A_OPT=-a,INITDIR=/etc/init.d,\
                          MAILCMD=mail,PING=ping,PYTHON=/usr/bin/python3,SHELL=/bin/sh,SSH=ssh,TEST=test,VERSION=1.0,\
                          bindir=/usr/bin,datadir=/usr/share,exec_prefix=/usr,libdir=/usr/libexec,\
                          libexecdir=/usr/libexec,localstatedir=/var,prefix=/usr,runstatedir=/run,sbindir=/usr/sbin,\
                          sysconfdir=/etc";

/// One directory of agents, as if installed.
pub struct Checkout {
    /// Where the author keeps it.
    dir: PathBuf,
    stage: TempDir,
    _lock: File,
    /// The author's file for each installed name.
    sources: BTreeMap<String, PathBuf>,
}

pub fn is_template(path: &Path) -> bool {
    path.to_string_lossy().ends_with(TEMPLATE)
}

/// The template that the file is built from, if the file itself is not there.
pub fn or_template(path: PathBuf) -> PathBuf {
    let template = PathBuf::from(format!("{}{TEMPLATE}", path.display()));
    if !path.is_file() && template.is_file() { template } else { path }
}

pub fn installed_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(TEMPLATE).unwrap_or(&name).into()
}

/// Whether agents lie beside their library here, as in upstream's `heartbeat`.
pub fn has_library(dir: &Path) -> bool {
    or_template(dir.join("ocf-shellfuncs")).is_file()
}

pub fn is_library(path: &Path) -> bool {
    let name = installed_name(path);
    name.starts_with("ocf-") || name.ends_with(".sh") || ["ocf.py", "shellfuncs"].contains(&&*name)
}

impl Checkout {
    /// Agents of one directory share its stage, for as long as any of them is in use.
    pub fn around(agent: &Path) -> Result<Arc<Self>> {
        static STAGED: Mutex<Vec<Weak<Checkout>>> = Mutex::new(Vec::new());
        let mut staged = STAGED.lock().unwrap_or_else(PoisonError::into_inner);
        staged.retain(|it| it.strong_count() > 0);
        let has_it = |it: &Arc<Self>| it.sources.get(&installed_name(agent)).is_some_and(|source| source == agent);
        if let Some(known) = staged.iter().filter_map(Weak::upgrade).find(has_it) {
            return Ok(known);
        }
        let new = Arc::new(Self::stage(agent).with_context(|| format!("cannot lay out {}", agent.display()))?);
        staged.push(Arc::downgrade(&new));
        Ok(new)
    }

    fn stage(agent: &Path) -> Result<Self> {
        let dir = agent.parent().context("it is in no directory")?.to_owned();
        let (open, is_whole) = (fs::Permissions::from_mode(0o755), has_library(&dir));
        remove_abandoned();
        let stage = tempfile::Builder::new().prefix(PREFIX).permissions(open.clone()).tempdir()?;
        let lock = File::open(&stage)?;
        lock.lock()?;
        // In sorted order a template follows what an earlier build made of it, and so takes its place.
        let siblings = files::names_in(&dir).into_iter().filter(|_| is_whole).map(|name| dir.join(name));
        let sources = siblings.filter(|path| path.is_file()).chain([agent.into()]).map(|it| (installed_name(&it), it));
        let checkout = Self { sources: sources.collect(), dir, stage, _lock: lock };
        let (root, agents) = (checkout.root(), checkout.path_of(""));
        fs::create_dir_all(&agents)?;
        if is_whole {
            fs::create_dir(root.join("lib"))?;
            symlink(&agents, root.join("lib/heartbeat"))?;
        }
        let library_root = if is_whole { root } else { crate::ocf::DEFAULT_ROOT.as_ref() };
        for (name, source) in &checkout.sources {
            match is_template(source) {
                true => fs::write(agents.join(name), configure(&files::read(source, MAX_FILE_BYTES)?, library_root))?,
                false => drop(fs::copy(source, agents.join(name))?),
            }
            // Older agents look for the library under hidden names.
            if name.starts_with("ocf-") {
                symlink(name, agents.join(format!(".{name}")))?;
            }
        }
        for entry in walkdir::WalkDir::new(root) {
            fs::set_permissions(entry?.path(), open.clone())?;
        }
        Ok(checkout)
    }

    pub fn root(&self) -> &Path {
        self.stage.path()
    }

    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.sources.values()
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.root().join("resource.d/heartbeat").join(name)
    }

    /// The text with the author's files in the place of the staged ones.
    pub fn unstage(&self, text: &str) -> String {
        let root = self.root().to_string_lossy();
        let mut parts = text.split(&*root);
        let first = parts.next().unwrap_or_default().to_owned();
        let restore = |part: &str| {
            let inner = ["/resource.d/heartbeat", "/lib/heartbeat"].iter().find_map(|it| part.strip_prefix(it))?;
            let Some(inner) = inner.strip_prefix('/') else { return Some(format!("{}{inner}", self.dir.display())) };
            let is_end = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
            let (name, rest) = inner.split_at(inner.find(is_end).unwrap_or(inner.len()));
            let source = self.sources.get(name.trim_start_matches('.')).cloned().unwrap_or(self.dir.join(name));
            Some(format!("{}{rest}", source.display()))
        };
        first + &parts.map(|part| restore(part).unwrap_or(format!("{root}{part}"))).collect::<String>()
    }
}

/// A run that was killed leaves its stage behind, unlocked. One that has only just begun has no agents yet.
fn remove_abandoned() {
    let temp = std::env::temp_dir();
    for stage in files::names_in(&temp).into_iter().filter(|name| name.starts_with(PREFIX)).map(|name| temp.join(name))
    {
        if stage.join("resource.d/heartbeat").is_dir() && File::open(&stage).is_ok_and(|dir| dir.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(stage);
        }
    }
}

/// Fills in a template. No value has a line end, so every line keeps its number.
fn configure(template: &[u8], root: &Path) -> Vec<u8> {
    let places = [("ROOT_DIR", ""), ("LIB_DIR", "/lib"), ("RA_DIR", "/resource.d"), ("RA_INSTALL_DIR", "/resource.d")];
    let places = places.map(|(name, inner)| (format!("@OCF_{name}@"), format!("{}{inner}", root.display())));
    let usual = CONFIGURED.split(',').filter_map(|it| it.split_once('='));
    let (names, values): (Vec<String>, Vec<String>) =
        usual.map(|(name, value)| (format!("@{name}@"), value.into())).chain(places).unzip();
    aho_corasick::AhoCorasick::new(names).expect("the names are constants").replace_all_bytes(template, &values)
}
