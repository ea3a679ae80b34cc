use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "local-fault-stays-local",
    level: Level::Should,
    summary: "a passing fault, or one of this node, is not called a wrong configuration",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "6 stops the resource on every node, when another could have taken over. A link \
                  that is down, a spoiled file and a command that fails are 1, or 5 or 2 if this \
                  node will not recover by itself. Pacemaker never calls validate-all, so there \
                  it is advice.",
    builds_on: &[],
    check: Check::Invariant(check),
};

fn check(_: &RuleContext, _: &Footprint, recording: &Recording) -> RuleResult {
    if !recording.experiment.impact.is_local_fault() {
        return Ok(());
    }
    let mut results = vec![Ok(())];
    for observed in &recording.calls {
        let call = &observed.call;
        // Whatever code a stop fails with, the node is fenced.
        if !call.gave(Code::CONFIGURED) || observed.is(Op::Stop) {
            continue;
        }
        let expected = "1 (error), 5 (not installed) or 2 (invalid parameter)";
        let failure = recording
            .wrong_result(observed, expected)
            .with_cause(format!("{} gave {}", call.action, call.result()))
            .lowered_if(call.action == Action::ValidateAll, Level::Advice);
        results.push(Err(failure.into()));
    }
    combine(results)
}
