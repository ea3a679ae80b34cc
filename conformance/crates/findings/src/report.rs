//! The subjects of one run. The JSON report is this, serialised.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ocfkit_source::document::Document;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Finding, Fingerprint, LeftOutFile, Level, Shard, Subject, Verdict};

/// The version of the JSON report.
const SCHEMA_VERSION: u32 = 1;
const MAX_BYTES: usize = 256 << 20;

/// The report of `ocfkit check`, `lint`, `scenario` or `verify`. Later releases may add keys.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    /// The command that made the report.
    #[serde(default)]
    pub command: String,
    /// The version of the Pacemaker on the host that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installed_pacemaker: Option<String>,
    /// Whether it is of all agents that are installed or in a directory, or of a share of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_distribution: bool,
    /// Set if it has only a share of the subjects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Set in a shard's report, and the same in all shards of one run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// Whether its subjects were compared with a baseline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_baseline: bool,
    /// The revision that they were compared with, if that was the baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    pub subjects: Vec<Subject>,
    /// The programs, libraries and XML files in the searched directories that are no subjects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOutFile>,
}

impl Report {
    /// Gives each subject its verdict.
    pub fn new(
        command: &str,
        mut subjects: Vec<Subject>,
        installed_pacemaker: Option<&str>,
    ) -> Self {
        for subject in &mut subjects {
            subject.conclude();
        }
        Self {
            schema: SCHEMA_VERSION,
            command: command.into(),
            installed_pacemaker: installed_pacemaker.map(String::from),
            is_distribution: false,
            shard: None,
            fingerprint: None,
            has_baseline: false,
            since: None,
            subjects,
            left_out: Vec::new(),
        }
    }

    /// The results of all subjects.
    pub fn results(&self) -> impl Iterator<Item = &Finding> {
        self.subjects.iter().flat_map(|subject| &subject.results)
    }

    /// How many subjects have the verdict.
    pub fn count_subjects(&self, verdict: Verdict) -> usize {
        let verdicts = self.subjects.iter().map(|subject| subject.verdict);
        verdicts.filter(|given| *given == verdict).count()
    }

    /// 1 for a failure that counts, 2 if something could not be judged, and otherwise 0.
    pub fn exit_code(&self, deny: Level) -> u8 {
        if self.results().any(|finding| finding.counts_at(deny)) {
            1
        } else if self
            .subjects
            .iter()
            .any(|subject| subject.obstacle.is_some())
        {
            2
        } else {
            0
        }
    }
}

/// Reads a JSON report.
pub fn read_report(path: &Path) -> Result<Report> {
    let text = Document::read(path, MAX_BYTES)?.text;
    parse_report(&text)
        .with_context(|| format!("{} is not a JSON report of ocfkit", path.display()))
}

fn parse_report(text: &str) -> Result<Report> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let Versioned { schema } = serde_json::from_str(text)?;
    ensure!(
        schema == SCHEMA_VERSION,
        "it has schema {schema}, and this ocfkit reads schema {SCHEMA_VERSION}"
    );
    Ok(serde_json::from_str(text)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_in_a_flattened_group_is_refused_with_its_cause() {
        let text = r#"{ "schema": 1, "subjects": [
                { "name": "a", "verdict": "conformant", "results": [], "matrix": 3 }
            ] }"#;
        let error = parse_report(text).err().unwrap().to_string();
        assert!(
            error.contains("integer `3`, expected a sequence"),
            "{error}"
        );
    }
}
