//! What each action gave in each state, gathered from all cases.

use std::collections::BTreeMap;

use ocfkit_driver::{Call, Transcript};
use ocfkit_findings::{Level, MatrixCell};
use ocfkit_ocf::{Action, State};

/// The action with which an agent's answer to unknown ones is tried.
pub const INVENTED: &str = "no-such-action";

/// An action, and its heading.
pub type Row = (Action, String);
/// A cell that has caused a finding.
pub type Blame = ((Row, State), Level);

pub fn row(call: &Call) -> Option<Row> {
    let heading = match &call.action {
        Action::Demote => &call.label,
        Action::Other(name) if name == INVENTED => "an unknown action",
        Action::Other(_) | Action::MetaData => return None,
        action => action.name(),
    };
    Some((call.action.clone(), heading.into()))
}

pub fn build(transcripts: &[&Transcript], blamed: &[Blame]) -> Vec<MatrixCell> {
    let mut cells: BTreeMap<(Row, State), BTreeMap<String, &str>> = BTreeMap::new();
    for transcript in transcripts {
        let source = if transcript.maker.is_empty() {
            "the first life cycle"
        } else {
            transcript.maker
        };
        for (row, call) in transcript
            .calls()
            .filter_map(|(_, call)| Some((row(call).filter(|_| call.ordinary)?, call)))
        {
            cells
                .entry((row, call.state))
                .or_default()
                .entry(call.brief_result())
                .or_insert(source);
        }
    }
    let cell = |(place, results): ((Row, State), BTreeMap<String, &str>)| {
        let failed = blamed
            .iter()
            .filter(|(at, _)| *at == place)
            .map(|(_, level)| *level)
            .min();
        let origins: Vec<String> = results
            .iter()
            .map(|(result, source)| format!("{result} in {source}"))
            .collect();
        let explanation = (origins.len() > 1).then(|| origins.join(", and "));
        MatrixCell {
            action: place.0.1,
            state: place.1,
            results: results.into_keys().collect(),
            failed,
            explanation,
        }
    };
    cells.into_iter().map(cell).collect()
}
