use ocfkit_driver::Environment;

use crate::life_cycle::{
    demote_when_promoted, probe_when_promoted, probe_when_running, probe_when_stopped,
    promote_when_running, start_when_stopped, stop_when_running,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "bare-environment",
    level: Level::Should,
    summary: "the life cycle works with only the variables that OCF promises",
    source: "OCF 1.1, Environment Variables",
    explanation: "Timeouts, intervals, node names and the HA_ variables are Pacemaker's \
                  additions, and other callers leave them out. Give each a fallback. A clone \
                  keeps the variables that make it one.",
    builds_on: &[
        &probe_when_promoted::RULE,
        &probe_when_stopped::RULE,
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &probe_when_running::RULE,
        &promote_when_running::RULE,
        &demote_when_promoted::RULE,
    ],
    check: Check::Stress(check),
};

const PROMISED: [&str; 7] = [
    "PATH",
    "OCF_ROOT",
    "OCF_RA_VERSION_MAJOR",
    "OCF_RA_VERSION_MINOR",
    "OCF_RESOURCE_INSTANCE",
    "OCF_RESOURCE_TYPE",
    "OCF_CHECK_LEVEL",
];
/// How the meta-attributes begin without which no clone can work.
const CLONE_ATTRIBUTES: [&str; 5] = ["clone", "promoted", "master", "notify", "globally_unique"];

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case_with_short_waits(State::Stopped)?;
    case.record_unrepeatable("only the variables that OCF promises are set");
    let is_clone = context.first_life_cycle.mode != CloneMode::Plain;
    case.edit_environment = Some(Box::new(move |environment: &mut Environment| {
        environment
            .variables
            .retain(|name, _| is_promised(name, is_clone));
    }));
    case.expect_whole_life_cycle()
        .in_circumstances("without Pacemaker's own variables")
}

fn is_promised(variable: &str, is_clone: bool) -> bool {
    if let Some(attribute) = variable.strip_prefix("OCF_RESKEY_CRM_meta_") {
        return is_clone
            && CLONE_ATTRIBUTES
                .iter()
                .any(|prefix| attribute.starts_with(prefix));
    }
    match variable.strip_prefix("OCF_RESKEY_") {
        Some(parameter) => parameter != "crm_feature_set",
        None => PROMISED.contains(&variable),
    }
}
