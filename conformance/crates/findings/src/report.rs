//! The subjects of one run. The JSON report is this, serialised.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fingerprint, LeftOut, Level, Shard, Subject};

/// The version of the JSON report.
pub const SCHEMA: u32 = 1;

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
    pub subjects: Vec<Subject>,
    /// The programs, libraries and XML files in the directories that were searched, which are no subjects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
}

impl Report {
    pub fn new(
        command: &str,
        mut subjects: Vec<Subject>,
        installed_pacemaker: Option<&str>,
    ) -> Self {
        subjects.iter_mut().for_each(Subject::conclude);
        Self {
            schema: SCHEMA,
            command: command.into(),
            installed_pacemaker: installed_pacemaker.map(String::from),
            is_distribution: false,
            shard: None,
            fingerprint: None,
            has_baseline: false,
            subjects,
            left_out: Vec::new(),
        }
    }

    /// 1 for a failure that counts, 2 if something could not be judged, and otherwise 0.
    pub fn exit_code(&self, deny: Level) -> u8 {
        if self
            .subjects
            .iter()
            .flat_map(|subject| &subject.results)
            .any(|finding| finding.counts_at(deny))
        {
            return 1;
        }
        2 * u8::from(
            self.subjects
                .iter()
                .any(|subject| subject.obstacle.is_some()),
        )
    }
}
