//! Resources' operations.

use std::collections::HashSet;
use std::time::Duration;

use super::{Input, at};
use crate::cib::{Operation, Resource};
use crate::finding::{Finding, Level, RuleInfo};
use crate::metadata::Metadata;
use crate::ocf::{self, duration};
use crate::text::suggestion;

pub const READABLE: RuleInfo = RuleInfo {
    name: "operation-values",
    level: Level::Must,
    summary: "each operation's timeout, interval and role can be read",
    source: "Pacemaker Explained, Resource Operations",
    explanation: "Pacemaker takes an interval that it cannot read for 0, so the monitor never recurs.",
};

pub const SUPPORTED: RuleInfo = RuleInfo {
    name: "operation-supported",
    level: Level::Must,
    summary: "each operation is one that the agent has",
    source: "The agent's metadata",
    explanation: "A recurring operation that the agent lacks fails at once. Any other has no effect, and is reported \
                  as should.",
};

pub const TIMEOUT: RuleInfo = RuleInfo {
    name: "operation-timeout",
    level: Level::Should,
    summary: "no timeout is below what the agent advises",
    source: "The agent's metadata",
    explanation: "Pacemaker never reads the advice: an operation without a timeout gets the default, usually 20 \
                  seconds. A stop that times out fences the node.",
};

pub const DISTINCT: RuleInfo = RuleInfo {
    name: "operations-distinct",
    level: Level::Must,
    summary: "no two operations share a name and an interval",
    source: "Pacemaker Explained, Resource Operations",
    explanation: "Pacemaker tells operations apart by these two alone, and ignores the second. Give the monitor of \
                  each role its own interval. For operations that do not recur, this is reported as should.",
};

pub const WATCHED: RuleInfo = RuleInfo {
    name: "roles-monitored",
    level: Level::Should,
    summary: "each role has a recurring monitor",
    source: "Pacemaker Explained, Monitoring Promotable Clone Resources",
    explanation: "A monitor without a role does not watch the promoted instance, whose failure then goes unnoticed. A \
                  plain resource with no monitor at all is advice.",
};

pub const PROMOTABLE: RuleInfo = RuleInfo {
    name: "promotable-supported",
    level: Level::Must,
    summary: "a promotable clone has an agent that can promote",
    source: "The agent's metadata",
    explanation: "No instance is ever promoted, or each attempt fails.",
};

pub const ON_FAIL: RuleInfo = RuleInfo {
    name: "on-fail",
    level: Level::Must,
    summary: "each on-fail is valid and safe",
    source: "Pacemaker Explained, Resource Operations",
    explanation: "A value that Pacemaker does not allow for the operation is reported as must. These hazards are \
                  reported as should: ignoring start and monitor, which shows a dead service as running; ignoring \
                  only start, which restarts it without end; ignoring stop, which can run it twice; and fence in a \
                  cluster without fencing.",
};

fn interval(op: &Operation) -> Duration {
    op.get("interval").and_then(duration::parse).unwrap_or_default()
}

fn is_for_promoted(op: &Operation) -> bool {
    op.get("role").and_then(ocf::role_is_promoted) == Some(true)
}

fn is_watch(op: &Operation) -> bool {
    op.name == "monitor"
        && !interval(op).is_zero()
        && !op.get("role").is_some_and(|role| role.eq_ignore_ascii_case("stopped"))
}

struct Judge<'a> {
    input: &'a Input<'a>,
    resource: &'a Resource,
    results: &'a mut Vec<Finding>,
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    for (index, resource) in input.cib.primitives() {
        let promotable = input.cib.promoted_max(index).is_some_and(|max| max > 0);
        let metadata = input.metadata(resource).filter(|_| !resource.is_fence_device());
        let mut judge = Judge { input, resource, results };
        judge.values();
        judge.policies();
        // In a promotable group, it is enough that one member has roles.
        let can_promote = |member: usize| {
            input.metadata(&input.cib.resources[member]).is_none_or(|metadata| metadata.advertises("promote"))
        };
        if promotable && !input.cib.members(input.cib.top(index)).into_iter().any(can_promote) {
            judge.report(
                &PROMOTABLE,
                Level::Must,
                None,
                "",
                format!("is in a promotable clone, but {} cannot promote", resource.agent),
            );
        }
        judge.watches(promotable && can_promote(index));
        metadata.inspect(|metadata| judge.against(metadata, promotable));
    }
}

