use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "exit-reasons",
    level: Level::Advice,
    summary: "a failure comes with a reason",
    source: "Pacemaker Administration, Resource Agents",
    explanation: "Pacemaker shows a line that begins with ocf-exit-reason: on standard error \
                  beside the failed action. Without it, the operator sees only \"not configured\" \
                  and has to search the logs.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.judge_earlier_calls(|transcript, call| {
        if context.first_life_cycle.obstacle.is_some()
            || !is_refusal(call)
            || call.exit_reason().is_some()
        {
            return None;
        }
        let message = format!(
            "{} gave {} without an exit reason",
            call.label,
            call.result()
        );
        let expected = "ocf-exit-reason: on standard error";
        Some(Failure::new(transcript, message, expected, "none").shown_by_run())
    })
}

fn is_refusal(call: &Call) -> bool {
    matches!(call.action, Action::Start | Action::ValidateAll)
        && matches!(
            call.code(),
            Some(Code::ARGS | Code::INSTALLED | Code::CONFIGURED)
        )
}
