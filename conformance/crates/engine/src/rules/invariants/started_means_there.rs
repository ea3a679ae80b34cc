use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "started-means-there",
    level: Level::Should,
    summary: "after start's 0 or monitor's 0, the host holds the resource",
    source: "OCF 1.1, Resource Agent Actions: start and monitor",
    explanation: "Pacemaker starts what depends on the resource, and recovers nothing that is called healthy. Check \
                  what each command returns, and that what is found is this resource and no other. A monitor that \
                  shows no sign that its link is down is advice, as is an attribute set from a measurement that failed.",
    needs: "start-when-stopped probe-when-stopped monitor-sees-crash promote-when-running demote-when-promoted",
    check: Check::Invariant(check),
};

fn check(lab: &RuleContext, footprint: &Footprint, run: &ExperimentRun) -> RuleResult {
    if matches!(
        run.disturbance.kind,
        Tolerance::Alternative | Tolerance::Open
    ) {
        return Ok(());
    }
    for (index, step) in run.steps.iter().enumerate() {
        let usual = match step.reports() {
            // The agent has owned up that not all is well.
            _ if step.call.gave(Code::DEGRADED) || step.call.gave(Code::DEGRADED_PROMOTED) => {
                continue;
            }
            Some(State::Running | State::Promoted) => &footprint.running,
            _ if step.achieved(Op::Start) => &footprint.started,
            _ => {
                role_is_reached(run, index)?;
                continue;
            }
        };
        let lacking = lacking(lab, footprint, usual, step)?;
        if !lacking.is_empty() {
            let failure = run.failure(
                step,
                &format!(", but the host lacked {lacking}"),
                "an error",
                step.call.result(),
            );
            return Err(Failure {
                cause: Some(FALSE_WORD.into()),
                ..failure
            }
            .into());
        }
        notices_dead_link(footprint, run, step)?;
        publishes_no_guess(footprint, run, step)?;
    }
    Ok(())
}

/// Things are counted by sort, since their names may be spelled otherwise.
fn lacking(
    lab: &RuleContext,
    footprint: &Footprint,
    usual: &HostState,
    step: &ObservedCall,
) -> RuleResult<Parts> {
    let number = |sight: &HostState, sort: ObjectKind| {
        let counts = |it: &&HostObject| {
            it.sort == sort && (sort != ObjectKind::File || footprint.is_token(it))
        };
        sight.held.iter().filter(counts).count()
    };
    let is_lacking = |it: &HostObject| match it.sort {
        ObjectKind::Socket => false,
        ObjectKind::File | ObjectKind::Attribute => number(&step.sight, it.sort) == 0,
        sort => number(&step.sight, sort) < number(usual, sort),
    };
    let mut lacking = usual.clone();
    lacking
        .held
        .retain(|it| is_lacking(it) && !step.sight.held.contains(it));
    lacking
        .processes
        .retain(|_| step.sight.processes.is_empty());
    if lacking.processes.is_empty()
        && !usual.processes.is_empty()
        && !lacking.held.iter().any(|it| it.sort.is_kernel_state())
    {
        return Ok(Parts::default());
    }
    let mut parts = footprint.parts(lab, &lacking)?;
    // For a resource that only reports, the attribute is all that there is to it, even if stop leaves it.
    if parts.is_empty()
        && usual.processes.is_empty()
        && !usual.held.iter().any(|it| it.sort.is_kernel_state())
    {
        parts.holdings.extend(
            lacking
                .held
                .into_iter()
                .filter(|it| it.sort == ObjectKind::Attribute),
        );
    }
    Ok(parts)
}

/// No witness sees a role, so an undisturbed monitor speaks for it.
fn role_is_reached(run: &ExperimentRun, index: usize) -> RuleResult {
    let [step, monitor, ..] = &run.steps[index..] else {
        return Ok(());
    };
    let Some(op) = step
        .call
        .action
        .op()
        .filter(|op| op.action().changes_role() && step.is_sabotaged)
    else {
        return Ok(());
    };
    let Some(found) = monitor
        .reports()
        .filter(|found| step.call.succeeded() && *found != op.goal())
    else {
        return Ok(());
    };
    let message = format!(
        "{op} gave {}, but monitor then found the resource {found}",
        step.call.result()
    );
    let failure = run
        .failure(monitor, "", "an error", step.call.result())
        .saying(message)
        .causing(step.call.consequence());
    Err(Failure {
        varied: vec![op.to_string()],
        cause: Some(FALSE_WORD.into()),
        ..failure
    }
    .into())
}

fn attributes(sight: &HostState) -> Vec<&HostObject> {
    sight
        .held
        .iter()
        .filter(|it| it.sort == ObjectKind::Attribute)
        .collect()
}

fn publishes_no_guess(
    footprint: &Footprint,
    run: &ExperimentRun,
    step: &ObservedCall,
) -> RuleResult {
    let is_steady = |usual: &&HostObject| {
        footprint.started.held.contains(usual) && run.disturbance.hinders_only_agent
    };
    let changed = |usual: &HostObject| {
        attributes(&step.sight)
            .into_iter()
            .find(|it| it.is(usual) && *it != usual)
    };
    let Some(guess) = attributes(&footprint.running)
        .into_iter()
        .filter(is_steady)
        .find_map(changed)
    else {
        return Ok(());
    };
    let but = format!(
        ", and set {guess} to {:?} though nothing had changed",
        guess.detail
    );
    let failure = run.failure(
        step,
        &but,
        "an error, or the attribute as it was",
        &guess.detail,
    );
    Err(failure
        .causing("Pacemaker moves whatever depends on the attribute")
        .only(Level::Advice)
        .into())
}

fn notices_dead_link(
    footprint: &Footprint,
    run: &ExperimentRun,
    step: &ObservedCall,
) -> RuleResult {
    let link = run
        .disturbance
        .dead_link
        .as_ref()
        .filter(|_| step.call.action == Action::Monitor);
    let Some(link) = link.filter(|link| step.sight.dead_links.contains(link)) else {
        return Ok(());
    };
    if attributes(&step.sight) != attributes(&footprint.running) {
        return Ok(());
    }
    let failure = run.failure(
        step,
        &format!(", though {link} carried no traffic"),
        "an error",
        step.call.result(),
    );
    Err(failure.only(Level::Advice).into())
}
