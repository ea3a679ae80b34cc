//! What a monitor reports, and how fit a node is for promotion.

use ocf_sdk::election::{BEHIND_SCORE, PRIMARY_SCORE, REPLICA_SCORE};
use ocf_sdk::{Score, State};

use super::standby::{StandbyFacts, StandbyStatus};
use crate::model::{FreeSpace, Leftovers, Memo, NoAnswer, Replay, ServerState, Verdict};
use crate::seeded::is_seeded;
use crate::time::SECOND;

/// A standby that turns clients away serves worse than one that has a little to catch up.
const NO_CONNECTIONS_SCORE: u32 = 950;
/// A node that commits never wait for is likely far away, and so the last choice.
const NEVER_SYNC_PENALTY: u32 = 100;
/// A node that is about to run out of room is worse than any that lags.
const LOW_SPACE_SCORE: u32 = 300;
/// A query's temporary files can fill a volume for a moment.
const FULL_FOR: u64 = 10 * SECOND;
/// Less lag than one WAL segment is normal, and changes no score.
const NORMAL_LAG: u64 = 16 << 20;
/// Each change of an attribute makes Pacemaker run its scheduler.
const SHOW_EVERY: u64 = 5 * SECOND;

/// What is known of a node that is not the primary.
pub struct StandbyAssessment {
    pub status: StandbyStatus,
    /// The outcome of an election now, if there is no primary.
    pub verdict: Option<Verdict>,
}

/// The state of a server with no work going on for it. `may_write` is whether it is, or would
/// become, a primary.
pub fn server_state(server: &ServerState, may_write: bool, is_probe: bool) -> State {
    let failed = |reason: &str| {
        if may_write {
            State::FailedPromoted(reason.into())
        } else {
            State::Failed(reason.into())
        }
    };
    match server {
        ServerState::Down(Leftovers::Processes) => {
            failed("the server has crashed, or lost its pid file, and left processes")
        }
        // Start copes with a crash, so a probe has nothing to clean up, and no reason to alarm the
        // cluster.
        ServerState::Down(Leftovers::PidFile) if !is_probe => failed("the server has crashed"),
        ServerState::Down(_) => State::Stopped,
        ServerState::Suspended => failed("the server is hung: its postmaster is suspended"),
        ServerState::Stopping => failed("the server is shutting down"),
        ServerState::Recovering(_) => failed("the server is starting, or in crash recovery"),
        ServerState::Unresponsive(
            no_answer @ (NoAnswer::NoConnectionsLeft | NoAnswer::Denied(_)),
        ) if may_write => State::DegradedPromoted(no_answer.reason()),
        ServerState::Unresponsive(
            no_answer @ (NoAnswer::NoConnectionsLeft | NoAnswer::Denied(_)),
        ) => State::Degraded(no_answer.reason()),
        ServerState::Unresponsive(no_answer) => failed(&no_answer.reason()),
        ServerState::Standby(_) => State::Running,
        ServerState::Primary(_) => State::Promoted,
    }
}

/// The state of a node that is not the primary; `None` if there is nothing to add to
/// [`server_state`].
pub fn standby_state(facts: &StandbyFacts, assessment: &StandbyAssessment) -> Option<State> {
    match &assessment.status {
        StandbyStatus::Undetermined => return None,
        StandbyStatus::Failed(reason) => return Some(State::Failed(reason.clone())),
        StandbyStatus::Busy(reason)
        | StandbyStatus::Unfit(reason)
        | StandbyStatus::BeyondRepair(reason) => {
            return Some(State::Degraded(reason.clone()));
        }
        _ => {}
    }
    let is_paused =
        matches!(&facts.server, ServerState::Standby(replica) if replica.replay == Replay::Paused);
    let complaint = facts
        .free_space
        .write_error()
        .or(is_paused.then_some("replay is paused"))
        .or(refusal(&facts.memo, assessment));
    Some(complaint.map_or(State::Running, |reason| State::Degraded(reason.into())))
}

