//! Tells a configuration that the agent offers from one that ocfkit has made up.

use ocfkit_ocf::parse_boolean;

use crate::prelude::*;
use crate::support::comparisons::compared_values;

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
