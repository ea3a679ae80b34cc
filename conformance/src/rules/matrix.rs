//! What each action gave in each state, gathered from all cases.

use std::collections::{BTreeMap, BTreeSet};

use super::life_cycle::unknown_action::INVENTED;
use crate::driver::{Call, Transcript};
use crate::finding::{Cell, Level};
use crate::ocf::State;

const ORDER: [&str; 14] = [
    "probe",
    "monitor",
    "start",
    "stop",
    "promote",
    "demote",
    "demote, stop announced",
    "notify",
    "validate-all",
    "reload",
    "reload-agent",
    "migrate_to",
    "migrate_from",
    "an unknown action",
];

pub fn row(call: &Call) -> String {
    match call.action.as_str() {
        "demote" => call.label.clone(),
        INVENTED => ORDER[13].into(),
        action => action.into(),
    }
}

pub fn build(transcripts: &[Transcript], blamed: &[((String, State), Level)]) -> Vec<Cell> {
    let mut cells: BTreeMap<(usize, State), BTreeSet<String>> = BTreeMap::new();
    for (_, call) in transcripts.iter().flat_map(Transcript::calls).filter(|(_, call)| call.ordinary) {
        let row = row(call);
        if let Some(place) = ORDER.iter().position(|known| *known == row) {
            cells.entry((place, call.state)).or_default().insert(call.brief_result());
        }
    }
    let cell = |((place, state), results): ((usize, State), BTreeSet<String>)| {
        let failed =
            blamed.iter().filter(|((row, at), _)| row == ORDER[place] && *at == state).map(|(_, level)| *level).min();
        Cell { action: ORDER[place].into(), state, results: results.into_iter().collect(), failed }
    };
    cells.into_iter().map(cell).collect()
}
