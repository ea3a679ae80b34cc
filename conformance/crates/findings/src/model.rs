//! What a run found, as plain data.

use std::collections::{BTreeMap, HashMap, HashSet};

use ocfkit_ocf::State;
use ocfkit_ocf::pacemaker::spans;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::SourceLocation;
use ocfkit_source::text::list;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::{Coverage, Unjudged, UnjudgedCause};

/// How grave a failure is.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Breaks OCF 1.1, or makes Pacemaker fence, duplicate or lose a resource.
    #[default]
    Must,
    /// Known to harm real clusters, though no text forbids it.
    Should,
    /// Worth knowing.
    Advice,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Must, Self::Should, Self::Advice];

    pub fn name(self) -> &'static str {
        ["must", "should", "advice"][self as usize]
    }
}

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

/// What the results of a subject amount to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// No `must` or `should` rule failed.
    #[default]
    Conformant,
    /// A `should` rule failed, but no `must` rule.
    Warnings,
    /// A `must` rule failed.
    Nonconformant,
    /// No `must` rule failed, but not all could be judged.
    Incomplete,
    /// No `must` or `should` rule about its metadata failed, and it lacks something to be run.
    Linted,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        [
            "conformant",
            "warnings",
            "nonconformant",
            "incomplete",
            "linted",
        ][self as usize]
    }
}

/// One agent, scenario or configuration.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub name: String,
    /// The file that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The releases of Pacemaker that the results are for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pacemaker: Vec<String>,
    pub verdict: Verdict,
    /// Its verdict in the baseline, if that has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_verdict: Option<Verdict>,
    pub results: Vec<Finding>,
    /// Whether the results hold each failure that is not shown to repeat another. Older reports leave more out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lists_every_failure: bool,
    /// Why an installed agent was only linted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
    /// Where the recipe that it ran with comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
    /// The virtual machine, systemd and disks that it ran with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub equipment: Vec<String>,
    /// What could not be judged, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// Facts about how the subject was run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The directory of the shell and Python library that the agent ran with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// The commands and services for which mocks answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mocked: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The ids of the disturbances that were tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disturbances: Vec<String>,
    /// What each action gave in each state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matrix: Vec<MatrixCell>,
    /// What happened in a cluster, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<TimelineEvent>,
    /// What became of the writes of `--write` in a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// Failures of the baseline that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Finding>,
    /// What deployed configurations rely on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<AgentInterface>,
    /// How many times the agent was called.
    #[serde(default)]
    pub calls: usize,
    #[serde(default)]
    pub seconds: f64,
    /// The time that its calls took, added up.
    #[serde(default)]
    pub agent_seconds: f64,
    /// What has been masked in it, and must be in whatever a waiver or a baseline adds.
    #[serde(skip)]
    pub secrets: Secrets,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Obstacle {
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ReportedStep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<SourceLocation>,
    #[serde(skip)]
    pub hindrance: Option<UnjudgedCause>,
}

/// The result of one rule. A rule that fails in several places gives one for each.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The rule, then what was varied or is concerned, with colons between. It is unique among a subject's failures.
    #[serde(default)]
    pub id: String,
    pub rule: String,
    pub level: Level,
    pub outcome: Outcome,
    pub message: String,
    /// The id of another failure, perhaps of a more basic rule, that may have the same cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub like: Option<String>,
    /// Where it shows, if the id leaves that open: the action and the state, or the file that is harmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// Tells a rule's failures apart in baselines that have no ids.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<SourceLocation>,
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
    /// The steps of an own test that fails for as long as this does, each in TOML.
    #[serde(skip)]
    pub test: Vec<String>,
}

/// How a failure depends on the release of Pacemaker. One that left its rule unjudged is in neither list.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseDifference {
    pub on: Vec<String>,
    pub not_on: Vec<String>,
    /// The releases in which that changed, also those not asked for. Empty if the difference did not come again.
    pub changed_in: Vec<String>,
}

