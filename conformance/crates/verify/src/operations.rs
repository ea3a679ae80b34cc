//! Resources' operations.

use std::collections::HashSet;
use std::time::Duration;

use ocfkit_cib::{Operation, Resource};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{Action, duration};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;

use crate::input::Input;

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

pub const RECURRING: RuleInfo = RuleInfo {
    name: "operation-recurs",
    level: Level::Should,
    summary: "no operation that changes a resource's state has an interval",
    source: "Pacemaker's scheduler",
    explanation: "A start, stop, promote or demote cannot recur. Pacemaker ignores the whole operation if it has an \
                  interval, and with it the timeout that it sets.",
};

pub const WATCHED: RuleInfo = RuleInfo {
    name: "roles-monitored",
    level: Level::Should,
    summary: "each role has a recurring monitor",
    source: "Pacemaker Explained, Monitoring Promotable Clone Resources",
    explanation: "A monitor without a role does not watch the promoted instance, whose failure then goes unnoticed. A \
                  resource that is not promotable is not watched by a monitor for the promoted or unpromoted role. \
                  A plain resource with no monitor at all is advice.",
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
    op.get("interval")
        .and_then(duration::parse)
        .unwrap_or_default()
}

fn is_for_promoted(op: &Operation) -> bool {
    op.get("role").and_then(ocfkit_ocf::role_is_promoted) == Some(true)
}

fn is_watch(op: &Operation) -> bool {
    op.name == Action::Monitor
        && !interval(op).is_zero()
        && !op
            .get("role")
            .is_some_and(|role| role.eq_ignore_ascii_case("stopped"))
}

struct Judge<'a> {
    input: &'a Input<'a>,
    resource: &'a Resource,
    results: &'a mut Vec<Finding>,
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    for (index, resource) in input.cib.primitives() {
        let promotable = input.cib.promoted_max(index).is_some_and(|max| max > 0);
        let metadata = input
            .metadata(resource)
            .filter(|_| !resource.is_fence_device());
        let mut judge = Judge {
            input,
            resource,
            results,
        };
        judge.values();
        judge.policies();
        // In a promotable group, it is enough that one member has roles.
        let can_promote = |member: usize| {
            let member = &input.cib.resources[member];
            !member.is_system_service() && input.metadata(member).is_none_or(Metadata::has_roles)
        };
        let has_roles = || {
            input
                .cib
                .members(input.cib.top(index))
                .into_iter()
                .any(can_promote)
        };
        // Pacemaker refuses a system service even beside a member that has roles.
        if promotable && (resource.is_system_service() || !has_roles()) {
            let text = format!(
                "is in a promotable clone, but {} cannot promote",
                resource.agent
            );
            judge.report(&PROMOTABLE, Level::Must, At::Resource(None), text);
        }
        judge.watches(promotable && can_promote(index));
        if input.cib.promoted_max(index).is_none() {
            judge.watches_without_roles();
        }
        metadata.inspect(|metadata| judge.against(metadata, promotable));
    }
}

/// What in a resource a finding is about.
enum At<'a> {
    /// The whole, or something that it lacks.
    Resource(Option<&'a str>),
    Key(&'a Operation, &'a str),
}

