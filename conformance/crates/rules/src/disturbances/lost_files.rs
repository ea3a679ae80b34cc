//! A file that start has made is deleted under the running resource, as by a cleaner of old files.

use ocfkit_source::text::is_log;

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

const MAX_FILES: usize = 6;

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut files: Vec<&HostObject> = observed
        .own_files()
        .filter(|file| !is_log(&file.name))
        .collect();
    files.sort_by_key(|file| !observed.footprint.marks_running(file));
    let mut experiments = Vec::new();
    for file in files.into_iter().take(MAX_FILES) {
        let path = &file.name;
        // The agent goes by such a file. Any other is the service's business.
        let is_consulted =
            observed.footprint.marks_running(file) && observed.files_read.contains(path);
        let name = format!("{}:missing-later", observed.name_for_path(path));
        let mut experiment =
            Experiment::new(Impact::UnfitNode, name, format!("after {path} was deleted"));
        if !is_consulted {
            experiment = experiment
                .priority(Priority::Low)
                .gravest_level(Level::Advice);
        }
        experiments.push(
            experiment
                .may_harm(path)
                .start()
                .shell(format!("rm -f {}", quote(path)))
                .monitor()
                .stop(),
        );
    }
    experiments
}
