//! Each optional parameter at a value that its metadata makes plausible, to reach the paths that
//! nobody has run.

use ocfkit_ocf::parse_boolean;

use crate::prelude::*;
use crate::support::comparisons::compared_values;
use crate::support::configurations::with_value;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Values,
    generate,
};

const MAX_VALUES: usize = 4;
/// What stands in an id for a value that depends on the user's or on the sandbox.
const INVENTED: &str = "other";

const ANY_TEXT: &str = "text";

struct Candidate {
    /// Its part of the id.
    label: String,
    value: String,
}

impl Candidate {
    fn literal(value: &str) -> Self {
        Self {
            label: value.into(),
            value: value.into(),
        }
    }

    fn invented(value: impl ToString) -> Self {
        Self {
            label: INVENTED.into(),
            value: value.to_string(),
        }
    }
}

fn generate(observed: &Observations) -> Vec<Experiment> {
    let agent = observed.agent;
    let mut experiments = Vec::new();
    for parameter in &agent.metadata.parameters {
        if parameter.required || parameter.is_secret() || parameter.is_deprecated() {
            continue;
        }
        let name = &parameter.name;
        for Candidate { label, value } in candidates(agent, parameter) {
            let priority = if label == INVENTED && agent.value_in_use(parameter).is_some() {
                Priority::Medium
            } else {
                Priority::High
            };
            experiments.push(with_value(observed, name, &label, &value).priority(priority));
        }
        let is_path = observed
            .context
            .first_life_cycle
            .path_parameter(name)
            .is_some();
        if agent.is_given(parameter) && !is_path {
            let experiment = Experiment::new(
                Impact::MayRefuse,
                format!("{name}:omitted"),
                format!("without {name}"),
            );
            experiments.push(experiment.unset(name).short_life_cycle());
        }
    }
    experiments
}

fn candidates(agent: AgentInfo, parameter: &Parameter) -> Vec<Candidate> {
    let current = agent.value_in_use(parameter);
    let mut candidates = candidates_by_type(parameter, current);
    candidates.extend(
        quoted_words(agent, parameter)
            .into_iter()
            .map(Candidate::literal),
    );
    if candidates.len() > 1 || !compared_values(agent, parameter).is_empty() {
        candidates.retain(|candidate| candidate.value != ANY_TEXT);
    }
    candidates.retain(|candidate| Some(candidate.value.as_str()) != current);
    candidates.truncate(MAX_VALUES);
    candidates
}

/// Many agents declare every parameter as a string, so the value and the name count too.
fn candidates_by_type(parameter: &Parameter, current: Option<&str>) -> Vec<Candidate> {
    let value_type = &parameter.value_type;
    let is_on = current.and_then(parse_boolean);
    let number = current.and_then(|value| value.parse::<u32>().ok());
    if *value_type == ParameterType::Select {
        return parameter
            .options
            .iter()
            .map(|option| Candidate::literal(option))
            .collect();
    }
    if *value_type == ParameterType::Boolean || (is_on.is_some() && number.is_none()) {
        return match is_on {
            Some(true) => vec![Candidate::literal("false")],
            Some(false) => vec![Candidate::literal("true")],
            None => vec![Candidate::literal("true"), Candidate::literal("false")],
        };
    }
    if *value_type == ParameterType::Integer || number.is_some() {
        // A smaller number takes less time, if it is a delay.
        let other = match number {
            Some(number) if number > 1 => number - 1,
            Some(number) => number + 1,
            None => 1,
        };
        return vec![Candidate::invented(other)];
    }
    candidate_by_name(&parameter.name, current)
        .into_iter()
        .collect()
}

fn candidate_by_name(name: &str, current: Option<&str>) -> Option<Candidate> {
    let ends_in = |words: &[&str]| words.iter().any(|word| name.ends_with(word));
    let writes_nowhere = current.is_none_or(|value| value == "/dev/null");
    if ends_in(&["user", "owner"]) {
        Some(Candidate::literal("nobody"))
    } else if current.is_none() && ends_in(&["dir", "directory"]) {
        Some(Candidate::invented(DIR))
    } else if writes_nowhere && ends_in(&["logfile", "log", "pidfile", "pid_file"]) {
        Some(Candidate::invented(format!("{DIR}/{name}")))
    } else if current.is_some() {
        None
    } else if ends_in(&["group"]) {
        Some(Candidate::literal("daemon"))
    } else if ends_in(&["ip", "addr", "address", "host"]) {
        Some(Candidate::invented("127.0.0.1"))
    } else if ends_in(&["file", "path"]) {
        Some(Candidate::invented(format!("{DIR}/{name}")))
    } else if ends_in(&["script", "cmd", "command", "hook"]) {
        Some(Candidate::invented("/bin/true"))
    } else if ends_in(&["port", "timeout", "metric", "table", "id"]) {
        Some(Candidate::invented(100))
    } else {
        // Any text reaches the lines that ask whether there is one.
        Some(Candidate::invented(ANY_TEXT))
    }
}

/// Descriptions tend to quote the values that a parameter takes.
fn quoted_words<'a>(agent: AgentInfo, parameter: &'a Parameter) -> Vec<&'a str> {
    let Some(description) = parameter.element.child("longdesc") else {
        return Vec::new();
    };
    let is_value = |word: &&str| {
        let is_plain = word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        !word.is_empty()
            && is_plain
            && parse_boolean(word).is_none()
            && agent.metadata.parameter(word).is_none()
    };
    description
        .text
        .split(|c: char| c.is_whitespace() || ",.:;()/".contains(c))
        .filter_map(without_quotes)
        .filter(is_value)
        .collect()
}

fn without_quotes(word: &str) -> Option<&str> {
    ['"', '\'']
        .into_iter()
        .find_map(|mark| word.strip_prefix(mark)?.strip_suffix(mark))
}
