//! What a monitor reports, and how fit a node is for promotion.

use ocf_sdk::election::{BEHIND_SCORE, PRIMARY_SCORE, REPLICA_SCORE};
use ocf_sdk::{Score, State};

use super::standby::{Facts, Status};
use crate::model::{Memo, Remains, Replay, Replica, Room, Server, Silence, Verdict};

/// A standby that turns clients away serves worse than one that has a little to catch up.
const CROWDED_SCORE: u32 = 950;
/// A node that commits never wait for is likely far away, and so the last choice.
const NEVER_SYNC_PENALTY: u32 = 100;
/// A node that is about to run out of room is worse than any that lags.
const CRAMPED_SCORE: u32 = 300;
/// A query's temporary files can fill a volume for a moment.
const FULL_FOR: u64 = 10 * super::SECOND;
/// Less lag than one WAL segment is normal, and changes no score.
const NORMAL_LAG: u64 = 16 << 20;
/// Each change of an attribute makes Pacemaker think again.
const SHOW_EVERY: u64 = 5 * super::SECOND;

/// What is known of a node that is not the primary.
pub struct Standing {
    pub status: Status,
    /// The outcome of an election now, if there is no primary.
    pub verdict: Option<Verdict>,
}

impl Silence {
    pub fn reason(&self) -> String {
        match self {
            Self::NoConnectionsLeft => "the server has no connections left".into(),
            Self::Denied(reason) => {
                format!("let system_user connect locally in pg_hba.conf: {reason}")
            }
            Self::Hung => "the server is hung: it does not answer".into(),
            Self::Other(reason) => reason.clone(),
        }
    }
}

/// The state of a server with no work going on for it. `may_write` is whether it is, or would become, a primary.
pub fn of_server(server: &Server, may_write: bool, is_probe: bool) -> State {
    let failed = |reason: &str| {
        if may_write {
            State::FailedPromoted(reason.into())
        } else {
            State::Failed(reason.into())
        }
    };
    match server {
        Server::Down(Remains::Processes) => {
            failed("the server has crashed, or lost its pid file, and left processes")
        }
        // Start copes with a crash, so a probe has nothing to clean up, and no reason to alarm the cluster.
        Server::Down(Remains::PidFile) if !is_probe => failed("the server has crashed"),
        Server::Down(_) => State::Stopped,
        Server::Suspended => failed("the server is hung: its postmaster is suspended"),
        Server::Stopping => failed("the server is shutting down"),
        Server::Recovering(_) => failed("the server is starting, or in crash recovery"),
        Server::Silent(silence @ (Silence::NoConnectionsLeft | Silence::Denied(_)))
            if may_write =>
        {
            State::DegradedPromoted(silence.reason())
        }
        Server::Silent(silence @ (Silence::NoConnectionsLeft | Silence::Denied(_))) => {
            State::Degraded(silence.reason())
        }
        Server::Silent(silence) => failed(&silence.reason()),
        Server::Standby(_) => State::Running,
        Server::Primary(_) => State::Promoted,
    }
}

/// The state of a node that is not the primary; `None` if its server's says all.
pub fn of_standby(facts: &Facts, standing: &Standing) -> Option<State> {
    Some(match (&standing.status, &facts.server) {
        (Status::Unseen, _) => return None,
        (Status::Failed(reason), _) => State::Failed(reason.clone()),
        (Status::Busy(reason) | Status::Unfit(reason) | Status::Beyond(reason), _) => {
            State::Degraded(reason.clone())
        }
        _ if !facts.room.is_writable() => State::Degraded(facts.room.complaint()?.into()),
        (
            _,
            Server::Standby(Replica {
                replay: Replay::Paused,
                ..
            }),
        ) => State::Degraded("replay is paused".into()),
        _ => refusal(&facts.memo, standing)
            .map_or(State::Running, |reason| State::Degraded(reason.into())),
    })
}

