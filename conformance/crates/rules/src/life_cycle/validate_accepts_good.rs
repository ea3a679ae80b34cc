use ocfkit_driver::Notifications;

use crate::life_cycle::probe_when_stopped;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "validate-accepts-good",
    level: Level::Must,
    summary: "validate-all accepts parameters that work, and changes no state",
    source: "OCF 1.1, Resource Agent Actions: validate-all",
    explanation: "Configuration tools call it without a node or clone, at level 0, at level 10 or \
                  with no level, whether or not the resource is running.",
    builds_on: &[&probe_when_stopped::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_action(&Action::ValidateAll)?;
    context.in_every_state(|case, state| {
        for level in [None, Some(0), Some(10)] {
            let call = case.call(Step::Validate(level))?;
            if call.gave(Code::UNIMPLEMENTED) {
                return NotPassed::blocked(&call.action, "validate-all is not implemented");
            }
            if !call.succeeded() {
                let expected = "0, since the resource starts with these parameters";
                let mut failure = case.wrong_result(&call, expected);
                if accepts_as_clone(context, case, level)? {
                    failure = failure
                        .in_circumstances("without the variables of a clone")
                        .lowered_to(Level::Advice);
                }
                return Err(failure.into());
            }
            if level == Some(10) {
                case.expect_state_after(&call, state)?;
            }
        }
        Ok(())
    })
}

/// An agent that is only ever a clone may insist on that, and the tools that validate cannot say
/// so.
fn accepts_as_clone(
    context: &RuleContext,
    case: &mut Case,
    level: Option<u32>,
) -> RuleResult<bool> {
    let mode = context.first_life_cycle.mode;
    let notifications = if context.is_notified() {
        Notifications::Enabled
    } else {
        Notifications::Disabled
    };
    case.record_unrepeatable("the variables of a clone are added");
    case.edit_environment = Some(Box::new(move |environment| {
        environment.add_clone_variables(mode, 0, notifications)
    }));
    Ok(mode != CloneMode::Plain && case.call(Step::Validate(level))?.succeeded())
}
