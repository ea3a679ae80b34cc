use crate::life_cycle::{stop_leaves_nothing, stop_when_running, stop_when_stopped};
use crate::prelude::*;
use crate::support::mistakes;
use crate::support::prerequisites::{Prerequisite, find_prerequisites, uses_file};
use crate::support::processes::expect_processes_gone;

pub static RULE: Rule = Rule {
    name: "stop-when-validation-fails",
    level: Level::Must,
    summary: "stop neither fails nor claims a false success just because validation fails",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "A program or a configuration file can vanish, and a parameter can be mistyped, \
                  while the service runs. Taking that for \"cannot be running\" leaves two active \
                  copies. A stop that fails fences the node, even one on which the resource has \
                  never run. That is reported as should if the node only lacks a link, a user, or \
                  a program or file that stop looks for and does not use. A stop that has lost \
                  what it works with fails honestly, which is at most advice.",
    builds_on: &[
        &stop_when_stopped::RULE,
        &stop_when_running::RULE,
        &stop_leaves_nothing::RULE,
    ],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_sandbox()?;
    let first_life_cycle = context.first_life_cycle;
    let files = first_life_cycle
        .paths
        .iter()
        .filter(|parameter| matches!(parameter.kind, PathKind::Program | PathKind::File));
    let vanished_files = context.for_each(files, |parameter| stop_without_file(context, parameter));

    let mut experiments = mistakes::nonsense_values(context);
    experiments.extend(mistakes::omitted_parameters(context));
    experiments.retain(|mistake| {
        mistake
            .varied_parameter()
            .and_then(|name| first_life_cycle.path_parameter(name))
            .is_none()
    });
    let wrong_values =
        context.for_each(&experiments, |mistake| stop_with_mistake(context, mistake));
    combine([vanished_files, wrong_values, stop_on_unfit_nodes(context)])
}

fn stop_on_unfit_nodes(context: &RuleContext) -> RuleResult {
    let prerequisites = find_prerequisites(context)?;
    context.for_each(&prerequisites, |prerequisite| {
        stop_without(context, prerequisite).caused_by(&prerequisite.removal.circumstances)
    })
}

fn stop_without(context: &RuleContext, prerequisite: &Prerequisite) -> RuleResult {
    for &state in &prerequisite.needless_in {
        let mut case = context.case_with_short_waits(state)?;
        case.take_steps(&prerequisite.removal.steps)?;
        let stop = case.call(Op::Stop)?;
        // What was taken away was the agent's interpreter.
        let could_not_run = matches!(stop.execution.termination, Termination::NotStarted(_));
        if !stop.succeeded() && !could_not_run {
            let failure = case.wrong_result(&stop, Code::SUCCESS);
            return Err(failure.lowered_to(Level::Should).into());
        }
    }
    Ok(())
}

fn stop_without_file(context: &RuleContext, parameter: &PathParameter) -> RuleResult {
    let copy = copy_of(parameter);
    let mut case = start_from_copy(context, parameter, Tracing::Off)?;
    case.machine
        .sandbox
        .remove(context.agent.expand(&copy).as_ref())?;
    case.record_unrepeatable(format!("{copy} is removed"));
    let restore = |case: &mut Case| {
        make_copy(context, case, parameter)?;
        Ok(())
    };
    let result = judge_stop(context, case, restore)
        .in_circumstances(&format!("after the file that {parameter} names had gone"));
    if is_only_refusal(&result) && stop_does_without(context, parameter)? {
        return result.map_failures(|failure| failure.lowered_to(Level::Should));
    }
    result
}

/// Whether an undisturbed stop is seen to work without running or reading the file.
fn stop_does_without(context: &RuleContext, parameter: &PathParameter) -> RuleResult<bool> {
    if context.need_tracing().is_err() {
        return Ok(false);
    }
    let mut case = start_from_copy(context, parameter, Tracing::Lookups)?;
    let stop = case.call(Op::Stop)?;
    let copy_path = context.agent.expand(&copy_of(parameter));
    Ok(stop.succeeded() && !uses_file(&stop, &copy_path))
}

