//! Where attributes, commands and log entries go: to the real host, or into memory for tests.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use crate::fakes::Fakes;

#[derive(Clone)]
pub enum ClusterBackend {
    /// Pacemaker's command-line tools.
    Tools,
    Memory {
        attributes: MemoryAttributes,
        /// The nodes that are online.
        members: Vec<String>,
    },
}

#[derive(Clone)]
pub enum CommandBackend {
    Host,
    /// A test's, which notes each command and may fake it.
    Test {
        fakes: Shared<Fakes>,
        job: Shared<Option<TestJob>>,
    },
}

/// A background job in a test.
pub struct TestJob {
    pub thread: JoinHandle<()>,
    pub cancellation: Cancellation,
}

impl TestJob {
    pub fn is_running(&self) -> bool {
        !self.thread.is_finished()
    }
}

/// A way to end the time of a call early.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone)]
pub enum LogBackend {
    /// Syslog, the cluster's log files or standard error.
    Host,
    Memory(Shared<String>),
}

/// The attributes of a test's cluster, by scope and name.
pub type MemoryAttributes = Shared<BTreeMap<String, String>>;

/// A value that a test and its actions share, and that stays usable after one of them has panicked.
#[derive(Default)]
pub struct Shared<T>(Arc<Mutex<T>>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
