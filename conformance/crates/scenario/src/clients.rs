//! Keeps a writer and a reader busy on every node, and enters what they do in the ledger.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cluster::{Client, Errand};

use crate::ledger::Ledger;

const WRITE_LIMIT: Duration = Duration::from_secs(5);
const READ_LIMIT: Duration = Duration::from_secs(10);
/// Between writes to an instance that is promoted, or is changing its role.
const BRISK: Duration = Duration::from_millis(20);
/// Between reads, and between writes that should be refused.
const IDLE: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Clients {
    ledger: Arc<Mutex<Ledger>>,
    began: Instant,
}

impl Clients {
    pub fn new(has_roles: bool, began: Instant) -> Self {
        Self {
            ledger: Arc::new(Mutex::new(Ledger {
                has_roles,
                ..Ledger::default()
            })),
            began,
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn seconds(&self, at: Instant) -> f64 {
        at.saturating_duration_since(self.began).as_millis() as f64 / 1000.0
    }

    pub fn now(&self) -> f64 {
        self.seconds(Instant::now())
    }

    /// Until its node is switched off.
    pub fn employ(&self, node: String, errand: Errand, mut client: Client) {
        let clients = self.clone();
        std::thread::spawn(move || -> Result<()> {
            loop {
                let began = Instant::now();
                clients.send(&node, errand, &mut client)?;
                // A command that is slow to start must leave the processors to the cluster.
                let rest = began.elapsed().clamp(BRISK, BRISK * 5);
                let ended = Instant::now();
                std::thread::sleep(rest);
                while ended.elapsed() < IDLE
                    && !(errand == Errand::Write && clients.is_of_interest(&node))
                {
                    std::thread::sleep(BRISK / 2);
                }
            }
        });
    }

    fn is_of_interest(&self, node: &str) -> bool {
        let ledger = self.ledger();
        ledger.busy.contains(node) || ledger.reigns_now(node)
    }

    fn send(&self, node: &str, errand: Errand, client: &mut Client) -> Result<()> {
        let began = self.now();
        let value = (errand == Errand::Write).then(|| self.ledger().begin_write(began, node));
        let answer = client.run(
            value,
            if value.is_some() {
                WRITE_LIMIT
            } else {
                READ_LIMIT
            },
        )?;
        let ended = self.now();
        let mut ledger = self.ledger();
        ledger.complaints.remove(&(node.into(), errand));
        match (answer, value) {
            (Ok(_), Some(value)) => ledger.acknowledge(ended, value),
            (Ok(values), None) => ledger.note_read(began, node, values),
            (Err(why), _) => drop(ledger.complaints.insert((node.into(), errand), why)),
        }
        Ok(())
    }
}
