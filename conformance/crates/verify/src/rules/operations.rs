//! The operations of primitives: their values, their monitors and their timeouts.

use std::collections::HashSet;

use ocfkit_cib::{OnFail, Operation, Resource, ResourceIndex};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::metadata::{ActionRole, Metadata};
use ocfkit_ocf::{Action, DEFAULT_TIMEOUT, duration};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;

use crate::context::Context;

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

pub const MONITORED: RuleInfo = RuleInfo {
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

/// Pacemaker runs these whether they are configured or not, and they cannot recur.
const STATE_CHANGES: [Action; 4] = [Action::Start, Action::Stop, Action::Promote, Action::Demote];

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    for (index, resource) in context.cib.primitives() {
        let mut checker = OperationChecker {
            context,
            index,
            resource,
            may_be_promoted: context.cib.promoted_max(index).is_some_and(|max| max > 0),
            findings,
        };
        checker.check_values();
        checker.check_on_fail();
        checker.check_promotion_supported();
        checker.check_monitors();
        if let Some(metadata) = context.metadata(resource)
            && !resource.is_fence_device()
        {
            checker.check_advertised(metadata);
            checker.check_timeouts(metadata);
        }
    }
}

/// Checks the operations of one primitive.
struct OperationChecker<'a> {
    context: &'a Context<'a>,
    index: ResourceIndex,
    resource: &'a Resource,
    /// Whether it is in a promotable clone whose `promoted-max` is above 0.
    may_be_promoted: bool,
    findings: &'a mut Vec<Finding>,
}

/// What in a resource a finding points at.
enum Target<'a> {
    Resource,
    /// A role or an action for which the resource has no operation.
    Missing(&'a str),
    /// An operation's setting with this name.
    Setting(&'a Operation, &'a str),
}

