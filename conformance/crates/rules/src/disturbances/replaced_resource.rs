//! Something else is in the resource's place, or only a part of the resource is left.

use crate::prelude::*;
use crate::support::bystanders::{BYSTANDER, in_background};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    if let Some(mount) = observed.resource_objects(ObjectKind::Mount).next() {
        experiments.push(with_other_file_system(observed, mount));
    }
    if let Some(port) = observed
        .resource_objects(ObjectKind::Socket)
        .find_map(HostObject::tcp_port)
    {
        let circumstances = format!("with port {port} taken by another program");
        let experiment = Experiment::new(Impact::UnfitNode, "port:taken", circumstances)
            .shell(in_background(&format!("{BYSTANDER} listen {port}")));
        experiments.push(experiment.short_life_cycle());
    }
    experiments.extend(without_each_part(observed));
    experiments
}

fn with_other_file_system(observed: &Observations, mount: &HostObject) -> Experiment {
    let name = format!("mount:{}:other", observed.name_for_path(&mount.name));
    let circumstances = format!("with another file system mounted on {}", mount.name);
    let replacement = format!(
        "{}; mount -t tmpfs other {}",
        mount.removal_command,
        quote(&mount.name)
    );
    Experiment::new(Impact::UnfitNode, name, circumstances)
        .gravest_level(Level::Advice)
        .may_harm(&mount.name)
        .start()
        .shell(replacement)
        .monitor()
}

fn without_each_part(observed: &Observations) -> Vec<Experiment> {
    let held = observed.footprint.running.added.iter();
    let parts: Vec<&HostObject> = held
        .filter(|object| object.kind.is_kernel_state())
        .collect();
    if parts.len() < 2 {
        return Vec::new();
    }
    let mut experiments = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        let name = format!("part:{}:lost", index + 1);
        let experiment = Experiment::new(Impact::UnfitNode, name, format!("after {part} had gone"))
            .priority(Priority::Medium);
        experiments.push(
            experiment
                .start()
                .shell(&part.removal_command)
                .monitor()
                .stop(),
        );
    }
    experiments
}
