//! How much this host lets ocfkit do at once, and threads that keep within that.

use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use procfs::process::{Process, all_processes};
use rustix::process::{Resource, getrlimit, getuid};

use crate::users::mapped_ids;

/// What ocfkit and the agent need in any case, and for each sandbox.
const TASKS: (u64, u64) = (48, 16);
const DESCRIPTORS: (u64, u64) = (60, 4);
const MAX_GUESTS: usize = 4;

/// How many sandboxes can be at work. Beyond that the agent's own forks would fail, and it would get the blame.
pub fn room() -> Result<usize> {
    let limits = [
        (
            getrlimit(Resource::Nofile).current,
            DESCRIPTORS,
            "open files (ulimit -n)",
        ),
        (tasks_of_user(), TASKS, "more processes (ulimit -u)"),
        (
            tasks_of_cgroup(),
            TASKS,
            "more processes (the cgroup's pids.max)",
        ),
    ];
    limits
        .into_iter()
        .try_fold(usize::MAX, |room, (free, (base, each), what)| {
            let free = free.unwrap_or(u32::MAX.into());
            ensure!(
                free >= base + each,
                "this host allows only {free} {what}, and ocfkit needs {}",
                base + each
            );
            Ok(room.min(((free - base) / each) as usize))
        })
}

/// How many virtual machines can be at work. Each keeps a core busy, and its clock runs on while it waits for one.
pub fn guests() -> usize {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_GUESTS)
}

fn tasks_of_user() -> Option<u64> {
    let is_exempt = || getuid().is_root() && mapped_ids() == u64::from(u32::MAX);
    let limit = getrlimit(Resource::Nproc)
        .current
        .filter(|limit| *limit < 10_000 && !is_exempt())?;
    let all = all_processes()
        .ok()?
        .flatten()
        .filter_map(|process| process.status().ok());
    Some(
        limit.saturating_sub(
            all.filter(|it| it.ruid == getuid().as_raw())
                .map(|it| it.threads)
                .sum(),
        ),
    )
}

fn tasks_of_cgroup() -> Option<u64> {
    let own = Process::myself()
        .ok()?
        .cgroups()
        .ok()?
        .into_iter()
        .find(|group| group.hierarchy == 0)?;
    let free = |group: &std::path::Path| {
        let read = |name: &str| {
            std::fs::read_to_string(group.join(name))
                .ok()?
                .trim()
                .parse::<u64>()
                .ok()
        };
        Some(read("pids.max")?.saturating_sub(read("pids.current")?))
    };
    std::path::Path::new(&format!("/sys/fs/cgroup{}", own.pathname))
        .ancestors()
        .filter_map(free)
        .min()
}

/// So many threads work at a time, however their tasks nest. The thread that makes the crew is one of them.
pub struct WorkerPool {
    idle: Mutex<usize>,
    freed: Condvar,
}

struct Turn<'a>(&'a WorkerPool);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.0.idle.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}

impl WorkerPool {
    /// For up to so many sandboxes at once, of whatever hosts.
    pub fn of(wanted: usize) -> Result<Self> {
        Ok(Self::new(wanted.min(room()?)))
    }

    pub(super) fn new(size: usize) -> Self {
        Self {
            idle: Mutex::new(size.saturating_sub(1)),
            freed: Condvar::new(),
        }
    }

    fn turn(&self) -> Turn<'_> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .freed
            .wait_while(idle, |idle| *idle == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        Turn(self)
    }

    /// Does two jobs, at once if there is room.
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> Result<(A, B)> {
        let mut one = None;
        let mut other = None;
        let jobs: [Box<dyn FnOnce() + Send>; 2] = [
            Box::new(|| one = Some(first())),
            Box::new(|| other = Some(second())),
        ];
        self.map(jobs, |job| job())?;
        one.zip(other).context("a job was not done")
    }

    /// Works on each item in a thread of its own. The caller gives up its turn meanwhile.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        drop(Turn(self));
        let results = std::thread::scope(|scope| {
            let spawn = |item: T| {
                let turn = self.turn();
                let work = &work;
                std::thread::Builder::new().spawn_scoped(scope, move || {
                    let _turn = turn;
                    work(item)
                })
            };
            let threads = items.into_iter().map(spawn).collect::<Result<Vec<_>, _>>();
            let joined = threads
                .context("this host cannot start a thread")?
                .into_iter()
                .map(|thread| thread.join());
            Ok(joined
                .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect())
        });
        std::mem::forget(self.turn());
        results
    }
}
