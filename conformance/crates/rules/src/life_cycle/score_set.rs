use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "score-set",
    level: Level::Should,
    summary: "a running instance gets a promotion score",
    source: "Pacemaker Explained, Determining Which Instance Is Promoted",
    explanation: "Pacemaker promotes only an instance whose score is 0 or more. Unless a location \
                  constraint supplies one, nothing is ever promoted. Set it in start and monitor, \
                  with crm_attribute --promotion.",
    builds_on: &[],
    check: Check::LifeCycle(check),
};

const MAX_MONITORS: usize = 3;

fn check(context: &RuleContext) -> RuleResult {
    context.need_roles()?;
    let mut case = context.case(State::Running)?;
    if score_appears(&mut case)? {
        return Ok(());
    }
    let message = "start and monitor leave the only instance unfit for promotion";
    let seen = case.score()?.unwrap_or("no score".into());
    let failure = case
        .failure(message, "a score of 0 or more", seen)
        .with_consequence("Pacemaker promotes nothing")
        .shown_by_run();
    Err(failure.into())
}

/// Whether a score of 0 or more turns up within a few monitors.
pub fn score_appears(case: &mut Case) -> RuleResult<bool> {
    for _ in 0..MAX_MONITORS {
        if case.score()?.is_some_and(|score| !score.starts_with('-')) {
            return Ok(true);
        }
        case.call(Action::Monitor)?;
    }
    Ok(false)
}
