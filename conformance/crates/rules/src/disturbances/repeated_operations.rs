//! An operation comes when its work is already done.

use crate::prelude::*;

pub const GENERATOR: Generator = Generator {
    family: DisturbanceFamily::World,
    generate,
};

/// Other rules judge the results, so only what the witness sees matters here.
fn generate(_: &Usage) -> Vec<Experiment> {
    let second_start = Experiment::new(Tolerance::AnyResult, "start:twice", "after a second start");
    let needless_stop = Experiment::new(
        Tolerance::AnyResult,
        "stop:needless",
        "on a stopped resource",
    );
    vec![
        second_start.traced_fully().start().start().stop(),
        needless_stop.traced_fully().stop(),
    ]
}
