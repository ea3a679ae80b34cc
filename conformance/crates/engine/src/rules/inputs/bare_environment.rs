use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "bare-environment",
    level: Level::Should,
    summary: "the life cycle works with only the variables that OCF promises",
    source: "OCF 1.1, Environment Variables",
    explanation: "Timeouts, intervals, node names and the HA_ variables are Pacemaker's additions, and other callers \
                  leave them out. Give each a fallback. A clone keeps the variables that make it one.",
    needs: "probe-when-promoted probe-when-stopped start-when-stopped stop-when-running probe-when-running \
            promote-when-running demote-when-promoted",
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
const OF_CLONES: [&str; 5] = ["clone", "promoted", "master", "notify", "globally_unique"];

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.troubled_case(State::Stopped)?;
    case.disturb("only the variables that OCF promises are set");
    let is_clone = lab.survey.mode != CloneMode::Plain;
    case.alter = Some(Box::new(move |variables: &mut Environment| {
        variables
            .0
            .retain(|name, _| match name.strip_prefix("OCF_RESKEY_CRM_meta_") {
                Some(meta) => is_clone && OF_CLONES.iter().any(|kind| meta.starts_with(kind)),
                None => {
                    PROMISED.contains(&name.as_str())
                        || (name.starts_with("OCF_RESKEY_") && name != "OCF_RESKEY_crm_feature_set")
                }
            });
    }));
    case.whole_life().given("without Pacemaker's own variables")
}
