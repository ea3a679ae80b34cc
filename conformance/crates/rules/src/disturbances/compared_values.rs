//! Each parameter at the values that the script itself compares it with.

use crate::prelude::*;
use crate::support::comparisons::compared_values;
use crate::support::configurations::with_value;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

const MAX_VALUES: usize = 12;
/// The default budget has room for so many of each parameter.
const LIKELY_VALUES: usize = 3;

fn generate(observed: &Observations) -> Vec<Experiment> {
    let agent = observed.agent;
    let mut experiments = Vec::new();
    for parameter in &agent.metadata.parameters {
        if parameter.is_secret() || parameter.is_deprecated() {
            continue;
        }
        let name = &parameter.name;
        let mut values = compared_values(agent, parameter);
        values.retain(|value| Some(value.as_str()) != agent.value_in_use(parameter));
        for (index, value) in values.into_iter().take(MAX_VALUES).enumerate() {
            let priority = if index < LIKELY_VALUES {
                Priority::High
            } else {
                Priority::Medium
            };
            experiments.push(with_value(observed, name, &value, &value).priority(priority));
        }
    }
    experiments
}
