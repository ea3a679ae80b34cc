//! Asking the local server.

use std::sync::mpsc;
use std::time::Duration;

use ocf_sdk::{Context, Error, Result};
use postgres::error::SqlState;
use postgres::{NoTls, SimpleQueryMessage};

use crate::Postgres;

const EVICTION_LIMIT: Duration = Duration::from_secs(3);

/// Why a server that has a process gives no answer.
pub enum Silence {
    NoConnectionsLeft,
    /// It works, but will not let the agent in.
    Denied(String),
    Hung,
    Other(String),
}

impl From<Silence> for Error {
    fn from(silence: Silence) -> Self {
        match silence {
            Silence::NoConnectionsLeft => Self::attempt("the server has no connections left"),
            Silence::Denied(reason) => Self::host(format!("let system_user connect locally in pg_hba.conf: {reason}")),
            Silence::Hung => Self::attempt("the server is hung: it does not answer"),
            Silence::Other(reason) => Self::attempt(reason),
        }
    }
}

impl From<postgres::Error> for Silence {
    fn from(error: postgres::Error) -> Self {
        let text = error.as_db_error().map_or_else(|| Error::from(&error).to_string(), |error| error.message().into());
        match error.code() {
            Some(&SqlState::TOO_MANY_CONNECTIONS) => Self::NoConnectionsLeft,
            Some(code) if code.code().starts_with("28") => Self::Denied(text),
            _ => Self::Other(text),
        }
    }
}

/// An SQL string, whatever `standard_conforming_strings` says.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

impl Postgres {
    /// Where the running server listens: as it says itself, or else as the parameters do.
    pub fn endpoint(&self) -> (String, u16) {
        let postmaster = self.postmaster();
        let socket =
            postmaster.as_ref().map(|postmaster| postmaster.socket_dir.clone()).filter(|dir| dir.starts_with('/'));
        (
            socket.unwrap_or_else(|| self.pghost.clone()),
            postmaster.and_then(|postmaster| postmaster.port).unwrap_or(self.pgport),
        )
    }

    /// The fields of the last row that the statements give. NULL is empty.
    ///
    /// A monitor can do without an answer. A change of roles cannot, so it makes room for itself.
    pub fn ask(&self, cx: &Context, sql: &str) -> std::result::Result<Vec<String>, Silence> {
        let mut answer = Err(Silence::Hung);
        let _ = cx.within(EVICTION_LIMIT).wait_until("a connection", || {
            answer = self.ask_once(cx, sql);
            let needs_room = matches!(answer, Err(Silence::NoConnectionsLeft)) && !cx.is_recurring() && !cx.is_probe();
            if needs_room {
                self.evict_idle_client();
            }
            Ok(!needs_room)
        });
        answer
    }

    fn ask_once(&self, cx: &Context, sql: &str) -> std::result::Result<Vec<String>, Silence> {
        let (host, port) = self.endpoint();
        let owner = self.owner().map_err(|error| Silence::Other(error.to_string()))?;
        let mut config = postgres::Config::new();
        config
            .host(&host)
            .port(port)
            .user(&self.system_user)
            .dbname("postgres")
            .application_name("ocfkit")
            .options("-c search_path=pg_catalog -c statement_timeout=0");
        let (sql, (send, receive)) = (sql.to_owned(), mpsc::channel());
        // A thread, because only it takes on the identity that peer authentication looks at,
        // and because it can be abandoned.
        std::thread::spawn(move || {
            let _ = rustix::thread::set_thread_res_uid(None, rustix::process::Uid::from_raw(owner.uid.as_raw()), None);
            send.send(config.connect(NoTls).and_then(|mut client| client.simple_query(&sql)))
        });
        let messages = receive.recv_timeout(cx.remaining()).map_err(|_| Silence::Hung)??;
        let fields = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|index| row.get(index).unwrap_or_default().into()).collect())
            }
            _ => None,
        };
        Ok(messages.iter().rev().find_map(fields).unwrap_or_default())
    }

    pub fn row<const N: usize>(&self, cx: &Context, sql: &str) -> Result<[String; N]> {
        self.ask(cx, sql)?.try_into().map_err(|_| Error::attempt("the server gave an answer of the wrong shape"))
    }

    pub fn holds(&self, cx: &Context, condition: &str) -> Result<bool> {
        Ok(self.row(cx, &format!("SELECT {condition}"))? == ["t"])
    }
}
