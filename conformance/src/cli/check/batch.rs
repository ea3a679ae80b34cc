//! Checks many agents side by side, for `check --installed` and `check DIR`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use ocfkit_findings::{Subject, UnjudgedCause};
use ocfkit_sandbox::{WorkerPool, interruption};
use ocfkit_suite::Suite;

use super::checker::Checker;
use super::earlier_commit::EarlierCommit;
use super::job::Job;
use crate::cli::progress::BatchProgress;

/// The jobs that wait. The slowest come first, so that all workers end at about the same time.
struct JobQueue<'a> {
    in_vm: VecDeque<&'a Job>,
    others: VecDeque<&'a Job>,
    /// How many of the workers take jobs that need a virtual machine.
    vm_workers: usize,
}

impl<'a> JobQueue<'a> {
    fn new(jobs: &'a [Job], checker: &Checker) -> Self {
        let mut long_first: Vec<&Job> = jobs.iter().collect();
        long_first.sort_by_key(|job| !job.is_long);
        let needs_vm =
            |job: &&Job| job.config.settings.equipment.vm || checker.settings.equipment.vm;
        let (in_vm, others) = long_first.into_iter().partition(needs_vm);
        // Virtual machines need more memory, so as a rule only half the workers run one.
        let vm_workers = ocfkit_sandbox::max_guests().max(checker.options.pool_size().usual / 2);
        Self {
            in_vm,
            others,
            vm_workers,
        }
    }

    fn pop(&mut self, worker: usize) -> Option<&'a Job> {
        if worker < self.vm_workers && !self.in_vm.is_empty() {
            self.in_vm.pop_front()
        } else {
            self.others.pop_front()
        }
    }
}

/// The agents share one pool of workers, so a slow one gets the room that the others have left.
pub fn run_all(
    checker: &Checker,
    suite: &Suite,
    commit: Option<&EarlierCommit>,
    jobs: &[Job],
) -> Result<Vec<Subject>> {
    let pool_size = checker.options.pool_size();
    let pool = Arc::new(WorkerPool::within_host_limits(pool_size)?);
    let progress = BatchProgress::new(jobs.len());
    let mut pooled_checker = checker.clone();
    pooled_checker.options.shared_workers = Some(pool.clone());
    pooled_checker.hides_progress = true;

    let queue = Mutex::new(JobQueue::new(jobs, checker));
    let next_job = |worker| {
        queue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop(worker)
    };
    let work = |worker: usize| {
        let mut finished = Vec::new();
        while let Some(job) = next_job(worker) {
            let subject = progress.track(job.config.name(), || {
                job.run(&pooled_checker, suite, commit)
            });
            finished.push((job, subject));
        }
        finished
    };
    let workers = 0..pool_size.usual.min(jobs.len());

    let mut subjects = Vec::new();
    for (job, mut subject) in pool.map(workers, work)?.into_iter().flatten() {
        // The other agents may have overloaded the host, so this one gets it alone once.
        if is_unjudged_because_of_host(&subject) && !interruption::has_happened() {
            subject = progress.track_retry(|| job.run(checker, suite, commit));
        }
        subjects.push(subject);
    }
    Ok(subjects)
}

fn is_unjudged_because_of_host(subject: &Subject) -> bool {
    let host = Some(UnjudgedCause::Host);
    subject
        .results
        .iter()
        .any(|finding| finding.unjudged == host)
        || subject
            .obstacle
            .iter()
            .any(|obstacle| obstacle.cause == host)
}
