//! The resource is a clone, as any may be.

use ocfkit_driver::CloneKind;

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let as_clone = |kind: CloneKind, circumstances: &str| {
        let experiment = Experiment::new(
            Impact::MayRefuse,
            format!("clone:{}", kind.name()),
            circumstances,
        );
        observed.whole_life_cycle(experiment.step(Step::Clone(kind)))
    };
    let mut experiments = Vec::new();
    if observed.context.first_life_cycle.mode == CloneMode::Plain {
        experiments.push(as_clone(CloneKind::Anonymous, "as a clone"));
    }
    experiments.push(
        as_clone(CloneKind::Unique, "as a clone with globally-unique=true")
            .gravest_level(Level::Advice),
    );
    experiments
}
