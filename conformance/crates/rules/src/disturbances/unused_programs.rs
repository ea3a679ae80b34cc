//! A program is missing that start or stop looks for and does not run, so that the agent must go on without
//! it or fall back.

use ocfkit_driver::CommandFault;
use ocfkit_driver::sabotage::is_basic_utility;

use crate::prelude::*;
use crate::support::commands::sabotage;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Commands,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    // Other rules take away the programs that parameters name.
    let is_spare = |path: &&String| {
        !is_basic_utility(path) && observed.context.parameter_naming(path).is_none()
    };
    let mut experiments = Vec::new();
    for path in observed.unused_by_stop.iter().filter(is_spare) {
        let experiment = without(path, "spare", "which stop looks for and does not run");
        experiments.push(experiment.start().step(hide(path)).stop());
    }
    for path in observed.never_used.iter().filter(is_spare) {
        let experiment = without(path, "needless", "which start looks for and no action runs");
        experiments.push(experiment.step(hide(path)).start().monitor().stop());
    }
    experiments
}

fn without(path: &str, label: &str, description: &str) -> Experiment {
    let program = file_name(path);
    Experiment::new(
        Impact::Harmless,
        format!("{program}:{label}"),
        format!("without `{program}`, {description}"),
    )
    .gravest_level(Level::Advice)
}

fn hide(path: &str) -> Step {
    Step::Sabotage(sabotage(CommandFault::Hide, path, Vec::new()))
}
