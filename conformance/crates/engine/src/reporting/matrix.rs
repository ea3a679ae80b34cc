//! What each action gave in each state, gathered from all cases.

use std::collections::BTreeMap;

use ocfkit_driver::Transcript;
use ocfkit_findings::{Level, MatrixCell};

use crate::outcome::CellPosition;

/// A cell that has caused a finding.
pub struct BlamedCell {
    pub position: CellPosition,
    pub level: Level,
}

/// Each distinct result in one cell, with the rule that first met it.
type Results = BTreeMap<String, &'static str>;

pub fn build(transcripts: &[&Transcript], blamed: &[BlamedCell]) -> Vec<MatrixCell> {
    let (doubted, trusted): (Vec<&Transcript>, _) = transcripts
        .iter()
        .partition(|transcript| transcript.is_doubted);
    // A trial that was repeated counts only for the cells that it alone has tried.
    let mut cells = gather_results(&doubted);
    cells.extend(gather_results(&trusted));
    cells
        .into_iter()
        .map(|(position, results)| build_cell(position, results, blamed))
        .collect()
}

fn gather_results(transcripts: &[&Transcript]) -> BTreeMap<CellPosition, Results> {
    let mut cells: BTreeMap<CellPosition, Results> = BTreeMap::new();
    for transcript in transcripts {
        let source = if transcript.made_by_rule.is_empty() {
            "the first life cycle"
        } else {
            transcript.made_by_rule
        };
        for (_, call) in transcript.calls() {
            if let Some(position) = CellPosition::from_call(call) {
                let results = cells.entry(position).or_default();
                results.entry(call.brief_result()).or_insert(source);
            }
        }
    }
    cells
}

fn build_cell(position: CellPosition, results: Results, blamed: &[BlamedCell]) -> MatrixCell {
    let gravest_level = blamed
        .iter()
        .filter(|cell| cell.position == position)
        .map(|cell| cell.level)
        .min();
    let origins: Vec<String> = results
        .iter()
        .map(|(result, source)| format!("{result} in {source}"))
        .collect();
    MatrixCell {
        action: position.heading,
        state: position.state,
        results: results.into_keys().collect(),
        failed: gravest_level,
        explanation: (origins.len() > 1).then(|| origins.join(", and ")),
    }
}
