//! Observing, which changes nothing, and the upkeep after a recurring monitor.

use ocf_sdk::election::PRIMARY_SCORE;
use ocf_sdk::{Result, Score, State};

use super::promotion::vote;
use super::steps::{apply_decision, perform};
use super::{archive, primary, standby};
use crate::decide::primary::PrimaryView;
use crate::decide::standby::{StandbyFacts, StandbyStatus};
use crate::decide::{self, health, lineage};
use crate::model::{Action, Memo, Primary, ServerState, Timed, Verdict};
use crate::node::{ActionCall, Gather, Node, Purpose};

/// How often a monitor does the chores that are seldom needed.
const CHORES_EVERY: u64 = 120_000;

/// What one look at the node has shown.
pub struct Observation {
    pub state: State,
    pub score: Score,
    /// Why a standby that counts as running is no candidate.
    pub unfit_reason: Option<String>,
    server: ServerState,
    facts: Option<StandbyFacts>,
}

pub fn observe(node: &impl Gather, call: &ActionCall, server: ServerState) -> Observation {
    let memo = node.memo();
    let is_recurring = call.purpose == Purpose::Monitor;
    let is_probe = call.purpose == Purpose::Probe;
    let mut observation = Observation {
        state: health::server_state(&server, node.may_write(), is_probe),
        score: Score::Unchanged,
        unfit_reason: None,
        server,
        facts: None,
    };
    if memo.is_async_primary && call.purpose == Purpose::Stop && observation.state == State::Stopped
    {
        // Only a stop puts on record how far its commits go.
        observation.state = State::FailedPromoted("the server has gone".into());
    }
    let is_role_unverified = is_probe || (is_recurring && memo.term == 0);
    if is_role_unverified
        && let Some(reason) = illegitimate_primary_reason(node, &observation.server)
    {
        // With the score of a primary, Pacemaker might demote the real one instead.
        observation.state = State::FailedPromoted(reason);
        return observation;
    }
    let mut primary_score = Score::Preference(PRIMARY_SCORE);
    if let ServerState::Primary(server) = &observation.server
        && is_recurring
    {
        (observation.state, primary_score) = assess_primary(node, server, &memo);
    }
    if observation.state.is_promoted() && !memo.is_joining {
        observation.score = primary_score;
    } else if memo.is_joining || matches!(observation.state, State::Running | State::Degraded(_)) {
        observe_standby(node, call, &memo, &mut observation);
    }
    observation
}

/// The state and the score of a primary, for a recurring monitor.
fn assess_primary(node: &impl Gather, server: &Primary, memo: &Memo) -> (State, Score) {
    let view = PrimaryView {
        policy: &node.policy(),
        server,
        peers: &node.peers(),
        memo,
        now: node.now(),
    };
    let free_space = node.free_space();
    let complaint = free_space
        .write_error()
        .map(String::from)
        .or(view.complaint());
    let state = complaint.map_or(State::Promoted, State::DegradedPromoted);
    let followers_scores = || {
        view.followers()
            .iter()
            .filter_map(|follower| node.score(follower))
            .collect()
    };
    (
        state,
        health::primary_score(free_space, memo, view.now, followers_scores),
    )
}

/// Refines the observation of a node that is a standby, or on its way to being one.
fn observe_standby(
    node: &impl Gather,
    call: &ActionCall,
    memo: &Memo,
    observation: &mut Observation,
) {
    let facts = match call.purpose {
        Purpose::Stop => None,
        _ => standby::gather_facts(node, call, observation.server.clone(), None).ok(),
    };
    let Some(facts) = facts else {
        if memo.is_joining && !observation.server.is_open() {
            observation.state = State::Degraded("the server is yet to open".into());
        }
        return;
    };
    let status = decide::standby::decide(&facts).status;
    let verdict = match status {
        StandbyStatus::AtRest => trial_vote(node, call, &facts),
        _ => None,
    };
    let assessment = health::StandbyAssessment { status, verdict };
    // An open standby has done what a start asks for. The first monitor tells the rest.
    let is_good_enough = call.purpose != Purpose::Monitor
        && !memo.is_joining
        && matches!(observation.server, ServerState::Standby(_));
    match health::standby_state(&facts, &assessment) {
        Some(State::Degraded(reason) | State::Failed(reason)) if is_good_enough => {
            observation.unfit_reason = Some(reason);
        }
        Some(state) => observation.state = state,
        None => {}
    }
    observation.score = health::standby_score(&facts, &assessment);
    observation.facts = Some(facts);
}

