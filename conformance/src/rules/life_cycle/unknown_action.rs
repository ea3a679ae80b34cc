use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "unknown-action",
        level: Level::Must,
        summary: "an unknown action gives 3 and changes no state",
        source: "OCF 1.1, Exit Status Codes",
        explanation: "Callers learn from 3 that an optional action is absent. Any other code makes it look broken, or \
                      present.",
    },
    needs: &[],
    check: Check::Static(check),
};

pub const INVENTED: &str = "no-such-action";

fn check(lab: &Lab) -> Judged {
    let judge = |case: &mut Case, state: State| {
        let call = case.call(Move::Action(INVENTED.into()))?;
        if !call.gave(Code::UNIMPLEMENTED) {
            let message = format!("an unknown action gave {}", call.result());
            return Err(
                Failure { message, consequence: None, ..case.wrong(&call, Code::UNIMPLEMENTED.to_string()) }.into()
            );
        }
        if state == State::Stopped { Ok(()) } else { case.confirm(&call, state) }
    };
    if lab.survey.runs() {
        return lab.in_every_state(judge);
    } else if lab.survey.call("start").is_none() {
        return Err(Halt::Skipped("the resource cannot be started".into()));
    }
    // What keeps the resource from starting may end every action alike.
    let mut case = lab.case(State::Stopped)?;
    match judge(&mut case, State::Stopped) {
        Err(Halt::Failed(failure)) if lab.survey.call("start").is_some_and(|start| start.result() == failure.seen) => {
            Err(Halt::Skipped("the resource cannot be started".into()))
        }
        other => other,
    }
}
