//! The rules for a configuration. Each file describes a few related rules, and checks them.

mod blocked;
mod clone_constraints;
mod constraint_roles;
mod failback;
mod fence_coverage;
mod fence_dependencies;
mod fence_devices;
mod leftovers;
mod migration;
mod misplaced;
pub mod operations;
mod options;
mod ordering;
mod parameters;
mod placement;
mod promotion;
pub mod references;
mod release;
mod roles;
mod split_brain;
pub mod understood;
mod utilization;

use ocfkit_findings::{Finding, RuleInfo};

use crate::context::Context;

/// In the order of a report.
pub const RULES: [RuleInfo; 44] = [
    understood::UNDERSTOOD,
    references::REFERENCES,
    parameters::INSTALLED,
    parameters::KNOWN,
    parameters::REQUIRED,
    parameters::TYPED,
    parameters::CURRENT,
    parameters::UNIQUE,
    options::VALID,
    misplaced::PLACED,
    misplaced::ONCE,
    release::SUPPORTED,
    operations::READABLE,
    operations::SUPPORTED,
    operations::TIMEOUT,
    operations::DISTINCT,
    operations::RECURRING,
    operations::MONITORED,
    operations::PROMOTABLE,
    roles::PROMOTABLE,
    roles::NOTIFY,
    migration::SUPPORTED,
    operations::ON_FAIL,
    placement::FEASIBLE,
    placement::NODE_LOSS,
    blocked::STARTABLE,
    constraint_roles::ROLES,
    promotion::COLOCATED,
    promotion::ORDERED,
    clone_constraints::INTERLEAVED,
    clone_constraints::DIRECTION,
    utilization::EFFECTIVE,
    ordering::ACYCLIC,
    ordering::ACTIONS,
    failback::FAILBACK,
    leftovers::MOVE_CLEARED,
    leftovers::ACTIVE,
    split_brain::QUORUM,
    split_brain::FENCING_ON,
    split_brain::RACE,
    fence_devices::USABLE,
    fence_coverage::COVERED,
    fence_dependencies::SELF_DEPENDENT,
    fence_dependencies::DEADLOCK,
];

/// Runs the checks whose result is the same for every release of Pacemaker.
pub fn check_any_release(context: &Context, findings: &mut Vec<Finding>, notes: &mut Vec<String>) {
    references::check(context, findings);
    understood::check(context, findings);
    parameters::check(context, findings);
    placement::check(context, findings);
    constraint_roles::check(context, findings);
    blocked::check(context, findings);
    ordering::check(context, findings);
    failback::check(context, findings, notes);
}

/// Runs the other checks, for the release of the context.
pub fn check_one_release(context: &Context, findings: &mut Vec<Finding>) {
    options::check(context, findings);
    release::check(context, findings);
    operations::check(context, findings);
    blocked::check_fence_device_exists(context, findings);
    let needs = fence_dependencies::find_needs(context, findings);
    let devices: Vec<_> = needs.keys().copied().collect();
    fence_coverage::check(context, &devices, findings);
    fence_dependencies::check(context, &needs, findings);
    promotion::check(context, findings);
    clone_constraints::check(context, findings);
    roles::check(context, findings);
    misplaced::check(context, findings);
    migration::check(context, findings);
    utilization::check(context, findings);
    leftovers::check(context, findings);
    split_brain::check(context, findings);
    fence_devices::check(context, findings);
}
