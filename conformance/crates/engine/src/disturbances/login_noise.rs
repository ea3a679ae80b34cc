//! A login shell prints a greeting.

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let noisy = Disturbance::new(
        Tolerance::Harmless,
        "login-noise",
        "with a login profile that prints",
    );
    let noisy = usage.whole_life(noisy.shell("echo 'echo Welcome' >>/etc/profile"));
    Vec::from_iter(usage.reads.contains("/etc/profile").then_some(noisy))
}
