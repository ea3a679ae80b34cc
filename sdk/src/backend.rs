//! Where attributes and log entries go: to the real host, or into memory for tests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub enum ClusterBackend {
    /// Pacemaker's command-line tools.
    Tools,
    Memory {
        attributes: MemoryAttributes,
        /// The nodes that are online.
        members: Vec<String>,
    },
}

pub enum LogBackend {
    /// Syslog, the cluster's log files or standard error.
    Host,
    Memory(Shared<String>),
}

/// The attributes of a test's cluster, by scope and name.
pub type MemoryAttributes = Shared<BTreeMap<String, String>>;

/// A value that a test and its actions share, and that stays usable after one of them has panicked.
#[derive(Clone, Default)]
pub struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
