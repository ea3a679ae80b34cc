//! How thorough a check is, and what it is compared with.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ocfkit_driver::Fixture;
use ocfkit_findings::{Selection, Subject};
use ocfkit_sandbox::{PoolSize, WorkerPool, core_count};

use super::known_ids::KnownIds;

/// Cases often wait, so several share a core.
const JOBS_PER_CORE: usize = 4;
const MAX_DEFAULT_JOBS: usize = 32;
/// How many cases may be open while most of them only wait.
const MAX_WAITING_JOBS: usize = 64;

#[derive(Clone, Default)]
pub struct CheckOptions {
    pub selection: Selection,
    pub quick: bool,
    pub deep: bool,
    /// How long to go on with the search and with random sequences.
    pub explore: Option<Duration>,
    pub seed: u64,
    pub jobs: Option<usize>,
    pub skips_coverage: bool,
    pub known_ids: KnownIds,
    /// The lines of the agent on which the search spends most of its effort.
    pub changed_lines: BTreeSet<usize>,
    /// The agent's results in the baseline.
    pub baseline: Option<Arc<Subject>>,
    /// A pool that other checks share, and in which this one has a turn already.
    pub shared_workers: Option<Arc<WorkerPool>>,
}

impl CheckOptions {
    /// The user's number is also the most.
    pub fn pool_size(&self) -> PoolSize {
        match self.jobs {
            Some(jobs) => PoolSize::fixed(jobs),
            None => PoolSize {
                usual: (JOBS_PER_CORE * core_count()).min(MAX_DEFAULT_JOBS),
                most: MAX_WAITING_JOBS,
            },
        }
    }

    /// Beside other checks, one in a virtual machine gets further guests only while a core is idle.
    pub(crate) fn workers(&self, fixture: &Fixture) -> Arc<WorkerPool> {
        let facts = fixture.facts();
        let size = self.pool_size();
        match &self.shared_workers {
            Some(_) if facts.equipment.vm || !facts.confined => {
                let most = if self.jobs.is_some() { 1 } else { size.most };
                Arc::new(fixture.worker_pool(PoolSize { usual: 1, most }))
            }
            Some(shared) => shared.clone(),
            None => Arc::new(fixture.worker_pool(size)),
        }
    }
}
