use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "output-bounded",
    level: Level::Should,
    summary: "no action floods its output",
    source: "Pacemaker's executor",
    explanation: "Pacemaker 2 holds all that an action prints in memory, and logs it line by \
                  line. ocfkit keeps the first and last 4 KiB of each stream, and kills an action \
                  after 64 MiB.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.judge_earlier_calls(|transcript, call| {
        if call.execution.termination != Termination::Flooded {
            return None;
        }
        Some(Failure::wrong_result(transcript, call, "less than 64 MiB"))
    })
}