/// A follower keeps its chance until its peers have been asked, which only a promotion does.
fn refusal<'a>(memo: &Memo, standing: &'a Standing) -> Option<&'a str> {
    match &standing.verdict {
        Some(Verdict::Refuse(refusal)) if !(refusal.is_premature && memo.is_following) => {
            Some(&refusal.reason)
        }
        _ => None,
    }
}

pub fn score(facts: &Facts, standing: &Standing) -> Score {
    let Facts { policy, memo, .. } = facts;
    // Among nodes that have been apart, the one with the data must win.
    let has_equals = memo.is_following || matches!(standing.status, Status::Streaming(_));
    match fitness(facts, standing) {
        _ if !policy.may_promote(&policy.node) || !facts.room.is_writable() => Score::Never,
        Score::Preference(..=REPLICA_SCORE) if has_equals && facts.room == Room::Low => {
            Score::Preference(CRAMPED_SCORE)
        }
        Score::Preference(score @ ..=REPLICA_SCORE)
            if has_equals && !policy.may_acknowledge(&policy.node) =>
        {
            Score::Preference(score - NEVER_SYNC_PENALTY)
        }
        score => score,
    }
}

fn fitness(facts: &Facts, standing: &Standing) -> Score {
    let is_last_primary = facts
        .record()
        .is_some_and(|record| record.node == facts.policy.node);
    match (&standing.status, &standing.verdict) {
        (Status::Streaming(lag), _) => score_for_lag(*lag, facts.policy.max_lag),
        _ if refusal(&facts.memo, standing).is_some() => Score::Never,
        (_, Some(Verdict::Promote(_))) if is_last_primary => Score::Preference(PRIMARY_SCORE),
        (_, Some(Verdict::CatchUp { .. })) if !facts.memo.is_following => {
            Score::Preference(BEHIND_SCORE)
        }
        (_, Some(_)) => Score::Preference(REPLICA_SCORE),
        (Status::Connecting | Status::Settling, _) if facts.memo.is_following => Score::Unchanged,
        _ if facts.memo.is_following
            && matches!(facts.server, Server::Silent(Silence::NoConnectionsLeft)) =>
        {
            Score::Preference(CROWDED_SCORE)
        }
        _ => Score::Never,
    }
}

fn score_for_lag(lag: u64, limit: u64) -> Score {
    if limit > 0 && lag > limit {
        Score::Never
    } else {
        Score::Preference(REPLICA_SCORE - 10 * (lag / NORMAL_LAG + 1).ilog2())
    }
}

/// A primary that cannot write gives way, but only to a follower that could. Otherwise it still serves reads.
pub fn score_of_primary(
    room: Room,
    memo: &Memo,
    now: u64,
    followers_scores: impl FnOnce() -> Vec<u32>,
) -> Score {
    let is_lasting =
        room == Room::ReadOnly || memo.full_since.is_some_and(|since| now >= since + FULL_FOR);
    let has_successor = || {
        followers_scores()
            .into_iter()
            .any(|score| score != CRAMPED_SCORE)
    };
    if !room.is_writable() && is_lasting && has_successor() {
        Score::Never
    } else {
        Score::Preference(PRIMARY_SCORE)
    }
}

/// What needs attention on a node that does its work.
pub fn warning(memo: &Memo, room: Room) -> Option<String> {
    let shortage = room.complaint().filter(|_| room.is_writable());
    let all = [
        memo.proofreading.mistake.as_deref(),
        shortage,
        memo.archive.warning.as_deref(),
    ];
    let all: Vec<&str> = all.into_iter().flatten().collect();
    (!all.is_empty()).then(|| all.join("; "))
}

/// Whether the line that crm_mon shows should change now.
pub fn should_show(memo: &Memo, line: Option<&str>, now: u64) -> bool {
    match (&memo.shown, line) {
        (Some((shown, at)), Some(line)) => shown != line && now >= at + SHOW_EVERY,
        (shown, line) => shown.is_some() != line.is_some(),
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
