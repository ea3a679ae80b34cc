//! All that a run found about one subject, and the verdict that follows from it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ocfkit_ocf::State;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::text::list;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::{
    AgentInterface, Coverage, Finding, FindingId, Level, MatrixCell, Obstacle, Outcome,
    TimelineEvent, Unjudged, UnjudgedCause, Verdict,
};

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
    /// Whether the results hold each failure that is not shown to repeat another.
    /// Older reports leave more out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lists_every_failure: bool,
    #[serde(flatten)]
    pub environment: RunEnvironment,
    /// What could not be judged, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// Facts about how the subject was run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub agent: AgentObservations,
    #[serde(flatten)]
    pub cluster: ClusterObservations,
    /// Failures of the baseline that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Finding>,
    /// How many times the agent was called.
    #[serde(default)]
    pub calls: usize,
    /// The time that checking it took.
    #[serde(default)]
    pub seconds: f64,
    /// The time that its calls took, added up.
    #[serde(default)]
    pub agent_seconds: f64,
    /// The secrets that are masked in it. Text from a waiver or a baseline is masked alike.
    #[serde(skip)]
    pub secrets: Secrets,
}

/// What an agent was run with.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunEnvironment {
    /// What an installed agent lacks to be run, so that it was only linted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
    /// Where the recipe that it ran with comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
    /// The virtual machine, systemd and disks that it ran with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub equipment: Vec<String>,
    /// The directory of the shell and Python library that the agent ran with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// The commands and services for which mocks answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mocked: Vec<String>,
}

/// What an agent declared, and what it did when it was called.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AgentObservations {
    /// What each action gave in each state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matrix: Vec<MatrixCell>,
    /// The ids of the disturbances that were tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disturbances: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The parameters and actions that it declares, which deployed configurations rely on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<AgentInterface>,
}

/// What was seen in a running cluster.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ClusterObservations {
    /// What happened in a cluster, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<TimelineEvent>,
    /// What became of the writes of `--write` in a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
}

impl Subject {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// A subject that could not be judged at all, for the reason in the message.
    pub(crate) fn from_obstacle(name: impl Into<String>, message: String) -> Self {
        Self {
            obstacle: Some(Obstacle::new(message)),
            ..Self::new(name)
        }
    }

    /// A subject that an error kept from being judged.
    pub fn from_error(name: impl Into<String>, error: anyhow::Error) -> Self {
        let unjudged = Unjudged::from(error);
        let obstacle = Obstacle {
            cause: Some(unjudged.cause),
            ..Obstacle::new(unjudged.reason)
        };
        Self {
            obstacle: Some(obstacle),
            ..Self::new(name)
        }
    }

    /// Names the result of a check. An [`Unjudged`] error becomes a subject, and others pass on.
    pub fn from_check_result(name: String, checked: anyhow::Result<Self>) -> anyhow::Result<Self> {
        match checked {
            Ok(subject) => Ok(Self { name, ..subject }),
            Err(error) if error.is::<Unjudged>() => Ok(Self::from_error(name, error)),
            Err(error) => Err(error),
        }
    }

    pub fn results_with(&self, outcome: Outcome) -> impl Iterator<Item = &Finding> {
        self.results
            .iter()
            .filter(move |finding| finding.outcome == outcome)
    }

    pub(crate) fn results_of_rule(&self, rule: &str) -> impl Iterator<Item = &Finding> {
        self.results
            .iter()
            .filter(move |finding| finding.rule == rule)
    }

    pub fn failed_or_waived(&self) -> impl Iterator<Item = &Finding> {
        self.results
            .iter()
            .filter(|finding| finding.is_failed_or_waived())
    }

    /// The rules that apply to it, and were left out or could not be judged.
    pub fn applicable_skips(&self) -> impl Iterator<Item = &Finding> {
        self.results.iter().filter(|finding| !finding.is_judged())
    }

    /// The level of its gravest failure that is not waived.
    pub fn gravest_failure(&self) -> Option<Level> {
        self.results_with(Outcome::Fail)
            .map(|failure| failure.level)
            .min()
    }

    /// The states in which some action was called.
    pub fn matrix_states(&self) -> BTreeSet<State> {
        self.agent.matrix.iter().map(|cell| cell.state).collect()
    }

