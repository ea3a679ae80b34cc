use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "score-cleared",
    level: Level::Should,
    summary: "stop takes the promotion score away",
    source: "Good practice",
    explanation: "A score that outlives the instance steers the next promotion towards a node whose data may be stale \
                  by then. Delete it in stop, also when the service has already died.",
    needs: "stop-when-running stop-after-crash",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_roles()?;
    let crashed = lab.need_crash().worked()?.then_some(State::FailedPromoted);
    lab.each(
        [State::Running, State::Promoted].into_iter().chain(crashed),
        |state| {
            let mut case = lab.case(state)?;
            let stop = case.arrange_shut_down()?;
            match case
                .score()?
                .filter(|score| !score.starts_with('-') && score != "0")
            {
                Some(score) => {
                    let message = format!("the score survives the stop of a {state} resource");
                    let failure = case.failure(message, "no score, or none above 0", score);
                    Err(failure
                        .blaming(&stop)
                        .causing("Pacemaker prefers this node when the instance next starts")
                        .into())
                }
                None => Ok(()),
            }
        },
    )
}
