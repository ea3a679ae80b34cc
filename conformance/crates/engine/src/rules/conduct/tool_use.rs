use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "cluster-tool-usage",
    level: Level::Should,
    summary: "cluster tools are called with arguments that they accept",
    source: "Pacemaker's command-line tools",
    explanation: "A call that the tool rejects as a usage error has no effect, and agents rarely look at its exit \
                  code. The usual causes are an empty variable in the arguments, and an option that this release of \
                  Pacemaker lacks.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    const USAGE: u8 = 64;
    lab.watch(|transcript, call| {
        let tool = call
            .tool_calls
            .iter()
            .find(|tool| tool.code == USAGE && call.ordinary)?;
        let why = tool
            .lack
            .as_ref()
            .map(|lack| format!(": {lack}"))
            .unwrap_or_default();
        let message = format!(
            "{} called `{}`, which is a usage error{why}",
            call.label,
            tool.command.join(" ")
        );
        Some(
            Failure::new(transcript, message, "a valid command line", "exit code 64").blaming(call),
        )
    })
}
