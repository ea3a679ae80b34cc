//! Telling the server's states apart.

use std::sync::PoisonError;

use ocf_sdk::{Context, Error, Result, State};

use crate::Postgres;
use crate::client::Silence;
use crate::standby::Standing;

const SNAPSHOT: &str = "SELECT pg_is_in_recovery(),
    (SELECT greatest(latest_end_lsn - pg_last_wal_replay_lsn(), 0) FROM pg_stat_get_wal_receiver() WHERE status = \
                        'streaming'),
    (SELECT string_agg(application_name, ' ') FROM pg_stat_get_wal_senders() s JOIN pg_stat_get_activity(NULL) a USING \
                        (pid) WHERE s.state = 'streaming'),
    (SELECT string_agg(slot_name, ' ') FROM pg_get_replication_slots() WHERE wal_status IS DISTINCT FROM 'lost'),
    current_setting('synchronous_standby_names'),
    CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() END";

#[derive(Clone)]
pub struct Snapshot {
    pub in_recovery: bool,
    /// How many bytes a standby is behind, if it is streaming.
    pub lag: Option<u64>,
    /// The names of the standbys that stream from it.
    pub followers: Vec<String>,
    pub usable_slots: Vec<String>,
    pub synchronous_names: String,
    pub is_paused: bool,
}

impl Postgres {
    pub fn take_snapshot(&self, cx: &Context) -> std::result::Result<Snapshot, Silence> {
        let words = |text: &str| text.split_whitespace().map(String::from).collect();
        let answer = self.ask(cx, SNAPSHOT).and_then(|fields| match &fields[..] {
            [in_recovery, lag, followers, slots, names, paused] => Ok(Snapshot {
                in_recovery: in_recovery == "t",
                lag: lag.parse().ok(),
                followers: words(followers),
                usable_slots: words(slots),
                synchronous_names: names.clone(),
                is_paused: paused == "t",
            }),
            _ => Err(Silence::Other("the server gave no row".into())),
        });
        *self.snapshot.lock().unwrap_or_else(PoisonError::into_inner) = answer.as_ref().ok().cloned();
        answer
    }

    pub fn last_snapshot(&self) -> Option<Snapshot> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn condition(&self, cx: &Context) -> Result<State> {
        // Without the signal file, the server is writable or would become so.
        let is_primary = !self.has_standby_signal();
        let failed =
            |reason: String| Ok(if is_primary { State::FailedPromoted(reason) } else { State::Failed(reason) });
        let degraded =
            |reason: String| Ok(if is_primary { State::DegradedPromoted(reason) } else { State::Degraded(reason) });
        let patience = cx.within(cx.remaining() * 3 / 4);
        let mut answer = Err(Silence::Hung);
        // A server that restarts its backends after one has crashed is usually back within moments.
        let _ = patience.wait_until("an answer", || {
            let Some(postmaster) =
                self.postmaster().filter(|postmaster| !postmaster.is_suspended && postmaster.status != "stopping")
            else {
                return Ok(true);
            };
            answer = self.take_snapshot(&patience);
            Ok(!matches!(answer, Err(Silence::Other(_))) || !cx.is_recurring() || postmaster.status != "ready")
        });
        match (self.postmaster(), answer) {
            (None, _) if !self.processes().is_empty() => {
                failed("the server has crashed, or lost its pid file, and left processes".into())
            }
            // Start copes with a crash, so a probe has nothing to clean up, and no reason to alarm the cluster.
            (None, _) if self.pid_file().exists() && !cx.is_probe() => failed("the server has crashed".into()),
            (None, _) => Ok(State::Stopped),
            (Some(postmaster), _) if postmaster.is_suspended => {
                failed("the server is hung: its postmaster is suspended".into())
            }
            (Some(postmaster), _) if postmaster.status == "stopping" => failed("the server is shutting down".into()),
            (Some(_), Ok(snapshot)) if !snapshot.in_recovery => Ok(State::Promoted),
            (Some(_), Ok(snapshot)) if snapshot.is_paused && cx.is_recurring() => match self
                .running_shortfalls(cx)
                .unwrap_or_default()
            {
                lacking if lacking.is_empty() => degraded("replay is paused".into()),
                lacking => failed(format!("the standby needs a restart, since the primary has {}", lacking.join(", "))),
            },
            (Some(_), Ok(snapshot)) if snapshot.lag.is_some() || !cx.is_recurring() => Ok(State::Running),
            (Some(_), Ok(_)) => match self.standing(&cx.within(cx.remaining() / 2)) {
                Ok(Standing::Diverged(reason)) => failed(reason),
                Ok(Standing::Unfit(reason)) => degraded(reason),
                // Trouble with the cluster's tools says nothing against the server.
                Ok(Standing::Fit(_) | Standing::Connecting) | Err(_) => Ok(State::Running),
            },
            (Some(_), Err(silence @ (Silence::NoConnectionsLeft | Silence::Denied(_)))) => {
                degraded(Error::from(silence).to_string())
            }
            (Some(postmaster), Err(Silence::Other(reason))) => {
                match self.control(cx).map(|control| control.state).as_deref() {
                    Ok("in crash recovery") => failed("the server is in crash recovery".into()),
                    _ if postmaster.status == "starting" => failed("the server is starting".into()),
                    _ => failed(reason),
                }
            }
            (Some(_), Err(silence)) => failed(Error::from(silence).to_string()),
        }
    }
}
