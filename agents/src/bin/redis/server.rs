//! Talking to the server, through its socket.

use std::collections::HashMap;
use std::time::Duration;
use std::{fmt, io};

use ocf_sdk::Context;
use redis::{Client, Connection, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, RedisError};
use rustix::io::Errno;

use crate::Redis;
use crate::agent::NOBODY;
use crate::history::Sight;

/// Why the server gives no answer.
#[derive(Debug)]
pub enum Trouble {
    /// A script or a function runs for long.
    Blocked,
    Crowded,
    Denied(String),
    Hung,
    /// A signal to the agent ended the wait for the answer, which says nothing of the server.
    Interrupted,
    /// It has answered with an error of another kind.
    Refused(String),
    Other(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked => f.write_str("a script blocks the server"),
            Self::Crowded => f.write_str("the server has no connections left"),
            Self::Denied(reason) => write!(f, "the server refuses the agent; see username and password: {reason}"),
            Self::Hung => f.write_str("the server is hung: it does not answer"),
            Self::Interrupted => f.write_str("a signal interrupted the agent"),
            Self::Refused(reason) => write!(f, "the server answers: {reason}"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Trouble {}

impl From<RedisError> for Trouble {
    fn from(error: RedisError) -> Self {
        let detail = error.detail().unwrap_or_default();
        match error.code() {
            Some("BUSY") => Self::Blocked,
            Some("NOAUTH" | "NOPERM" | "WRONGPASS") => Self::Denied(detail.into()),
            _ if detail.starts_with("max number of clients") => Self::Crowded,
            Some(code) => Self::Refused(format!("{code} {detail}")),
            _ if error.is_timeout() => Self::Hung,
            _ if is_interruption(&error) => Self::Interrupted,
            _ => Self::Other(format!("cannot ask the server: {error}")),
        }
    }
}

/// The library does not give the cause away, other than in words.
fn is_interruption(error: &RedisError) -> bool {
    error.is_io_error() && error.to_string().contains(&io::Error::from(Errno::INTR).to_string())
}

pub struct Server(Connection);

pub struct Info(HashMap<String, String>);

impl Server {
    pub fn connect(redis: &Redis, cx: &Context) -> Result<Self, Trouble> {
        let patience = (cx.remaining() * 3 / 4).max(Duration::from_millis(1));
        let address = ConnectionAddr::Unix(redis.socket()).into_connection_info()?;
        let address = address.set_redis_settings(RedisConnectionInfo::default().set_skip_set_lib_name());
        let connection = Client::open(address)?.get_connection_with_timeout(patience)?;
        connection.set_read_timeout(Some(patience))?;
        let mut server = Self(connection);
        let user = redis.username.as_deref().unwrap_or("default");
        let mut outcome = Ok(());
        for password in redis.passwords(cx) {
            outcome = server.log_in(user, &password);
            if !matches!(outcome, Err(Trouble::Denied(_))) {
                break;
            }
        }
        outcome.map(|()| server)
    }

    /// The library's own log-in would hide the reason for a refusal.
    fn log_in(&mut self, user: &str, password: &[u8]) -> Result<(), Trouble> {
        redis::cmd("AUTH").arg(user).arg(password).exec(&mut self.0).or_else(|error| self.parting_word(error))
    }

    /// A server that has no room says so and hangs up, maybe before the command is sent.
    fn parting_word<T>(&mut self, error: RedisError) -> Result<T, Trouble> {
        let said = error.is_connection_dropped().then(|| self.0.recv_response().ok()?.extract_error().err());
        Err(said.flatten().unwrap_or(error).into())
    }

    pub fn command(&mut self, words: &[&str]) -> Result<(), Trouble> {
        redis::cmd(words[0]).arg(&words[1..]).exec(&mut self.0).or_else(|error| self.parting_word(error))
    }

    pub fn info(&mut self) -> Result<Info, Trouble> {
        let mut command = redis::cmd("INFO");
        let answer = command.arg(&["server", "persistence", "replication", "keyspace"]).query(&mut self.0);
        let text: Vec<u8> = answer.or_else(|error| self.parting_word(error))?;
        let pair = |line: &str| line.split_once(':').map(|(name, value)| (name.into(), value.into()));
        Ok(Info(String::from_utf8_lossy(&text).lines().filter_map(pair).collect()))
    }
}

impl Info {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> u64 {
        self.text(name).parse().unwrap_or(0)
    }

    pub fn is_primary(&self) -> bool {
        self.text("role") == "master"
    }

    pub fn is_linked(&self) -> bool {
        self.text("master_link_status") == "up"
    }

    /// Whether it has been told to follow a node, and does not receive from it.
    pub fn is_trying_to_link(&self) -> bool {
        self.number("master_port") != u64::from(NOBODY.1) && !self.is_linked()
    }

    /// For how long a linked replica has heard nothing from its primary.
    pub fn silence(&self) -> Duration {
        Duration::from_secs(self.number("master_last_io_seconds_ago"))
    }

    /// The highest offset that a replica has acknowledged.
    pub fn furthest_replica(&self) -> Option<u64> {
        let replicas = (0..self.number("connected_slaves")).map(|number| self.text(&format!("slave{number}")));
        let online = replicas.filter(|facts| facts.contains("state=online"));
        online.filter_map(|facts| facts.split(',').find_map(|fact| fact.strip_prefix("offset=")?.parse().ok())).max()
    }

    pub fn has_failed_to_save(&self) -> bool {
        self.text("rdb_last_bgsave_status") == "err" || self.text("aof_last_write_status") == "err"
    }

    pub fn is_loading(&self) -> bool {
        self.number("loading") + self.number("async_loading") > 0
    }

    /// The bytes that the offset includes, and that are not in the journal's file yet.
    pub fn journal_backlog(&self) -> u64 {
        self.number("aof_buffer_length")
    }

    pub fn sight(&self) -> Sight<'_> {
        let offset = self.number("master_repl_offset");
        Sight {
            run: self.text("run_id"),
            line: self.text("master_replid"),
            offset,
            is_current: self.is_primary() || self.is_linked(),
            has_keys: self.0.keys().any(|name| name.strip_prefix("db").is_some_and(|it| it.parse::<u32>().is_ok())),
            has_begun_anew: !self.is_primary() && offset > 1 && self.number("slave_repl_offset") <= 1,
            has_journal: self.number("aof_enabled") > 0,
            is_journal_whole: self.number("aof_rewrite_in_progress") + self.number("aof_rewrite_scheduled") == 0,
            journal_end: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_told_from_a_failure_of_the_server() {
        let trouble = |errno: Errno| Trouble::from(RedisError::from(io::Error::from(errno)));
        assert!(matches!(trouble(Errno::INTR), Trouble::Interrupted));
        assert!(matches!(trouble(Errno::CONNREFUSED), Trouble::Other(_)));
    }
}
