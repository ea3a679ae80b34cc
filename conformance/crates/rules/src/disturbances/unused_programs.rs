//! A program is missing that stop looks for and does not run, so that the agent must go on without
//! it or fall back.

use ocfkit_driver::CommandFault;
use ocfkit_driver::sabotage::is_basic_utility;

use super::broken_commands::sabotage;
use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Commands,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for path in &observed.unused_by_stop {
        // Other rules take away the programs that parameters name.
        if is_basic_utility(path) || observed.context.parameter_naming(path).is_some() {
            continue;
        }
        let program = file_name(path);
        let circumstances = format!("without `{program}`, which stop looks for and does not run");
        let hide = Step::Sabotage(sabotage(CommandFault::Hide, path, Vec::new()));
        let experiment =
            Experiment::new(Impact::Harmless, format!("{program}:spare"), circumstances)
                .gravest_level(Level::Advice);
        experiments.push(experiment.start().step(hide).stop());
    }
    experiments
}
