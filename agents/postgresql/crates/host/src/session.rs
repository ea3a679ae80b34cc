//! The connection to the local server that is kept for the length of a call.

use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};

use postgres::SimpleQueryMessage;

pub type Answer = std::result::Result<Vec<SimpleQueryMessage>, postgres::Error>;

/// The two ends of the way to the thread that holds the connection.
pub struct Connection {
    pub statements: Sender<String>,
    pub answers: Receiver<Answer>,
}

/// Holds the connection between two statements.
#[derive(Default)]
pub struct Session(Mutex<Option<Connection>>);

impl Session {
    pub fn take(&self) -> Option<Connection> {
        self.lock().take()
    }

    pub fn keep(&self, connection: Connection) {
        *self.lock() = Some(connection);
    }

    fn lock(&self) -> MutexGuard<'_, Option<Connection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
