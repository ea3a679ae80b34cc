use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "score-set",
    level: Level::Should,
    summary: "a running instance gets a promotion score",
    source: "Pacemaker Explained, Determining Which Instance Is Promoted",
    explanation: "Pacemaker promotes only an instance whose score is 0 or more. Unless a location constraint supplies \
                  one, nothing is ever promoted. Set it in start and monitor, with crm_attribute --promotion.",
    needs: "",
    check: Check::LifeCycle(check),
};

/// Whether a score of 0 or more turns up within a few monitors.
pub fn turns_up(case: &mut Case) -> RuleResult<bool> {
    for _ in 0..3 {
        if case.score()?.is_some_and(|score| !score.starts_with('-')) {
            return Ok(true);
        }
        case.call(Step::Monitor(None))?;
    }
    Ok(false)
}

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_roles()?;
    let mut case = lab.case(State::Running)?;
    if turns_up(&mut case)? {
        return Ok(());
    }
    let seen = case.score()?.unwrap_or("no score".into());
    let failure = case.failure(
        "start and monitor leave the only instance unfit for promotion",
        "a score of 0 or more",
        seen,
    );
    Err(Failure {
        replayable: true,
        ..failure.causing("Pacemaker promotes nothing")
    }
    .into())
}