/// A call of the agent, or something that was done to it.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReportedStep {
    pub action: String,
    /// The state before a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<i32>,
    /// How a call ended, in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub result: String,
    #[serde(default)]
    pub milliseconds: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_reason: Option<String>,
    /// The end of what it wrote to its output and the logs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The line of a script that its result came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct MatrixCell {
    pub action: String,
    pub state: State,
    /// Each distinct result: an exit code, `timeout` or `killed`.
    pub results: Vec<String>,
    /// The level of the finding that this cell caused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Level>,
    /// Where each result came from, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TimelineEvent {
    /// Since the cluster was switched on.
    pub seconds: f64,
    /// Empty for what concerns the whole cluster.
    pub node: String,
    /// `step`, `call`, `score`, `membership`, `fencing` or `data`.
    pub kind: String,
    pub text: String,
    /// Whether it is a failure.
    pub bad: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct AgentInterface {
    pub parameters: BTreeMap<String, DeclaredParameter>,
    pub actions: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeclaredParameter {
    #[serde(rename = "type")]
    pub kind: String,
    pub required: bool,
    pub default: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

impl Subject {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    pub fn obstructed(name: impl Into<String>, message: String) -> Self {
        Self {
            obstacle: Some(Obstacle {
                message,
                ..Obstacle::default()
            }),
            ..Self::named(name)
        }
    }

    pub fn hindered(name: impl Into<String>, error: anyhow::Error) -> Self {
        let Unjudged { hindrance, reason } = error.into();
        let obstacle = Obstacle {
            message: reason,
            hindrance: Some(hindrance),
            ..Obstacle::default()
        };
        Self {
            obstacle: Some(obstacle),
            ..Self::named(name)
        }
    }

    /// What could not be judged is still a subject of the report; other errors are passed on.
    pub fn unless_unjudged(name: String, checked: anyhow::Result<Self>) -> anyhow::Result<Self> {
        match checked {
            Err(error) if error.is::<Unjudged>() => Ok(Self::hindered(name, error)),
            checked => checked.map(|subject| Self { name, ..subject }),
        }
    }

    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Finding> {
        self.results
            .iter()
            .filter(move |finding| finding.outcome == outcome)
    }

    /// Numbers the failures that would otherwise share an id.
    pub fn number_twins(&mut self) {
        let mut seen: HashMap<String, usize> = HashMap::new();
        for finding in self
            .results
            .iter_mut()
            .filter(|finding| finding.outcome == Outcome::Fail)
        {
            let number = *seen
                .entry(finding.id.clone())
                .and_modify(|number| *number += 1)
                .or_insert(1);
            finding
                .id
                .extend((number > 1).then(|| format!("#{number}")));
        }
    }

    /// What the results leave open.
    fn gap(&self) -> Option<String> {
        let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for finding in self
            .results
            .iter()
            .filter(|finding| finding.unjudged.is_some())
        {
            by_reason
                .entry(&finding.message)
                .or_default()
                .push(&finding.rule);
        }
        let lines: Vec<String> = by_reason
            .iter()
            .map(|(reason, rules)| format!("{}: {reason}", list(rules)))
            .collect();
        match lines.is_empty() {
            true if self.results.iter().any(Finding::is_judged) => None,
            true => Some("every rule was left out".into()),
            false => Some(lines.join("\n")),
        }
    }

    /// For a run that a failure has ended: what it skipped, it skipped because of that.
    pub fn blame_skips_on_failures(&mut self) {
        let failing: Vec<String> = self
            .with(Outcome::Fail)
            .map(|failure| failure.rule.clone())
            .collect();
        for skipped in self
            .results
            .iter_mut()
            .filter(|finding| !finding.is_judged())
        {
            skipped.blocked_by = failing.clone();
        }
    }

    /// A waived failure no longer accounts for the rules that it keeps from running.
    fn reopen_blocked_rules(&mut self) {
        let failing: HashSet<String> = self
            .with(Outcome::Fail)
            .map(|failure| failure.rule.clone())
            .collect();
        let waived: HashSet<String> = self
            .with(Outcome::Waived)
            .map(|failure| failure.rule.clone())
            .collect();
        for finding in self
            .results
            .iter_mut()
            .filter(|finding| finding.unjudged.is_none())
        {
            let is_accounted_for = finding.blocked_by.iter().any(|rule| failing.contains(rule));
            let waived_blocker = finding
                .blocked_by
                .iter()
                .find(|rule| waived.contains(*rule));
            if let Some(blocker) = waived_blocker.filter(|_| !is_accounted_for) {
                finding.message = format!(
                    "{}, and the waiver of {blocker} does not cover that",
                    finding.message
                );
                finding.unjudged = Some(UnjudgedCause::Subject);
            }
        }
    }

    /// A failure that counts is not shown as an aside to another rule's that does not.
    fn detach_from_accepted_failures(&mut self) {
        let is_accepted = |finding: &&Finding| finding.outcome == Outcome::Waived || finding.known;
        let accepted: HashMap<String, String> = self
            .results
            .iter()
            .filter(is_accepted)
            .map(|finding| (finding.id.clone(), finding.rule.clone()))
            .collect();
        for finding in self
            .results
            .iter_mut()
            .filter(|finding| finding.counts_at(Level::Advice))
        {
            finding
                .like
                .take_if(|id| accepted.get(id).is_some_and(|rule| *rule != finding.rule));
        }
    }

    /// Sets the verdict from the results.
    pub fn conclude(&mut self) {
        self.reopen_blocked_rules();
        self.detach_from_accepted_failures();
        self.obstacle = self.obstacle.take().or_else(|| {
            Some(Obstacle {
                message: self.gap()?,
                ..Obstacle::default()
            })
        });
        self.verdict = match self.with(Outcome::Fail).map(|finding| finding.level).min() {
            Some(Level::Must) => Verdict::Nonconformant,
            _ if self.obstacle.is_some() => Verdict::Incomplete,
            Some(Level::Should) => Verdict::Warnings,
            _ if self.lacks.is_some() => Verdict::Linted,
            _ => Verdict::Conformant,
        };
    }
}

impl Finding {
    /// Adds to its id.
    pub fn about(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        names
            .into_iter()
            .for_each(|name| self.id.extend([":", name.as_ref()]));
        self
    }

    /// Its id without the number that tells twins apart.
    pub fn unnumbered_id(&self) -> &str {
        without_twin_number(&self.id)
    }

    pub fn is_judged(&self) -> bool {
        self.outcome != Outcome::Skip || self.inapplicable
    }

    /// Whether it fails a run that denies this level.
    pub fn counts_at(&self, deny: Level) -> bool {
        self.outcome == Outcome::Fail && self.level <= deny && !self.known
    }
}

pub fn without_twin_number(id: &str) -> &str {
    match id.rsplit_once('#') {
        Some((head, number)) if number.parse::<u32>().is_ok() => head,
        _ => id,
    }
}

impl std::fmt::Display for ReleaseDifference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "on {}", spans(&self.on))?;
        match (&self.not_on[..], &self.changed_in[..]) {
            ([], []) => f.write_str("; the others did not get so far"),
            ([], changed) => write!(f, ", with another level from {}", list(changed)),
            (others, []) => write!(
                f,
                ", not on {}; but that difference did not come again",
                spans(others)
            ),
            (others, changed) => write!(
                f,
                ", not on {}; that changed in Pacemaker {}",
                spans(others),
                list(changed)
            ),
        }
    }
}

impl std::fmt::Display for TimelineEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:6.1}s {:<4} {}", self.seconds, self.node, self.text)
    }
}
