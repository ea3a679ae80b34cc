//! The modules of a guest's kernel.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, Dev, FileType, Mode, makedev, mknodat};

use crate::files::{make_dir, under_root};

/// Modules in these places keep no settings, and many are slow to load, so they stay from one case
/// to the next.
const STATELESS_DIRS: [&str; 4] = [
    "kernel/arch/",
    "kernel/crypto/",
    "kernel/lib/",
    "kernel/fs/",
];
/// These lie there too, but are servers or keep state.
const STATEFUL_PREFIXES: [&str; 5] = [
    "kernel/fs/nfs",
    "kernel/fs/lockd",
    "kernel/fs/dlm",
    "kernel/fs/ocfs2",
    "kernel/fs/gfs2",
];

/// Where programs look for the modules.
pub fn usual_dir() -> PathBuf {
    let uname = rustix::system::uname();
    Path::new("/lib/modules").join(&*uname.release().to_string_lossy())
}

/// Where they are, by the link that `init.sh` makes.
pub fn real_dir() -> PathBuf {
    under_root("/dev/.ocfkit/kernel".as_ref(), &usual_dir())
}

/// The newest first, so each comes before those that it needs.
fn loaded_modules() -> Vec<String> {
    let table = fs::read_to_string("/proc/modules").unwrap_or_default();
    table
        .lines()
        .filter_map(|line| line.split(' ').next().map(String::from))
        .collect()
}

/// The names of the modules that may be loaded when a case begins.
#[derive(Clone)]
pub struct AllowedModules(BTreeSet<String>);

impl AllowedModules {
    /// Those that are loaded at this moment, and those that keep no state.
    pub fn read() -> Result<Self> {
        let dependencies =
            fs::read_to_string(real_dir().join("modules.dep")).context("reading modules.dep")?;
        let mut names: BTreeSet<String> = dependencies
            .lines()
            .filter(|line| is_stateless(line))
            .filter_map(module_name)
            .collect();
        names.extend(loaded_modules());
        Ok(Self(names))
    }

    pub fn loaded_others(&self) -> Vec<String> {
        let mut names = loaded_modules();
        names.retain(|name| !self.0.contains(name));
        names
    }

    /// Returns one that could not be unloaded.
    pub fn unload_others(&self) -> Option<String> {
        for name in self.loaded_others() {
            if let Ok(name) = CString::new(name) {
                let _ = rustix::system::delete_module(&name, libc::O_NONBLOCK);
            }
        }
        self.loaded_others().into_iter().next()
    }
}

/// `line` is one of modules.dep, which begins with the module's path.
fn is_stateless(line: &str) -> bool {
    STATELESS_DIRS.iter().any(|dir| line.starts_with(dir))
        && !STATEFUL_PREFIXES
            .iter()
            .any(|prefix| line.starts_with(prefix))
}

fn module_name(line: &str) -> Option<String> {
    let (path, _) = line.split_once(".ko")?;
    let name = path.rsplit('/').next()?;
    Some(name.replace('-', "_"))
}

/// Makes the device nodes whose first use loads a module, such as /dev/mapper/control.
pub fn make_static_nodes() -> Result<()> {
    let table = fs::read_to_string(real_dir().join("modules.devname")).unwrap_or_default();
    for (path, device) in table.lines().filter_map(parse_character_device) {
        if !path.exists() {
            make_dir(path.parent().unwrap_or(&path), 0o755)?;
            mknodat(
                CWD,
                &path,
                FileType::CharacterDevice,
                Mode::from_raw_mode(0o600),
                device,
            )?;
        }
    }
    Ok(())
}

/// Reads a line such as `dm_mod mapper/control c10:236`.
fn parse_character_device(line: &str) -> Option<(PathBuf, Dev)> {
    let fields: Vec<&str> = line.split(' ').collect();
    let [_module, name, numbers] = fields[..] else {
        return None;
    };
    let (major, minor) = numbers.strip_prefix('c')?.split_once(':')?;
    let device = makedev(major.parse().ok()?, minor.parse().ok()?);
    Some((Path::new("/dev").join(name), device))
}
