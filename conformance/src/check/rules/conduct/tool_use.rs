use crate::check::prelude::*;

pub const RULE: Rule = Rule {
    name: "cluster-tool-usage",
    level: Level::Should,
    summary: "cluster tools are called with arguments that they accept",
    source: "Pacemaker's command-line tools",
    explanation: "A call that the tool rejects as a usage error has no effect, and agents rarely look at its exit \
                  code. An empty variable in the arguments is the usual cause.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &Lab) -> Judged {
    const USAGE: u8 = 64;
    lab.watch(|transcript, call| {
        let command = call.tool_calls.iter().find(|tool| tool.code == USAGE && call.ordinary)?.command.join(" ");
        let message = format!("{} called `{command}`, which is a usage error", call.label);
        Some(Failure::new(transcript, message, "a valid command line", "exit code 64").blaming(call))
    })
}
