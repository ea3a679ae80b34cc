//! The resource is in use when it is told to stop, with innocent processes nearby.

use crate::prelude::*;
use crate::support::bystanders::{BYSTANDER, in_background, plant_neighbours};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let user = format!("exec {BYSTANDER} user");
    if let Some(mount) = observed.resource_objects(ObjectKind::Mount).next() {
        let dir = quote(&mount.name);
        let working = started(observed, "working", "a process working in its mount");
        let holding = started(observed, "holding", "a process that holds its mount open");
        let stubborn = started(
            observed,
            "stubborn",
            "a user of its mount that ignores SIGTERM",
        );
        return vec![
            stopped_while_used(working, &format!("cd {dir}; {user}")),
            stopped_while_used(holding, &format!("{user} <{dir}")),
            stopped_while_used(stubborn, &format!("trap '' TERM; cd {dir}; {user}"))
                .priority(Priority::Medium),
            with_nested_mount(observed, mount),
        ];
    }
    let Some(file) = observed.own_state_files().next() else {
        return Vec::new();
    };
    let reading = started(observed, "reading", "a process that has its file open");
    let command = format!("{user} <{}", quote(&file.name));
    vec![stopped_while_used(reading, &command).priority(Priority::Medium)]
}

fn started(observed: &Observations, how: &str, description: &str) -> Experiment {
    Experiment::new(
        Impact::Harmless,
        format!("busy:{how}"),
        format!("with {description}"),
    )
    .traced(Tracing::Usage)
    .steps(plant_neighbours(observed))
    .start()
}

/// The agent may kill the process that uses its resource.
fn stopped_while_used(started: Experiment, command: &str) -> Experiment {
    started
        .may_harm(format!("{BYSTANDER} user"))
        .shell(in_background(&format!("({command})")))
        .monitor()
        .stop()
}

fn with_nested_mount(observed: &Observations, mount: &HostObject) -> Experiment {
    let inner = format!("{}/inner", mount.name);
    started(observed, "nested", "another mount inside its own")
        .gravest_level(Level::Advice)
        .priority(Priority::Medium)
        .may_harm(&inner)
        .shell(format!(
            "mkdir {0}; mount -t tmpfs inner {0}",
            quote(&inner)
        ))
        .monitor()
        .stop()
}
