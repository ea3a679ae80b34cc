//! What the set-up made is not there, as on a node where the resource that makes it is not started;
//! or it goes away.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

const MAX_PROCESSES: usize = 4;

/// Something that the set-up made.
struct Dependency {
    /// How the names of its disturbances begin.
    name: String,
    description: String,
    /// The shell command that takes it away.
    removal: String,
}

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    if observed.agent.settings.has_setup() {
        let mut bare_node = Experiment::new(
            Impact::UnfitNode,
            "set-up:absent",
            "on a node without the set-up",
        );
        bare_node.skips_setup = true;
        experiments.push(bare_node.probe().stop());
    }
    for Dependency {
        name,
        description,
        removal,
    } in find_dependencies(observed)
    {
        let without = format!("without {description}");
        // Every cluster probes its nodes before it has started anything.
        let absent = Experiment::new(
            Impact::DependencyNotStarted,
            format!("{name}:absent"),
            &without,
        );
        experiments.push(
            absent
                .gravest_level(Level::Must)
                .shell(&removal)
                .probe()
                .stop(),
        );

        let lost = Experiment::new(
            Impact::UnfitNode,
            format!("{name}:lost"),
            format!("after {description} had gone"),
        );
        experiments.push(lost.start().shell(&removal).monitor().stop());

        let lacking =
            Experiment::new(Impact::UnfitNode, format!("{name}:lacking"), without).shell(&removal);
        experiments.push(
            lacking
                .start()
                .monitor()
                .stop()
                .steps(observed.validation()),
        );
    }
    experiments
}

fn find_dependencies(observed: &Observations) -> Vec<Dependency> {
    let uses_a_link = observed
        .made_by_setup(ObjectKind::Link)
        .any(|link| observed.uses_link(&link.name));
    let mut dependencies = Vec::new();
    for object in &observed.setup_objects {
        let is_far_end =
            uses_a_link && object.kind == ObjectKind::Link && !observed.uses_link(&object.name);
        if is_far_end {
            continue;
        }
        let kind = object.kind.noun().replace(' ', "-");
        dependencies.push(Dependency {
            name: format!("{kind}:{}", short_name(observed, object)),
            description: object.to_string(),
            removal: object.removal_command.clone(),
        });
    }
    for process in observed.setup_processes.iter().take(MAX_PROCESSES) {
        let program = process.command.split(' ').next().unwrap_or_default();
        let pattern = regex_syntax::escape(&process.command);
        dependencies.push(Dependency {
            name: format!("process:{}", file_name(program)),
            description: format!("the process `{}`", process.command),
            removal: format!("pkill -KILL -xf {}", quote(&pattern)),
        });
    }
    dependencies
}

fn short_name(observed: &Observations, object: &HostObject) -> String {
    if object.kind == ObjectKind::Mount {
        return observed.name_for_path(&object.name);
    }
    let first_word = object.name.split([' ', '/']).next().unwrap_or_default();
    first_word.trim_matches('`').into()
}
