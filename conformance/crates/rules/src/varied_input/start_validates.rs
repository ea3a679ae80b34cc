use std::time::Duration;

use crate::life_cycle::validate_accepts_good;
use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "start-validates",
    level: Level::Advice,
    summary: "start refuses what validate-all refuses",
    source: "OCF 1.1, Resource Agent Actions: validate-all",
    explanation: "Pacemaker never calls validate-all, so its tests protect a cluster only if \
                  start makes them too. Otherwise a missing program or a wrong value ends in a \
                  timeout or a generic error, and Pacemaker tries again in vain. This is reported \
                  if start refuses none of the mistakes that validate-all does.",
    builds_on: &[&validate_accepts_good::RULE],
    check: Check::StressWhileStopped(check),
};

const MAX_MISTAKES: usize = 3;
/// A refusal comes at once.
const MAX_IDLE: Duration = Duration::from_secs(1);

fn check(context: &RuleContext) -> RuleResult {
    context.need_action(&Action::ValidateAll)?;
    context.need_sandbox()?;
    let mut candidates = mistakes::absent_paths(context);
    candidates.extend(mistakes::wrong_configurations(context));

    let mut failures = Vec::new();
    for mistake in &candidates {
        let mut case = context.play(mistake)?;
        let validation = case.call(Step::Validate(Some(10)))?;
        if !is_refusal(&validation) {
            continue;
        }
        case.max_idle = Some(MAX_IDLE);
        let start = case.try_call(Op::Start)?;
        if start.as_ref().is_some_and(is_refusal) {
            return Ok(());
        }
        let seen = start.as_ref().map_or("no refusal".into(), Call::result);
        let message = format!(
            "validate-all gave {}, but start went ahead",
            validation.result()
        );
        let failure = case
            .failure(message, validation.result(), seen)
            .in_circumstances(&mistake.circumstances);
        failures.push(
            failure
                .with_consequence("no cluster ever runs the tests of validate-all")
                .shown_by_run(),
        );
        if failures.len() == MAX_MISTAKES {
            break;
        }
    }
    match failures.into_iter().next() {
        Some(failure) => Err(failure.into()),
        None => NotPassed::inapplicable("validate-all refuses no mistake"),
    }
}

fn is_refusal(call: &Call) -> bool {
    matches!(
        call.code(),
        Some(Code::ARGS | Code::PERMISSION | Code::INSTALLED | Code::CONFIGURED)
    )
}
