//! Runs jobs in threads, and no more of them at once than the host has room for.

use std::collections::{BTreeMap, VecDeque};
use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ScopedJoinHandle, Thread};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::capacity::{self, WaitingSandbox};

/// How often the next job looks whether a processor has become idle.
const IDLE_POLL: Duration = Duration::from_millis(5);

/// How many jobs run at once.
#[derive(Clone, Copy)]
pub struct PoolSize {
    /// So many run however busy the host is.
    pub usual: usize,
    /// Up to so many run if the others only wait.
    pub most: usize,
}

impl PoolSize {
    pub fn fixed(size: usize) -> Self {
        Self {
            usual: size,
            most: size,
        }
    }

    pub(crate) fn capped_at(self, limit: usize) -> Self {
        Self {
            usual: self.usual.min(limit),
            most: self.most.min(limit),
        }
    }
}

/// Lets so many threads work at a time, however their jobs nest. The thread that makes the pool is
/// one of them.
pub struct WorkerPool {
    size: PoolSize,
    /// A guest does not say when it only waits, so what other sandboxes say does not count.
    is_for_guests: bool,
    slots: Mutex<Slots>,
}

struct Slots {
    taken: usize,
    /// The threads that wait for one. They are served in this order.
    queue: VecDeque<Thread>,
}

impl Slots {
    fn wake_next(&self) {
        if let Some(next) = self.queue.front() {
            next.unpark();
        }
    }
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
    pub fn within_host_limits(wanted: PoolSize) -> Result<Self> {
        Ok(Self::new(wanted.capped_at(capacity::max_sandboxes()?)))
    }

    pub(crate) fn new(size: PoolSize) -> Self {
        let slots = Slots {
            taken: 1,
            queue: VecDeque::new(),
        };
        Self {
            size,
            is_for_guests: false,
            slots: Mutex::new(slots),
        }
    }

    pub(crate) fn for_guests(size: PoolSize) -> Self {
        Self {
            is_for_guests: true,
            ..Self::new(size)
        }
    }

    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn acquire_slot(&self) {
        let this_thread = thread::current();
        self.slots().queue.push_back(this_thread.clone());
        loop {
            let mut slots = self.slots();
            let is_next = slots.queue[0].id() == this_thread.id();
            let may_have_room = is_next && slots.taken < self.size.most;
            if may_have_room && self.has_room_beside(slots.taken) {
                slots.taken += 1;
                slots.queue.pop_front();
                slots.wake_next();
                return;
            }
            drop(slots);
            if may_have_room {
                thread::park_timeout(IDLE_POLL);
            } else {
                thread::park();
            }
        }
    }

    fn has_room_beside(&self, taken: usize) -> bool {
        if taken < self.size.usual {
            return true;
        }
        let waiting = if self.is_for_guests {
            0
        } else {
            WaitingSandbox::count()
        };
        let at_work = taken.saturating_sub(waiting);
        let has_processor = at_work < self.size.usual || capacity::has_idle_core();
        has_processor && capacity::is_half_of_memory_free()
    }

    fn release_slot(&self) {
        let mut slots = self.slots();
        slots.taken -= 1;
        slots.wake_next();
    }

    /// Gives up the caller's slot until all who wait for one have had it. Says whether any did.
    pub fn let_others_go_first(&self) -> bool {
        if self.slots().queue.is_empty() {
            return false;
        }
        self.release_slot();
        self.acquire_slot();
        true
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
            let mut running = Vec::new();
            let mut results = BTreeMap::new();
            let mut collect = |(index, thread): (usize, ScopedJoinHandle<R>)| {
                results.insert(
                    index,
                    thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                );
            };
            for (index, item) in items.into_iter().enumerate() {
                self.acquire_slot();
                let slot = ReleaseOnDrop(self);
                let thread = thread::Builder::new().spawn_scoped(scope, move || {
                    let _slot = slot;
                    work(item)
                });
                running.push((index, thread.context("this host cannot start a thread")?));
                // A thread keeps its stack until it is joined.
                running
                    .extract_if(.., |(_, thread)| thread.is_finished())
                    .for_each(&mut collect);
            }
            running.into_iter().for_each(collect);
            Ok(results.into_values().collect())
        });
        self.acquire_slot();
        results
    }
}
