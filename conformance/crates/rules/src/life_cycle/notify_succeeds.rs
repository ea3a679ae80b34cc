use ocfkit_driver::NotifyPhase;

use crate::life_cycle::probe_when_stopped;
use crate::metadata::advertised_actions_exist;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "notify-succeeds",
    level: Level::Should,
    summary: "notify succeeds in every phase and changes no state",
    source: "Pacemaker Administration, Resource Agents",
    explanation: "Pacemaker logs a failed notification and goes on, so whatever the instances \
                  meant to coordinate is skipped. An instance is also notified after its service \
                  has died.",
    builds_on: &[&advertised_actions_exist::RULE, &probe_when_stopped::RULE],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_action(&Action::Notify)?;
    if !context.is_notified() {
        return NotPassed::inapplicable("it is not checked as a clone");
    }
    context.first_life_cycle.need_running()?;
    context.with_trial(Markers::Forbidden, |trial| {
        trial.in_every_state(|case, state| notify_about_peer(trial, case, state))
    })?;
    context.judge_earlier_calls(|transcript, call| {
        let is_wrong = is_refused(call) && call.is_ordinary && !call.timed_out();
        is_wrong.then(|| Failure::wrong_result(transcript, call, Code::SUCCESS))
    })
}

/// The peer is imaginary, so nothing announces a promotion that the instance would try to follow.
fn notify_about_peer(context: &RuleContext, case: &mut Case, state: State) -> RuleResult {
    for op in [Op::Start, Op::Stop] {
        case.call(Step::Notify {
            phase: NotifyPhase::Pre,
            op,
        })?;
        expect_no_refusal(case)?;
        let afterwards = case.call(Step::Notify {
            phase: NotifyPhase::Post,
            op,
        })?;
        expect_no_refusal(case)?;
        if op == Op::Stop {
            case.expect_state_after(&afterwards, state)?;
        }
    }
    // Its own demote and stop bring the remaining notifications.
    if context.first_life_cycle.active_states().last() == Some(&state) {
        case.expect_shutdown().worked()?;
    }
    expect_no_refusal(case)
}

fn is_refused(call: &Call) -> bool {
    call.action == Action::Notify && !call.succeeded()
}

fn expect_no_refusal(case: &Case) -> RuleResult {
    match case.transcript.calls().find(|(_, call)| is_refused(call)) {
        Some((index, call)) => Err(case
            .wrong_result(call, Code::SUCCESS)
            .ending_at(index)
            .into()),
        None => Ok(()),
    }
}
