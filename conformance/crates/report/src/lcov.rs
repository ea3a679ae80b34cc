//! Line coverage in the tracefile format of LCOV, which genhtml and coverage services read.

use ocfkit_findings::Coverage;

use crate::Rendering;

pub fn render(rendering: &Rendering) -> String {
    rendering
        .report
        .subjects
        .iter()
        .filter_map(|subject| subject.agent.coverage.as_ref())
        .map(record)
        .collect()
}

fn record(coverage: &Coverage) -> String {
    let lines: String = coverage
        .visits
        .iter()
        .map(|(line, count)| format!("DA:{line},{count}\n"))
        .collect();
    let file = coverage.file.replace('\n', " ");
    let reached = coverage.reached();
    format!(
        "TN:\nSF:{file}\n{lines}LF:{}\nLH:{reached}\nend_of_record\n",
        coverage.lines
    )
}
