//! The life cycle, and the three things that the election needs.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ocf_sdk::{Agent, Context, Error, Position, Replicated, Result, Source, State};

use crate::Redis;
use crate::server::{Info, Server, Trouble};

/// No server listens on this port, so a replica of it keeps its data, takes no writes and receives nothing.
pub const NOBODY: (&str, u16) = ("127.0.0.1", 0);
/// How long a start waits for the data to be loaded. A failover cannot begin meanwhile.
const LOADING: Duration = Duration::from_secs(5);
const LAST_WORDS: Duration = Duration::from_secs(1);
const MAX_SOCKET_PATH: usize = 107;

/// What a server that gives no answer cannot be asked.
fn marker(cx: &Context, name: &str) -> Result<PathBuf> {
    Ok(cx.state_dir()?.join(name))
}

fn mark(cx: &Context, name: &str, is_set: bool) -> Result {
    match (marker(cx, name)?, is_set) {
        (path, true) if !path.exists() => Ok(fs::write(path, "")?),
        (path, false) if path.exists() => Ok(fs::remove_file(path)?),
        _ => Ok(()),
    }
}

fn health(info: &Info) -> Option<String> {
    let has_failed = |status: &str| info.text(status) == "err";
    match () {
        () if info.is_loading() => Some("the server is loading its data".into()),
        () if has_failed("rdb_last_bgsave_status") || has_failed("aof_last_write_status") => {
            Some("the server cannot save its data; see its log".into())
        }
        () => None,
    }
}

impl Redis {
    fn info(&self, cx: &Context) -> std::result::Result<Info, Trouble> {
        Server::connect(self, cx)?.info()
    }

    fn has_been_blocked_too_long(&self, cx: &Context) -> Result<bool> {
        let since = marker(cx, "blocked")?.metadata().and_then(|facts| facts.modified());
        Ok(since.is_ok_and(|since| since.elapsed().is_ok_and(|time| time >= self.max_blocked)))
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
    fn unblock(&self, cx: &Context) -> std::result::Result<(), Trouble> {
        let mut server = Server::connect(self, cx)?;
        match server.command(&["PING"]) {
            Err(Trouble::Blocked) => {
                server
                    .command(&["SCRIPT", "KILL"])
                    .or_else(|_| server.command(&["FUNCTION", "KILL"]))
                    .or(Err(Trouble::Blocked))?;
                // The script notices only at its next step.
                let _ = cx.wait_until("", || Ok(!matches!(server.command(&["PING"]), Err(Trouble::Blocked))));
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
        let answer = if let State::Failed(reason) = process { Err(Trouble::Other(reason)) } else { self.info(cx) };
        let leads = answer.as_ref().map_or(marker(cx, "leads")?.exists(), Info::is_primary);
        let (complaint, has_failed) = match answer {
            Ok(info) => (health(&info), false),
            Err(trouble @ Trouble::Blocked) => (Some(trouble.to_string()), self.has_been_blocked_too_long(cx)?),
            Err(trouble @ (Trouble::Denied(_) | Trouble::Crowded)) => (Some(trouble.to_string()), false),
            Err(trouble) => (Some(trouble.to_string()), true),
        };
        Ok(match (complaint, has_failed, leads) {
            (None, _, false) => State::Running,
            (None, _, true) => State::Promoted,
            (Some(reason), false, false) => State::Degraded(reason),
            (Some(reason), false, true) => State::DegradedPromoted(reason),
            (Some(reason), true, false) => State::Failed(reason),
            (Some(reason), true, true) => State::FailedPromoted(reason),
        })
    }

    fn start(&self, cx: &Context) -> Result {
        ["leads", "blocked"].iter().try_for_each(|name| mark(cx, name, false))?;
        let (daemon, began) = (self.prepare(cx)?, Instant::now());
        let is_up = || match self.info(cx) {
            Ok(info) if info.is_loading() && began.elapsed() < LOADING => Err(Error::attempt("it is loading its data")),
            Ok(_) | Err(Trouble::Denied(_)) => Ok(()),
            Err(trouble) => Err(trouble.into()),
        };
        daemon.ready_when(is_up).start().map_err(|error| self.explain_failed_start(error))?;
        // Later a refusal only degrades it, so that changing a password causes no failover.
        self.info(cx).map(drop).map_err(Error::from)
    }

    fn stop(&self, cx: &Context) -> Result {
        let brief = cx.within(LAST_WORDS);
        if let Err(Trouble::Blocked) = self.unblock(&brief) {
            // It would not get round to a signal, and what the script has half done must not be saved.
            let _ = Server::connect(self, &brief).and_then(|mut server| server.command(&["SHUTDOWN", "NOSAVE"]));
        }
        let _ = self.follow(&brief, None);
        // While it writes its first journal after a full copy, it refuses to end, and forgets that it was asked.
        let _ = cx.within(cx.remaining() / 2).wait_until("", || {
            let is_writing = self.info(&cx.within(LAST_WORDS)).is_ok_and(|info| !info.sight().is_journal_whole);
            Ok(!is_writing || Server::connect(self, cx).and_then(|mut it| it.command(&["SHUTDOWN"])).is_ok())
        });
        self.daemon(cx).stop()?;
        self.tidy();
        Ok(())
    }

    fn validate(&self) -> Result {
        let mistake = match () {
            () if !self.node_host.contains("{node}") => "node_host must contain {node}, as in {node}.example.org",
            () if self.username.is_some() && self.password.is_none() => "username needs password",
            () if self.socket_name.contains('/') => "socket_name is a name in rundir, not a path",
            () if self.socket().as_os_str().len() > MAX_SOCKET_PATH => "rundir is too long to hold a socket",
            () => return Ok(()),
        };
        Err(Error::everywhere(mistake))
    }

    fn check_host(&self, cx: &Context) -> Result {
        self.check(cx)
    }

    fn maintain(&self, cx: &Context) -> Result {
        let answer = Server::connect(self, cx).and_then(|mut server| Ok((server.info()?, server)));
        mark(cx, "blocked", matches!(answer, Err(Trouble::Blocked)))?;
        // Observation has reported any trouble.
        let Ok((info, mut server)) = answer else { return Ok(()) };
        mark(cx, "leads", info.is_primary())?;
        if info.is_loading() { Ok(()) } else { self.locate(cx, &mut server, None).map(drop) }
    }
}

impl Replicated for Redis {
    fn position(&self, cx: &Context) -> Result<Position> {
        self.locate(cx, &mut Server::connect(self, cx)?, None)
    }

    fn follow(&self, cx: &Context, source: Option<Source>) -> Result {
        let (host, port) = match source {
            Some(source) => (self.host_of(source.node), self.replication_port(&self.configuration()?)?),
            None => self.unblock(cx).map(|()| (NOBODY.0.into(), NOBODY.1))?,
        };
        self.replicate(cx, [&host, &port.to_string()], source.map(|source| source.generation))?;
        mark(cx, "leads", false)
    }

    fn lead(&self, cx: &Context, generation: u32) -> Result {
        mark(cx, "leads", true)?;
        self.replicate(cx, ["NO", "ONE"], Some(generation))
    }

    fn is_receiving(&self, cx: &Context) -> Result<bool> {
        Ok(self.info(cx)?.is_linked())
    }
}
