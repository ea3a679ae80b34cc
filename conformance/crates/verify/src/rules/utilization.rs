//! The capacity that resources ask for, and that nodes offer.

use ocfkit_cib::{Cib, PlacementStrategy, Resource, Setting};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;

use crate::context::Context;

pub const EFFECTIVE: RuleInfo = RuleInfo {
    name: "utilization-effective",
    level: Level::Should,
    summary: "utilization is taken into account, and some node has room for each resource",
    source: "Pacemaker Explained, Utilization and Placement Strategy",
    explanation: "Pacemaker ignores utilization until placement-strategy is set, which is reported as advice. Once it \
                  is set, a node offers none of what it does not list, and a resource that no node has room for stays \
                  stopped. Each resource is judged alone, as if the nodes were empty.",
};

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    if !context.is_whole {
        return;
    }
    let Some(written) = cib.property("placement-strategy") else {
        findings.extend(check_ignored(context));
        return;
    };
    let strategy = PlacementStrategy::parse(&written.to_ascii_lowercase());
    if strategy.is_some_and(PlacementStrategy::respects_capacity) && !cib.nodes.is_empty() {
        for (index, resource) in cib.primitives() {
            if cib.is_enabled(index) {
                findings.extend(check_fits(context, resource));
            }
        }
    }
}

/// Some agents record their utilization unasked, so only what the nodes offer too counts.
fn check_ignored(context: &Context) -> Option<Finding> {
    let cib = context.cib;
    let is_offered = |name: &String| {
        cib.nodes
            .iter()
            .any(|node| node.utilization.contains_key(name))
    };
    let mut demands = cib
        .resources
        .iter()
        .flat_map(|resource| &resource.utilization);
    let (name, setting) = demands.find(|(name, _)| is_offered(name))?;
    let message =
        format!("nodes and resources state their {name}, but placement-strategy is not set");
    let finding = context.fail_with_remedy(
        &EFFECTIVE,
        Flaw::at(&setting.span, message).with_name("cluster"),
        "Pacemaker places resources without regard to capacity",
        "the property placement-strategy=balanced, utilization or minimal",
    );
    Some(Finding {
        level: Level::Advice,
        ..finding
    })
}

fn amount(setting: &Setting) -> Option<i64> {
    setting.value.trim().parse().ok()
}

fn largest_capacity(cib: &Cib, name: &str) -> i64 {
    cib.nodes
        .iter()
        .filter_map(|node| amount(node.utilization.get(name)?))
        .max()
        .unwrap_or(0)
}

/// Reports the first demand of the resource that no node can meet.
fn check_fits(context: &Context, resource: &Resource) -> Option<Finding> {
    let id = &resource.id;
    for (name, setting) in &resource.utilization {
        let Some(needed) = amount(setting) else {
            continue;
        };
        let offered = largest_capacity(context.cib, name);
        if needed > offered && !setting.conditional {
            let message =
                format!("{id} needs {needed} of {name}, and no node offers more than {offered}");
            return Some(
                context.fail_with_remedy(
                    &EFFECTIVE,
                    Flaw::at(&setting.span, message)
                        .with_name(id)
                        .with_name(name),
                    format!("{id} stays stopped"),
                    format!("a node whose utilization has {name}={needed} or more"),
                ),
            );
        }
    }
    None
}