impl Judge<'_> {
    fn report(&mut self, rule: &RuleInfo, level: Level, op: Option<&Operation>, key: &str, text: String) {
        let span = op.map_or(&self.resource.span, |op| op.settings.get(key).map_or(&op.span, |setting| &setting.span));
        self.results.push(Finding { level, ..self.input.fail(rule, at(span, format!("{} {text}", self.resource.id))) });
    }

    fn values(&mut self) {
        let mut seen = HashSet::new();
        for op in &self.resource.operations {
            let is_unreadable = |key: &&str| {
                op.get(key).is_some_and(|value| {
                    if *key == "role" {
                        ocf::role_is_promoted(value).is_none()
                    } else {
                        duration::parse(value).is_none()
                    }
                })
            };
            for key in ["timeout", "interval", "start-delay", "role"].into_iter().filter(is_unreadable) {
                self.report(
                    &READABLE,
                    Level::Must,
                    Some(op),
                    key,
                    format!(
                        "has the {key} {:?} for {}, which Pacemaker cannot read",
                        op.get(key).unwrap_or_default(),
                        op.name
                    ),
                );
            }
            if !seen.insert((&op.name, interval(op))) {
                self.report(
                    &DISTINCT,
                    if interval(op).is_zero() { Level::Should } else { Level::Must },
                    Some(op),
                    "interval",
                    format!("has two {} operations with the interval {}", op.name, duration::show(interval(op))),
                );
            }
        }
    }

    fn watches(&mut self, has_roles: bool) {
        let is_watched =
            |promoted: bool| self.resource.operations.iter().any(|op| is_watch(op) && is_for_promoted(op) == promoted);
        let (promoted, unpromoted) = (is_watched(true), is_watched(false));
        for (_, role) in [(promoted, "promoted"), (unpromoted, "unpromoted")]
            .into_iter()
            .filter(|(is_watched, _)| has_roles && !is_watched)
        {
            self.report(&WATCHED, Level::Should, None, "", format!("has no monitor for the {role} role"));
        }
        if !has_roles && !unpromoted && !self.resource.is_fence_device() {
            self.report(&WATCHED, Level::Advice, None, "", "has no recurring monitor".into());
        }
    }

    fn policies(&mut self) {
        let default = self.input.cib.operation_defaults.get("on-fail").map(|setting| &*setting.value);
        let policy = |op: &Operation| op.get("on-fail").or(default).unwrap_or_default().to_ascii_lowercase();
        let operations = &self.resource.operations;
        for op in operations {
            let (level, problem) = match (op.name.as_str(), policy(op).as_str()) {
                (_, "") => continue,
                (_, other) if !ocf::ON_FAIL.contains(&other) => {
                    (Level::Must, format!("is no policy{}", suggestion(other, ocf::ON_FAIL)))
                }
                ("stop", "stop" | "standby") => (Level::Must, "is not allowed there".into()),
                (name, "demote") if name != "promote" && !(is_watch(op) && is_for_promoted(op)) => {
                    (Level::Must, "is allowed only for promote and the promoted monitor".into())
                }
                ("stop", "ignore") if !self.resource.is_fence_device() => {
                    (Level::Should, "lets it run on two nodes".into())
                }
                (_, "fence") if !self.input.has_fencing() => {
                    (Level::Should, "only stops it, since fencing is off".into())
                }
                ("start", "ignore") if operations.iter().any(|other| is_watch(other) && policy(other) != "ignore") => {
                    (Level::Should, "makes its monitor restart it without end".into())
                }
                ("start", "ignore") if operations.iter().any(is_watch) => {
                    (Level::Should, "shows it as running when it never was, since its monitor is ignored too".into())
                }
                _ => continue,
            };
            self.report(
                &ON_FAIL,
                level,
                Some(op),
                "on-fail",
                format!("has on-fail={} for {}, which {problem}", policy(op), op.name),
            );
        }
    }

    fn against(&mut self, metadata: &Metadata, promotable: bool) {
        let default = self
            .input
            .cib
            .operation_defaults
            .get("timeout")
            .and_then(|setting| duration::parse(&setting.value))
            .unwrap_or(ocf::DEFAULT_TIMEOUT);
        let operations = &self.resource.operations;
        for op in operations.iter().filter(|op| !metadata.advertises(&op.name)) {
            let hint = suggestion(&op.name, metadata.actions.iter().map(|action| &*action.name));
            let level = if interval(op).is_zero() { Level::Should } else { Level::Must };
            self.report(
                &SUPPORTED,
                level,
                Some(op),
                "name",
                format!("has the operation {}, which {} does not advertise{hint}", op.name, self.resource.agent),
            );
        }
        let always = ["start", "stop", "promote", "demote"].into_iter().take(if promotable { 4 } else { 2 });
        let implicit = always.filter(|name| !operations.iter().any(|op| op.name == *name)).map(|name| (name, None));
        for (name, op) in operations.iter().map(|op| (&*op.name, Some(op))).chain(implicit) {
            let depth = op.and_then(|op| op.get("OCF_CHECK_LEVEL")?.parse().ok()).unwrap_or(0);
            let Some(advised) =
                metadata.action(name, op.is_some_and(is_for_promoted), depth).and_then(|action| action.timeout)
            else {
                continue;
            };
            let written = op.and_then(|op| op.get("timeout"));
            if let Some(timeout) = written.map_or(Some(default), duration::parse).filter(|timeout| *timeout < advised) {
                let origin = if written.is_some() { "" } else { "the default of " };
                self.report(
                    &TIMEOUT,
                    Level::Should,
                    op,
                    "timeout",
                    format!(
                        "gives {name} {origin}{}, and its agent advises {}",
                        duration::show(timeout),
                        duration::show(advised)
                    ),
                );
            }
        }
    }
}
