use std::net::IpAddr;

use ocfkit_driver::PidFile;

use crate::prelude::*;
use crate::support::effects::{self, Aspect, Effect, Effects};
use crate::varied_input::instances_independent;

pub static RULE: Rule = Rule {
    name: "parameters-are-read",
    level: Level::Should,
    summary: "a parameter is not ignored",
    source: "Good practice",
    explanation: "If the metadata spells a name differently from the code, the setting is \
                  silently lost. This is reported when the resource creates a file of the same \
                  kind elsewhere, and none where the parameter says. It is also reported when the \
                  service still has the default in its command line, its files or its ports, and \
                  another value leaves no trace at all. A default of two characters may be there \
                  by chance, so that is advice.",
    builds_on: &[&instances_independent::RULE],
    check: Check::Stress(check),
};

const NOTHING_SHOWS: &str = "no parameter has an effect that shows outside the agent";

fn check(context: &RuleContext) -> RuleResult {
    combine([given_files_appear(context), defaults_give_way(context)])
}

/// A file that the user has placed must not turn up at its default place instead.
fn given_files_appear(context: &RuleContext) -> RuleResult {
    let outputs: Vec<&PathParameter> = context
        .first_life_cycle
        .paths
        .iter()
        .filter(|parameter| parameter.is_given && parameter.kind == PathKind::Absent)
        .collect();
    if outputs.is_empty() {
        return NotPassed::inapplicable(NOTHING_SHOWS);
    }
    let mut case = context.case(State::Running)?;
    let written: Vec<String> = case
        .machine
        .written_files()?
        .into_iter()
        .map(|file| file.path)
        .collect();
    let pid_files = case.machine.find_pid_files()?;
    let is_asked_for = |path: &str| {
        outputs
            .iter()
            .any(|output| path.starts_with(&context.agent.expand(&output.path)))
    };

    let mut judge = |output: &PathParameter| -> RuleResult {
        let wanted = context.agent.expand(&output.path);
        if written.iter().any(|path| path.starts_with(&wanted))
            || case.machine.sandbox.file_kind(wanted.as_ref())?.is_some()
        {
            return Ok(());
        }
        let misplaced = written
            .iter()
            .find(|path| is_file_of(context, output, path, &pid_files) && !is_asked_for(path));
        let Some(path) = misplaced else { return Ok(()) };
        let message = format!("the parameter {output} has no effect");
        let failure = case
            .failure(
                message,
                format!("a file at {wanted}"),
                format!("one at {path}"),
            )
            .with_consequence("the setting is silently lost, and two resources share one file");
        Err(failure.into())
    };
    combine(
        outputs
            .iter()
            .map(|output| context.variation(output, judge(output))),
    )
}

/// Whether the path is the parameter's default, or the pid file that its name suggests.
fn is_file_of(
    context: &RuleContext,
    output: &PathParameter,
    path: &str,
    pid_files: &[PidFile],
) -> bool {
    let parameter = context.agent.metadata.parameter(&output.name);
    let default = parameter.and_then(|parameter| parameter.default.as_deref());
    let is_default = default.is_some_and(|default| normalise(default) == path);
    let is_pid_file = pid_files.iter().any(|file| file.path.as_os_str() == path);
    is_default || (is_pid_file && output.name.contains("pid"))
}

/// A default that shows in the service must go when the parameter gets another value.
fn defaults_give_way(context: &RuleContext) -> RuleResult {
    let mut candidates = Vec::new();
    for parameter in &context.agent.metadata.parameters {
        if let Some(default) = distinctive_default(context, parameter) {
            candidates.push((parameter, default));
        }
    }
    if !candidates.is_empty() {
        context.need_sandbox()?;
        let usual = effects::observe(context, &Experiment::default())?;
        candidates.retain(|(_, default)| find_in_service(&usual.effects, default).is_some());
    }
    if candidates.is_empty() {
        return NotPassed::inapplicable(NOTHING_SHOWS);
    }
    let results = context.in_parallel(candidates, |(parameter, default)| {
        context.variation(
            &parameter.name,
            judge_other_values(context, parameter, &default),
        )
    })?;
    combine(results)
}