impl OperationChecker<'_> {
    /// `problem` continues a sentence that begins with the id of the resource.
    fn report(&mut self, rule: &RuleInfo, level: Level, target: Target, problem: &str) {
        let flaw = self
            .resource
            .flaw(format!("{} {problem}", self.resource.id));
        let finding = match target {
            Target::Resource => self.context.fail(rule, flaw),
            Target::Missing(name) => self.context.fail(rule, flaw).with_id_parts([name]),
            Target::Setting(operation, name) => {
                let setting = operation.settings.get(name);
                let flaw = Flaw {
                    span: setting
                        .map_or(&operation.span, |setting| &setting.span)
                        .clone(),
                    ..flaw.with_name(&operation.name)
                };
                self.context
                    .fail(rule, flaw)
                    .with_id_parts(operation.get("role"))
            }
        };
        self.findings.push(Finding { level, ..finding });
    }

    fn check_values(&mut self) {
        let mut seen = HashSet::new();
        for operation in &self.resource.operations {
            self.check_readable(operation);
            let action = &operation.name;
            if STATE_CHANGES.contains(action) && operation.is_recurring() {
                let problem =
                    format!("gives {action} an interval, so Pacemaker ignores that operation");
                let target = Target::Setting(operation, "interval");
                self.report(&RECURRING, Level::Should, target, &problem);
            }
            if !seen.insert((action, operation.interval())) {
                let interval = duration::format(operation.interval());
                let problem = format!("has two {action} operations with the interval {interval}");
                let target = Target::Setting(operation, "interval");
                self.report(&DISTINCT, must_if_recurring(operation), target, &problem);
            }
        }
    }

    fn check_readable(&mut self, operation: &Operation) {
        for name in ["timeout", "interval", "start-delay", "role"] {
            let Some(value) = operation.get(name) else {
                continue;
            };
            let is_readable = match name {
                "role" => ocfkit_ocf::role_is_promoted(value).is_some(),
                _ => duration::parse(value).is_some(),
            };
            if !is_readable {
                let problem = format!(
                    "has the {name} {value:?} for {}, which Pacemaker cannot read",
                    operation.name
                );
                let target = Target::Setting(operation, name);
                self.report(&READABLE, Level::Must, target, &problem);
            }
        }
    }

    /// An agent whose metadata is not known gets the benefit of the doubt.
    fn agent_can_promote(&self, resource: &Resource) -> bool {
        !resource.is_system_service()
            && self
                .context
                .metadata(resource)
                .is_none_or(Metadata::has_roles)
    }

    fn check_promotion_supported(&mut self) {
        if !self.may_be_promoted {
            return;
        }
        let cib = self.context.cib;
        // In a promotable group, it is enough that one member has roles.
        let has_member_with_roles = cib
            .primitives_in(cib.top_level(self.index))
            .into_iter()
            .any(|member| self.agent_can_promote(&cib.resources[member]));
        // Pacemaker refuses a system service even beside such a member.
        if self.resource.is_system_service() || !has_member_with_roles {
            let problem = format!(
                "is in a promotable clone, but {} cannot promote",
                self.resource.agent
            );
            self.report(&PROMOTABLE, Level::Must, Target::Resource, &problem);
        }
    }

    fn check_monitors(&mut self) {
        let resource = self.resource;
        let (for_promoted, others): (Vec<&Operation>, Vec<&Operation>) = resource
            .operations
            .iter()
            .filter(|operation| operation.is_health_check())
            .partition(|monitor| monitor.is_for_promoted());
        if self.may_be_promoted && self.agent_can_promote(resource) {
            for (role, monitors) in [("promoted", &for_promoted), ("unpromoted", &others)] {
                if monitors.is_empty() {
                    let problem = format!("has no monitor for the {role} role");
                    self.report(&MONITORED, Level::Should, Target::Missing(role), &problem);
                }
            }
        } else if others.is_empty() && !resource.is_fence_device() {
            let problem = "has no recurring monitor";
            self.report(&MONITORED, Level::Advice, Target::Resource, problem);
        }
        if !self.context.cib.is_promotable(self.index)
            && let Some(first) = others.first()
            && others.iter().all(|monitor| monitor.is_for_unpromoted())
        {
            let problem =
                "has monitors only for roles, and they never run, since it is not promotable";
            let target = Target::Setting(first, "role");
            self.report(&MONITORED, Level::Should, target, problem);
        }
    }

    fn operation_default(&self, name: &str) -> Option<&str> {
        let setting = self.context.cib.operation_defaults.get(name)?;
        Some(&setting.value)
    }

    /// The operation's own `on-fail` or the default, in lower case. Empty if there is neither.
    fn on_fail_word(&self, operation: &Operation) -> String {
        let word = operation
            .get("on-fail")
            .or(self.operation_default("on-fail"));
        word.unwrap_or_default().to_ascii_lowercase()
    }

    fn check_on_fail(&mut self) {
        for operation in &self.resource.operations {
            let word = self.on_fail_word(operation);
            if word.is_empty() {
                continue;
            }
            let (level, effect) = match OnFail::parse(&word) {
                Some(policy) => match self.judge_on_fail(operation, policy) {
                    Some((level, effect)) => (level, effect.to_owned()),
                    None => continue,
                },
                None => {
                    let hint = suggestion(&word, ocfkit_ocf::ON_FAIL);
                    (Level::Must, format!("is no policy{hint}"))
                }
            };
            let problem = format!("has on-fail={word} for {}, which {effect}", operation.name);
            let target = Target::Setting(operation, "on-fail");
            self.report(&ON_FAIL, level, target, &problem);
        }
    }

    /// How grave it is, and what is wrong, if the policy does not suit the operation.
    fn judge_on_fail(
        &self,
        operation: &Operation,
        policy: OnFail,
    ) -> Option<(Level, &'static str)> {
        let may_demote = operation.name == Action::Promote
            || (operation.is_health_check() && operation.is_for_promoted());
        match (&operation.name, policy) {
            (Action::Stop, OnFail::Stop | OnFail::Standby) => {
                Some((Level::Must, "is not allowed there"))
            }
            (_, OnFail::Demote) if !may_demote => Some((
                Level::Must,
                "is allowed only for promote and the promoted monitor",
            )),
            (Action::Stop, OnFail::Ignore) if !self.resource.is_fence_device() => {
                Some((Level::Should, "lets it run on two nodes"))
            }
            (_, OnFail::Fence) if !self.context.has_fencing() => {
                Some((Level::Should, "only stops it, since fencing is off"))
            }
            (Action::Start, OnFail::Ignore) => {
                Some((Level::Should, self.effect_of_ignoring_start()?))
            }
            _ => None,
        }
    }

    fn effect_of_ignoring_start(&self) -> Option<&'static str> {
        let operations = self.resource.operations.iter();
        let monitors: Vec<&Operation> = operations
            .filter(|operation| operation.is_health_check())
            .collect();
        let is_ignored = |monitor: &&Operation| {
            OnFail::parse(&self.on_fail_word(monitor)) == Some(OnFail::Ignore)
        };
        if monitors.is_empty() {
            None
        } else if monitors.iter().all(is_ignored) {
            Some("shows it as running when it never was, since its monitor is ignored too")
        } else {
            Some("makes its monitor restart it without end")
        }
    }

    fn check_advertised(&mut self, metadata: &Metadata) {
        for operation in &self.resource.operations {
            if metadata.advertises(&operation.name) {
                continue;
            }
            let advertised = metadata.actions.iter().map(|action| action.name.name());
            let hint = suggestion(operation.name.name(), advertised);
            let problem = format!(
                "has the operation {}, which {} does not advertise{hint}",
                operation.name, self.resource.agent
            );
            let target = Target::Setting(operation, "name");
            self.report(&SUPPORTED, must_if_recurring(operation), target, &problem);
        }
    }

    fn check_timeouts(&mut self, metadata: &Metadata) {
        let operations = &self.resource.operations;
        for operation in operations {
            self.check_timeout(metadata, &operation.name, Some(operation));
        }
        for action in &STATE_CHANGES {
            let can_occur = self.may_be_promoted || !action.changes_role();
            let is_configured = operations.iter().any(|operation| operation.name == *action);
            if can_occur && !is_configured {
                self.check_timeout(metadata, action, None);
            }
        }
    }

    /// `operation` is `None` for an action that Pacemaker runs without its being configured.
    fn check_timeout(
        &mut self,
        metadata: &Metadata,
        action: &Action,
        operation: Option<&Operation>,
    ) {
        let setting = |name: &str| operation?.get(name);
        let depth = setting("OCF_CHECK_LEVEL").and_then(|level| level.parse().ok());
        let role = if operation.is_some_and(Operation::is_for_promoted) {
            ActionRole::Promoted
        } else {
            ActionRole::Other
        };
        let advertised = metadata.best_action(action, role, depth.unwrap_or(0));
        let written = setting("timeout");
        let timeout = match written {
            Some(written) => duration::parse(written),
            None => {
                let default = self.operation_default("timeout").and_then(duration::parse);
                Some(default.unwrap_or(DEFAULT_TIMEOUT))
            }
        };
        if let Some(timeout) = timeout
            && let Some(advised) = advertised.and_then(|advertised| advertised.timeout)
            && timeout < advised
        {
            let origin = if written.is_some() {
                ""
            } else {
                "the default of "
            };
            let problem = format!(
                "gives {action} {origin}{}, and its agent advises {}",
                duration::format(timeout),
                duration::format(advised)
            );
            let target = match operation {
                Some(operation) => Target::Setting(operation, "timeout"),
                None => Target::Missing(action.name()),
            };
            self.report(&TIMEOUT, Level::Should, target, &problem);
        }
    }
}

fn must_if_recurring(operation: &Operation) -> Level {
    if operation.is_recurring() {
        Level::Must
    } else {
        Level::Should
    }
}
