use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-when-validation-fails",
    level: Level::Must,
    summary: "stop claims no false success when validation has begun to fail",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "A program or a configuration file can vanish, and a parameter can be mistyped, while the service \
                  runs. Taking that for \"cannot be running\" leaves two active copies. Stopping the service passes. \
                  Failing is honest, but fences the node, and is advice.",
    needs: "stop-when-running stop-leaves-nothing",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_sandbox()?;
    let files = lab
        .survey
        .paths
        .iter()
        .filter(|input| matches!(input.leads, Leads::Program | Leads::File));
    let is_path = |name: &str| lab.survey.paths.iter().any(|input| input.name == name);
    let mistakes = lab
        .nonsense()
        .into_iter()
        .chain(lab.omissions())
        .filter(|mistake| !is_path(&mistake.name));
    NotPassed::gravest([
        lab.each(files, |input| vanished(lab, input)),
        lab.each(mistakes, |mistake| mistyped(lab, &mistake)),
    ])
}

/// The resource runs from a copy, so that nothing else misses the file.
fn vanished(lab: &RuleContext, input: &PathInput) -> RuleResult {
    let mut case = lab.case(State::Stopped)?;
    let copy = format!("{DIR}/copy/{}", input.file_name());
    let [from, to] = [&input.path, &copy].map(|path| lab.expand(path));
    case.machine
        .sandbox
        .make_dir(lab.expand(&format!("{DIR}/copy")).as_ref(), 0o755)?;
    case.disturb(format!("{} is copied", input.path));
    case.set(&input.name, Some(&format!("{copy}{}", input.rest)))?;
    if !case.machine.utility("cp", &["-pL", &from, &to])? || !case.arrange(Op::Start).worked()? {
        return NotPassed::inapplicable("the resource does not run from copies of its files");
    }
    case.machine.sandbox.remove(to.as_ref())?;
    case.disturb(format!("{copy} is removed"));
    let restore =
        |case: &mut Case| Ok(case.machine.utility("cp", &["-pL", &from, &to]).map(drop)?);
    judge_stop(lab, case, restore).given(&format!(
        "after the file that {} names had gone",
        input.name
    ))
}

fn mistyped(lab: &RuleContext, mistake: &Mistake) -> RuleResult {
    let name = mistake.name.as_str();
    let after_change = |value: Option<&str>| {
        let mut case = lab.case(State::Running)?;
        case.set(name, value)?;
        judge_stop(lab, case, |case| case.set(name, lab.given(name)))
    };
    let judged = after_change(mistake.value.as_deref());
    let Some(parameter) = lab
        .metadata
        .parameter(name)
        .filter(|_| matches!(judged, Err(NotPassed::Failed(_))))
    else {
        return judged;
    };
    // If another valid value misleads stop too, the parameter is what identifies the resource.
    let current = lab.value(parameter).unwrap_or("1");
    let other = match current.parse::<i64>() {
        Ok(number) => number.saturating_add(1).to_string(),
        Err(_) => parameter
            .options
            .iter()
            .find(|option| *option != current)
            .cloned()
            .unwrap_or(format!("{current}2")),
    };
    if parameter.is_unique() || !after_change(Some(&other)).worked()? {
        return Ok(());
    }
    // Pacemaker gives stop the old parameters where it can, so a refusal is rarely met.
    match judged {
        Err(NotPassed::Failed(failure)) if failure.level.is_none() => {
            Err(failure.given(&mistake.circumstances).into())
        }
        _ => Ok(()),
    }
}

fn judge_stop(
    lab: &RuleContext,
    mut case: Case,
    restore: impl FnOnce(&mut Case) -> RuleResult,
) -> RuleResult {
    case.expect_trouble();
    let stop = case.call(Op::Stop)?;
    if !stop.succeeded() {
        return Err(Failure {
            cause: None,
            ..case
                .wrong(&stop, "0, with the service stopped")
                .only(Level::Advice)
        }
        .into());
    }
    restore(&mut case)?;
    case.confirm(&stop, State::Stopped)?;
    lab.require_gone(case, &stop)
}