impl Judge<'_> {
    fn report(&mut self, rule: &RuleInfo, level: Level, at: At, text: String) {
        let flaw = self.resource.flaw(format!("{} {text}", self.resource.id));
        let finding = match at {
            At::Resource(lacking) => self.input.fail(rule, flaw).about(lacking),
            At::Key(op, key) => {
                let span = op
                    .settings
                    .get(key)
                    .map_or(&op.span, |setting| &setting.span)
                    .clone();
                self.input
                    .fail(
                        rule,
                        Flaw {
                            span,
                            ..flaw.about(&op.name)
                        },
                    )
                    .about(op.get("role"))
            }
        };
        self.results.push(Finding { level, ..finding });
    }

    fn values(&mut self) {
        let mut seen = HashSet::new();
        for op in &self.resource.operations {
            for key in ["timeout", "interval", "start-delay", "role"] {
                let is_readable = |value: &str| match key {
                    "role" => ocfkit_ocf::role_is_promoted(value).is_some(),
                    _ => duration::parse(value).is_some(),
                };
                if let Some(value) = op.get(key).filter(|value| !is_readable(value)) {
                    let text = format!(
                        "has the {key} {value:?} for {}, which Pacemaker cannot read",
                        op.name
                    );
                    self.report(&READABLE, Level::Must, At::Key(op, key), text);
                }
            }
            let changes_state =
                matches!(op.name, Action::Start | Action::Stop) || op.name.changes_role();
            if changes_state && !interval(op).is_zero() {
                let text = format!(
                    "gives {} an interval, so Pacemaker ignores that operation",
                    op.name
                );
                self.report(&RECURRING, Level::Should, At::Key(op, "interval"), text);
            }
            if !seen.insert((&op.name, interval(op))) {
                let level = if interval(op).is_zero() {
                    Level::Should
                } else {
                    Level::Must
                };
                let text = format!(
                    "has two {} operations with the interval {}",
                    op.name,
                    duration::show(interval(op))
                );
                self.report(&DISTINCT, level, At::Key(op, "interval"), text);
            }
        }
    }

    fn watches(&mut self, has_roles: bool) {
        let operations = &self.resource.operations;
        let is_watched = |promoted: bool| {
            operations
                .iter()
                .any(|op| is_watch(op) && is_for_promoted(op) == promoted)
        };
        for (promoted, role) in [(true, "promoted"), (false, "unpromoted")] {
            if has_roles && !is_watched(promoted) {
                let text = format!("has no monitor for the {role} role");
                self.report(&WATCHED, Level::Should, At::Resource(Some(role)), text);
            }
        }
        if !has_roles && !is_watched(false) && !self.resource.is_fence_device() {
            self.report(
                &WATCHED,
                Level::Advice,
                At::Resource(None),
                "has no recurring monitor".into(),
            );
        }
    }

    /// With only a promoted monitor, `watches` says that there is none.
    fn watches_without_roles(&mut self) {
        let is_for_unpromoted = |op: &&Operation| {
            let role = op.get("role").unwrap_or_default().to_ascii_lowercase();
            matches!(role.as_str(), "unpromoted" | "slave")
        };
        let watches = self
            .resource
            .operations
            .iter()
            .filter(|op| is_watch(op) && !is_for_promoted(op));
        let (idle, working): (Vec<&Operation>, Vec<&Operation>) =
            watches.partition(is_for_unpromoted);
        if let (Some(op), true) = (idle.first(), working.is_empty()) {
            let text =
                "has monitors only for roles, and they never run, since it is not promotable"
                    .into();
            self.report(&WATCHED, Level::Should, At::Key(op, "role"), text);
        }
    }

    fn policies(&mut self) {
        let default = self
            .input
            .cib
            .operation_defaults
            .get("on-fail")
            .map(|setting| &*setting.value);
        let policy = |op: &Operation| {
            op.get("on-fail")
                .or(default)
                .unwrap_or_default()
                .to_ascii_lowercase()
        };
        let operations = &self.resource.operations;
        for op in operations {
            let (level, problem) = match (&op.name, policy(op).as_str()) {
                (_, "") => continue,
                (_, other) if !ocfkit_ocf::ON_FAIL.contains(&other) => (
                    Level::Must,
                    format!("is no policy{}", suggestion(other, ocfkit_ocf::ON_FAIL)),
                ),
                (Action::Stop, "stop" | "standby") => (Level::Must, "is not allowed there".into()),
                (name, "demote")
                    if *name != Action::Promote && !(is_watch(op) && is_for_promoted(op)) =>
                {
                    (
                        Level::Must,
                        "is allowed only for promote and the promoted monitor".into(),
                    )
                }
                (Action::Stop, "ignore") if !self.resource.is_fence_device() => {
                    (Level::Should, "lets it run on two nodes".into())
                }
                (_, "fence") if !self.input.has_fencing() => {
                    (Level::Should, "only stops it, since fencing is off".into())
                }
                (Action::Start, "ignore")
                    if operations
                        .iter()
                        .any(|other| is_watch(other) && policy(other) != "ignore") =>
                {
                    (
                        Level::Should,
                        "makes its monitor restart it without end".into(),
                    )
                }
                (Action::Start, "ignore") if operations.iter().any(is_watch) => (
                    Level::Should,
                    "shows it as running when it never was, since its monitor is ignored too"
                        .into(),
                ),
                _ => continue,
            };
            let text = format!(
                "has on-fail={} for {}, which {problem}",
                policy(op),
                op.name
            );
            self.report(&ON_FAIL, level, At::Key(op, "on-fail"), text);
        }
    }

    fn against(&mut self, metadata: &Metadata, promotable: bool) {
        let default = self
            .input
            .cib
            .operation_defaults
            .get("timeout")
            .and_then(|it| duration::parse(&it.value));
        let default = default.unwrap_or(ocfkit_ocf::DEFAULT_TIMEOUT);
        let operations = &self.resource.operations;
        for op in operations
            .iter()
            .filter(|op| !metadata.advertises(&op.name))
        {
            let hint = suggestion(
                op.name.name(),
                metadata.actions.iter().map(|action| action.name.name()),
            );
            let level = if interval(op).is_zero() {
                Level::Should
            } else {
                Level::Must
            };
            let text = format!(
                "has the operation {}, which {} does not advertise{hint}",
                op.name, self.resource.agent
            );
            self.report(&SUPPORTED, level, At::Key(op, "name"), text);
        }
        let always = [
            &Action::Start,
            &Action::Stop,
            &Action::Promote,
            &Action::Demote,
        ]
        .into_iter()
        .filter(|it| promotable || !it.changes_role());
        let implicit = always
            .filter(|name| !operations.iter().any(|op| op.name == **name))
            .map(|name| (name, None));
        for (name, op) in operations
            .iter()
            .map(|op| (&op.name, Some(op)))
            .chain(implicit)
        {
            let depth = op
                .and_then(|op| op.get("OCF_CHECK_LEVEL")?.parse().ok())
                .unwrap_or(0);
            let advised = metadata
                .action(name, op.is_some_and(is_for_promoted), depth)
                .and_then(|it| it.timeout);
            let written = op.and_then(|op| op.get("timeout"));
            if let Some(times) = written
                .map_or(Some(default), duration::parse)
                .zip(advised)
                .filter(|(it, advised)| it < advised)
            {
                let [timeout, advised] = <[_; 2]>::from(times).map(duration::show);
                let origin = written.map_or("the default of ", |_| "");
                let at = op.map_or(At::Resource(Some(name.name())), |op| At::Key(op, "timeout"));
                let text =
                    format!("gives {name} {origin}{timeout}, and its agent advises {advised}");
                self.report(&TIMEOUT, Level::Should, at, text);
            }
        }
    }
}