/// A follower keeps its chance until its peers have been asked, which only a promotion does.
fn refusal<'a>(memo: &Memo, assessment: &'a StandbyAssessment) -> Option<&'a str> {
    match &assessment.verdict {
        Some(Verdict::Refuse(refusal)) if !(refusal.is_premature && memo.is_following) => {
            Some(&refusal.reason)
        }
        _ => None,
    }
}

pub fn standby_score(facts: &StandbyFacts, assessment: &StandbyAssessment) -> Score {
    let StandbyFacts { policy, memo, .. } = facts;
    // Among nodes that have been apart, the one with the data must win.
    let has_equals = memo.is_following || matches!(assessment.status, StandbyStatus::Streaming(_));
    match replication_score(facts, assessment) {
        _ if !policy.may_promote(&policy.node) || !facts.free_space.is_writable() => Score::Never,
        Score::Preference(..=REPLICA_SCORE) if has_equals && facts.free_space == FreeSpace::Low => {
            Score::Preference(LOW_SPACE_SCORE)
        }
        Score::Preference(score @ ..=REPLICA_SCORE)
            if has_equals && !policy.may_acknowledge(&policy.node) =>
        {
            Score::Preference(score - NEVER_SYNC_PENALTY)
        }
        score => score,
    }
}

fn replication_score(facts: &StandbyFacts, assessment: &StandbyAssessment) -> Score {
    let is_last_primary = facts
        .record()
        .is_some_and(|record| record.node == facts.policy.node);
    match (&assessment.status, &assessment.verdict) {
        (StandbyStatus::Streaming(lag), _) => score_for_lag(*lag, facts.policy.max_lag),
        _ if refusal(&facts.memo, assessment).is_some() => Score::Never,
        (_, Some(Verdict::Promote(_))) if is_last_primary => Score::Preference(PRIMARY_SCORE),
        (_, Some(Verdict::CatchUp { .. })) if !facts.memo.is_following => {
            Score::Preference(BEHIND_SCORE)
        }
        (_, Some(_)) => Score::Preference(REPLICA_SCORE),
        (StandbyStatus::Connecting | StandbyStatus::Settling, _) if facts.memo.is_following => {
            Score::Unchanged
        }
        _ if facts.memo.is_following && facts.server.is_out_of_connections() => {
            Score::Preference(NO_CONNECTIONS_SCORE)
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

/// A primary that cannot write gives way, but only to a follower that could. Otherwise it still
/// serves reads.
pub fn primary_score(
    free_space: FreeSpace,
    memo: &Memo,
    now: u64,
    followers_scores: impl FnOnce() -> Vec<u32>,
) -> Score {
    let is_lasting = free_space == FreeSpace::ReadOnly
        || memo.full_since.is_some_and(|since| now >= since + FULL_FOR);
    let has_successor = || {
        followers_scores()
            .into_iter()
            .any(|score| score != LOW_SPACE_SCORE)
    };
    if !free_space.is_writable()
        && is_lasting
        && !is_seeded("full-primary-stays")
        && has_successor()
    {
        Score::Never
    } else {
        Score::Preference(PRIMARY_SCORE)
    }
}

/// What needs attention on a node that does its work.
pub fn warning(memo: &Memo, free_space: FreeSpace) -> Option<String> {
    let shortage = free_space.complaint().filter(|_| free_space.is_writable());
    let warnings = [
        memo.config_check.mistake.as_deref(),
        shortage,
        memo.archive.warning.as_deref(),
    ];
    let warnings: Vec<&str> = warnings.into_iter().flatten().collect();
    (!warnings.is_empty()).then(|| warnings.join("; "))
}

/// Whether the line that crm_mon shows should change now.
pub fn should_show(memo: &Memo, line: Option<&str>, now: u64) -> bool {
    match (&memo.shown_status, line) {
        (Some(shown), Some(line)) => shown.value != line && now >= shown.at + SHOW_EVERY,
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
