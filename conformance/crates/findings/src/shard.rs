//! A share of the subjects, and the report that all shares make together.

use std::collections::{BTreeSet, HashSet};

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
    pub of: usize,
    /// How many subjects all of them have together.
    pub subjects: usize,
}

impl Shard {
    /// Deals out subjects that are in the same order for every shard.
    pub fn takes(self, place: usize) -> bool {
        place % self.of + 1 == self.number
    }

    /// Refuses shards that are not those of one run, each once. `names` are their subjects.
    pub fn require_whole(shards: &[Self], names: &[&str]) -> Result<()> {
        let mut seen = HashSet::new();
        let first = shards.first().copied().unwrap_or(Self {
            number: 0,
            of: 0,
            subjects: names.len(),
        });
        ensure!(
            first.of <= MAX_SHARDS,
            "there can be at most {MAX_SHARDS} shards"
        );
        if let Some(other) = shards
            .iter()
            .find(|it| (it.of, it.subjects) != (first.of, first.subjects))
        {
            let [one, two] = [first, *other].map(|it| format!("{it} of {} subjects", it.subjects));
            bail!("the shards are not from one run: {one}, and {two}");
        } else if let Some(twin) = names.iter().find(|name| !seen.insert(**name)) {
            bail!("{twin} is in more than one report");
        }
        let given = BTreeSet::from_iter(shards.iter().map(|it| it.number));
        ensure!(
            given.len() == shards.len(),
            "more than one report is given for the same shard"
        );
        let missing = Vec::from_iter(
            (1..=first.of)
                .filter(|it| !given.contains(it))
                .map(|number| Self { number, ..first }),
        );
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
}

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .split_once('/')
            .and_then(|(number, of)| number.parse().ok().zip(of.parse().ok()))
        {
            Some((number @ 1.., of @ ..=MAX_SHARDS)) if number <= of => Ok(Self {
                number,
                of,
                subjects: 0,
            }),
            _ => Err(format!(
                "write it as I/N, from 1/N to N/N, with N up to {MAX_SHARDS}"
            )),
        }
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}
