//! Finds the failures that one edit is likely to mend together, so that a report shows them as one cause.

use std::collections::{BTreeSet, HashMap};

use ocfkit_driver::Call;
use ocfkit_findings::{Finding, FindingId, Level, Outcome};
use ocfkit_ocf::{Action, Code, State};

use crate::experiment::Experiment;
use crate::outcome::Failure;
use crate::rule::Rule;

/// Failures of one rule are taken to have one cause if they agree in all this.
#[derive(PartialEq, Eq, Hash)]
pub struct Symptom {
    level: Level,
    blamed_action: Option<Action>,
    result: Option<String>,
    /// The rest of an exit reason tends to quote the value.
    first_word_of_reason: Option<String>,
    expected: String,
    disturbance_target: Option<&'static str>,
    line: Option<usize>,
}

impl Symptom {
    pub fn new(rule: &Rule, failure: &Failure) -> Self {
        let last_call = failure.transcript.calls().next_back().map(|(_, call)| call);
        let reason = last_call.and_then(Call::exit_reason);
        Self {
            level: failure.level_within(rule.level),
            blamed_action: failure.blamed_action.clone(),
            result: last_call.map(Call::brief_result),
            first_word_of_reason: reason
                .and_then(|reason| reason.split(' ').next().map(String::from)),
            expected: failure.expected.to_string(),
            disturbance_target: failure.disturbance_target,
            line: failure.location.as_ref().map(|location| location.line),
        }
    }
}

/// What has brought a failure about. Failures of one rule that share it have one cause too, whichever
/// actions show them.
#[derive(PartialEq, Eq, Hash)]
pub enum Trigger {
    /// The steps that are no calls, such as a failing command.
    Changes(BTreeSet<String>),
    /// What a rule about conduct has seen in a call, and where it has placed that itself.
    Conduct { seen: String, line: Option<usize> },
}

impl Trigger {
    pub fn of(rule: &Rule, failure: &Failure) -> Option<Self> {
        if rule.judges_earlier_calls() {
            return Some(Self::Conduct {
                seen: failure.seen.clone(),
                line: failure.location.as_ref().map(|location| location.line),
            });
        }
        // Each victim is a harm of its own.
        if !rule.is_invariant() || failure.site.is_some() {
            return None;
        }
        let steps = Experiment::from_transcript(&failure.transcript).steps;
        let changes = steps.iter().filter(|step| step.action().is_none());
        let changes: BTreeSet<String> = changes.map(ToString::to_string).collect();
        (!changes.is_empty()).then_some(Self::Changes(changes))
    }
}

/// The first failure of one rule with each symptom, and with each trigger.
#[derive(Default)]
pub struct AlikeFailures {
    by_symptom: HashMap<Symptom, FindingId>,
    by_trigger: HashMap<Trigger, FindingId>,
}

impl AlikeFailures {
    /// Notes a failure, and returns an earlier one that it is like.
    pub fn enter(
        &mut self,
        id: &FindingId,
        symptom: Symptom,
        trigger: Option<Trigger>,
    ) -> Option<FindingId> {
        let mut firsts = vec![self.by_symptom.entry(symptom).or_insert(id.clone()).clone()];
        if let Some(trigger) = trigger {
            firsts.push(self.by_trigger.entry(trigger).or_insert(id.clone()).clone());
        }
        firsts.into_iter().find(|first| first != id)
    }
}

/// What failures share if one edit is likely to mend them all.
#[derive(PartialEq, Eq, Hash)]
enum Origin {
    /// Stop tests the configuration or the node first, whichever test then fails.
    StopValidates,
    Line {
        file: String,
        number: usize,
    },
}

impl Origin {
    fn of(finding: &Finding) -> Option<Self> {
        if let Some(last) = finding.calls.last()
            && last.action == Action::Stop.name()
            && (last.state == Some(State::Stopped) || has_never_started(finding))
            && matches!(
                last.code.map(Code),
                Some(Code::ARGS | Code::INSTALLED | Code::CONFIGURED)
            )
        {
            return Some(Self::StopValidates);
        }
        let location = finding
            .location
            .as_ref()
            .filter(|location| !location.generated)?;
        Some(Self::Line {
            file: location.file.clone(),
            number: location.line,
        })
    }
}

fn has_never_started(finding: &Finding) -> bool {
    let mut starts = finding
        .calls
        .iter()
        .filter(|call| call.action == Action::Start.name());
    !starts.any(|start| start.code.map(Code) == Some(Code::SUCCESS))
}

/// Shows the failures that have one origin with the gravest of them, whatever their rules.
pub fn group_by_origin(findings: &mut [Finding]) {
    let mut leading: Vec<&mut Finding> = findings.iter_mut().collect();
    leading.retain(|finding| finding.outcome == Outcome::Fail && finding.same_cause_as.is_none());
    leading.sort_by_key(|finding| (finding.level, finding.calls.is_empty()));
    let mut first_by_origin = HashMap::new();
    for finding in leading {
        let Some(origin) = Origin::of(finding) else {
            continue;
        };
        let is_line = origin != Origin::StopValidates;
        let this = (finding.id.clone(), finding.rule.clone());
        let (first_id, first_rule) = first_by_origin.entry(origin).or_insert(this);
        // A rule has grouped its own failures at one line already, as far as they are alike.
        let is_settled = is_line && *first_rule == finding.rule;
        if *first_id != finding.id && !is_settled {
            finding.same_cause_as = Some(first_id.clone());
        }
    }
    point_at_group_leaders(findings);
}

/// A failure that is like one that is like a third is shown with the third.
pub fn point_at_group_leaders(findings: &mut [Finding]) {
    let mut leaders = HashMap::new();
    for finding in findings
        .iter()
        .filter(|finding| finding.outcome == Outcome::Fail)
    {
        let leader = finding.same_cause_as.as_ref().unwrap_or(&finding.id);
        leaders.entry(finding.id.clone()).or_insert(leader.clone());
    }
    for finding in findings {
        if let Some(leader) = finding
            .same_cause_as
            .as_ref()
            .and_then(|like| leaders.get(like))
        {
            finding.same_cause_as = Some(leader.clone());
        }
    }
}
