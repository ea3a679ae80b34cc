//! Running SQL on the local server.

use std::sync::mpsc;
use std::time::Duration;

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::NoAnswer;
use postgres::error::SqlState;
use postgres::{NoTls, SimpleQueryMessage};

use crate::local_node::LocalNode;
use crate::processes::postmaster;
use crate::session::Connection;

/// So that no setting of the role or the database gets in the way.
pub const OPTIONS: &str = "-c search_path=pg_catalog -c statement_timeout=0 -c default_transaction_read_only=off \
                       -c default_transaction_isolation=read\\ committed -c jit=off";

fn classify(error: postgres::Error) -> NoAnswer {
    let text = match error.as_db_error() {
        Some(from_server) => from_server.message().into(),
        None => Error::from(&error).to_string(),
    };
    match error.code() {
        Some(&SqlState::TOO_MANY_CONNECTIONS) => NoAnswer::NoConnectionsLeft,
        Some(code) if code.code().starts_with("28") => NoAnswer::Denied(text),
        // The client gives up by itself when it is asked for a password, or for a method that it
        // lacks.
        None if text.contains("password missing") || text.starts_with("authentication error") => {
            NoAnswer::Denied(text)
        }
        _ => NoAnswer::Other(text),
    }
}

/// An SQL string, whatever `standard_conforming_strings` says.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

pub fn array(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let literals: Vec<String> = texts
        .into_iter()
        .map(|text| literal(text.as_ref()))
        .collect();
    format!("ARRAY[{}]::text[]", literals.join(", "))
}

pub struct Endpoint {
    /// A socket directory or an address.
    pub host: String,
    pub port: u16,
}

/// Where the running server listens: as it says itself, or else as the parameters do.
pub fn endpoint(local: LocalNode) -> Endpoint {
    let mut endpoint = Endpoint {
        host: local.parameters.pghost.clone(),
        port: local.parameters.pgport,
    };
    if let Some(postmaster) = postmaster(local) {
        if postmaster.socket_dir.starts_with('/') {
            endpoint.host = postmaster.socket_dir;
        }
        endpoint.port = postmaster.port.unwrap_or(endpoint.port);
    }
    endpoint
}

/// A thread, because only it takes on the identity that peer authentication looks at, and because
/// it can be abandoned.
fn connect(local: LocalNode) -> std::result::Result<Connection, NoAnswer> {
    let Endpoint { host, port } = endpoint(local);
    let owner = local
        .owner()
        .map_err(|error| NoAnswer::Other(error.to_string()))?;
    let mut config = postgres::Config::new();
    config
        .host(&host)
        .port(port)
        .user(&owner.name)
        .dbname("postgres")
        .application_name("ocfkit")
        .options(OPTIONS);
    let (statements, statement_receiver) = mpsc::channel::<String>();
    let (answer_sender, answers) = mpsc::channel();
    std::thread::spawn(move || {
        owner.impersonate_uid();
        match config.connect(NoTls) {
            Ok(mut client) => statement_receiver
                .iter()
                .try_for_each(|sql| answer_sender.send(client.simple_query(&sql))),
            Err(error) => answer_sender.send(Err(error)),
        }
    });
    Ok(Connection {
        statements,
        answers,
    })
}

/// The fields of the last row that the statements give. NULL is empty.
pub fn query(local: LocalNode, sql: &str) -> std::result::Result<Vec<String>, NoAnswer> {
    let session = &local.parameters.session;
    let kept = session.take();
    let is_reused = kept.is_some();
    let connection = match kept {
        Some(connection) => connection,
        None => connect(local)?,
    };
    let _ = connection.statements.send(sql.into());
    let answer = connection
        .answers
        .recv_timeout(local.cx.remaining())
        .map_err(|_| NoAnswer::Hung)?;
    if answer.is_err() && is_reused {
        // The server may have been restarted since.
        return query(local, sql);
    }
    let messages = answer.map_err(classify)?;
    session.keep(connection);
    Ok(messages
        .iter()
        .rev()
        .find_map(row_fields)
        .unwrap_or_default())
}

fn row_fields(message: &SimpleQueryMessage) -> Option<Vec<String>> {
    let SimpleQueryMessage::Row(row) = message else {
        return None;
    };
    let fields = (0..row.len()).map(|index| row.get(index).unwrap_or_default().into());
    Some(fields.collect())
}

pub fn row<const N: usize>(
    local: LocalNode,
    sql: &str,
) -> std::result::Result<[String; N], NoAnswer> {
    query(local, sql)?
        .try_into()
        .map_err(|_| NoAnswer::Other("the server gave an answer of the wrong shape".into()))
}

pub fn holds(local: LocalNode, condition: &str) -> Result<bool> {
    Ok(row(local, &format!("SELECT {condition}"))? == ["t"])
}

pub fn run(local: LocalNode, statements: &str) -> Result {
    query(local, statements)?;
    Ok(())
}

/// Runs statements that may take long. The server goes on with them when nobody waits any more.
pub fn run_detached(local: LocalNode, statements: &str) -> Result {
    let brief = local.cx.within(Duration::from_millis(200));
    match query(local.with_context(&brief), statements) {
        Ok(_) | Err(NoAnswer::Hung) => Ok(()),
        Err(no_answer) => Err(no_answer.into()),
    }
}
