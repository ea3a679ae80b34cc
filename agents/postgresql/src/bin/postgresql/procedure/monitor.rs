//! Observing, which changes nothing, and the upkeep after a recurring monitor.

use ocf_sdk::election::PRIMARY_SCORE;
use ocf_sdk::{Result, Score, State};

use super::promotion::{reports, vote};
use super::{archive, carry_out, perform, primary, standby};
use crate::decide::health::{self, Standing};
use crate::decide::lineage;
use crate::decide::primary::View;
use crate::decide::standby::{Facts, Status, next};
use crate::model::{Action, Memo, Server};
use crate::node::{Call, Gather, Node, Purpose};

/// How often a monitor does the chores that are seldom needed.
const TIDY_EVERY: u64 = 120_000;

pub struct Observation {
    pub state: State,
    pub score: Score,
    /// Why a standby that counts as running is no candidate.
    pub doubt: Option<String>,
    server: Server,
    facts: Option<Facts>,
}

pub fn observe(node: &impl Gather, call: &Call, server: Server) -> Observation {
    let memo = node.memo();
    let is_recurring = call.purpose == Purpose::Monitor;
    let state = health::of_server(&server, node.may_write(), call.purpose == Purpose::Probe);
    let mut seen = Observation {
        state,
        score: Score::Unchanged,
        doubt: None,
        server,
        facts: None,
    };
    if memo.is_async_primary && call.purpose == Purpose::Stop && seen.state == State::Stopped {
        // Only a stop puts on record how far its commits go.
        seen.state = State::FailedPromoted("the server has gone".into());
    }
    let is_unknown = call.purpose == Purpose::Probe || (is_recurring && memo.term == 0);
    if let Some(reason) = is_unknown.then(|| usurpation(node, &seen.server)).flatten() {
        // With the score of a primary, Pacemaker might demote the real one instead.
        return Observation {
            state: State::FailedPromoted(reason),
            ..seen
        };
    }
    let mut primarys_score = Score::Preference(PRIMARY_SCORE);
    if let Server::Primary(server) = &seen.server
        && is_recurring
    {
        let view = View {
            policy: &node.policy(),
            server,
            peers: &node.peers(),
            memo: &memo,
            now: node.now(),
        };
        let room = node.room();
        let shortage = room
            .complaint()
            .filter(|_| !room.is_writable())
            .map(String::from);
        seen.state = shortage
            .or(view.complaint())
            .map_or(State::Promoted, State::DegradedPromoted);
        let scores = || {
            view.followers()
                .iter()
                .filter_map(|follower| node.score(follower))
                .collect()
        };
        primarys_score = health::score_of_primary(room, &memo, view.now, scores);
    }
    if seen.state.is_promoted() && !memo.is_joining {
        return Observation {
            score: primarys_score,
            ..seen
        };
    } else if !memo.is_joining && !matches!(seen.state, State::Running | State::Degraded(_)) {
        return seen;
    }
    let facts = (call.purpose != Purpose::Stop)
        .then(|| standby::survey(node, call, seen.server.clone(), None));
    let Some(Ok(facts)) = facts else {
        let is_early =
            memo.is_joining && !matches!(seen.server, Server::Standby(_) | Server::Primary(_));
        return if is_early {
            Observation {
                state: State::Degraded("the server is yet to open".into()),
                ..seen
            }
        } else {
            seen
        };
    };
    let status = next(&facts).status;
    // Trouble with the cluster's tools says nothing against the server.
    let hold_vote = || {
        vote(
            node,
            call,
            &facts,
            &reports(node, &facts, &node.peers()).ok()?,
        )
        .ok()?
    };
    let standing = Standing {
        verdict: (status == Status::AtRest).then(hold_vote).flatten(),
        status,
    };
    match health::of_standby(&facts, &standing) {
        // An open standby has done what a start asks for. The first monitor tells the rest.
        Some(State::Degraded(reason) | State::Failed(reason))
            if !is_recurring && !memo.is_joining && matches!(seen.server, Server::Standby(_)) =>
        {
            seen.doubt = Some(reason);
        }
        state => seen.state = state.unwrap_or(seen.state),
    }
    Observation {
        score: health::score(&facts, &standing),
        facts: Some(facts),
        ..seen
    }
}

