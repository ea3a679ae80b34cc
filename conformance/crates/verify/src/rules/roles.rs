//! What an agent's metadata says about the clone that it should run in.

use ocfkit_cib::{Resource, ResourceIndex, ResourceVariant};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::metadata::Metadata;

use crate::context::Context;

pub const PROMOTABLE: RuleInfo = RuleInfo {
    name: "roles-promotable",
    level: Level::Should,
    summary: "an agent that is meant to have roles runs in a promotable clone",
    source: "The agent's metadata",
    explanation: "Pacemaker promotes only in a clone with promotable=true. A plain clone of an agent that can promote \
                  is reported as should if it sets promoted-max, and otherwise as advice. Outside a clone, an agent \
                  is reported as advice if every monitor that it advertises is for a role. Set promotable=false on a \
                  clone that is meant to have no roles.",
};

pub const NOTIFY: RuleInfo = RuleInfo {
    name: "notify-enabled",
    level: Level::Should,
    summary: "a promotable clone sends the notifications that its agent reads",
    source: "The agent's metadata",
    explanation: "Agents for replicated data learn from notifications which node is promoted, and many refuse to start \
                  without them. Pacemaker sends none unless the clone has notify=true. An agent is reported if it \
                  advertises notify and its program names the variables of a notification. Set notify=false if it \
                  does without them.",
};

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    for (index, resource) in cib.primitives() {
        let Some(metadata) = context
            .metadata(resource)
            .filter(|metadata| metadata.has_roles())
        else {
            continue;
        };
        let finding = match cib.variant(cib.top_level(index)) {
            _ if cib.is_promotable(index) => check_notify(context, index),
            ResourceVariant::Clone => check_plain_clone(context, index),
            ResourceVariant::Primitive | ResourceVariant::Group => {
                check_uncloned(context, resource, metadata)
            }
            ResourceVariant::Bundle => None,
        };
        findings.extend(finding);
    }
}

fn check_notify(context: &Context, index: ResourceIndex) -> Option<Finding> {
    let cib = context.cib;
    let resource = &cib.resources[index];
    let clone = &cib.resources[cib.top_level(index)];
    // On the primitive itself, the option works in a bundle, and option-placement reports it in
    // a clone.
    if !context
        .agents
        .notification_readers
        .contains(&resource.agent)
        || cib.has_meta(index, "notify")
    {
        return None;
    }
    Some(context.fail_with_remedy(
        &NOTIFY,
        clone.flaw(format!(
            "{} lacks notify=true, though {} relies on notifications",
            clone.id, resource.agent
        )),
        format!(
            "{} is never told which instances start, stop or are promoted",
            resource.id
        ),
        format!("the meta-attribute notify=true on {}", clone.id),
    ))
}

fn check_plain_clone(context: &Context, index: ResourceIndex) -> Option<Finding> {
    let cib = context.cib;
    if cib.has_meta(index, "promotable") {
        return None;
    }
    let resource = &cib.resources[index];
    let clone = &cib.resources[cib.top_level(index)];
    let has_limit = ["promoted-max", "master-max"]
        .iter()
        .any(|name| clone.meta.contains_key(*name));
    let finding = context.fail_with_remedy(
        &PROMOTABLE,
        clone.flaw(format!(
            "{} is not promotable, though {} can promote",
            clone.id, resource.agent
        )),
        format!("no instance of {} is ever promoted", resource.id),
        format!("the meta-attribute promotable=true on {}", clone.id),
    );
    let level = if has_limit {
        Level::Should
    } else {
        Level::Advice
    };
    Some(Finding { level, ..finding })
}

/// Many agents that can promote also run alone, and advertise a monitor without a role for that.
fn check_uncloned(context: &Context, resource: &Resource, metadata: &Metadata) -> Option<Finding> {
    let needs_roles = metadata.monitors().next().is_some()
        && metadata.monitors().all(|monitor| monitor.role.is_some());
    if !needs_roles {
        return None;
    }
    let finding = context.fail_with_remedy(
        &PROMOTABLE,
        resource.flaw(format!(
            "{} is in no clone, though {} is made for roles",
            resource.id, resource.agent
        )),
        format!("{} runs on one node, and is never promoted", resource.id),
        "a clone around it with promotable=true",
    );
    Some(Finding {
        level: Level::Advice,
        ..finding
    })
}
