use ocfkit_engine::INVENTED_ACTION;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "unknown-action",
    level: Level::Must,
    summary: "an unknown action gives 3 and changes no state",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "Callers learn from 3 that an optional action is absent. Any other code makes it \
                  look broken, or present.",
    builds_on: &[],
    check: Check::EvenIfStartFails(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let first_life_cycle = context.first_life_cycle;
    if first_life_cycle.starts {
        return context.in_every_state(judge);
    }
    let Some(start) = first_life_cycle.first_call(&Action::Start) else {
        return first_life_cycle.need_running();
    };
    let mut case = context.case(State::Stopped)?;
    match context.variation(State::Stopped, judge(&mut case, State::Stopped)) {
        // What keeps the resource from starting may end every action alike.
        Err(NotPassed::Failed(failures)) if failures.gravest().seen == start.result() => {
            first_life_cycle.need_running()
        }
        other => other,
    }
}

fn judge(case: &mut Case, state: State) -> RuleResult {
    let call = case.call(Action::from_name(INVENTED_ACTION))?;
    if !call.gave(Code::UNIMPLEMENTED) {
        let message = format!("an unknown action gave {}", call.result());
        let mut failure = case
            .wrong_result(&call, Code::UNIMPLEMENTED)
            .with_message(message);
        failure.consequence = None;
        return Err(failure.into());
    }
    if state != State::Stopped {
        case.expect_state_after(&call, state)?;
    }
    Ok(())
}
