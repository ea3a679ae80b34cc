//! The service is healthy, and takes some seconds to come up, as it does with much data or on a busy
//! node.

use ocfkit_driver::CommandFault;
use ocfkit_sandbox::SLOW_PROGRAM_DELAY;

use crate::prelude::*;
use crate::support::commands::{keywords_of, sabotage};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Commands,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let of_service = || {
        observed
            .launched
            .iter()
            .filter(|launch| launch.action == Action::Start && observed.is_service(launch))
    };
    // Earlier calls of the same program ask for its version, or test its configuration.
    let Some(launch) = of_service().next_back() else {
        return Vec::new();
    };
    let Some(usual_start) = observed.context.first_life_cycle.first_call(&Action::Start) else {
        return Vec::new();
    };
    // Each call may wait, and then the service waits once more.
    let delay = SLOW_PROGRAM_DELAY * (of_service().count() as u32 + 1);
    if usual_start.timeout < 2 * delay {
        return Vec::new();
    }

    let program = file_name(&launch.program);
    let circumstances = format!("when `{program}` needs some seconds to come up");
    let slowness = sabotage(
        CommandFault::Slow,
        &launch.program,
        keywords_of(observed, launch),
    );
    let experiment = Experiment::new(Impact::Harmless, format!("{program}:slow"), circumstances);
    vec![
        experiment
            .step(Step::Sabotage(slowness))
            .start()
            .monitor()
            .stop(),
    ]
}
