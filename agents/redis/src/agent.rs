//! The life cycle, and the three things that the election needs.

use std::time::Duration;

use ocf_sdk::{Agent, Context, Error, Position, Replicated, Result, Source, State};

use crate::host::PROTECTED;
use crate::marker::Marker;
use crate::server::{Info, Server, Trouble};
use crate::{Redis, handover};

/// No server listens on this port, so a replica of it keeps its data, takes no writes and receives nothing.
pub const NOBODY: (&str, u16) = ("127.0.0.1", 0);
const MAX_SOCKET_PATH: usize = 107;
/// The server's default for how often an idle primary pings its replicas, in seconds.
const PING_PERIOD: u64 = 10;
/// How late a ping may be.
const PING_SLACK: Duration = Duration::from_secs(5);

enum Health {
    Sound,
    Degraded(String),
    Failed(String),
}

impl Redis {
    pub fn info(&self, cx: &Context) -> std::result::Result<Info, Trouble> {
        Server::connect(self, cx)?.info()
    }

    fn health(&self, cx: &Context, info: &Info) -> Health {
        if info.is_loading() {
            return Health::Degraded("the server is loading its data".into());
        }
        if let Some(reason) = self.saving_trouble(info) {
            let hands_over = info.is_primary() && self.should_hand_over(cx, info);
            return if hands_over {
                Health::Failed(reason)
            } else {
                Health::Degraded(reason)
            };
        }
        let is_shut_out =
            info.is_trying_to_link() && self.configuration().is_ok_and(|it| self.is_protected(&it));
        if is_shut_out {
            Health::Degraded(PROTECTED.into())
        } else {
            Health::Sound
        }
    }

    fn has_been_blocked_too_long(&self, cx: &Context) -> Result<bool> {
        Ok(Marker::Blocked
            .age(cx)?
            .is_some_and(|age| age >= self.max_blocked))
    }

    /// The longest that a replica hears nothing while its link works.
    fn longest_silence(&self) -> Duration {
        let config = self.configuration().unwrap_or_default();
        let period = config
            .number("repl-ping-replica-period")
            .or(config.number("repl-ping-slave-period"));
        Duration::from_secs(period.unwrap_or(PING_PERIOD)).saturating_add(PING_SLACK)
    }

    /// The old history is located first, since the server may drop it at any time after the command.
    fn replicate(&self, cx: &Context, words: [&str; 2], generation: Option<u32>) -> Result {
        let mut server = Server::connect(self, cx)?;
        let located = self.locate(cx, &mut server, None);
        // A position that cannot be noted must not keep a primary in its role.
        if generation.is_some() {
            located?;
        }
        server.command(&["REPLICAOF", words[0], words[1]])?;
        match self.locate(cx, &mut server, generation) {
            Err(error) if generation.is_some() => Err(error),
            _ => Ok(()),
        }
    }

    /// Ends a script that blocks the server, which works only while that has not written.
    pub fn unblock(&self, cx: &Context) -> std::result::Result<(), Trouble> {
        let mut server = Server::connect(self, cx)?;
        match server.command(&["PING"]) {
            Err(Trouble::Blocked) => {
                server
                    .command(&["SCRIPT", "KILL"])
                    .or_else(|_| server.command(&["FUNCTION", "KILL"]))
                    .or(Err(Trouble::Blocked))?;
                // The script notices only at its next step.
                let _ = cx.wait_until("", || {
                    Ok(!matches!(server.command(&["PING"]), Err(Trouble::Blocked)))
                });
                Ok(())
            }
            // A server that cannot save, or that serves no stale data, refuses PING and still obeys REPLICAOF.
            Ok(()) | Err(Trouble::Refused(_)) => Ok(()),
            Err(trouble) => Err(trouble),
        }
    }
}

