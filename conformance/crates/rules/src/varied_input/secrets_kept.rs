use ocfkit_driver::{MAX_HELPER_LIFETIME, SecretLeak};
use ocfkit_ocf::secrets::secrets_in;
use ocfkit_source::files;

use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "secrets-kept",
    level: Level::Should,
    summary: "a password reaches no command line and no log",
    source: "Good practice",
    explanation: "Any local user can read command lines, and logs travel. Hand a secret over in \
                  the environment, on standard input or in a protected file. ocfkit looks for the \
                  value, also quoted or encoded, in every call of every rule. It also gives each \
                  password-like parameter a marked value, in a whole life and with wrong \
                  parameters.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

/// Nothing but a leak can put this into an agent's output.
const MARKED_VALUE: &str = "Marked7Secret4Value";
const MAX_AGENT_BYTES: usize = 1 << 30;
/// How many wrong configurations a marked value is tried with.
const MAX_MISTAKES: usize = 4;

fn check(context: &RuleContext) -> RuleResult {
    let agent = context.agent;
    let secret_parameters: Vec<&String> = agent
        .metadata
        .parameters
        .iter()
        .filter(|parameter| parameter.is_secret())
        .map(|parameter| &parameter.name)
        .collect();
    let has_given_secret = agent
        .parameters
        .iter()
        .any(|(name, value)| !secrets_in(name, value).is_empty());
    if secret_parameters.is_empty() && !has_given_secret {
        return NotPassed::inapplicable("it has no password-like parameter");
    }
    for name in secret_parameters
        .iter()
        .copied()
        .chain(agent.parameters.keys())
    {
        context.note_attempt(name, AttemptResult::Passed);
    }

    let ambiguous = if has_given_secret {
        parameters_with_ambiguous_secret(agent)?
    } else {
        Vec::new()
    };
    let as_given = context.find_in_earlier_calls(|transcript, call| {
        let mut leaks = new_leaks(transcript, call);
        leaks.retain(|failure| !ambiguous.contains(&failure.variation[0]));
        leaks
    });
    if context.options.quick || !context.first_life_cycle.starts {
        return as_given;
    }
    let mut results = vec![as_given];
    results.extend(context.in_parallel(secret_parameters, |name| {
        combine([
            leaks_in_life_cycle(context, name),
            leaks_in_refusals(context, name),
        ])
    })?);
    combine(results)
}

/// The parameters whose secret, like "postgres", is also a word of the agent's own.
fn parameters_with_ambiguous_secret(agent: AgentInfo) -> RuleResult<Vec<String>> {
    let code = files::read(agent.path(), MAX_AGENT_BYTES)?;
    let code = String::from_utf8_lossy(&code);
    let mut names = Vec::new();
    for (name, value) in agent.parameters {
        if secrets_in(name, value)
            .iter()
            .any(|secret| code.contains(secret))
        {
            names.push(name.clone());
        }
    }
    Ok(names)
}

/// What a service shows on its command line, or has logged, is still there in each later call, and
/// counts once.
fn new_leaks(transcript: &Transcript, call: &Call) -> Vec<Failure> {
    let earlier_leaks: Vec<&SecretLeak> = transcript
        .calls()
        .take_while(|(_, other)| !std::ptr::eq(*other, call))
        .flat_map(|(_, earlier)| &earlier.leaks)
        .collect();
    let mut failures = Vec::new();
    for leak in call
        .leaks
        .iter()
        .filter(|leak| !earlier_leaks.contains(leak))
    {
        let message = format!("{} puts {} in {}", call.label, leak.parameter, leak.place);
        let failure = Failure::new(transcript, message, "the value stays private", &leak.line)
            .with_consequence("any local user or reader of logs learns it")
            .in_variation(&leak.parameter)
            .at_site(call.action.to_string());
        failures.push(failure);
    }
    failures
}

/// The value is not set by a step, since the report would then show it.
fn case_with_marked_value<'a>(context: &'a RuleContext, name: &str) -> RuleResult<Case<'a>> {
    let mut case = context.traced_case(State::Stopped, Tracing::Commands)?;
    case.shorten_waits();
    case.options.keeps_all_output = true;
    case.instance
        .parameters
        .insert(name.into(), MARKED_VALUE.into());
    case.record_unrepeatable(format!("{name} gets a marked value"));
    Ok(case)
}

fn leaks_in(transcript: &Transcript) -> Vec<RuleResult> {
    let mut results = Vec::new();
    for (index, call) in transcript.calls() {
        for failure in new_leaks(transcript, call) {
            results.push(Err(failure.ending_at(index).into()));
        }
    }
    results
}

fn leaks_in_life_cycle(context: &RuleContext, name: &str) -> RuleResult {
    let experiment = every_action(context)?;
    let mut case = case_with_marked_value(context, name)?;
    let mut results = vec![case.take_steps(&experiment.steps)];
    results.extend(leaks_in(&case.transcript));
    combine(results)
}

fn every_action(context: &RuleContext) -> RuleResult<Experiment> {
    let metadata = context.agent.metadata;
    let mut experiment = Experiment::default()
        .step(Action::ValidateAll)
        .probe()
        .start()
        .monitor();
    for monitor in metadata.monitors().filter(|monitor| monitor.depth > 0) {
        experiment = experiment.step(Step::Monitor(Some(monitor.depth)));
    }
    if context.first_life_cycle.promotes {
        experiment = experiment.step(Op::Promote).monitor().step(Op::Demote);
    }
    for reload in [Action::Reload, Action::ReloadAgent] {
        if metadata.advertises(&reload) {
            experiment = experiment.step(reload);
        }
    }
    experiment = experiment.stop().stop().step(Action::MetaData);
    if context.can_crash()? && !context.agent.has_crash_command() {
        experiment = experiment.start().step(Fault::Crash).monitor().stop();
    }
    Ok(experiment)
}

/// An error message is where a value is most readily quoted.
fn leaks_in_refusals(context: &RuleContext, name: &str) -> RuleResult {
    if !context.agent.is_sandboxed() {
        return Ok(());
    }
    let mut experiments = mistakes::absent_paths(context);
    experiments.extend(mistakes::wrong_configurations(context));
    experiments.retain(|experiment| experiment.varied_parameter() != Some(name));
    experiments.truncate(MAX_MISTAKES);
    let results = context.in_parallel(experiments, |mistake| {
        let experiment = mistake.step(Action::ValidateAll).start();
        let mut case = case_with_marked_value(context, name)?;
        case.max_idle = Some(MAX_HELPER_LIFETIME);
        // Other rules judge how long a start may wait in vain.
        let _ = case.take_steps(&experiment.steps);
        combine(leaks_in(&case.transcript))
    })?;
    combine(results)
}
