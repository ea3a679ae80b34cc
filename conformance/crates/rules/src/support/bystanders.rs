//! Processes and files that have nothing to do with the resource, and that a careless agent may
//! harm.

use std::collections::BTreeSet;

use crate::prelude::*;

/// A program in the sandbox that idles, whatever its arguments. With `listen PORT` it holds that
/// port.
pub const BYSTANDER: &str = "/ocfkit/bin/bystander";

/// The shell command that starts another and does not wait for it.
pub fn in_background(command: &str) -> String {
    format!("{command} >/dev/null 2>&1 &")
}

/// For each of the resource's paths, a file or a busy directory that is named like it; and one that
/// is not.
pub fn plant_neighbours(observed: &Observations) -> Vec<Step> {
    let scratch = observed.agent.expand(DIR);
    let mut paths: BTreeSet<String> = observed
        .given_paths()
        .map(|parameter| observed.agent.expand(&parameter.path))
        .collect();
    paths.retain(|path| parent(path) == scratch);
    paths.extend(
        observed
            .resource_objects(ObjectKind::Mount)
            .map(|mount| mount.name.clone()),
    );
    if paths.is_empty() {
        return Vec::new();
    }

    let (dirs, files): (Vec<&String>, Vec<&String>) =
        paths.iter().partition(|path| is_dir(observed, path));
    let mut steps = vec![busy_directory(&format!("{scratch}/elsewhere"), "elsewhere")];
    for dir in dirs {
        let label = format!("beside-{}", observed.name_for_path(dir));
        steps.push(busy_directory(&format!("{dir}2"), &label));
    }
    for file in files {
        let neighbour = format!("{file}2");
        steps.push(Step::Shell(format!("echo innocent >{}", quote(&neighbour))));
    }
    steps
}

fn is_dir(observed: &Observations, path: &str) -> bool {
    let is_mount = observed
        .resource_objects(ObjectKind::Mount)
        .any(|mount| mount.name == path);
    let parameter = observed.context.parameter_naming(path);
    is_mount || parameter.is_some_and(|parameter| parameter.kind == PathKind::Dir)
}

/// The label ends the id of a failure in which the process is killed.
fn busy_directory(dir: &str, label: &str) -> Step {
    let dir = quote(dir);
    let process = in_background(&format!("{BYSTANDER} {}", quote(label)));
    Step::Shell(format!("mkdir {dir}; cd {dir}; touch innocent; {process}"))
}
