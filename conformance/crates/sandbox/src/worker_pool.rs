//! Runs jobs in threads, and no more of them at once than the host has room for.

use std::panic::resume_unwind;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result};

use crate::capacity;

/// Lets so many threads work at a time, however their jobs nest. The thread that makes the pool is
/// one of them.
pub struct WorkerPool {
    free_slots: Mutex<usize>,
    slot_freed: Condvar,
}

/// Frees a slot that was acquired, even if its job panics.
struct ReleaseOnDrop<'a>(&'a WorkerPool);

impl Drop for ReleaseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.release_slot();
    }
}

impl WorkerPool {
    /// For up to `wanted` sandboxes at once, of whatever hosts.
    pub fn within_host_limits(wanted: usize) -> Result<Self> {
        Ok(Self::new(wanted.min(capacity::max_sandboxes()?)))
    }

    pub(crate) fn new(size: usize) -> Self {
        Self {
            free_slots: Mutex::new(size.saturating_sub(1)),
            slot_freed: Condvar::new(),
        }
    }

    fn acquire_slot(&self) {
        let free_slots = self
            .free_slots
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut free_slots = self
            .slot_freed
            .wait_while(free_slots, |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner);
        *free_slots -= 1;
    }

    fn release_slot(&self) {
        *self
            .free_slots
            .lock()
            .unwrap_or_else(PoisonError::into_inner) += 1;
        self.slot_freed.notify_one();
    }

    /// Does two jobs, at once if there is room.
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> Result<(A, B)> {
        let mut first_result = None;
        let mut second_result = None;
        let jobs: [Box<dyn FnOnce() + Send>; 2] = [
            Box::new(|| first_result = Some(first())),
            Box::new(|| second_result = Some(second())),
        ];
        self.map(jobs, |job| job())?;
        first_result
            .zip(second_result)
            .context("a job was not done")
    }

    /// Works on each item in a thread of its own. The caller gives up its slot meanwhile.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.release_slot();
        let work = &work;
        let results = thread::scope(|scope| {
            let mut threads = Vec::new();
            for item in items {
                self.acquire_slot();
                let slot = ReleaseOnDrop(self);
                let thread = thread::Builder::new().spawn_scoped(scope, move || {
                    let _slot = slot;
                    work(item)
                });
                threads.push(thread.context("this host cannot start a thread")?);
            }
            let mut results = Vec::new();
            for thread in threads {
                results.push(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            Ok(results)
        });
        self.acquire_slot();
        results
    }
}
