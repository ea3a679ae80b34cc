//! How much this host lets ocfkit do at once.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use procfs::process::{Process, all_processes};
use procfs::{Current, LoadAverage, Meminfo};
use rustix::process::{Resource, getrlimit, getuid};

use crate::users;

const TASKS: Demand = Demand {
    base: 48,
    per_sandbox: 16,
};
const DESCRIPTORS: Demand = Demand {
    base: 60,
    per_sandbox: 4,
};
const MAX_GUESTS: usize = 4;
/// A limit this high is never reached, so the user's tasks need not be counted.
const AMPLE_TASKS: u64 = 10_000;

/// How much of a limited resource ocfkit and the agent need.
struct Demand {
    base: u64,
    per_sandbox: u64,
}

impl Demand {
    /// How many sandboxes fit in what is `available`, if that has a limit. It is an error if none
    /// does.
    fn sandboxes_within(&self, available: Option<u64>, resource: &str) -> Result<usize> {
        let available = available.unwrap_or(u32::MAX.into());
        let minimum = self.base + self.per_sandbox;
        ensure!(
            available >= minimum,
            "this host allows only {available} {resource}, and ocfkit needs {minimum}"
        );
        Ok(((available - self.base) / self.per_sandbox) as usize)
    }
}

/// How many sandboxes can be at work. Beyond that the agent's own forks would fail, and it would
/// get the blame.
pub fn max_sandboxes() -> Result<usize> {
    let max_descriptors = getrlimit(Resource::Nofile).current;
    let by_descriptors = DESCRIPTORS.sandboxes_within(max_descriptors, "open files (ulimit -n)")?;
    let by_user = TASKS.sandboxes_within(free_tasks_of_user(), "more processes (ulimit -u)")?;
    let by_cgroup = TASKS.sandboxes_within(
        free_tasks_of_own_cgroup(),
        "more processes (the cgroup's pids.max)",
    )?;
    Ok(by_descriptors.min(by_user).min(by_cgroup))
}

/// How many virtual machines can be at work. Each keeps a core busy, and its clock runs on while it
/// waits for one.
pub fn max_guests() -> usize {
    core_count().min(MAX_GUESTS)
}

pub fn core_count() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

static WAITING_SANDBOXES: AtomicUsize = AtomicUsize::new(0);

/// For as long as it exists, one more sandbox counts as needing no processor.
pub struct WaitingSandbox(());

impl WaitingSandbox {
    pub fn count_in() -> Self {
        WAITING_SANDBOXES.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    pub fn count() -> usize {
        WAITING_SANDBOXES.load(Ordering::Relaxed)
    }
}

impl Drop for WaitingSandbox {
    fn drop(&mut self) {
        WAITING_SANDBOXES.fetch_sub(1, Ordering::Relaxed);
    }
}

pub fn has_idle_core() -> bool {
    // The thread that asks is one of those that run.
    LoadAverage::current().is_ok_and(|load| load.cur as usize <= core_count())
}

pub fn is_half_of_memory_free() -> bool {
    let host_has_half = Meminfo::current()
        .is_ok_and(|memory| memory.mem_available.unwrap_or(0) > memory.mem_total / 2);
    host_has_half && !own_cgroups().iter().any(|dir| is_cgroup_half_full(dir))
}

fn is_cgroup_half_full(dir: &Path) -> bool {
    let Some(limit) = read_number(&dir.join("memory.max")) else {
        return false;
    };
    read_number(&dir.join("memory.current")).is_some_and(|used| used > limit / 2)
}

/// The directories of this process's control group, and of those above it.
fn own_cgroups() -> Vec<PathBuf> {
    let Ok(cgroups) = Process::myself().and_then(|process| process.cgroups()) else {
        return Vec::new();
    };
    let Some(unified) = cgroups.into_iter().find(|cgroup| cgroup.hierarchy == 0) else {
        return Vec::new();
    };
    let dir = PathBuf::from(format!("/sys/fs/cgroup{}", unified.pathname));
    dir.ancestors().map(PathBuf::from).collect()
}

fn free_tasks_of_user() -> Option<u64> {
    let limit = getrlimit(Resource::Nproc).current?;
    let uid = getuid();
    // The limit does not apply to the host's root.
    if limit >= AMPLE_TASKS || (uid.is_root() && users::are_all_ids_mapped()) {
        return None;
    }
    let mut used = 0;
    for process in all_processes().ok()?.flatten() {
        if let Ok(status) = process.status()
            && status.ruid == uid.as_raw()
        {
            used += status.threads;
        }
    }
    Some(limit.saturating_sub(used))
}

fn free_tasks_of_own_cgroup() -> Option<u64> {
    own_cgroups()
        .iter()
        .filter_map(|dir| free_tasks_of_cgroup(dir))
        .min()
}

fn free_tasks_of_cgroup(dir: &Path) -> Option<u64> {
    let limit = read_number(&dir.join("pids.max"))?;
    let used = read_number(&dir.join("pids.current"))?;
    Some(limit.saturating_sub(used))
}

fn read_number(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}
