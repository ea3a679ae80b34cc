//! Makes other configurations, and tells one that the agent offers from one that ocfkit has made up.

use ocfkit_ocf::parse_boolean;

use crate::prelude::*;
use crate::support::comparisons::compared_values;

/// A life cycle with one value that the agent may refuse. `label` is its part of the id.
pub fn with_value(
    observed: &Observations,
    parameter: &str,
    label: &str,
    value: &str,
) -> Experiment {
    let name = format!("{parameter}:{label}");
    let circumstances = format!("with {parameter}={value}");
    let experiment = Experiment::new(Impact::MayRefuse, name, circumstances);
    observed.whole_life_cycle(experiment.set(parameter, value))
}

/// Whether nothing was changed but to values that the metadata or the script itself names.
pub fn has_sound_configuration(agent: AgentInfo, transcript: &Transcript) -> bool {
    let is_sound = |step: &Step| match step {
        Step::Set { name, value } => agent
            .metadata
            .parameter(name)
            .is_some_and(|parameter| is_offered(agent, parameter, value)),
        Step::Clone(_) => true,
        _ => step.action().is_some(),
    };
    let mut steps = transcript.steps.iter().map(|recorded| &recorded.step);
    transcript.unrepeatable_from.is_none() && !transcript.skips_setup && steps.all(is_sound)
}

/// Whether a parameter was given what its declared type rules out, such as a word for a number.
pub fn has_value_of_wrong_type(agent: AgentInfo, transcript: &Transcript) -> bool {
    transcript.steps.iter().any(|recorded| {
        let Step::Set { name, value } = &recorded.step else {
            return false;
        };
        let parameter = agent.metadata.parameter(name);
        parameter.is_some_and(|parameter| parameter.type_mismatch(value).is_some())
    })
}

fn is_offered(agent: AgentInfo, parameter: &Parameter, value: &str) -> bool {
    let is_flag = parameter.value_type == ParameterType::Boolean
        || parameter
            .default
            .as_deref()
            .and_then(parse_boolean)
            .is_some();
    let is_value = |offered: &String| offered == value;
    (is_flag && ["true", "false"].contains(&value))
        || parameter.options.iter().any(is_value)
        || compared_values(agent, parameter).iter().any(is_value)
}
