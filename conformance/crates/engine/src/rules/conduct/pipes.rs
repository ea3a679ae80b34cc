use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "pipes-released",
    level: Level::Should,
    summary: "no lasting process keeps the agent's output pipes",
    source: "Pacemaker's executor",
    explanation: "Pacemaker closes both pipes when the agent exits, so a daemon that inherited one dies on its next \
                  write, and other callers wait for ever. Redirect a daemon's output to a file or to /dev/null.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut lasting: Vec<Process> = Vec::new();
    for (_, call) in lab.earlier.iter().flat_map(|transcript| transcript.calls()) {
        lasting.extend(lab.lasting(call, &call.outcome.pipe_holders)?);
    }
    lab.watch(|transcript, call| {
        let mut held = call.outcome.pipe_holders.clone();
        held.retain(|process| {
            call.code().is_some() && lasting.iter().any(|it| it.command == process.command)
        });
        let message = format!("{} left a process that holds its output pipes", call.label);
        let failure = || {
            Failure::new(
                transcript,
                message,
                "the pipes close when the agent exits",
                name_processes(&held),
            )
        };
        let consequence =
            "Pacemaker closes the pipes, and the process gets SIGPIPE when it next writes";
        (!held.is_empty()).then(|| failure().blaming(call).causing(consequence))
    })
}
