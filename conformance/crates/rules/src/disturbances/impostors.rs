//! Something else is in the resource's place, or only a part of the resource is left.

use crate::prelude::*;
use crate::support::bystanders::{BYSTANDER, in_background};

pub const GENERATOR: Generator = Generator {
    family: DisturbanceFamily::World,
    generate,
};

fn generate(usage: &Usage) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    if let Some(mount) = usage.held(ObjectKind::Mount).next() {
        experiments.push(with_other_file_system(usage, mount));
    }
    if let Some(port) = usage
        .held(ObjectKind::Socket)
        .find_map(HostObject::tcp_port)
    {
        let circumstances = format!("with port {port} taken by another program");
        let experiment = Experiment::new(Tolerance::UnfitNode, "port:taken", circumstances)
            .shell(in_background(&format!("{BYSTANDER} listen {port}")));
        experiments.push(experiment.short_life_cycle());
    }
    experiments.extend(without_each_part(usage));
    experiments
}

fn with_other_file_system(usage: &Usage, mount: &HostObject) -> Experiment {
    let name = format!("mount:{}:other", usage.name_for_path(&mount.name));
    let circumstances = format!("with another file system mounted on {}", mount.name);
    let replacement = format!(
        "{}; mount -t tmpfs other {}",
        mount.removal_command,
        quote(&mount.name)
    );
    Experiment::new(Tolerance::UnfitNode, name, circumstances)
        .gravest_level(Level::Advice)
        .may_harm(&mount.name)
        .start()
        .shell(replacement)
        .monitor()
}

fn without_each_part(usage: &Usage) -> Vec<Experiment> {
    let held = usage.footprint.running.added.iter();
    let parts: Vec<&HostObject> = held
        .filter(|object| object.kind.is_kernel_state())
        .collect();
    if parts.len() < 2 {
        return Vec::new();
    }
    let mut experiments = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        let name = format!("part:{}:lost", index + 1);
        let experiment =
            Experiment::new(Tolerance::UnfitNode, name, format!("after {part} had gone"))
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
