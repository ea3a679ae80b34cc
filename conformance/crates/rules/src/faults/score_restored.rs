use crate::life_cycle::{probe_when_promoted, score_set};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "score-restored",
    level: Level::Should,
    summary: "a lost promotion score comes back",
    source: "Pacemaker Explained, Node Attributes",
    explanation: "Transient attributes go when Pacemaker restarts on a node, while the service \
                  may run on. If only start sets the score, the instance is demoted and never \
                  promoted again. Set it in monitor too.",
    builds_on: &[&score_set::RULE, &probe_when_promoted::RULE],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_roles()?;
    context.for_each(context.first_life_cycle.active_states(), |state| {
        let mut case = context.case(state)?;
        if !score_set::score_appears(&mut case)? {
            return NotPassed::inapplicable("it sets no score");
        }
        case.inject_fault(Fault::WipeScore)?;
        case.call(Step::Probe)?;
        if score_set::score_appears(&mut case)? {
            return Ok(());
        }
        let message = format!("probe and monitor do not restore the score of a {state} instance");
        let failure = case
            .failure(message, "a score of 0 or more", "no score")
            .shown_by_run()
            .with_consequence("Pacemaker does not promote this instance again");
        // A replica's score may rightly be left to the promoted instance, which is not here.
        Err(failure
            .lowered_if(state == State::Running, Level::Advice)
            .into())
    })
}
