//! Other ways to name the same file or directory.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    observed
        .given_paths()
        .filter(|parameter| !parameter.path.ends_with('/'))
        .flat_map(|parameter| spellings(observed, parameter))
        .map(|experiment| observed.whole_life_cycle(experiment))
        .collect()
}

fn spellings(observed: &Observations, parameter: &PathParameter) -> Vec<Experiment> {
    let name = &parameter.name;
    let scratch = observed.agent.expand(DIR);
    let path = observed.agent.expand(&parameter.path);
    let dir = parent(&path);
    let last_name = file_name(&path);
    let exists = parameter.kind != PathKind::Absent;
    let respelled = |how: &str, description: &str| {
        Experiment::new(
            Impact::Harmless,
            format!("{name}:{how}"),
            format!("with {name} {description}"),
        )
    };

    let mut experiments = Vec::new();
    if parameter.kind == PathKind::Dir || becomes_directory(observed, &path) {
        experiments
            .push(respelled("trailing-slash", "ending in a slash").set(name, format!("{path}/")));
    }
    if exists {
        let link = format!("{path}.link");
        experiments.push(
            respelled("symlink", "naming a symbolic link")
                .shell(make_link(&link, &path))
                .set(name, link),
        );
    }
    if !exists && dir == scratch {
        let circumstances = format!("with {name} in a directory that is not there yet");
        let experiment = Experiment::new(
            Impact::MayRefuse,
            format!("{name}:new-parent"),
            circumstances,
        );
        experiments.push(
            experiment
                .only_a_spelling()
                .priority(Priority::Medium)
                .set(name, format!("{dir}/new/{last_name}")),
        );
    }
    // A link to a directory that start is yet to make would dangle.
    if exists || dir == scratch {
        let link = format!("{scratch}/alias");
        experiments.push(
            respelled("linked-parent", "leading through a symbolic link")
                .shell(make_link(&link, dir))
                .set(name, format!("{link}/{last_name}")),
        );
    }
    experiments.push(
        respelled("double-slash", "holding a doubled slash")
            .priority(Priority::Medium)
            .set(name, format!("{dir}//{last_name}")),
    );
    experiments.push(
        respelled("dot", "holding a dot")
            .priority(Priority::Low)
            .set(name, format!("{dir}/./{last_name}")),
    );
    experiments
}

fn make_link(link: &str, target: &str) -> String {
    format!("ln -s {} {}", quote(target), quote(link))
}

/// Whether the running resource has a mount at the path, or files in it.
fn becomes_directory(observed: &Observations, path: &str) -> bool {
    observed
        .resource_objects(ObjectKind::Mount)
        .any(|mount| mount.name == path)
        || observed
            .resource_objects(ObjectKind::File)
            .any(|file| parent(&file.name) == path)
}
