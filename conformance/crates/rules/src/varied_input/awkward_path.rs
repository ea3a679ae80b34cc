use crate::life_cycle::{
    demote_when_promoted, probe_when_running, probe_when_stopped, promote_when_running,
    start_when_stopped, stop_leaves_nothing, stop_when_running,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "awkward-path",
    level: Level::Should,
    summary: "spaces and pattern characters in a path do no harm",
    source: "Good practice",
    explanation: "An unquoted variable splits at spaces and expands patterns, so the agent \
                  misreads its state or touches the wrong file. ocfkit repeats the life cycle \
                  with {dir} under such a name. An agent that refuses the value in validate-all \
                  passes.",
    builds_on: &[
        &probe_when_stopped::RULE,
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &stop_leaves_nothing::RULE,
        &probe_when_running::RULE,
        &promote_when_running::RULE,
        &demote_when_promoted::RULE,
    ],
    check: Check::Stress(check),
};

/// A parameter whose name ends in one of these is split at spaces on purpose.
const WORD_LIST_ENDINGS: [&str; 6] = [
    "args",
    "arguments",
    "opts",
    "options",
    "params",
    "parameters",
];

fn check(context: &RuleContext) -> RuleResult {
    let mut parameters: Vec<&PathParameter> = context.first_life_cycle.paths.iter().collect();
    parameters.retain(|parameter| parameter.path.starts_with(DIR) && !is_list_of_words(parameter));
    if parameters.is_empty() {
        return NotPassed::inapplicable("no parameter is a path in {dir}");
    }
    context.need_sandbox()?;
    parameters.retain(|parameter| !is_repeated_in_another_value(context, parameter));

    let space = Experiment::new(Impact::MayRefuse, "space", "with a space in its paths");
    let pattern = Experiment::new(
        Impact::MayRefuse,
        "pattern",
        "with pattern characters in its paths",
    );
    let experiments = [
        lead_through_link(space, "two words", &parameters),
        lead_through_link(pattern, "a[1]*+", &parameters),
    ];
    context.for_each(&experiments, |experiment| {
        let mut case = context.play(experiment)?;
        if is_refused_cleanly(context, &mut case)? {
            return Ok(());
        }
        case.expect_whole_life_cycle()
            .in_circumstances(&experiment.circumstances)
    })
}

fn is_list_of_words(parameter: &PathParameter) -> bool {
    let name = parameter.name.to_lowercase();
    let is_named_so = WORD_LIST_ENDINGS
        .iter()
        .any(|ending| name.ends_with(ending));
    is_named_so || !parameter.arguments.is_empty()
}

/// Such a path, as in a command line, has to stay as it is there.
fn is_repeated_in_another_value(context: &RuleContext, parameter: &PathParameter) -> bool {
    context.agent.parameters.iter().any(|(name, value)| {
        *name != parameter.name && value.contains(' ') && value.contains(&parameter.path)
    })
}

/// Gives the scratch directory another name, and uses that in each path.
fn lead_through_link(
    experiment: Experiment,
    link_name: &str,
    parameters: &[&PathParameter],
) -> Experiment {
    let link = format!("{DIR}/{link_name}");
    let mut experiment = experiment.shell(format!("ln -s . {}", quote(&link)));
    for parameter in parameters {
        experiment = experiment.set(&parameter.name, parameter.path.replacen(DIR, &link, 1));
    }
    experiment
}

/// Whether validate-all refuses the paths, and not because an unquoted one broke a test.
fn is_refused_cleanly(context: &RuleContext, case: &mut Case) -> RuleResult<bool> {
    if !context.agent.metadata.advertises(&Action::ValidateAll) {
        return Ok(false);
    }
    let validation = case.call(Action::ValidateAll)?;
    let complaints = [
        "unexpected operator",
        "operator expected",
        "too many arguments",
    ];
    let stumbled = complaints
        .iter()
        .any(|complaint| validation.execution.stderr.contains(complaint));
    Ok(validation.gave(Code::CONFIGURED) && !stumbled)
}