fn copy_of(parameter: &PathParameter) -> String {
    format!("{DIR}/copy/{}", parameter.file_name())
}

fn make_copy(
    context: &RuleContext,
    case: &mut Case,
    parameter: &PathParameter,
) -> RuleResult<bool> {
    let original_path = context.agent.expand(&parameter.path);
    let copy_path = context.agent.expand(&copy_of(parameter));
    case.machine
        .sandbox
        .make_dir(parent(&copy_path).as_ref(), 0o755)?;
    Ok(case
        .machine
        .run_utility("cp", &["-pL", &original_path, &copy_path])?)
}

/// The resource runs from a copy, so that nothing else misses the file.
fn start_from_copy<'a>(
    context: &'a RuleContext,
    parameter: &PathParameter,
    tracing: Tracing,
) -> RuleResult<Case<'a>> {
    let mut case = context.traced_case(State::Stopped, tracing)?;
    let copy = copy_of(parameter);
    case.record_unrepeatable(format!("{} is copied", parameter.path));
    case.set_parameter(&parameter.name, &format!("{copy}{}", parameter.arguments))?;
    if !make_copy(context, &mut case, parameter)? || !case.arrange(Op::Start).worked()? {
        return NotPassed::inapplicable("the resource does not run from copies of its files");
    }
    Ok(case)
}

/// Whether stop has admitted that it failed, and claimed no false success.
fn is_only_refusal(result: &RuleResult) -> bool {
    matches!(result, Err(NotPassed::Failed(failures)) if failures.gravest().level.is_some())
}

fn stop_with_mistake(context: &RuleContext, mistake: &Experiment) -> RuleResult {
    let name = mistake.varied_parameter().unwrap_or_default();
    let result = stop_after_change(context, name, mistake);
    let (Err(NotPassed::Failed(_)), Some(parameter)) =
        (&result, context.agent.metadata.parameter(name))
    else {
        return result;
    };
    // If another valid value misleads stop too, the parameter is what identifies the resource.
    let other_value = Experiment::default().set(name, other_valid_value(context.agent, parameter));
    if parameter.is_unique() || !stop_after_change(context, name, &other_value).worked()? {
        return Ok(());
    }
    // Pacemaker gives stop the old parameters where it can, so a refusal is rarely met.
    if is_only_refusal(&result) {
        return Ok(());
    }
    result.in_circumstances(&mistake.circumstances)
}

fn stop_after_change(context: &RuleContext, name: &str, change: &Experiment) -> RuleResult {
    let mut case = context.case(State::Running)?;
    case.take_steps(&change.steps)?;
    judge_stop(context, case, |case| {
        match context.agent.given_value(name) {
            Some(value) => case.set_parameter(name, value),
            None => case.unset_parameter(name),
        }
    })
}

fn other_valid_value(agent: AgentInfo, parameter: &Parameter) -> String {
    let current = agent.value_in_use(parameter).unwrap_or("1");
    if let Ok(number) = current.parse::<i64>() {
        return number.saturating_add(1).to_string();
    }
    match parameter.options.iter().find(|option| *option != current) {
        Some(option) => option.clone(),
        None => format!("{current}2"),
    }
}

/// `restore` undoes the change, so that monitor can tell whether the stop has worked.
fn judge_stop(
    context: &RuleContext,
    mut case: Case,
    restore: impl FnOnce(&mut Case) -> RuleResult,
) -> RuleResult {
    case.shorten_waits();
    let stop = case.call(Op::Stop)?;
    if !stop.succeeded() {
        let failure = case.wrong_result(&stop, "0, with the service stopped");
        return Err(failure.without_cause().lowered_to(Level::Advice).into());
    }
    restore(&mut case)?;
    case.expect_state_after(&stop, State::Stopped)?;
    expect_processes_gone(context, case, &stop)
}
