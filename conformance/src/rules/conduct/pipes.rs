use crate::rules::failure::name_processes;
use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "pipes-released",
        level: Level::Should,
        summary: "no lasting process keeps the agent's output pipes",
        source: "Pacemaker's executor",
        explanation: "Pacemaker closes both pipes when the agent exits, so a daemon that inherited one dies on its \
                      next write, and other callers wait for ever. Redirect a daemon's output to a file or to \
                      /dev/null.",
    },
    needs: &[],
    check: Check::Watch(check),
};

fn check(lab: &Lab) -> Judged {
    let holders: Vec<_> = lab
        .transcripts()
        .iter()
        .flat_map(|transcript| transcript.calls())
        .flat_map(|(_, call)| call.outcome.pipe_holders.clone())
        .collect();
    let lasting: Vec<String> = lab.lasting(&holders).into_iter().map(|process| process.command).collect();
    lab.watch(|transcript, call| {
        let held: Vec<_> = call
            .outcome
            .pipe_holders
            .iter()
            .filter(|process| call.code().is_some() && lasting.contains(&process.command))
            .cloned()
            .collect();
        let message = format!("{} left a process that holds its output pipes", call.label);
        let failure = || {
            Failure::new(transcript, message, "the pipes close when the agent exits", name_processes(&held))
                .blaming(call)
        };
        (!held.is_empty())
            .then(|| failure().causing("Pacemaker closes the pipes, and the process gets SIGPIPE when it next writes"))
    })
}
