use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "exit-reasons",
    level: Level::Advice,
    summary: "a failure comes with a reason",
    source: "Pacemaker Administration, Resource Agents",
    explanation: "Pacemaker shows a line that begins with ocf-exit-reason: on standard error beside the failed action. \
                  Without it, the operator sees only \"not configured\" and has to search the logs.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.watch(|transcript, call| {
        let failed = [Code::ARGS, Code::INSTALLED, Code::CONFIGURED]
            .into_iter()
            .any(|code| call.gave(code));
        let silent = failed
            && matches!(call.action, Action::Start | Action::ValidateAll)
            && call.exit_reason().is_none()
            && lab.survey.obstacle.is_none();
        let message = || {
            format!(
                "{} gave {} without an exit reason",
                call.label,
                call.result()
            )
        };
        silent.then(|| Failure {
            replayable: true,
            ..Failure::new(
                transcript,
                message(),
                "ocf-exit-reason: on standard error",
                "none",
            )
        })
    })
}
