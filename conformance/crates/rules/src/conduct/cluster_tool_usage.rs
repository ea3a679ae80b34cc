use crate::prelude::*;
use crate::support::configurations::has_sound_configuration;

pub static RULE: Rule = Rule {
    name: "cluster-tool-usage",
    level: Level::Should,
    summary: "cluster tools are called with arguments that they accept",
    source: "Pacemaker's command-line tools",
    explanation: "A call that the tool rejects as a usage error has no effect, and agents rarely \
                  look at its exit code. The usual causes are an empty variable in the arguments, \
                  and an option that this release of Pacemaker lacks.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

/// What Pacemaker's tools exit with when their arguments are wrong.
const USAGE_ERROR: u8 = 64;

fn check(context: &RuleContext) -> RuleResult {
    context.judge_earlier_calls(|transcript, call| {
        let tool = call
            .tool_calls
            .iter()
            .find(|tool| tool.code == USAGE_ERROR)?;
        if !call.is_ordinary && !has_sound_configuration(context.agent, transcript) {
            return None;
        }
        let command = tool.command.join(" ");
        let mut message = format!("{} called `{command}`, which is a usage error", call.label);
        if let Some(lack) = &tool.release_difference {
            message += &format!(": {lack}");
        }
        let failure = Failure::new(transcript, message, "a valid command line", "exit code 64");
        Some(failure.blaming(call))
    })
}
