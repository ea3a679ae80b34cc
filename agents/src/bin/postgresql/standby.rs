//! Life as a standby: joining, following the primary, and standing for election.

use std::fs;
use std::path::PathBuf;
use std::sync::PoisonError;
use std::time::Duration;

use ocf_sdk::{Context, Error, Result, Scope, Score};

use crate::Postgres;
use crate::client::literal;
use crate::configuration::{DISPLACED, quoted};
use crate::election::{Ballot, Verdict, elect};
use crate::history::{Point, Position, Record, attribute, parse_lsn};
use crate::primary::slot_name;

/// The same figures as PAF's, so that location constraints weigh as they did.
pub const PRIMARY_SCORE: u32 = 1001;
const STANDBY_SCORE: u32 = 1000;
/// Less lag than one WAL segment is normal, and changes no score.
const NORMAL_LAG: u64 = 16 << 20;
/// It exists while this standby can be taken to have what the primary has, but for lag.
const FOLLOWING: &str = "following";
/// It exists once a monitor has found that the primary misses this standby.
const MISSED: &str = "missed";
const HAS_REPLAYED_ALL: &str = "NOT EXISTS (SELECT FROM pg_stat_wal_receiver)
    AND EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'startup' AND wait_event = 'RecoveryRetrieveRetryInterval')";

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

    /// Start: brings the data into the cluster's history, and the server up as a standby.
    pub fn join(&self, cx: &Context) -> Result {
        self.note_nodes(cx)?;
        let _ = fs::remove_file(note(cx, FOLLOWING)?);
        self.provide_data(cx)?;
        let mut record = self.record(cx).inspect_err(|error| cx.warn(error)).ok();
        if let Some(None) = record {
            // As with PAF, the first primary is the one that was last shut down cleanly as a primary.
            let control = self.control(cx)?;
            if control.state == "shut down" {
                let Position { system, point } = control.position;
                let first = Record {
                    term: 0,
                    node: cx.node().into(),
                    system,
                    timeline: point.timeline,
                    fork: point,
                    floor: point,
                    closed: false,
                    witnesses: None,
                };
                self.write_record(cx, &first)?;
                record = Some(Some(first));
            }
        }
        let record = record.flatten();
        let listed = cx.transition().map(|transition| transition.promoted().first().map(|&node| node.to_owned()));
        let primary = listed.unwrap_or_else(|| {
            record
                .as_ref()
                .filter(|record| self.followers(cx, record).is_ok_and(|list| list.is_some()))
                .map(|record| record.node.clone())
        });
        let primary = primary.filter(|node| node != cx.node());
        // A directory that was rewound, but has not yet replayed its way to consistency, cannot start alone.
        if let Some(primary) = primary.as_deref().filter(|_| self.data().join("backup_label").exists()) {
            self.launch(cx, &self.connection(cx, primary, false)?.0)?;
            return self.settle_in(cx, Some(primary));
        }
        let launched = self.launch(cx, "").and_then(|()| self.rest(cx));
        if let (Some(primary), Some(record)) = (&primary, &record) {
            // A server that has gone past the fork may refuse even to start. pg_rewind has the last word.
            let is_suspect = |own: &Position| {
                own.system == record.system
                    && own.point.timeline < record.timeline
                    && (record.excludes(own.point) || own.point.timeline < record.fork.timeline)
            };
            if launched.as_ref().map_or_else(|error| error.to_string().contains("requested timeline"), is_suspect) {
                let source = self.connection(cx, primary, true)?.0;
                self.shut_down(cx)?;
                self.rewind(cx, &source)?;
                // After a rewind the server is consistent only once it has the primary's WAL.
                self.launch(cx, &source)?;
                return self.settle_in(cx, Some(primary));
            }
        }
        launched?;
        self.settle_in(cx, primary.as_deref())
    }

    /// Tidies up what the server kept from its time as a primary, and has it follow the present one.
    pub fn settle_in(&self, cx: &Context, primary: Option<&str>) -> Result {
        self.ask(cx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name LIKE 'ocfkit\\_%' AND NOT active")?;
        let defaults = [
            ("max_slot_wal_keep_size", format!("{}MB", self.wal_retention)),
            ("wal_keep_size", format!("{}MB", self.wal_retention / 8)),
            ("wal_retrieve_retry_interval", "1s".into()),
        ];
        let theirs = self.administrators(cx, defaults.each_ref().map(|(name, _)| *name))?;
        self.configure(
            &defaults
                .into_iter()
                .zip(theirs)
                .map(|((name, value), theirs)| (name, theirs.is_empty().then_some(value)))
                .collect::<Vec<_>>(),
        )?;
        primary.map_or_else(|| self.reload(), |primary| self.follow(cx, primary))
    }

    /// What the administrator's files say about settings that the agent may have displaced.
    fn administrators<const N: usize>(&self, cx: &Context, names: [&str; N]) -> Result<[String; N]> {
        let is_ours = |name: &str| {
            format!(
                "sourcefile LIKE '%/postgresql.auto.conf' AND EXISTS (SELECT FROM files WHERE name = 'ocfkit.managed' AND {name} = ANY(string_to_array(setting, ',')))"
            )
        };
        let value = |name: &str| {
            let (name, displaced) = (literal(name), literal(&format!("{DISPLACED}{name}")));
            format!(
                "(SELECT setting FROM files WHERE name = {displaced} OR (name = {name} AND NOT ({})) ORDER BY seqno DESC LIMIT 1)",
                is_ours(&name)
            )
        };
        self.row(cx, &format!("WITH files AS (SELECT * FROM pg_file_settings) SELECT {}", names.map(value).join(", ")))
    }

    /// A connection string for a node, and whether it is the administrator's own, which names a floating address.
    pub fn connection(&self, cx: &Context, node: &str, is_primary: bool) -> Result<(String, bool)> {
        let theirs = match self.postmaster() {
            Some(_) => self.administrators(cx, ["primary_conninfo"])?.concat(),
            None => self.setting(cx, "primary_conninfo").unwrap_or_default(),
        };
        let names_node = |other: &String| {
            theirs.split(' ').any(|word| {
                word.strip_prefix("host=")
                    .is_some_and(|host| host.trim_matches('\'') == self.node_host.replace("{node}", other))
            })
        };
        let floats = !theirs.is_empty() && !self.other_nodes(cx).iter().chain([&cx.node().to_owned()]).any(names_node);
        if floats && is_primary {
            return Ok((theirs, true));
        }
        // Of two values for one key, the later counts. A URI cannot be extended in this way.
        let mut text = format!(
            "user={} connect_timeout=5 {}",
            quoted(&self.system_user),
            if theirs.contains("://") { "" } else { &theirs }
        );
        text.extend(self.replication_user.iter().map(|user| format!(" user={}", quoted(user))));
        if let Some(password) = &self.replication_password {
            let path = self.prepare_keep_dir()?.join("pgpass");
            self.write_owned(
                &path,
                format!("*:*:*:*:{}\n", password.expose().replace('\\', r"\\").replace(':', r"\:")).as_bytes(),
            )?;
            text += &format!(" passfile={}", quoted(&path.to_string_lossy()));
        }
        Ok((
            format!(
                "{text} host={} hostaddr='' port={} application_name={}",
                quoted(&self.node_host.replace("{node}", node)),
                self.endpoint().1,
                quoted(cx.node())
            ),
            false,
        ))
    }

    fn follow(&self, cx: &Context, primary: &str) -> Result {
        let (connection, floats) = self.connection(cx, primary, true)?;
        let slot = self.administrators(cx, ["primary_slot_name"])?.concat().is_empty().then(|| slot_name(cx.node()));
        self.configure(&[("primary_conninfo", (!floats).then_some(connection)), ("primary_slot_name", slot)])?;
        self.reload()?;
        // A floating address arrives only after the notifications of a promotion.
        let patience = if floats
            && cx.transition().is_some_and(|transition| !transition.nodes(ocf_sdk::Operation::Promote).is_empty())
        {
            0
        } else {
            2
        };
        let streams = cx
            .within(Duration::from_secs(patience))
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
        cx.wait_until("the server to replay its WAL", || self.holds(cx, &condition))?;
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
            } else if record.excludes(own.point) {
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
        // With no primary around, the election at promote decides; until then a follower keeps its chance.
        if following.exists() {
            return Ok(Standing::Fit(STANDBY_SCORE));
        }
        let (own, record) = self.stand_for_election(cx)?;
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
        let snapshot = self.last_snapshot().map_or_else(|| self.take_snapshot(cx), Ok)?;
        if let Some(lag) = snapshot.lag {
            let score = score_for_lag(lag, self.maxlag);
            return if score == Score::Never { Ok(self.forget_following(cx)) } else { self.note_streaming(cx) }
                .map(|()| score);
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
