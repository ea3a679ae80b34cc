//! Puts a guest's kernel back as it was before a case, and tells whether that worked.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use walkdir::os::unix::MetadataExt;

use super::modules::Tolerated;
use crate::clock::Stopwatch;
use crate::{files, loans};

/// The kernel frees some things a moment after their last user has gone.
const GRACE: Duration = Duration::from_millis(600);
/// These change by themselves, or act when they are read.
const RESTLESS: [&str; 3] = ["kernel/ns_last_pid", "kernel/random", "vm/stat_refresh"];
/// Files in /proc that show what a case can leave behind, each with how many words of a line do not count traffic.
const TABLES: [(&str, usize); 9] = [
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
    let entries = walkdir::WalkDir::new("/proc/sys")
        .into_iter()
        .filter_entry(is_steady)
        .flatten();
    let settings = entries.filter(|it| {
        it.metadata()
            .is_ok_and(|facts| facts.is_file() && facts.mode() & 0o200 != 0)
    });
    settings
        .filter_map(|it| Some((it.path().into(), fs::read(it.path()).ok()?)))
        .collect()
}

/// Each with its mode and owner.
fn nodes() -> BTreeMap<PathBuf, (u32, u32, u32)> {
    let entries = walkdir::WalkDir::new("/dev").into_iter().flatten();
    entries
        .filter_map(|it| {
            it.metadata()
                .ok()
                .map(|facts| (it.into_path(), (facts.mode(), facts.uid(), facts.gid())))
        })
        .collect()
}

fn tables() -> Vec<String> {
    let read = |(name, words): (&str, usize)| {
        let table = fs::read_to_string(format!("/proc/{name}")).unwrap_or_default();
        // That line counts the sockets of modules too.
        let lines = table.lines().filter(|line| !line.starts_with("sockets:"));
        String::from_iter(lines.flat_map(|line| line.split_whitespace().take(words)))
    };
    TABLES.map(read).into()
}

impl Pristine {
    pub fn survey() -> Result<Self> {
        Ok(Self {
            modules: Tolerated::survey()?,
            sysctls: sysctls(),
            nodes: nodes(),
            tables: tables(),
        })
    }

    fn changed_sysctls(&self) -> impl Iterator<Item = (&PathBuf, &Vec<u8>)> {
        self.sysctls
            .iter()
            .filter(|(path, value)| fs::read(path).is_ok_and(|now| now != **value))
    }

    /// The modules and sysctls that are not as they were.
    pub fn changes(&self) -> Vec<String> {
        let sysctls = self
            .changed_sysctls()
            .map(|(path, _)| path.to_string_lossy().into_owned());
        self.modules.others().into_iter().chain(sysctls).collect()
    }

    /// Returns what stays as the case left it. Its sandbox has ended, and has taken away what the witness knew of.
    pub fn restore(&self) -> Option<String> {
        let began = Stopwatch::start();
        while let Some(left) = self.release() {
            if began.elapsed() > GRACE {
                return Some(left);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        nodes()
            .keys()
            .filter(|path| !self.nodes.contains_key(*path))
            .for_each(|path| drop(files::remove(path)));
        let sysctl = self
            .changed_sysctls()
            .find(|(path, value)| fs::write(path, value).is_err());
        let now = nodes();
        let node = self
            .nodes
            .iter()
            .find(|(path, facts)| now.get(*path) != Some(facts));
        sysctl
            .map(|it| it.0)
            .or(node.map(|it| it.0))
            .map(|path| format!("a change to {}", path.display()))
    }

    fn release(&self) -> Option<String> {
        let disk = (!loans::give_back()).then(|| "a disk or a control group in use".into());
        let module = self
            .modules
            .unload_others()
            .map(|name| format!("the module {name} in use"));
        let table = tables()
            .iter()
            .zip(&self.tables)
            .position(|(now, before)| now != before);
        disk.or(module)
            .or(table.map(|at| format!("a change to /proc/{}", TABLES[at].0)))
    }
}
