//! Choosing the step that fits the state of the server.

use super::facts::{StandbyDecision, StandbyFacts, StandbyStatus};
use super::planner::{COPY_REQUESTED, Planner};
use crate::model::{NoAnswer, RepairKind, ServerState};
use crate::time::SECOND;

/// For a server that has opened to take a connection.
const ACCEPT_PATIENCE: u64 = 5 * SECOND;
const SHUTDOWN_PATIENCE: u64 = 300 * SECOND;

pub fn decide(facts: &StandbyFacts) -> StandbyDecision {
    let mut planner = Planner::new(facts);
    planner.note_progress();
    let status = choose_step(&mut planner);
    StandbyDecision {
        actions: planner.actions,
        memo: planner.memo,
        status,
    }
}

fn choose_step(planner: &mut Planner) -> StandbyStatus {
    let facts = planner.facts;
    let is_joining = facts.memo.is_joining;
    if let Some(repair) = &facts.repair {
        return planner.while_repairing(repair);
    }
    match &facts.server {
        ServerState::Down(leftovers) => match &facts.data_directory {
            Some(data_directory) => planner.while_down(*leftovers, data_directory),
            None => StandbyStatus::Undetermined,
        },
        ServerState::Stopping if is_joining && planner.stalled_for < SHUTDOWN_PATIENCE => {
            StandbyStatus::Busy("the server is shutting down".into())
        }
        ServerState::Recovering(_) | ServerState::Standby(_) | ServerState::Unresponsive(_)
            if planner.copy_request().is_some() =>
        {
            planner.shut_down_for_repair(RepairKind::Copy, COPY_REQUESTED.into())
        }
        ServerState::Recovering(recovery) if is_joining => planner.while_recovering(recovery),
        ServerState::Unresponsive(NoAnswer::Other(reason)) if is_joining => {
            if planner.stalled_for < ACCEPT_PATIENCE {
                StandbyStatus::Busy("the server is starting".into())
            } else {
                StandbyStatus::Failed(format!(
                    "the server has started, but takes no connections: {reason}"
                ))
            }
        }
        ServerState::Standby(replica) => planner.while_open(replica),
        _ => StandbyStatus::Undetermined,
    }
}
