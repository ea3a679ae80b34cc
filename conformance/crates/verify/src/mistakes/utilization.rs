//! The capacity that resources ask for, and that nodes offer.

use ocfkit_cib::{Cib, Resource, Setting};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_source::document::Flaw;

use crate::input::Input;
use crate::placement::is_enabled;

pub const EFFECTIVE: RuleInfo = RuleInfo {
    name: "utilization-effective",
    level: Level::Should,
    summary: "utilization is taken into account, and some node has room for each resource",
    source: "Pacemaker Explained, Utilization and Placement Strategy",
    explanation: "Pacemaker ignores utilization until placement-strategy is set, which is reported as advice. Once it \
                  is set, a node offers none of what it does not list, and a resource that no node has room for stays \
                  stopped. Each resource is judged alone, as if the nodes were empty.",
};

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    match cib
        .property("placement-strategy")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        None if input.is_whole => results.extend(ignored(input)),
        Some("utilization" | "minimal" | "balanced") if input.is_whole && !cib.nodes.is_empty() => {
            let enabled = cib
                .primitives()
                .filter(|(index, _)| is_enabled(cib, *index));
            results.extend(enabled.filter_map(|(_, resource)| too_large(input, resource)));
        }
        _ => {}
    }
}

/// Some agents record their utilization unasked, so only what the nodes offer too counts.
fn ignored(input: &Input) -> Option<Finding> {
    let cib = input.cib;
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
    let finding = input.mistake(
        &EFFECTIVE,
        Flaw::at(&setting.span, message).about("cluster"),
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

fn too_large(input: &Input, resource: &Resource) -> Option<Finding> {
    resource.utilization.iter().find_map(|(name, setting)| {
        let needed = amount(setting)?;
        let offered = largest_capacity(input.cib, name);
        if needed <= offered || setting.conditional {
            return None;
        }
        let message = format!(
            "{} needs {needed} of {name}, and no node offers more than {offered}",
            resource.id
        );
        Some(
            input.mistake(
                &EFFECTIVE,
                Flaw::at(&setting.span, message)
                    .about(&resource.id)
                    .about(name),
                format!("{} stays stopped", resource.id),
                format!("a node whose utilization has {name}={needed} or more"),
            ),
        )
    })
}
