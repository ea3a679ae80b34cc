//! Puts a guest's kernel back as it was before a case, and tells whether that worked.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use walkdir::os::unix::MetadataExt;
use walkdir::{DirEntry, WalkDir};

use super::modules::AllowedModules;
use crate::clock::Stopwatch;
use crate::{cleanup, files};

/// The kernel frees some things a moment after their last user has gone.
const RELEASE_LIMIT: Duration = Duration::from_millis(600);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// These change by themselves, or act when they are read.
const VOLATILE_SYSCTLS: [&str; 3] = ["kernel/ns_last_pid", "kernel/random", "vm/stat_refresh"];
/// Files in /proc that show what a case can leave behind, each with how many of its columns are
/// compared. The other columns count traffic.
const PROC_TABLES: [(&str, usize); 9] = [
    ("partitions", 4),
    ("swaps", 1),
    ("net/dev", 1),
    ("net/route", 3),
    ("net/fib_trie", 2),
    ("net/if_inet6", 1),
    ("net/ipv6_route", 2),
    ("net/sockstat", 3),
    ("net/sockstat6", 3),
];

/// A guest's kernel as it is between cases.
#[derive(Clone)]
pub struct KernelSnapshot {
    modules: AllowedModules,
    sysctls: BTreeMap<PathBuf, Vec<u8>>,
    device_nodes: BTreeMap<PathBuf, NodeAccess>,
    /// In the order of `PROC_TABLES`.
    proc_tables: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct NodeAccess {
    mode: u32,
    uid: u32,
    gid: u32,
}

impl KernelSnapshot {
    pub fn take() -> Result<Self> {
        Ok(Self {
            modules: AllowedModules::read()?,
            sysctls: read_sysctls(),
            device_nodes: read_device_nodes(),
            proc_tables: read_proc_tables(),
        })
    }

    /// The names of the modules and sysctls that are not as they were.
    pub fn changes(&self) -> Vec<String> {
        let mut names = self.modules.loaded_others();
        for (path, _) in self.changed_sysctls() {
            names.push(path.to_string_lossy().into_owned());
        }
        names
    }

    /// Each with its original value.
    fn changed_sysctls(&self) -> impl Iterator<Item = (&PathBuf, &Vec<u8>)> {
        self.sysctls
            .iter()
            .filter(|(path, original)| fs::read(path).is_ok_and(|value| value != **original))
    }

    /// Returns something that could not be undone, in the words of a report.
    /// The sandbox has ended by this time, and has removed its host objects.
    pub fn restore(&self) -> Option<String> {
        let stopwatch = Stopwatch::start();
        while let Some(leftover) = self.release_resources() {
            if stopwatch.elapsed() > RELEASE_LIMIT {
                return Some(leftover);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        self.remove_new_device_nodes();
        let path = self
            .restore_sysctls()
            .or_else(|| self.changed_device_node())?;
        Some(format!("a change to {}", path.display()))
    }

    /// Returns something that is still in use.
    fn release_resources(&self) -> Option<String> {
        let are_all_released = cleanup::release_unused();
        let module_in_use = self.modules.unload_others();
        if !are_all_released {
            return Some("a disk or a control group in use".into());
        }
        if let Some(name) = module_in_use {
            return Some(format!("the module {name} in use"));
        }
        let tables = read_proc_tables();
        let changed = tables
            .iter()
            .zip(&self.proc_tables)
            .position(|(table, original)| table != original)?;
        let (name, _) = PROC_TABLES[changed];
        Some(format!("a change to /proc/{name}"))
    }

    fn remove_new_device_nodes(&self) {
        for path in read_device_nodes().keys() {
            if !self.device_nodes.contains_key(path) {
                let _ = files::remove(path);
            }
        }
    }

    /// Stops at the first that cannot be written, and returns that.
    fn restore_sysctls(&self) -> Option<&PathBuf> {
        for (path, original) in self.changed_sysctls() {
            if fs::write(path, original).is_err() {
                return Some(path);
            }
        }
        None
    }

    fn changed_device_node(&self) -> Option<&PathBuf> {
        let nodes = read_device_nodes();
        let (path, _) = self
            .device_nodes
            .iter()
            .find(|(path, original)| nodes.get(*path) != Some(original))?;
        Some(path)
    }
}

/// Only those that can be written.
fn read_sysctls() -> BTreeMap<PathBuf, Vec<u8>> {
    let is_steady = |entry: &DirEntry| {
        !VOLATILE_SYSCTLS
            .iter()
            .any(|name| entry.path().ends_with(name))
    };
    let mut sysctls = BTreeMap::new();
    for entry in WalkDir::new("/proc/sys")
        .into_iter()
        .filter_entry(is_steady)
        .flatten()
    {
        let is_writable = entry
            .metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o200 != 0);
        if is_writable && let Ok(value) = fs::read(entry.path()) {
            sysctls.insert(entry.into_path(), value);
        }
    }
    sysctls
}

fn read_device_nodes() -> BTreeMap<PathBuf, NodeAccess> {
    let mut nodes = BTreeMap::new();
    for entry in WalkDir::new("/dev").into_iter().flatten() {
        if let Ok(metadata) = entry.metadata() {
            let access = NodeAccess {
                mode: metadata.mode(),
                uid: metadata.uid(),
                gid: metadata.gid(),
            };
            nodes.insert(entry.into_path(), access);
        }
    }
    nodes
}

fn read_proc_tables() -> Vec<String> {
    PROC_TABLES
        .iter()
        .map(|&(name, columns)| read_proc_table(name, columns))
        .collect()
}

fn read_proc_table(name: &str, columns: usize) -> String {
    let table = fs::read_to_string(format!("/proc/{name}")).unwrap_or_default();
    // That line counts the sockets of modules too.
    let lines = table.lines().filter(|line| !line.starts_with("sockets:"));
    lines
        .flat_map(|line| line.split_whitespace().take(columns))
        .collect()
}
