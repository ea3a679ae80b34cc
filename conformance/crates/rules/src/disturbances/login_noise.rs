//! A login shell prints a greeting.

use crate::prelude::*;

pub const GENERATOR: Generator = Generator {
    family: DisturbanceFamily::World,
    generate,
};

fn generate(usage: &Usage) -> Vec<Experiment> {
    if !usage.files_read.contains("/etc/profile") {
        return Vec::new();
    }
    let circumstances = "with a login profile that prints";
    let experiment = Experiment::new(Tolerance::Harmless, "login-noise", circumstances)
        .shell("echo 'echo Welcome' >>/etc/profile");
    vec![usage.whole_life_cycle(experiment)]
}
