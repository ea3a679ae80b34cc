//! Values as people type them: padded, or in another case.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for (parameter, value) in observed.given_parameters() {
        if parameter.value_type == ParameterType::Boolean || value.is_empty() {
            continue;
        }
        let name = &parameter.name;
        let mut add = |how: &str, spelling: String, priority: Priority| {
            let circumstances = format!("with {name}={spelling:?}");
            let experiment =
                Experiment::new(Impact::MayRefuse, format!("{name}:{how}"), circumstances)
                    .only_a_spelling()
                    .priority(priority)
                    .set(name, spelling);
            // Few would call a space at the end of a path the agent's fault.
            let level = if value.contains(['/', '{']) {
                Level::Advice
            } else {
                Level::Should
            };
            experiments.push(experiment.gravest_level(level).short_life_cycle());
        };
        if value.bytes().all(|byte| byte.is_ascii_lowercase()) {
            add("upper-case", value.to_uppercase(), Priority::Medium);
        }
        if value.bytes().all(|byte| byte.is_ascii_digit()) {
            add("leading-zero", format!("0{value}"), Priority::High);
        }
        // Whoever pastes a value may take a space with it, and a required one is in every configuration.
        let priority = if parameter.required {
            Priority::High
        } else {
            Priority::Medium
        };
        add("trailing-space", format!("{value} "), priority);
        add("leading-space", format!(" {value}"), Priority::Low);
    }
    experiments
}
