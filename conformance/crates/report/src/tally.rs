//! Counts results by their outcome.

use ocfkit_findings::{Finding, Level, Outcome};
use serde::Serialize;

/// How many results of one level have each outcome.
#[derive(Default, PartialEq, Serialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub waived: usize,
    pub inapplicable: usize,
    pub unjudged: usize,
}

impl Tally {
    pub fn count<'a>(results: impl IntoIterator<Item = &'a Finding>, level: Level) -> Self {
        let mut tally = Self::default();
        for finding in results.into_iter().filter(|finding| finding.level == level) {
            match finding.outcome {
                _ if finding.unjudged.is_some() => tally.unjudged += 1,
                _ if finding.inapplicable => tally.inapplicable += 1,
                Outcome::Pass => tally.passed += 1,
                Outcome::Fail => tally.failed += 1,
                Outcome::Skip => tally.skipped += 1,
                Outcome::Waived => tally.waived += 1,
            }
        }
        tally
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
