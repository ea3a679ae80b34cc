use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "harmless-changes",
    level: Level::Should,
    summary: "what changes nothing that matters does not change the results",
    source: "Good practice",
    explanation: "Another spelling of a path or an address, a greeting at login, a warning from a command, a neighbour \
                  and a user of the resource are all normal on a real node. A spelling that start refuses with 6 or 2 \
                  is advice. So is a value that start accepts and a later action does not.",
    needs: "probe-when-stopped start-when-stopped stop-when-running promote-when-running demote-when-promoted",
    check: Check::Invariant(check),
};

fn check(_: &RuleContext, _: &Footprint, run: &ExperimentRun) -> RuleResult {
    let is_harmless = run.disturbance.kind == Tolerance::Harmless;
    let start = run.steps.iter().position(|step| step.is(Op::Start));
    let from = match start.filter(|start| run.steps[*start].call.succeeded()) {
        _ if is_harmless => 0,
        Some(start) if run.disturbance.kind == Tolerance::Alternative => start,
        _ => return Ok(()),
    };
    let mut state = State::Stopped;
    // Another value may well ask for a long wait.
    for step in run.steps[from..]
        .iter()
        .take_while(|step| is_harmless || step.abandoned.is_none())
    {
        let call = step.answered()?;
        let op = step.call.action.op();
        state = op.map_or(state, Op::goal);
        if op.map_or(step.reports() == Some(state), |_| call.succeeded()) {
            continue;
        }
        let is_respelled = run
            .disturbance
            .moves
            .iter()
            .any(|made| matches!(made, Step::Set(..)));
        let is_refusal = is_respelled
            && (call.gave(Code::CONFIGURED) || call.gave(Code::ARGS))
            && call.state == State::Stopped;
        let expected = op.map_or(state.code(), |_| Code::SUCCESS).to_string();
        let failure = run
            .failure(step, "", expected, call.result())
            .only_if(is_refusal || !is_harmless, Level::Advice);
        return Err(Failure {
            cause: Some(FALSE_WORD.into()),
            ..failure
        }
        .into());
    }
    Ok(())
}
