use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "local-fault-stays-local",
    level: Level::Should,
    summary: "a passing fault, or one of this node, is not called a wrong configuration",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "6 stops the resource on every node, when another could have taken over. A link that is down, a \
                  spoiled file and a command that fails are 1, or 5 or 2 if this node will not recover by itself. \
                  Pacemaker never calls validate-all, so there it is advice.",
    needs: "",
    check: Check::Invariant(check),
};

fn check(_: &RuleContext, _: &Footprint, run: &ExperimentRun) -> RuleResult {
    let is_local = run.disturbance.kind.is_local_fault();
    // Whatever code a stop fails with, the node is fenced.
    let fatal = run
        .steps
        .iter()
        .filter(|step| is_local && step.call.gave(Code::CONFIGURED) && !step.is(Op::Stop));
    let judge = |step: &ObservedCall| {
        let failure = run.failure(
            step,
            "",
            "1 (error), 5 (not installed) or 2 (invalid parameter)",
            step.call.result(),
        );
        let failure = failure.only_if(step.call.action == Action::ValidateAll, Level::Advice);
        Err(Failure {
            cause: Some(format!("{} gave {}", step.call.action, step.call.result())),
            ..failure
        }
        .into())
    };
    NotPassed::gravest(fatal.map(judge).chain([Ok(())]))
}
