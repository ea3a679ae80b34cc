//! Configurations that Pacemaker accepts, and that do not do what their author meant.

pub mod clone_constraints;
pub mod fence_devices;
pub mod leftovers;
pub mod migration;
pub mod misplaced;
pub mod promotion;
pub mod roles;
pub mod split_brain;
pub mod utilization;

use ocfkit_findings::Finding;

use crate::input::Input;

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let checks = [
        promotion::check,
        clone_constraints::check,
        roles::check,
        misplaced::check,
        migration::check,
        utilization::check,
        leftovers::check,
        split_brain::check,
        fence_devices::check,
    ];
    for check in checks {
        check(input, results);
    }
}
