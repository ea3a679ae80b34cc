//! An operation comes when its work is already done.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

/// Other rules judge the results, so only what the witness sees matters here.
fn generate(_: &Observations) -> Vec<Experiment> {
    let second_start = Experiment::new(Impact::AnyResult, "start:twice", "after a second start");
    let needless_stop =
        Experiment::new(Impact::AnyResult, "stop:needless", "on a stopped resource");
    vec![
        second_start.traced(Tracing::Usage).start().start().stop(),
        needless_stop.traced(Tracing::Usage).stop(),
    ]
}
