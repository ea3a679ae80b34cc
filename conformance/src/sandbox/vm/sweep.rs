//! Puts a guest's kernel back as it was before a case, and tells whether that worked.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use walkdir::os::unix::MetadataExt;

use super::modules::Tolerated;
use crate::sandbox::clock::Stopwatch;
use crate::sandbox::{files, loans};

/// The kernel frees some things a moment after their last user has gone.
const GRACE: Duration = Duration::from_millis(600);
/// These change by themselves, or act when they are read.
const RESTLESS: [&str; 3] = ["kernel/ns_last_pid", "kernel/random", "vm/stat_refresh"];
/// Tables that show what a case can leave behind.
const TABLES: [&str; 8] =
    ["partitions", "swaps", "net/route", "net/fib_trie", "net/if_inet6", "net/ipv6_route", "net/arp", "net/dev_mcast"];

/// A guest between cases.
#[derive(Clone)]
pub struct Pristine {
    modules: Tolerated,
    sysctls: BTreeMap<PathBuf, Vec<u8>>,
    nodes: BTreeMap<PathBuf, (u32, u32, u32)>,
    tables: Vec<String>,
}

fn sysctls() -> BTreeMap<PathBuf, Vec<u8>> {
    let is_steady = |it: &walkdir::DirEntry| RESTLESS.iter().all(|name| !it.path().ends_with(name));
    let entries = walkdir::WalkDir::new("/proc/sys").into_iter().filter_entry(is_steady).flatten();
    let settings = entries.filter(|it| it.metadata().is_ok_and(|facts| facts.is_file() && facts.mode() & 0o200 != 0));
    settings.filter_map(|it| Some((it.path().into(), fs::read(it.path()).ok()?))).collect()
}

/// Each with its mode and owner.
fn nodes() -> BTreeMap<PathBuf, (u32, u32, u32)> {
    let entries = walkdir::WalkDir::new("/dev").into_iter().flatten();
    entries
        .filter_map(|it| it.metadata().ok().map(|facts| (it.into_path(), (facts.mode(), facts.uid(), facts.gid()))))
        .collect()
}

fn tables() -> Vec<String> {
    let read = |name: &str| fs::read_to_string(format!("/proc/{name}")).unwrap_or_default();
    let first_words = |name: &str, count: usize| {
        String::from_iter(read(name).lines().flat_map(|line| line.split_whitespace().take(count)))
    };
    let counted = [first_words("net/dev", 1), first_words("net/sockstat", 3), first_words("net/sockstat6", 3)];
    // Further columns count uses.
    TABLES.iter().map(|name| first_words(name, 4)).chain(counted).collect()
}

impl Pristine {
    pub fn survey() -> Result<Self> {
        Ok(Self { modules: Tolerated::survey()?, sysctls: sysctls(), nodes: nodes(), tables: tables() })
    }

    fn changed_sysctls(&self) -> impl Iterator<Item = (&PathBuf, &Vec<u8>)> {
        self.sysctls.iter().filter(|(path, value)| fs::read(path).is_ok_and(|now| now != **value))
    }

    /// The modules and sysctls that are not as they were.
    pub fn changes(&self) -> Vec<String> {
        let sysctls = self.changed_sysctls().map(|(path, _)| path.to_string_lossy().into_owned());
        self.modules.others().into_iter().chain(sysctls).collect()
    }

    /// The sandbox has ended by now, and has taken away what its witness knew of.
    pub fn restore(&self) -> bool {
        let began = Stopwatch::start();
        while !(loans::give_back() & self.modules.unload_others() && tables() == self.tables) {
            if began.elapsed() > GRACE {
                return false;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        nodes().keys().filter(|path| !self.nodes.contains_key(*path)).for_each(|path| drop(files::remove(path)));
        self.changed_sysctls().all(|(path, value)| fs::write(path, value).is_ok()) && nodes() == self.nodes
    }
}
