//! The result of one rule.

use ocfkit_source::document::SourceLocation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FindingId, Level, ReleaseDifference, ReportedStep, UnjudgedCause};

/// What became of a rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    /// The rule was left out, does not apply, or could not be judged.
    #[default]
    Skip,
    /// It failed, and a waiver covers that.
    Waived,
}

/// The result of one rule. A rule that fails in several places gives one for each.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The rule, then what was varied or is concerned, with colons between.
    /// It is unique among a subject's failures.
    #[serde(default)]
    pub id: FindingId,
    pub rule: String,
    pub level: Level,
    pub outcome: Outcome,
    pub message: String,
    /// The id of another failure, perhaps of a more basic rule, that may have the same cause.
    #[serde(rename = "like", default, skip_serializing_if = "Option::is_none")]
    pub same_cause_as: Option<FindingId>,
    /// Where it shows, if the id does not say: the action and the state, or the harmed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The name of an own test, or the message of a flaw in a file.
    /// It tells a rule's failures apart in baselines that have no ids.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// The standard or other source that the rule rests on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<String>,
    /// What Pacemaker would do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consequence: Option<String>,
    /// Set if several releases of Pacemaker were asked for, and it does not fail alike on all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pacemaker: Option<ReleaseDifference>,
    /// The calls that led to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ReportedStep>,
    /// A command that repeats it.
    #[serde(rename = "repeat", default, skip_serializing_if = "Option::is_none")]
    pub repeat_command: Option<String>,
    #[serde(rename = "place", default, skip_serializing_if = "Option::is_none")]
    pub location: Option<SourceLocation>,
    /// The reason that its waiver gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    /// Whether the baseline has this failure too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
    /// Whether a skipped rule has nothing to judge in this subject.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inapplicable: bool,
    /// What is to blame if a skipped rule applies, and could not be judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unjudged: Option<UnjudgedCause>,
    /// The rules whose failures kept a skipped rule from running.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<String>,
    /// The steps of an own test that reproduces the failure, each in TOML.
    #[serde(skip)]
    pub test_steps: Vec<String>,
}

impl Finding {
    /// Appends parts to its id.
    pub fn with_id_parts(mut self, parts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for part in parts {
            self.id = self.id.with_part(part.as_ref());
        }
        self
    }

    /// Whether the rule gave an answer, which may be that it does not apply.
    pub fn is_judged(&self) -> bool {
        self.outcome != Outcome::Skip || self.inapplicable
    }

    /// Whether the rule failed, be that waived or not.
    pub(crate) fn is_failed_or_waived(&self) -> bool {
        matches!(self.outcome, Outcome::Fail | Outcome::Waived)
    }

    pub fn is_waived(&self) -> bool {
        self.outcome == Outcome::Waived
    }

    /// Whether a waiver or the baseline covers it.
    pub fn is_accepted(&self) -> bool {
        self.is_waived() || self.known
    }

    /// Whether it fails a run that denies this level.
    pub fn counts_at(&self, deny: Level) -> bool {
        self.outcome == Outcome::Fail && self.level <= deny && !self.known
    }
}