    pub fn matrix_cell(&self, action: &str, state: State) -> Option<&MatrixCell> {
        self.agent
            .matrix
            .iter()
            .find(|cell| cell.is_at(action, state))
    }

    /// Numbers the failures that would otherwise share an id: `id`, `id#2`, `id#3`.
    pub fn number_twins(&mut self) {
        let mut count_by_id: HashMap<FindingId, usize> = HashMap::new();
        for finding in &mut self.results {
            if finding.outcome != Outcome::Fail {
                continue;
            }
            let count = count_by_id.entry(finding.id.clone()).or_default();
            *count += 1;
            if *count > 1 {
                finding.id = finding.id.with_twin(*count);
            }
        }
    }

    /// For a run that a failure has ended: records the failures as the reason for each skip.
    pub fn blame_skips_on_failures(&mut self) {
        let failed_rules: Vec<String> = self.rules_with(Outcome::Fail).collect();
        for finding in &mut self.results {
            if !finding.is_judged() {
                finding.blocked_by = failed_rules.clone();
            }
        }
    }

    /// Sets the verdict from the results.
    pub fn conclude(&mut self) {
        self.mark_blocked_by_waived();
        self.detach_from_accepted_failures();
        if self.obstacle.is_none() {
            self.obstacle = self.describe_unjudged().map(Obstacle::new);
        }
        self.verdict = match self.gravest_failure() {
            _ if self.was_interrupted() => Verdict::Incomplete,
            Some(Level::Must) => Verdict::Nonconformant,
            _ if self.obstacle.is_some() => Verdict::Incomplete,
            Some(Level::Should) => Verdict::Warnings,
            _ if self.environment.lacks.is_some() => Verdict::Linted,
            _ => Verdict::Conformant,
        };
    }

    fn was_interrupted(&self) -> bool {
        let interrupted = Some(UnjudgedCause::Interrupted);
        self.results
            .iter()
            .any(|finding| finding.unjudged == interrupted)
    }

    fn rules_with(&self, outcome: Outcome) -> impl Iterator<Item = String> {
        self.results_with(outcome)
            .map(|finding| finding.rule.clone())
    }

    /// A rule that only waived failures kept from running is unjudged, or the run would be green.
    fn mark_blocked_by_waived(&mut self) {
        let failed_rules: HashSet<String> = self.rules_with(Outcome::Fail).collect();
        let waived_rules: HashSet<String> = self.rules_with(Outcome::Waived).collect();
        for finding in &mut self.results {
            let blockers = &finding.blocked_by;
            let is_blocked_by_failure = blockers.iter().any(|rule| failed_rules.contains(rule));
            if finding.unjudged.is_some() || is_blocked_by_failure {
                continue;
            }
            if let Some(blocker) = blockers.iter().find(|rule| waived_rules.contains(*rule)) {
                finding.message += &format!(", and the waiver of {blocker} does not cover that");
                finding.unjudged = Some(UnjudgedCause::Subject);
            }
        }
    }

    /// A failure that counts must not be shown as a mere repeat of another rule's accepted one.
    fn detach_from_accepted_failures(&mut self) {
        let accepted_rule_by_id: HashMap<FindingId, String> = self
            .results
            .iter()
            .filter(|finding| finding.is_accepted())
            .map(|finding| (finding.id.clone(), finding.rule.clone()))
            .collect();
        for finding in &mut self.results {
            if finding.counts_at(Level::Advice)
                && let Some(cause_id) = &finding.same_cause_as
                && let Some(cause_rule) = accepted_rule_by_id.get(cause_id)
                && *cause_rule != finding.rule
            {
                finding.same_cause_as = None;
            }
        }
    }

    /// A line for each reason that kept rules from being judged, or `None` if the run is complete.
    fn describe_unjudged(&self) -> Option<String> {
        let mut rules_by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for finding in &self.results {
            if finding.unjudged.is_some() {
                let rules = rules_by_reason.entry(&finding.message).or_default();
                rules.push(&finding.rule);
            }
        }
        if rules_by_reason.is_empty() {
            let is_any_judged = self.results.iter().any(Finding::is_judged);
            return (!is_any_judged).then(|| "every rule was left out".into());
        }
        let lines: Vec<String> = rules_by_reason
            .iter()
            .map(|(reason, rules)| format!("{}: {reason}", list(rules)))
            .collect();
        Some(lines.join("\n"))
    }
}
