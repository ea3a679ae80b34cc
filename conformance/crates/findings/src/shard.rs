//! Splits the subjects of a run among several machines.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use ocfkit_source::text::list;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_SHARDS: usize = 1000;

/// One of several runs that split the subjects among them.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// Counted from 1.
    pub number: usize,
    /// How many shards there are.
    #[serde(rename = "of")]
    pub total: usize,
    /// How many subjects all of them have together.
    pub subjects: usize,
}

impl Shard {
    /// Whether the subject at this index is the shard's. All shards have the subjects in one order.
    pub fn includes(self, index: usize) -> bool {
        index % self.total + 1 == self.number
    }

    /// Refuses shards that are not those of one run, each once. `names` are their subjects.
    pub fn require_complete(shards: &[Self], names: &[&str]) -> Result<()> {
        let Some(&first) = shards.first() else {
            return require_distinct(names);
        };
        ensure!(
            first.total <= MAX_SHARDS,
            "there can be at most {MAX_SHARDS} shards"
        );
        if let Some(other) = shards.iter().find(|shard| !shard.is_split_like(first)) {
            bail!(
                "the shards are not from one run: {first} of {} subjects, and {other} of {} subjects",
                first.subjects,
                other.subjects
            );
        }
        require_distinct(names)?;

        let given: BTreeSet<usize> = shards.iter().map(|shard| shard.number).collect();
        ensure!(
            given.len() == shards.len(),
            "more than one report is given for the same shard"
        );
        let missing: Vec<Self> = (1..=first.total)
            .filter(|number| !given.contains(number))
            .map(|number| Self { number, ..first })
            .collect();
        ensure!(
            missing.is_empty(),
            "no report is given for shard {}",
            list(missing)
        );
        ensure!(
            names.len() >= first.subjects,
            "the shards have {} of their {} subjects",
            names.len(),
            first.subjects
        );
        Ok(())
    }

    fn is_split_like(self, other: Self) -> bool {
        self.total == other.total && self.subjects == other.subjects
    }
}

fn require_distinct(names: &[&str]) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(seen.insert(name), "{name} is in more than one report");
    }
    Ok(())
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((number, total)) = text.split_once('/')
            && let Ok(number) = number.parse()
            && let Ok(total) = total.parse()
            && (1..=total).contains(&number)
            && total <= MAX_SHARDS
        {
            return Ok(Self {
                number,
                total,
                subjects: 0,
            });
        }
        Err(format!(
            "write it as I/N, from 1/N to N/N, with N up to {MAX_SHARDS}"
        ))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.total)
    }
}
