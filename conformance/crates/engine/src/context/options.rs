//! How thorough a check is, and what it is compared with.

use std::sync::Arc;
use std::time::Duration;

use ocfkit_driver::Fixture;
use ocfkit_findings::{Selection, Subject};
use ocfkit_sandbox::WorkerPool;

use super::known_ids::KnownIds;

/// Cases mostly wait, so several share a core.
const JOBS_PER_CORE: usize = 4;
const MAX_DEFAULT_JOBS: usize = 32;

#[derive(Clone, Default)]
pub struct CheckOptions {
    pub selection: Selection,
    pub quick: bool,
    pub deep: bool,
    /// How long to go on with random sequences.
    pub explore: Option<Duration>,
    pub seed: u64,
    pub jobs: Option<usize>,
    pub skips_coverage: bool,
    pub known_ids: KnownIds,
    /// The agent's results in the baseline.
    pub baseline: Option<Arc<Subject>>,
    /// A pool that other checks share, and in which this one has a turn already.
    pub shared_workers: Option<Arc<WorkerPool>>,
}

impl CheckOptions {
    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or_else(|| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            (JOBS_PER_CORE * cores).min(MAX_DEFAULT_JOBS)
        })
    }

    /// Beside other checks, one in a virtual machine or without a sandbox runs one case at a time.
    pub(crate) fn workers(&self, fixture: &Fixture) -> Arc<WorkerPool> {
        let facts = fixture.facts();
        match &self.shared_workers {
            Some(_) if facts.equipment.vm || !facts.confined => Arc::new(fixture.worker_pool(1)),
            Some(shared) => shared.clone(),
            None => Arc::new(fixture.worker_pool(self.jobs())),
        }
    }
}
