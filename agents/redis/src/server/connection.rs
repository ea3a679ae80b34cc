//! A connection on which the agent has logged in.

use ocf_sdk::Context;
use redis::RedisError;

use super::error::ServerError;
use super::info::Info;
use super::password;
use super::socket::Socket;
use crate::parameters::Redis;

pub struct Connection {
    socket: Socket,
}

impl Connection {
    pub fn open(redis: &Redis, cx: &Context) -> Result<Self, ServerError> {
        let timeout = cx.remaining() * 3 / 4;
        let mut connection = Self {
            socket: Socket::open(&redis.socket(), timeout)?,
        };
        let user = redis.username.as_deref().unwrap_or("default");
        let mut outcome = Ok(());
        for password in password::candidates(redis, cx) {
            outcome = connection.log_in(user, &password);
            if !matches!(outcome, Err(ServerError::Denied(_))) {
                break;
            }
        }
        outcome?;
        Ok(connection)
    }

    fn log_in(&mut self, user: &str, password: &[u8]) -> Result<(), ServerError> {
        self.socket
            .ask(redis::cmd("AUTH").arg(user).arg(password))?;
        Ok(())
    }

    pub fn command(&mut self, words: &[&str]) -> Result<(), ServerError> {
        self.socket.ask(redis::cmd(words[0]).arg(&words[1..]))?;
        Ok(())
    }

    pub fn info(&mut self) -> Result<Info, ServerError> {
        let sections = ["server", "persistence", "replication", "keyspace"];
        let answer = self.socket.ask(redis::cmd("INFO").arg(&sections))?;
        let text: Vec<u8> = redis::from_redis_value(answer).map_err(RedisError::from)?;
        Ok(Info::parse(&String::from_utf8_lossy(&text)))
    }

    fn is_blocked(&mut self) -> bool {
        matches!(self.command(&["PING"]), Err(ServerError::Blocked))
    }

    fn kill_script(&mut self, cx: &Context) -> Result<(), ServerError> {
        let is_killed = self.command(&["SCRIPT", "KILL"]).is_ok()
            || self.command(&["FUNCTION", "KILL"]).is_ok();
        if !is_killed {
            return Err(ServerError::Blocked);
        }
        // The script notices only at its next step.
        let _ = cx.wait_until("", || Ok(!self.is_blocked()));
        Ok(())
    }
}

/// Each of these opens a connection of its own.
impl Redis {
    pub fn info(&self, cx: &Context) -> Result<Info, ServerError> {
        Connection::open(self, cx)?.info()
    }

    pub fn send_command(&self, cx: &Context, words: &[&str]) -> Result<(), ServerError> {
        Connection::open(self, cx)?.command(words)
    }

    /// Ends a script that blocks the server, which works only while that has not written.
    pub fn unblock(&self, cx: &Context) -> Result<(), ServerError> {
        let mut server = Connection::open(self, cx)?;
        match server.command(&["PING"]) {
            Err(ServerError::Blocked) => server.kill_script(cx),
            // A server that cannot save, or that serves no stale data, refuses PING and still obeys
            // REPLICAOF.
            Ok(()) | Err(ServerError::Refused(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
