//! A login shell prints a greeting.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    if !observed.files_read.contains("/etc/profile") {
        return Vec::new();
    }
    let circumstances = "with a login profile that prints";
    let experiment = Experiment::new(Impact::Harmless, "login-noise", circumstances)
        .shell("echo 'echo Welcome' >>/etc/profile");
    vec![observed.whole_life_cycle(experiment)]
}
