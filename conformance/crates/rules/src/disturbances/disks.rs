//! A scratch disk is not there, is read-only or fails, from the beginning or while the resource runs.

use ocfkit_sandbox::DiskFault;

use crate::prelude::*;

pub const GENERATOR: Generator = Generator {
    family: DisturbanceFamily::World,
    generate,
};

fn generate(usage: &Usage) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for number in 1..=usage.agent.disk_count() {
        // What one disk of several shows, the next mostly shows again.
        let priority = if number == 1 {
            Priority::High
        } else {
            Priority::Low
        };
        for fault in DiskFault::ALL {
            for experiment in with_fault(usage, number, fault) {
                experiments.push(experiment.priority(priority));
            }
        }
    }
    experiments
}

fn with_fault(usage: &Usage, number: usize, fault: DiskFault) -> Vec<Experiment> {
    let word = fault.id_word();
    let step = Step::Disk { number, fault };
    let circumstances = format!("with disk {number} {word}");
    let from_the_beginning = |tolerance: Tolerance, how: &str| {
        Experiment::new(tolerance, format!("disk{number}:{how}"), &circumstances).step(step.clone())
    };

    let mut experiments = Vec::new();
    if fault == DiskFault::Absent {
        // Shared storage is often attached by a resource that starts later, or on another node.
        let absent = from_the_beginning(Tolerance::DependencyNotStarted, "absent");
        experiments.push(absent.probe().stop());
        let lacking = from_the_beginning(Tolerance::UnfitNode, "lacking");
        experiments.push(lacking.start().monitor().stop().steps(usage.validation()));
    } else {
        experiments.push(from_the_beginning(Tolerance::UnfitNode, word).short_life_cycle());
    }
    let later = Experiment::new(
        Tolerance::UnfitNode,
        format!("disk{number}:{word}-later"),
        format!("{circumstances} since the start"),
    );
    experiments.push(later.start().step(step).monitor().stop());
    experiments
}
