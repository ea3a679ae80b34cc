//! Which lines of an agent a check has reached.

use std::collections::BTreeMap;
use std::fmt;

use ocfkit_source::document::Document;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Line coverage of a script. It counts the lines on which a statement begins, without those that
/// only help and metadata reach.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub file: String,
    pub lines: usize,
    /// The numbers of those that no call reached.
    pub unreached: Vec<usize>,
    /// How often each line ran, by its number.
    #[serde(skip)]
    pub visits: BTreeMap<usize, u64>,
    /// The script itself.
    #[serde(skip)]
    pub text: String,
}

impl Coverage {
    pub fn new(source: &Document, visits: BTreeMap<usize, u64>) -> Self {
        let unreached = visits
            .iter()
            .filter(|(_, count)| **count == 0)
            .map(|(line, _)| *line)
            .collect();
        Self {
            file: source.file.clone(),
            lines: visits.len(),
            unreached,
            visits,
            text: source.text.clone(),
        }
    }

    /// How many lines ran.
    pub fn reached(&self) -> usize {
        self.lines - self.unreached.len()
    }

    /// Adds what another check of the same file has reached.
    pub fn merge(mut self, other: Self) -> Self {
        for (line, count) in &mut self.visits {
            *count += other.visits.get(line).unwrap_or(&0);
        }
        self.unreached
            .retain(|line| self.visits.get(line) == Some(&0));
        self
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reached = self.reached();
        let percent = (100 * reached).checked_div(self.lines).unwrap_or(100);
        write!(
            f,
            "{reached} of {} lines reached ({percent}%), outside help and metadata",
            self.lines
        )
    }
}
