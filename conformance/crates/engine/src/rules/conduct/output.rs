use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "output-bounded",
    level: Level::Should,
    summary: "no action floods its output",
    source: "Pacemaker's executor",
    explanation: "Pacemaker 2 holds all that an action prints in memory, and logs it line by line. ocfkit keeps the \
                  first and last 4 KiB of each stream, and kills an action after 64 MiB.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.watch(|transcript, call| {
        (call.outcome.ending == Termination::Flooded)
            .then(|| Failure::wrong_result(transcript, call, "less than 64 MiB"))
    })
}