fn usurpation(node: &impl Gather, server: &Server) -> Option<String> {
    let Server::Primary(_) = server else {
        return None;
    };
    let own_name = node.policy().node;
    let record = node
        .record()
        .ok()?
        .filter(|record| record.term > 0 && record.node != own_name)?;
    let place = node.place(server, false).ok()?;
    lineage::usurpation(&record, &place, node.is_writable(&record.node))
}

/// Acts on an observation, and brings it up to date.
pub fn upkeep(node: &impl Node, call: &Call, seen: &mut Observation) -> Result {
    let has_acted = match seen.facts.take() {
        Some(facts) => standby::maintain(node, call, facts),
        None => primary::tend(node, call, Some(seen.server.clone())).map(|()| false),
    };
    if !matches!(has_acted, Ok(false)) {
        // This monitor still reports the old state. If it has never been anything but degraded, a new DC does not notice
        // that it is cancelled, and a promotion waits until that times out. So the score rises with the next.
        let is_barred = matches!(
            (&seen.state, &seen.score),
            (State::Degraded(_), Score::Never)
        );
        *seen = observe(node, call, node.server());
        // The last primary cannot wait, or a standby would take its role.
        if is_barred && seen.score != Score::Preference(PRIMARY_SCORE) {
            seen.score = Score::Never;
        }
    }
    let line = match &seen.state {
        State::Degraded(reason) | State::DegradedPromoted(reason) => Some(&**reason),
        _ => None,
    };
    let shown = show(node, line);
    let is_open = matches!(seen.server, Server::Primary(_) | Server::Standby(_));
    let tidied = if is_open {
        tidy(node)
            .and(archive::upkeep(node, &seen.server))
            .and(look_ahead(node))
    } else {
        Ok(())
    };
    let noted = note_flushed(node, &seen.server);
    shown.and(has_acted.map(drop)).and(tidied).and(noted)
}

fn note_flushed(node: &impl Node, server: &Server) -> Result {
    let Server::Primary(primary) = server else {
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
fn look_ahead(node: &impl Node) -> Result {
    let old = node.memo();
    let room = node.room();
    let mut new = old.clone();
    new.full_since = (!room.is_writable()).then(|| old.full_since.unwrap_or(node.now()));
    new.proofreading = node
        .proofread(&old.proofreading)
        .unwrap_or(new.proofreading);
    new.warning = health::warning(&new, room);
    let news = (new.warning != old.warning).then(|| Action::ShowWarning(new.warning.clone()));
    carry_out(node, &old, &new, news.as_slice())
}

/// A start does these too, but the agent and its parameters can change under a running server.
fn tidy(node: &impl Node) -> Result {
    let old = node.memo();
    let now = node.now();
    if old.tidied_at.is_some_and(|at| now < at + TIDY_EVERY) {
        return Ok(());
    }
    let new = Memo {
        tidied_at: Some(now),
        ..old.clone()
    };
    carry_out(
        node,
        &old,
        &new,
        &[Action::HandBackSettings, Action::NoteVolumes],
    )
}

/// Shows in crm_mon why a node is degraded. An exit reason stays as it first was, so it cannot show progress.
fn show(node: &impl Node, line: Option<&str>) -> Result {
    let old = node.memo();
    let now = node.now();
    if !health::should_show(&old, line, now) {
        return Ok(());
    }
    let new = Memo {
        shown: line.map(|line| (line.into(), now)),
        ..old.clone()
    };
    carry_out(node, &old, &new, &[Action::Show(line.map(String::from))])
}
