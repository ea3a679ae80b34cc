//! Values that are wrong, and may get past validation all the same.

use crate::prelude::*;
use crate::support::addresses::AddressValue;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let agent = observed.agent;
    let mut experiments = Vec::new();
    for parameter in &agent.metadata.parameters {
        if parameter.is_secret() || parameter.is_deprecated() {
            continue;
        }
        let Some(value) = agent.value_in_use(parameter) else {
            continue;
        };
        let mut add = |how: &str, wrong_value: &str, priority: Priority| {
            let experiment = with_wrong_value(observed, &parameter.name, how, wrong_value);
            experiments.push(experiment.priority(priority));
        };
        let is_number = value.parse::<u64>().is_ok();
        if is_number || AddressValue::parse(value).is_some() {
            add("word", "many", Priority::Low);
        }
        if is_number {
            add("negative", "-1", Priority::Low);
            add("huge", "99999999999999999999", Priority::Low);
        }
        if agent.is_given(parameter) {
            add("empty", "", Priority::Medium);
        } else {
            add("empty", "", Priority::Low);
        }
    }
    experiments
}

fn with_wrong_value(observed: &Observations, name: &str, how: &str, value: &str) -> Experiment {
    let circumstances = format!("with {name}={value:?}");
    Experiment::new(Impact::AnyResult, format!("{name}:{how}"), circumstances)
        .gravest_level(Level::Advice)
        .set(name, value)
        .steps(observed.validation())
        .start()
        .monitor()
        .stop()
}
