//! Life as a standby: joining, following the primary, and standing for election.

use std::fs;
use std::path::PathBuf;
use std::sync::PoisonError;
use std::time::Duration;

use ocf_sdk::{Context, Error, Operation, Result, Scope, Score};

use crate::Postgres;
use crate::client::Silence;
use crate::configuration::quoted;
use crate::election::{Ballot, Verdict, elect};
use crate::history::{Point, Position, Record, attribute, parse_lsn};
use crate::primary::slot_name;

/// The same figures as PAF's, so that location constraints weigh as they did.
pub const PRIMARY_SCORE: u32 = 1001;
const STANDBY_SCORE: u32 = 1000;
/// A standby that turns clients away serves worse than one that has a little to catch up.
const CROWDED_SCORE: u32 = 950;
/// Less lag than one WAL segment is normal, and changes no score.
const NORMAL_LAG: u64 = 16 << 20;
/// It exists while this standby can be taken to have what the primary has, but for lag.
const FOLLOWING: &str = "following";
/// It exists once a monitor has found that the primary misses this standby.
const MISSED: &str = "missed";
const HAS_REPLAYED_ALL: &str = "NOT EXISTS (SELECT FROM pg_stat_wal_receiver)
    AND EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'startup' AND wait_event = \
                                'RecoveryRetrieveRetryInterval')";

/// Of a standby that is not streaming.
#[derive(Clone)]
pub enum Standing {
    /// There is no primary, and this node could be it.
    Fit(u32),
    Connecting,
    Unfit(String),
    /// A restart will rewind it.
    Diverged(String),
}

fn score_for_lag(lag: u64, limit: u64) -> Score {
    if limit > 0 && lag > limit {
        Score::Never
    } else {
        Score::Preference(STANDBY_SCORE - 10 * (lag / NORMAL_LAG + 1).ilog2())
    }
}

pub fn note(cx: &Context, name: &str) -> Result<PathBuf> {
    Ok(cx.state_dir()?.join(name))
}

impl Postgres {
    /// Monitors get no notify lists, so the nodes are noted whenever an action does.
    pub fn note_nodes(&self, cx: &Context) -> Result {
        let Some(nodes) = cx.transition().map(|transition| transition.allowed()).filter(|nodes| !nodes.is_empty())
        else {
            return Ok(());
        };
        Ok(fs::write(note(cx, "nodes")?, nodes.join(" "))?)
    }

    pub fn other_nodes(&self, cx: &Context) -> Vec<String> {
        let noted = note(cx, "nodes")
            .ok()
            .and_then(|path| fs::read_to_string(path).ok())
            .or_else(|| Some(cx.members().ok()?.join(" ")));
        noted.unwrap_or_default().split_whitespace().filter(|node| *node != cx.node()).map(String::from).collect()
    }

    pub fn follow(&self, cx: &Context, primary: &str) -> Result {
        // A published position must be final, and streaming will move it.
        cx.delete_attribute(Scope::Private(cx.node()), &attribute(cx, "position"))?;
        let connection = self.connection(cx, primary, true)?;
        let slot = self.administrators(cx, ["primary_slot_name"])?.concat().is_empty().then(|| slot_name(cx.node()));
        self.configure(&[("primary_conninfo", Some(connection.text())), ("primary_slot_name", slot)])?;
        self.reload()?;
        // A floating address arrives only after the notifications of a promotion.
        let is_early = connection.floats
            && cx.transition().is_some_and(|transition| !transition.nodes(Operation::Promote).is_empty());
        let streams = cx
            .within(Duration::from_secs(if is_early { 0 } else { 2 }))
            .wait_until("streaming", || Ok(self.take_snapshot(cx)?.lag.is_some()));
        streams.and_then(|()| self.note_streaming(cx)).or(Ok(()))
    }

    /// Pacemaker announces a promotion also when it has failed.
    pub fn follow_if_promoted(&self, cx: &Context, node: &str) -> Result {
        let is_primary = self.record(cx)?.is_some_and(|record| record.node == node);
        if is_primary { self.follow(cx, node) } else { Ok(()) }
    }

