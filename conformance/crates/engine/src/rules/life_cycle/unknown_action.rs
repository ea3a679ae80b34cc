use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "unknown-action",
    level: Level::Must,
    summary: "an unknown action gives 3 and changes no state",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "Callers learn from 3 that an optional action is absent. Any other code makes it look broken, or \
                  present.",
    needs: "",
    check: Check::Static(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let judge = |case: &mut Case, state: State| {
        let call = case.call(Action::named(INVENTED))?;
        if !call.gave(Code::UNIMPLEMENTED) {
            let message = format!("an unknown action gave {}", call.result());
            return Err(Failure {
                message,
                consequence: None,
                ..case.wrong(&call, Code::UNIMPLEMENTED.to_string())
            }
            .into());
        }
        if state == State::Stopped {
            Ok(())
        } else {
            case.confirm(&call, state)
        }
    };
    if lab.survey.runs {
        return lab.in_every_state(judge);
    }
    let Some(start) = lab.survey.call(&Action::Start) else {
        return lab.survey.need_running();
    };
    match lab.variation(
        State::Stopped,
        judge(&mut lab.case(State::Stopped)?, State::Stopped),
    ) {
        // What keeps the resource from starting may end every action alike.
        Err(NotPassed::Failed(failure)) if start.result() == failure.seen => {
            lab.survey.need_running()
        }
        other => other,
    }
}
