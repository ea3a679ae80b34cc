//! Keeps a writer and a reader busy on every node, and logs what they do.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cluster::{DataClient, DataOperation};

use super::log::DataLog;
use crate::timeline::seconds_between;

const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Between writes to an instance that is promoted, or is changing its role.
const SHORT_PAUSE: Duration = Duration::from_millis(20);
/// Between reads, and between writes that should be refused.
const LONG_PAUSE: Duration = Duration::from_millis(400);

/// A handle on the clients' threads and their log. Clones share the log.
#[derive(Clone)]
pub struct Workload {
    log: Arc<Mutex<DataLog>>,
    started_at: Instant,
}

impl Workload {
    pub fn new(has_roles: bool, started_at: Instant) -> Self {
        Self {
            log: Arc::new(Mutex::new(DataLog::new(has_roles))),
            started_at,
        }
    }

    /// The clients wait for as long as this is held.
    pub fn log(&self) -> MutexGuard<'_, DataLog> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The time as the log counts it.
    pub fn seconds_at(&self, time: Instant) -> f64 {
        seconds_between(self.started_at, time)
    }

    pub fn now(&self) -> f64 {
        self.seconds_at(Instant::now())
    }

    /// Starts a thread that repeats the client's command until its node is switched off.
    pub fn drive_client(&self, node: String, operation: DataOperation, mut client: DataClient) {
        let workload = self.clone();
        thread::spawn(move || -> Result<()> {
            loop {
                let began_at = Instant::now();
                match operation {
                    DataOperation::Write => workload.write(&node, &mut client)?,
                    DataOperation::Read => workload.read(&node, &mut client)?,
                }
                workload.pause(&node, operation, began_at.elapsed());
            }
        });
    }

    fn pause(&self, node: &str, operation: DataOperation, command_time: Duration) {
        let paused_at = Instant::now();
        // A command that is slow to start must leave the processors to the cluster.
        thread::sleep(command_time.clamp(SHORT_PAUSE, SHORT_PAUSE * 5));
        let is_urgent =
            || operation == DataOperation::Write && self.log().is_primary_or_in_transition(node);
        while paused_at.elapsed() < LONG_PAUSE && !is_urgent() {
            thread::sleep(SHORT_PAUSE / 2);
        }
    }

    fn write(&self, node: &str, client: &mut DataClient) -> Result<()> {
        let began = self.now();
        let value = self.log().begin_write(began, node);
        let result = client.run(Some(value), WRITE_TIMEOUT)?;
        let ended = self.now();
        let mut log = self.log();
        match result {
            Ok(_) => {
                log.clear_error(node, DataOperation::Write);
                log.acknowledge(ended, value);
            }
            Err(error) => log.record_error(node, DataOperation::Write, error),
        }
        Ok(())
    }

    fn read(&self, node: &str, client: &mut DataClient) -> Result<()> {
        let began = self.now();
        let result = client.run(None, READ_TIMEOUT)?;
        let mut log = self.log();
        match result {
            Ok(values) => {
                log.clear_error(node, DataOperation::Read);
                log.record_read(began, node, values);
            }
            Err(error) => log.record_error(node, DataOperation::Read, error),
        }
        Ok(())
    }
}
