//! The modules of a guest's kernel.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};

use crate::files::make_dir;

/// Modules in these places keep no settings, and many are slow to load, so they stay from one case to the next.
const STATELESS: [&str; 4] = [
    "kernel/arch/",
    "kernel/crypto/",
    "kernel/lib/",
    "kernel/fs/",
];
/// Except for these.
const SERVERS: [&str; 5] = [
    "kernel/fs/nfs",
    "kernel/fs/lockd",
    "kernel/fs/dlm",
    "kernel/fs/ocfs2",
    "kernel/fs/gfs2",
];

/// Where programs look for them.
pub fn usual_dir() -> PathBuf {
    Path::new("/lib/modules").join(&*rustix::system::uname().release().to_string_lossy())
}

/// Where they are, by the link that `init.sh` makes.
pub fn dir() -> PathBuf {
    crate::files::beneath("/dev/.ocfkit/kernel".as_ref(), &usual_dir())
}

/// The newest first, so each comes before those that it needs.
fn loaded() -> Vec<String> {
    let table = fs::read_to_string("/proc/modules").unwrap_or_default();
    table
        .lines()
        .filter_map(|line| line.split(' ').next().map(String::from))
        .collect()
}

/// The modules that may be loaded when a case begins.
#[derive(Clone)]
pub struct Tolerated(BTreeSet<String>);

impl Tolerated {
    pub fn survey() -> Result<Self> {
        let table = fs::read_to_string(dir().join("modules.dep")).context("reading modules.dep")?;
        let is_in =
            |places: &[&str], line: &str| places.iter().any(|place| line.starts_with(place));
        let stateless = table
            .lines()
            .filter(|line| is_in(&STATELESS, line) && !is_in(&SERVERS, line));
        let name = |line: &str| {
            Some(
                line.split_once(".ko")?
                    .0
                    .rsplit('/')
                    .next()?
                    .replace('-', "_"),
            )
        };
        Ok(Self(stateless.filter_map(name).chain(loaded()).collect()))
    }

    pub fn others(&self) -> Vec<String> {
        loaded()
            .into_iter()
            .filter(|name| !self.0.contains(name))
            .collect()
    }

    /// Returns one that is left.
    pub fn unload_others(&self) -> Option<String> {
        for name in self
            .others()
            .into_iter()
            .filter_map(|name| std::ffi::CString::new(name).ok())
        {
            let _ = rustix::system::delete_module(&name, libc::O_NONBLOCK);
        }
        self.others().into_iter().next()
    }
}

/// Makes the nodes whose first use loads a module, such as /dev/mapper/control.
pub fn make_static_nodes() -> Result<()> {
    let node = |line: &str| {
        let [_, name, numbers] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (major, minor) = numbers.strip_prefix('c')?.split_once(':')?;
        Some((
            Path::new("/dev").join(name),
            makedev(major.parse().ok()?, minor.parse().ok()?),
        ))
    };
    let table = fs::read_to_string(dir().join("modules.devname")).unwrap_or_default();
    for (path, device) in table
        .lines()
        .filter_map(node)
        .filter(|(path, _)| !path.exists())
    {
        make_dir(path.parent().unwrap_or(&path), 0o755)?;
        mknodat(
            CWD,
            &path,
            FileType::CharacterDevice,
            Mode::from_raw_mode(0o600),
            device,
        )?;
    }
    Ok(())
}
