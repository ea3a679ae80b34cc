use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "notify-succeeds",
    level: Level::Should,
    summary: "notify succeeds in every phase and changes no state",
    source: "Pacemaker Administration, Resource Agents",
    explanation: "Pacemaker logs a failed notification and goes on, so whatever the instances meant to coordinate is \
                  skipped. An instance is also notified after its service has died.",
    needs: "advertised-actions-exist probe-when-stopped",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    if !lab.is_notified() {
        return lab
            .need_action(&Action::Notify)
            .and(NotPassed::inapplicable("it is not checked as a clone"));
    }
    lab.survey.need_running()?;
    let refused = |call: &Call| call.action == Action::Notify && !call.succeeded();
    let require_success =
        |case: &Case| match case.transcript.calls().find(|(_, call)| refused(call)) {
            Some((index, call)) => Err(NotPassed::from(
                case.wrong(call, Code::SUCCESS.to_string()).up_to(index),
            )),
            None => Ok(()),
        };
    // The peer is imaginary, so nothing announces a promotion that the instance would try to follow.
    lab.in_every_state(|case, state| {
        for (post, op) in [
            (false, Op::Start),
            (true, Op::Start),
            (false, Op::Stop),
            (true, Op::Stop),
        ] {
            let call = case.call(Step::Notify { post, op })?;
            require_success(case)?;
            if post && op == Op::Stop {
                case.confirm(&call, state)?;
            }
        }
        if lab.survey.active_states().last() == Some(&state) {
            case.shut_down().worked()?;
        }
        require_success(case)
    })?;
    lab.watch(|transcript, call| {
        (refused(call) && call.ordinary && !call.timed_out())
            .then(|| Failure::wrong_result(transcript, call, Code::SUCCESS.to_string()))
    })
}
