use crate::prelude::*;
use crate::rules::life_cycle::score_set::turns_up;

pub const RULE: Rule = Rule {
    name: "score-restored",
    level: Level::Should,
    summary: "a lost promotion score comes back",
    source: "Pacemaker Explained, Node Attributes",
    explanation: "Transient attributes go when Pacemaker restarts on a node, while the service may run on. If only \
                  start sets the score, the instance is demoted and never promoted again. Set it in monitor too.",
    needs: "score-set probe-when-promoted",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_roles()?;
    lab.each(lab.survey.active_states(), |state| {
        let mut case = lab.case(state)?;
        if !turns_up(&mut case)? {
            return NotPassed::inapplicable("it sets no score");
        }
        case.fault(Fault::WipeScore)?;
        case.call(Step::Probe)?;
        if turns_up(&mut case)? {
            return Ok(());
        }
        let message = format!("probe and monitor do not restore the score of a {state} instance");
        let failure = Failure {
            replayable: true,
            ..case.failure(message, "a score of 0 or more", "no score")
        };
        let failure = failure.causing("Pacemaker does not promote this instance again");
        // A replica's score may rightly be left to the promoted instance, which is not here.
        Err(failure
            .only_if(state == State::Running, Level::Advice)
            .into())
    })
}