/// How an election would end now. Trouble with the cluster's tools says nothing against the server.
fn trial_vote(node: &impl Gather, call: &ActionCall, facts: &StandbyFacts) -> Option<Verdict> {
    let reports = node.reports(&node.peers(), facts.term()).ok()?;
    vote(node, call, facts, &reports).ok()?
}

fn illegitimate_primary_reason(node: &impl Gather, server: &ServerState) -> Option<String> {
    let ServerState::Primary(_) = server else {
        return None;
    };
    let own_name = node.policy().node;
    let record = node
        .record()
        .ok()?
        .filter(|record| record.term > 0 && record.node != own_name)?;
    let position = node.position(server, false).ok()?;
    lineage::illegitimate_primary_reason(&record, &position, node.is_writable(&record.node))
}

/// Acts on an observation, and brings it up to date.
pub fn upkeep(node: &impl Node, call: &ActionCall, observation: &mut Observation) -> Result {
    let has_acted = match observation.facts.take() {
        Some(facts) => standby::maintain(node, call, facts),
        None => primary::upkeep(node, call, Some(observation.server.clone())).map(|()| false),
    };
    if !matches!(has_acted, Ok(false)) {
        // This monitor still reports the old state. If it has never been anything but degraded, a
        // new DC does not notice that it is cancelled, and a promotion waits until that times out.
        // So the score rises with the next.
        let is_barred = matches!(
            (&observation.state, &observation.score),
            (State::Degraded(_), Score::Never)
        );
        *observation = observe(node, call, node.server());
        // The last primary cannot wait, or a standby would take its role.
        if is_barred && observation.score != Score::Preference(PRIMARY_SCORE) {
            observation.score = Score::Never;
        }
    }
    let line = match &observation.state {
        State::Degraded(reason) | State::DegradedPromoted(reason) => Some(&**reason),
        _ => None,
    };
    // Each part runs even if an earlier one has failed, and the first error is returned.
    let mut outcome = show_status(node, line).and(has_acted.map(drop));
    if observation.server.is_open() {
        outcome = outcome.and(do_chores(node));
        outcome = outcome.and(archive::upkeep(node, &observation.server));
        outcome = outcome.and(update_warning(node));
    }
    outcome.and(note_flushed(node, &observation.server))
}

fn note_flushed(node: &impl Node, server: &ServerState) -> Result {
    let ServerState::Primary(primary) = server else {
        return Ok(());
    };
    perform(
        node,
        &[Action::NoteFlushed {
            term: node.memo().term,
            point: primary.point,
        }],
    )
}

/// Looks for what would spoil the next start or failover, and shows it.
fn update_warning(node: &impl Node) -> Result {
    let old = node.memo();
    let free_space = node.free_space();
    let mut new = old.clone();
    new.full_since = (!free_space.is_writable()).then(|| old.full_since.unwrap_or(node.now()));
    new.config_check = node
        .check_config(&old.config_check)
        .unwrap_or(new.config_check);
    new.warning = health::warning(&new, free_space);
    let news = (new.warning != old.warning).then(|| Action::ShowWarning(new.warning.clone()));
    apply_decision(node, &old, &new, news.as_slice())
}

/// A start does these too, but the agent and its parameters can change under a running server.
fn do_chores(node: &impl Node) -> Result {
    let old = node.memo();
    let now = node.now();
    if old.chores_done_at.is_some_and(|at| now < at + CHORES_EVERY) {
        return Ok(());
    }
    let new = Memo {
        chores_done_at: Some(now),
        ..old.clone()
    };
    apply_decision(
        node,
        &old,
        &new,
        &[Action::HandBackSettings, Action::NoteVolumes],
    )
}

/// Shows in crm_mon why a node is degraded. An exit reason stays as it first was, so it cannot show
/// progress.
fn show_status(node: &impl Node, line: Option<&str>) -> Result {
    let old = node.memo();
    let now = node.now();
    if !health::should_show(&old, line, now) {
        return Ok(());
    }
    let new = Memo {
        shown_status: line.map(|line| Timed::new(line.into(), now)),
        ..old.clone()
    };
    apply_decision(
        node,
        &old,
        &new,
        &[Action::ShowStatus(line.map(String::from))],
    )
}