    /// Upkeep of a standby that is not streaming: it may have missed a notification.
    pub fn seek_primary(&self, cx: &Context) -> Result {
        match self.record(cx)? {
            Some(record) if record.node != cx.node() && self.followers(cx, &record)?.is_some() => {
                self.follow(cx, &record.node)
            }
            _ => Ok(()),
        }
    }

    /// Who streams from the recorded primary; `None` unless that is in its role now.
    pub fn followers(&self, cx: &Context, record: &Record) -> Result<Option<Vec<String>>> {
        let list = cx.attribute(Scope::Private(&record.node), &attribute(cx, "followers"))?;
        Ok(list.and_then(|list| {
            Some(
                list.strip_prefix(&format!("term={} nodes=", record.term))?
                    .split_terminator(',')
                    .map(String::from)
                    .collect(),
            )
        }))
    }

    pub fn position(&self, cx: &Context) -> Result<Position> {
        // Only the replication protocol tells a standby's timeline.
        let (host, port) = self.endpoint();
        let target = format!("host={} port={port} dbname=postgres replication=database", quoted(&host));
        let answer = self
            .program(cx, "psql")
            .args(["-XAtw", "--dbname", &target, "-c", "SELECT pg_last_wal_replay_lsn()", "-c", "IDENTIFY_SYSTEM"])
            .run()?;
        let read = || match answer.split(['\n', '|']).collect::<Vec<_>>()[..] {
            [lsn, system, timeline, ..] => Some(Position {
                system: system.parse().ok()?,
                point: Point { timeline: timeline.parse().ok()?, lsn: parse_lsn(lsn)? },
            }),
            _ => None,
        };
        read().ok_or_else(|| Error::attempt(format!("cannot read the server's position from {answer:?}")))
    }

    /// Stops streaming, waits until all the WAL at hand is replayed, and says where that is.
    pub fn rest(&self, cx: &Context) -> Result<Position> {
        self.configure(&[("primary_conninfo", Some(String::new()))])?;
        self.reload()?;
        let condition = format!("current_setting('primary_conninfo') = '' AND {HAS_REPLAYED_ALL}");
        // A server that was paused by limits that are too low shuts down then, which is better than a wait without end.
        let resume = "SELECT pg_wal_replay_resume() WHERE pg_is_wal_replay_paused()";
        cx.wait_until("the server to replay its WAL", || {
            Ok(self.row(cx, &format!("{resume}; SELECT {condition}"))? == ["t"])
        })?;
        self.position(cx)
    }

    pub fn stand_for_election(&self, cx: &Context) -> Result<(Position, Option<Record>)> {
        let (position, record) = (self.rest(cx)?, self.record(cx)?);
        self.publish_position(cx, record.as_ref().map_or(0, |record| record.term), position)?;
        Ok((position, record))
    }

    pub fn verdict(
        &self,
        cx: &Context,
        own: Position,
        record: Option<&Record>,
        peers: &[(String, Position)],
    ) -> Result<Verdict> {
        let nodes = cx.clone_facts().map_or(1, |clone| clone.max as usize);
        let mut ballot = Ballot {
            node: cx.node(),
            own,
            peers,
            nodes,
            record,
            was_following: note(cx, FOLLOWING)?.exists(),
            forced: false,
        };
        let verdict = elect(&ballot);
        ballot.forced = matches!(verdict, Verdict::Refuse { .. })
            && cx.attribute(Scope::Transient(cx.node()), &attribute(cx, "force"))?.is_some_and(|value| value == "true");
        Ok(if ballot.forced { elect(&ballot) } else { verdict })
    }

