use crate::life_cycle::{stop_leaves_nothing, stop_when_running};
use crate::prelude::*;
use crate::support::mistakes;
use crate::support::processes::expect_processes_gone;

pub static RULE: Rule = Rule {
    name: "stop-when-validation-fails",
    level: Level::Must,
    summary: "stop claims no false success when validation has begun to fail",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "A program or a configuration file can vanish, and a parameter can be mistyped, \
                  while the service runs. Taking that for \"cannot be running\" leaves two active \
                  copies. Stopping the service passes. Failing is honest, but fences the node, \
                  and is advice.",
    builds_on: &[&stop_when_running::RULE, &stop_leaves_nothing::RULE],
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
    combine([vanished_files, wrong_values])
}

/// The resource runs from a copy, so that nothing else misses the file.
fn stop_without_file(context: &RuleContext, parameter: &PathParameter) -> RuleResult {
    let agent = context.agent;
    let mut case = context.case(State::Stopped)?;
    let copy_dir = format!("{DIR}/copy");
    let copy = format!("{copy_dir}/{}", parameter.file_name());
    let original_path = agent.expand(&parameter.path);
    let copy_path = agent.expand(&copy);
    let make_copy = |case: &mut Case| {
        case.machine
            .run_utility("cp", &["-pL", &original_path, &copy_path])
    };

    case.machine
        .sandbox
        .make_dir(agent.expand(&copy_dir).as_ref(), 0o755)?;
    case.record_unrepeatable(format!("{} is copied", parameter.path));
    case.set_parameter(&parameter.name, &format!("{copy}{}", parameter.arguments))?;
    if !make_copy(&mut case)? || !case.arrange(Op::Start).worked()? {
        return NotPassed::inapplicable("the resource does not run from copies of its files");
    }
    case.machine.sandbox.remove(copy_path.as_ref())?;
    case.record_unrepeatable(format!("{copy} is removed"));
    let restore = |case: &mut Case| {
        make_copy(case)?;
        Ok(())
    };
    judge_stop(context, case, restore)
        .in_circumstances(&format!("after the file that {parameter} names had gone"))
}

fn stop_with_mistake(context: &RuleContext, mistake: &Experiment) -> RuleResult {
    let name = mistake.varied_parameter().unwrap_or_default();
    let result = stop_after_change(context, name, mistake);
    let (Err(NotPassed::Failed(failures)), Some(parameter)) =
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
    let is_only_refusal = failures.gravest().level.is_some();
    if is_only_refusal {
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