/// It fails only if none of the other values has an effect.
fn judge_other_values(context: &RuleContext, parameter: &Parameter, default: &str) -> RuleResult {
    let mut result = Ok(());
    for value in other_values(context.agent, parameter, default) {
        let experiment = Experiment::default().set(&parameter.name, &value);
        let life_cycle = effects::observe(context, &experiment)?;
        let expanded = context.agent.expand(&value);
        let is_noticed = life_cycle
            .effects
            .iter()
            .any(|effect| effect.mentions(&expanded));
        if is_noticed || !life_cycle.is_complete {
            return Ok(());
        }
        let Some(effect) = find_in_service(&life_cycle.effects, default) else {
            return Ok(());
        };
        let message = format!("{}={value} has no effect", parameter.name);
        let expected = format!("{value} in place of {default}");
        // Two characters may well be there for another reason.
        let failure = Failure::new(
            &life_cycle.transcript,
            message,
            expected,
            effect.to_string(),
        )
        .with_consequence("the setting is silently lost")
        .lowered_if(default.len() == 2, Level::Advice);
        result = Err(failure.into());
    }
    result
}

fn normalise(path: &str) -> String {
    path.replace("/var/run/", "/run/").replace("//", "/")
}

/// The default, unless there is another reason for the service to show that word.
fn distinctive_default(context: &RuleContext, parameter: &Parameter) -> Option<String> {
    let agent = context.agent;
    let default = normalise(parameter.default.as_deref()?);
    let is_commonplace = default.len() < 2
        || ocfkit_ocf::parse_boolean(&default).is_some()
        || default.parse::<IpAddr>().is_ok()
        || ["root", "localhost", agent.settings.instance()].contains(&default.as_str());
    let is_in_other_value = agent
        .metadata
        .parameters
        .iter()
        .filter(|other| other.name != parameter.name)
        .filter_map(|other| agent.value_in_use(other))
        .any(|value| words(value).any(|word| word == default));
    let names_existing_path = context
        .first_life_cycle
        .path_parameter(&parameter.name)
        .is_some_and(|path| path.kind != PathKind::Absent);
    if is_commonplace || is_in_other_value || names_existing_path || parameter.is_deprecated() {
        return None;
    }
    Some(default)
}

fn other_values(agent: AgentInfo, parameter: &Parameter, default: &str) -> Vec<String> {
    if let Some(given) = agent.given_value(&parameter.name)
        && normalise(given) != default
    {
        vec![given.into()]
    } else if parameter.value_type == ParameterType::Select {
        let others = parameter.options.iter().filter(|option| *option != default);
        others.take(2).cloned().collect()
    } else if let Ok(number) = default.parse::<u32>() {
        // The default may be at a limit.
        let lower = number / 2 + 2;
        let higher = number.saturating_mul(2);
        vec![lower.to_string(), higher.to_string()]
    } else if default.starts_with('/') {
        vec![format!("{DIR}/other-{}", parameter.name)]
    } else {
        vec![format!("{default}2")]
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "=\"'".contains(c))
}

/// Where the service itself has a value: as a port, an argument, or a file's name or content.
fn find_in_service<'a>(effects: &'a Effects, value: &str) -> Option<&'a Effect> {
    let is_after_first_word = |text: &str| words(text).skip(1).any(|word| word == value);
    effects.iter().find(|effect| match effect.aspect {
        Aspect::Port => effect.value == value,
        Aspect::Process => is_after_first_word(&effect.value),
        Aspect::File => {
            is_after_first_word(&effect.place) || words(&effect.value).any(|word| word == value)
        }
        Aspect::Result | Aspect::Command | Aspect::RepeatedCommand | Aspect::Output => false,
    })
}
