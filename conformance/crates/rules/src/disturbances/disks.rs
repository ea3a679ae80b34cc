//! A scratch disk is not there, is read-only or fails, from the beginning or while the resource
//! runs.

use ocfkit_sandbox::DiskFault;

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for number in 1..=observed.agent.disk_count() {
        // What one disk of several shows, the next mostly shows again.
        let priority = if number == 1 {
            Priority::High
        } else {
            Priority::Low
        };
        for fault in DiskFault::ALL {
            for experiment in with_fault(observed, number, fault) {
                experiments.push(experiment.priority(priority));
            }
        }
    }
    experiments
}

fn with_fault(observed: &Observations, number: usize, fault: DiskFault) -> Vec<Experiment> {
    let word = fault.id_word();
    let step = Step::Disk { number, fault };
    let circumstances = format!("with disk {number} {word}");
    let from_the_beginning = |impact: Impact, how: &str| {
        Experiment::new(impact, format!("disk{number}:{how}"), &circumstances).step(step.clone())
    };

    let mut experiments = Vec::new();
    if fault == DiskFault::Absent {
        // Shared storage is often attached by a resource that starts later, or on another node.
        let absent = from_the_beginning(Impact::DependencyNotStarted, "absent");
        experiments.push(absent.probe().stop());
        let lacking = from_the_beginning(Impact::UnfitNode, "lacking");
        experiments.push(
            lacking
                .start()
                .monitor()
                .stop()
                .steps(observed.validation()),
        );
    } else {
        experiments.push(from_the_beginning(Impact::UnfitNode, word).short_life_cycle());
    }
    let later = Experiment::new(
        Impact::UnfitNode,
        format!("disk{number}:{word}-later"),
        format!("{circumstances} since the start"),
    );
    experiments.push(later.start().step(step).monitor().stop());
    experiments
}
