//! What the SDK's election needs: the position, and having the server follow or lead.

use std::time::Duration;

use ocf_sdk::{Context, Position, Replicated, Result, Source};

use crate::config::{NOBODY_HOST, NOBODY_PORT};
use crate::marker::Marker;
use crate::parameters::Redis;
use crate::server::Connection;

/// The server's default for how often an idle primary pings its replicas.
const DEFAULT_PING_PERIOD: Duration = Duration::from_secs(10);
/// How late a ping may be.
const PING_SLACK: Duration = Duration::from_secs(5);

impl Replicated for Redis {
    fn position(&self, cx: &Context) -> Result<Position> {
        let mut server = Connection::open(self, cx)?;
        self.update_position(cx, &mut server, None)
    }

    fn follow(&self, cx: &Context, source: Option<Source>) -> Result {
        match source {
            Some(source) => {
                let host = self.replication_host(source.node);
                let port = self.replication_port(&self.read_config()?)?;
                self.enter_generation(
                    cx,
                    &["REPLICAOF", &host, &port.to_string()],
                    source.generation,
                )?;
            }
            None => self.follow_nobody(cx)?,
        }
        Marker::IsPrimary.set(cx, false)
    }

    fn lead(&self, cx: &Context, generation: u32) -> Result {
        Marker::IsPrimary.set(cx, true)?;
        self.enter_generation(cx, &["REPLICAOF", "NO", "ONE"], generation)
    }

    fn is_receiving(&self, cx: &Context) -> Result<bool> {
        let info = self.info(cx)?;
        // The server takes a minute to give a dead link up. A copy that is so far behind must not
        // pass for a follower. The first test spares most monitors the reading of the
        // configuration.
        let is_silent = info.silence() > PING_SLACK && info.silence() > self.longest_silence();
        Ok(info.is_linked() && !is_silent)
    }
}

impl Redis {
    /// Sends the command that brings the data to a new generation.
    fn enter_generation(&self, cx: &Context, command: &[&str], generation: u32) -> Result {
        let mut server = Connection::open(self, cx)?;
        // The old replication id is noted first, since the server may drop it at any time after the
        // command.
        self.update_position(cx, &mut server, None)?;
        server.command(command)?;
        self.update_position(cx, &mut server, Some(generation))?;
        Ok(())
    }

    fn follow_nobody(&self, cx: &Context) -> Result {
        self.unblock(cx)?;
        let mut server = Connection::open(self, cx)?;
        // A position that cannot be noted must not keep a primary in its role.
        let _ = self.update_position(cx, &mut server, None);
        server.command(&["REPLICAOF", NOBODY_HOST, &NOBODY_PORT.to_string()])?;
        let _ = self.update_position(cx, &mut server, None);
        Ok(())
    }

    /// The longest that a replica hears nothing while its link works.
    fn longest_silence(&self) -> Duration {
        let config = self.read_config().unwrap_or_default();
        let seconds = config
            .number("repl-ping-replica-period")
            .or(config.number("repl-ping-slave-period"));
        let period = seconds.map_or(DEFAULT_PING_PERIOD, Duration::from_secs);
        period.saturating_add(PING_SLACK)
    }
}
