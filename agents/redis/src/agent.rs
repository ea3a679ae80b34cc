//! The life cycle.

use std::time::Duration;

use ocf_sdk::{Agent, Context, Definition, Result, State};

use crate::marker::Marker;
use crate::parameters::Redis;
use crate::server::{Connection, ServerError};

pub fn definition() -> Definition<Redis> {
    let seconds = Duration::from_secs;
    Definition::promotable("redis")
        .version(env!("CARGO_PKG_VERSION"))
        .refresh_score_every(seconds(120))
        .monitor(0, seconds(5))
        .timeout("start", seconds(60))
        .timeout("stop", seconds(120))
        .timeout("promote", seconds(60))
        .timeout("demote", seconds(60))
        .timeout("notify", seconds(60))
}

impl Agent for Redis {
    fn observe(&self, cx: &Context) -> Result<State> {
        let answer = match self.daemon(cx).observe()? {
            State::Stopped => return Ok(State::Stopped),
            State::Failed(reason) => Err(ServerError::Other(reason)),
            _ => self.info(cx),
        };
        self.judge_state(cx, answer)
    }

    fn start(&self, cx: &Context) -> Result {
        Marker::IsPrimary.set(cx, false)?;
        Marker::Blocked.set(cx, false)?;
        self.launch(cx)?;
        // A refused password fails the start. Later it only degrades the server, so that changing
        // it causes no failover.
        let info = self.info(cx)?;
        self.announce_saving_state(cx, &info);
        Ok(())
    }

    fn stop(&self, cx: &Context) -> Result {
        self.shut_down(cx)?;
        self.remove_run_files(cx);
        Ok(())
    }

    fn validate(&self) -> Result {
        self.check_parameters()
    }

    fn check_host(&self, cx: &Context) -> Result {
        self.check_installation(cx)
    }

    fn maintain(&self, cx: &Context) -> Result {
        let answer = Connection::open(self, cx).and_then(|mut server| Ok((server.info()?, server)));
        Marker::Blocked.set(cx, matches!(answer, Err(ServerError::Blocked)))?;
        // Observation has reported any error.
        let Ok((info, mut server)) = answer else {
            return Ok(());
        };
        Marker::IsPrimary.set(cx, info.is_primary())?;
        self.announce_saving_state(cx, &info);
        if let Err(error) = self.trim_rundir_log() {
            cx.warn(error);
        }
        if !info.is_loading() {
            self.update_position(cx, &mut server, None)?;
        }
        Ok(())
    }
}
