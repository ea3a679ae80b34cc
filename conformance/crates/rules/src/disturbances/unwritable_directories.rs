//! A directory that the resource writes to is read-only or full.

use std::collections::BTreeSet;

use ocfkit_mocks::is_mock_state;

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

const MAX_DIRECTORIES: usize = 12;
/// The default budget has room for so many.
const LIKELY_DIRECTORIES: usize = 3;
/// Where the layer that has no room is kept.
const FULL: &str = "/ocfkit/run/full";

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for (index, dir) in written_directories(observed)
        .into_iter()
        .take(MAX_DIRECTORIES)
        .enumerate()
    {
        let unwritable = |how: &str, circumstances: String| {
            let name = format!("{}:{how}", observed.name_for_path(dir));
            let mut experiment = Experiment::new(Impact::UnfitNode, name, circumstances);
            experiment.hinders_only_agent = true;
            if index >= LIKELY_DIRECTORIES {
                experiment.priority = Priority::Low;
            }
            experiment
        };
        let read_only = unwritable("read-only", format!("with {dir} read-only"));
        experiments.push(
            read_only
                .shell(make_read_only(dir))
                .start()
                .monitor()
                .stop(),
        );

        let later = unwritable("read-only-later", format!("after {dir} became read-only"))
            .priority(Priority::Medium);
        experiments.push(later.start().shell(make_read_only(dir)).monitor().stop());

        let priority = if dir == "/tmp" {
            Priority::Low
        } else {
            Priority::Medium
        };
        let full = unwritable("full", format!("with {dir} full")).priority(priority);
        experiments.push(full.shell(fill_up(dir)).start().monitor().stop());
    }
    experiments
}

/// Those with the files that mark the resource as running come first.
fn written_directories<'a>(observed: &'a Observations) -> Vec<&'a str> {
    let mut directories: BTreeSet<&str> = observed
        .own_state_files()
        .map(|file| parent(&file.name))
        .collect();

    let agent_path = observed.agent.path().to_string_lossy();
    let runs_mktemp = observed
        .launched
        .iter()
        .any(|launch| file_name(&launch.program) == "mktemp");
    let reads_from_tmp = observed
        .files_read
        .iter()
        .any(|path| parent(path) == "/tmp" && *path != agent_path);
    if runs_mktemp || reads_from_tmp {
        directories.insert("/tmp");
    }

    let mut others: BTreeSet<&str> = observed
        .files_written
        .iter()
        .map(|path| parent(path))
        .collect();
    others.retain(|dir| !is_mock_state(dir) && !directories.contains(dir));
    directories.into_iter().chain(others).collect()
}

fn make_read_only(dir: &str) -> String {
    let dir = quote(dir);
    format!("mkdir -p {dir}; mount --rbind {dir} {dir}; mount -o remount,bind,ro {dir}")
}

/// The directory's files stay in view, under a layer that has no room.
fn fill_up(dir: &str) -> String {
    let dir = quote(dir);
    let layers = format!("lowerdir={FULL}.lower,upperdir={FULL}/upper,workdir={FULL}/work");
    let commands = [
        format!("mkdir -p {dir} {FULL}"),
        format!("mount -t tmpfs -o size=64k full {FULL}"),
        format!("mkdir {FULL}/upper {FULL}/work"),
        format!("chmod --reference {dir} {FULL}/upper"),
        format!("chown --reference {dir} {FULL}/upper"),
        format!("cp -a {dir} {FULL}.lower"),
        format!("mount -t overlay -o {layers} full {dir}"),
        format!("! cat /dev/zero >{FULL}/filler 2>/dev/null"),
    ];
    commands.join("; ")
}