impl Agent for Redis {
    fn observe(&self, cx: &Context) -> Result<State> {
        let process = self.daemon(cx).observe()?;
        if process == State::Stopped {
            return Ok(process);
        }
        let answer = if let State::Failed(reason) = process {
            Err(Trouble::Other(reason))
        } else {
            self.info(cx)
        };
        let leads = answer
            .as_ref()
            .map_or(Marker::Leads.is_set(cx)?, Info::is_primary);
        let health = match answer {
            Ok(info) => self.health(cx, &info),
            Err(trouble @ Trouble::Blocked) if !self.has_been_blocked_too_long(cx)? => {
                Health::Degraded(trouble.to_string())
            }
            Err(trouble @ (Trouble::Denied(_) | Trouble::Crowded)) => {
                Health::Degraded(trouble.to_string())
            }
            Err(trouble) => Health::Failed(trouble.to_string()),
        };
        Ok(match (health, leads) {
            (Health::Sound, false) => State::Running,
            (Health::Sound, true) => State::Promoted,
            (Health::Degraded(reason), false) => State::Degraded(reason),
            (Health::Degraded(reason), true) => State::DegradedPromoted(reason),
            (Health::Failed(reason), false) => State::Failed(reason),
            (Health::Failed(reason), true) => State::FailedPromoted(reason),
        })
    }

    fn start(&self, cx: &Context) -> Result {
        Marker::Leads.set(cx, false)?;
        Marker::Blocked.set(cx, false)?;
        self.launch(cx)?;
        // Later a refusal only degrades it, so that changing a password causes no failover.
        let info = self.info(cx)?;
        handover::announce(cx, self.saving_trouble(&info).is_some())
            .unwrap_or_else(|error| cx.warn(error));
        Ok(())
    }

    fn stop(&self, cx: &Context) -> Result {
        self.shut_down(cx)?;
        self.tidy(cx);
        Ok(())
    }

    fn validate(&self) -> Result {
        let mistake = match () {
            () if !self.node_host.contains("{node}") => {
                "node_host must contain {node}, as in {node}.example.org"
            }
            () if self.username.is_some() && self.password.is_none() => "username needs password",
            () if self.socket_name.contains('/') => "socket_name is a name in rundir, not a path",
            () if self.socket().as_os_str().len() > MAX_SOCKET_PATH => {
                "rundir is too long to hold a socket"
            }
            () => return Ok(()),
        };
        Err(Error::everywhere(mistake))
    }

    fn check_host(&self, cx: &Context) -> Result {
        self.check(cx)
    }

    fn maintain(&self, cx: &Context) -> Result {
        let answer = Server::connect(self, cx).and_then(|mut server| Ok((server.info()?, server)));
        Marker::Blocked.set(cx, matches!(answer, Err(Trouble::Blocked)))?;
        // Observation has reported any trouble.
        let Ok((info, mut server)) = answer else {
            return Ok(());
        };
        Marker::Leads.set(cx, info.is_primary())?;
        handover::announce(cx, self.saving_trouble(&info).is_some())
            .unwrap_or_else(|error| cx.warn(error));
        self.trim_spare_log().unwrap_or_else(|error| cx.warn(error));
        if info.is_loading() {
            Ok(())
        } else {
            self.locate(cx, &mut server, None).map(drop)
        }
    }
}

impl Replicated for Redis {
    fn position(&self, cx: &Context) -> Result<Position> {
        self.locate(cx, &mut Server::connect(self, cx)?, None)
    }

    fn follow(&self, cx: &Context, source: Option<Source>) -> Result {
        let (host, port) = match source {
            Some(source) => (
                self.host_of(source.node),
                self.replication_port(&self.configuration()?)?,
            ),
            None => self.unblock(cx).map(|()| (NOBODY.0.into(), NOBODY.1))?,
        };
        self.replicate(
            cx,
            [&host, &port.to_string()],
            source.map(|source| source.generation),
        )?;
        Marker::Leads.set(cx, false)
    }

    fn lead(&self, cx: &Context, generation: u32) -> Result {
        Marker::Leads.set(cx, true)?;
        self.replicate(cx, ["NO", "ONE"], Some(generation))
    }

    fn is_receiving(&self, cx: &Context) -> Result<bool> {
        let info = self.info(cx)?;
        // The server takes a minute to give a dead link up. A copy that is so far behind must not pass for a follower.
        let is_silent = info.silence() > PING_SLACK && info.silence() > self.longest_silence();
        Ok(info.is_linked() && !is_silent)
    }
}
