use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "pipes-released",
    level: Level::Should,
    summary: "no lasting process keeps the agent's output pipes",
    source: "Pacemaker's executor",
    explanation: "Pacemaker closes both pipes when the agent exits, so a daemon that inherited \
                  one dies on its next write, and other callers wait for ever. Redirect a \
                  daemon's output to a file or to /dev/null.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut lasting = Vec::new();
    for call in context.earlier_calls() {
        lasting.extend(context.lasting_processes(call, &call.execution.pipe_holders)?);
    }
    context.judge_earlier_calls(|transcript, call| {
        let mut holders = call.execution.pipe_holders.clone();
        holders.retain(|holder| {
            lasting
                .iter()
                .any(|process| process.command == holder.command)
        });
        if holders.is_empty() || call.code().is_none() {
            return None;
        }
        let message = format!("{} left a process that holds its output pipes", call.label);
        let expected = "the pipes close when the agent exits";
        let consequence =
            "Pacemaker closes the pipes, and the process gets SIGPIPE when it next writes";
        let failure = Failure::new(transcript, message, expected, list_processes(&holders));
        Some(failure.blaming(call).with_consequence(consequence))
    })
}
