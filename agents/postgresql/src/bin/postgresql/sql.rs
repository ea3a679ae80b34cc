//! One connection to the local server, kept for the length of a call.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use ocf_sdk::{Error, Result};
use postgres::error::SqlState;
use postgres::{NoTls, SimpleQueryMessage};

use crate::gather::processes::postmaster;
use crate::model::Silence;
use crate::site::Site;

/// So that no setting of the role or the database gets in the way.
pub const OPTIONS: &str = "-c search_path=pg_catalog -c statement_timeout=0 -c default_transaction_read_only=off \
                       -c default_transaction_isolation=read\\ committed -c jit=off";

type Answer = std::result::Result<Vec<SimpleQueryMessage>, postgres::Error>;

#[derive(Default)]
pub struct Session(Mutex<Option<(Sender<String>, Receiver<Answer>)>>);

impl From<Silence> for Error {
    fn from(silence: Silence) -> Self {
        if matches!(silence, Silence::Denied(_)) {
            Self::host(silence.reason())
        } else {
            Self::attempt(silence.reason())
        }
    }
}

impl From<postgres::Error> for Silence {
    fn from(error: postgres::Error) -> Self {
        let text = error.as_db_error().map_or_else(
            || Error::from(&error).to_string(),
            |error| error.message().into(),
        );
        match error.code() {
            Some(&SqlState::TOO_MANY_CONNECTIONS) => Self::NoConnectionsLeft,
            Some(code) if code.code().starts_with("28") => Self::Denied(text),
            // The client gives up by itself when it is asked for a password, or for a method that it lacks.
            None if text.contains("password missing")
                || text.starts_with("authentication error") =>
            {
                Self::Denied(text)
            }
            _ => Self::Other(text),
        }
    }
}

/// An SQL string, whatever `standard_conforming_strings` says.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

pub fn array(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!(
        "ARRAY[{}]::text[]",
        texts
            .into_iter()
            .map(|text| literal(text.as_ref()))
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// Where the running server listens: as it says itself, or else as the parameters do.
pub fn endpoint(site: Site) -> (String, u16) {
    let (socket, port) = postmaster(site)
        .map(|it| (it.socket_dir, it.port))
        .unwrap_or_default();
    let host = if socket.starts_with('/') {
        socket
    } else {
        site.parameters.pghost.clone()
    };
    (host, port.unwrap_or(site.parameters.pgport))
}

/// A thread, because only it takes on the identity that peer authentication looks at, and because it can be abandoned.
fn connect(site: Site) -> std::result::Result<(Sender<String>, Receiver<Answer>), Silence> {
    let (host, port) = endpoint(site);
    let owner = site
        .owner()
        .map_err(|error| Silence::Other(error.to_string()))?;
    let mut config = postgres::Config::new();
    config
        .host(&host)
        .port(port)
        .user(&owner.name)
        .dbname("postgres")
        .application_name("ocfkit")
        .options(OPTIONS);
    let (ask, questions) = mpsc::channel::<String>();
    let (answer, answers) = mpsc::channel();
    std::thread::spawn(move || {
        owner.assume_uid();
        match config.connect(NoTls) {
            Ok(mut client) => questions
                .iter()
                .try_for_each(|sql| answer.send(client.simple_query(&sql))),
            Err(error) => answer.send(Err(error)),
        }
    });
    Ok((ask, answers))
}

/// The fields of the last row that the statements give. NULL is empty.
pub fn ask(site: Site, sql: &str) -> std::result::Result<Vec<String>, Silence> {
    let kept = || {
        site.parameters
            .session
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    };
    let old = kept().take();
    let is_old = old.is_some();
    let (questions, answers) = old.map_or_else(|| connect(site), Ok)?;
    let _ = questions.send(sql.into());
    let messages = match answers
        .recv_timeout(site.cx.remaining())
        .map_err(|_| Silence::Hung)?
    {
        // The server may have been restarted since.
        Err(_) if is_old => return ask(site, sql),
        answer => answer?,
    };
    *kept() = Some((questions, answers));
    let fields = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => Some(
            (0..row.len())
                .map(|index| row.get(index).unwrap_or_default().into())
                .collect(),
        ),
        _ => None,
    };
    Ok(messages.iter().rev().find_map(fields).unwrap_or_default())
}

pub fn row<const N: usize>(site: Site, sql: &str) -> std::result::Result<[String; N], Silence> {
    ask(site, sql)?
        .try_into()
        .map_err(|_| Silence::Other("the server gave an answer of the wrong shape".into()))
}

pub fn holds(site: Site, condition: &str) -> Result<bool> {
    Ok(row(site, &format!("SELECT {condition}"))? == ["t"])
}

pub fn run(site: Site, statements: &str) -> Result {
    Ok(ask(site, statements).map(drop)?)
}

/// Runs statements that may take long. The server goes on with them when nobody waits any more.
pub fn set_going(site: Site, statements: &str) -> Result {
    let brief = site.cx.within(Duration::from_millis(200));
    match ask(Site { cx: &brief, ..site }, statements) {
        Ok(_) | Err(Silence::Hung) => Ok(()),
        Err(silence) => Err(silence.into()),
    }
}
