//! Talking to the server, through its socket.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use ocf_sdk::Context;
use redis::RedisError;

use crate::Redis;
use crate::agent::NOBODY;
use crate::history::Sight;
use crate::socket::Socket;

/// Why the server gives no answer.
#[derive(Debug)]
pub enum Trouble {
    /// A script or a function runs for long.
    Blocked,
    Crowded,
    Denied(String),
    Hung,
    /// It has answered with an error of another kind.
    Refused(String),
    Other(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked => f.write_str("a script blocks the server"),
            Self::Crowded => f.write_str("the server has no connections left"),
            Self::Denied(reason) => write!(
                f,
                "the server refuses the agent; see username and password: {reason}"
            ),
            Self::Hung => f.write_str("the server is hung: it does not answer"),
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
            _ => Self::Other(format!("cannot ask the server: {error}")),
        }
    }
}

pub struct Server(Socket);

pub struct Info(HashMap<String, String>);

impl Server {
    pub fn connect(redis: &Redis, cx: &Context) -> Result<Self, Trouble> {
        let patience = cx.remaining() * 3 / 4;
        let mut server = Self(Socket::open(&redis.socket(), patience)?);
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

    fn log_in(&mut self, user: &str, password: &[u8]) -> Result<(), Trouble> {
        self.0.ask(redis::cmd("AUTH").arg(user).arg(password))?;
        Ok(())
    }

    pub fn command(&mut self, words: &[&str]) -> Result<(), Trouble> {
        self.0.ask(redis::cmd(words[0]).arg(&words[1..]))?;
        Ok(())
    }

    pub fn info(&mut self) -> Result<Info, Trouble> {
        let sections = ["server", "persistence", "replication", "keyspace"];
        let answer = self.0.ask(redis::cmd("INFO").arg(&sections))?;
        let text: Vec<u8> = redis::from_redis_value(answer).map_err(RedisError::from)?;
        let pair = |line: &str| {
            line.split_once(':')
                .map(|(name, value)| (name.into(), value.into()))
        };
        Ok(Info(
            String::from_utf8_lossy(&text)
                .lines()
                .filter_map(pair)
                .collect(),
        ))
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
        let replicas =
            (0..self.number("connected_slaves")).map(|number| self.text(&format!("slave{number}")));
        let online = replicas.filter(|facts| facts.contains("state=online"));
        online
            .filter_map(|facts| {
                facts
                    .split(',')
                    .find_map(|fact| fact.strip_prefix("offset=")?.parse().ok())
            })
            .max()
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
            has_keys: self.0.keys().any(|name| {
                name.strip_prefix("db")
                    .is_some_and(|it| it.parse::<u32>().is_ok())
            }),
            has_begun_anew: !self.is_primary()
                && offset > 1
                && self.number("slave_repl_offset") <= 1,
            has_journal: self.number("aof_enabled") > 0,
            is_journal_whole: self.number("aof_rewrite_in_progress")
                + self.number("aof_rewrite_scheduled")
                == 0,
            journal_end: None,
        }
    }
}
