use crate::faults::stop_after_crash;
use crate::life_cycle::stop_when_running;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "score-cleared",
    level: Level::Should,
    summary: "stop takes the promotion score away",
    source: "Good practice",
    explanation: "A score that outlives the instance steers the next promotion towards a node \
                  whose data may be stale by then. Delete it in stop, also when the service has \
                  already died.",
    builds_on: &[&stop_when_running::RULE, &stop_after_crash::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_roles()?;
    let mut states = vec![State::Running, State::Promoted];
    if context.can_crash()? {
        states.push(State::FailedPromoted);
    }
    context.for_each(states, |state| {
        let mut case = context.case(state)?;
        let stop = case.arrange_shutdown()?;
        let Some(score) = case.score()? else {
            return Ok(());
        };
        if score.starts_with('-') || score == "0" {
            return Ok(());
        }
        let message = format!("the score survives the stop of a {state} resource");
        let failure = case
            .failure(message, "no score, or none above 0", score)
            .blaming(&stop)
            .with_consequence("Pacemaker prefers this node when the instance next starts");
        Err(failure.into())
    })
}
