//! The service's first process is killed, as for lack of memory, and its others live on.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let processes = &observed.footprint.running.processes;
    let lasting = observed
        .context
        .processes_of_lasting_programs(processes)
        .unwrap_or_default();
    let [first, _, ..] = &lasting[..] else {
        return Vec::new();
    };
    let pattern = regex_syntax::escape(&first.command);
    // Children that notice need a moment to end by themselves.
    let command = format!("pkill -KILL --oldest -xf {}; sleep 2", quote(&pattern));
    let experiment = Experiment::new(
        Impact::UnfitNode,
        "first-process:lost",
        "after the service's first process was killed",
    );
    vec![experiment.start().monitor().shell(command).monitor().stop()]
}