    pub fn positions_of(
        &self,
        cx: &Context,
        nodes: &[String],
        record: Option<&Record>,
    ) -> Result<Vec<(String, Position)>> {
        let term = record.map_or(0, |record| record.term);
        let all: Result<Vec<_>> = std::thread::scope(|scope| {
            let asking: Vec<_> = nodes
                .iter()
                .map(|node| {
                    scope.spawn(move || {
                        Ok(self.published_position(cx, node, term)?.map(|position| (node.clone(), position)))
                    })
                })
                .collect();
            asking
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        Ok(all?.into_iter().flatten().collect())
    }

    pub fn standing(&self, cx: &Context) -> Result<Standing> {
        let mut known = self.standing.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match known.clone() {
            Some(standing) => standing,
            None => known.insert(self.assess(cx)?).clone(),
        })
    }

    fn assess(&self, cx: &Context) -> Result<Standing> {
        let (record, own) = (self.record(cx)?, self.position(cx)?);
        let (following, missed) = (note(cx, FOLLOWING)?, note(cx, MISSED)?);
        if let Some(record) = record.as_ref().filter(|record| record.node != cx.node())
            && let Some(followers) = self.followers(cx, record)?
        {
            return Ok(if own.system != record.system {
                Standing::Unfit(format!("this node holds another database system than the primary {}", record.node))
            } else if self.has_diverged(record, own.point) {
                Standing::Diverged(format!("the standby has diverged from {} at {}", record.node, record.fork))
            } else if followers.iter().any(|node| node == cx.node())
                || !cx.is_recurring()
                || fs::File::create_new(missed).is_ok()
            {
                Standing::Connecting
            } else {
                let _ = fs::remove_file(following);
                Standing::Unfit(format!("the standby cannot replicate from {}; see the server's log", record.node))
            });
        }
        // Its peers may be waiting for this position. The election at promote decides, so a follower keeps its chance.
        let (own, record) = self.stand_for_election(cx)?;
        if following.exists() {
            return Ok(Standing::Fit(STANDBY_SCORE));
        }
        let peers = self.positions_of(cx, &self.other_nodes(cx), record.as_ref())?;
        Ok(match self.verdict(cx, own, record.as_ref(), &peers)? {
            Verdict::Promote { .. } if record.is_some_and(|record| record.node == cx.node()) => {
                Standing::Fit(PRIMARY_SCORE)
            }
            Verdict::Promote { .. } => Standing::Fit(STANDBY_SCORE),
            Verdict::CatchUp { .. } => Standing::Fit(STANDBY_SCORE - 10),
            Verdict::Refuse { reason } => Standing::Unfit(reason),
        })
    }

    fn note_streaming(&self, cx: &Context) -> Result {
        let _ = fs::remove_file(note(cx, MISSED)?);
        Ok(fs::write(note(cx, FOLLOWING)?, "")?)
    }

    pub fn forget_following(&self, cx: &Context) {
        let _ = note(cx, FOLLOWING).map(fs::remove_file);
    }

    pub fn standby_score(&self, cx: &Context) -> Result<Score> {
        let snapshot = match self.last_snapshot().map_or_else(|| self.take_snapshot(cx), Ok) {
            Err(Silence::NoConnectionsLeft) if note(cx, FOLLOWING)?.exists() => {
                return Ok(Score::Preference(CROWDED_SCORE));
            }
            // Its promotion would fail.
            Err(Silence::Denied(_)) => return Ok(Score::Never),
            answer => answer?,
        };
        if let Some(lag) = snapshot.lag {
            let score = score_for_lag(lag, self.maxlag);
            match score {
                Score::Never => self.forget_following(cx),
                _ => self.note_streaming(cx)?,
            }
            return Ok(score);
        }
        Ok(match self.standing(cx)? {
            Standing::Fit(score) => Score::Preference(score),
            Standing::Connecting if note(cx, FOLLOWING)?.exists() => Score::Unchanged,
            Standing::Connecting => Score::Never,
            Standing::Unfit(reason) | Standing::Diverged(reason) => {
                if !cx.is_recurring() {
                    cx.warn(format_args!("not fit for promotion: {reason}"));
                }
                Score::Never
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_follow_lag() {
        let scores = [0, 15 << 20, 16 << 20, 1 << 30, u64::MAX].map(|lag| score_for_lag(lag, 0));
        assert_eq!(scores, [1000, 1000, 990, 940, 600].map(Score::Preference));
        assert_eq!(score_for_lag(101, 100), Score::Never);
    }
}
