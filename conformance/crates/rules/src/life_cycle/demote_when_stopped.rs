use crate::life_cycle::{probe_when_running, probe_when_stopped, start_when_stopped};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "demote-when-stopped",
    level: Level::Must,
    summary: "demote on a stopped resource tells the truth",
    source: "Pacemaker's scheduler",
    explanation: "When a promoted service dies, Pacemaker still sends demote. Giving 1 or 7 and \
                  staying stopped is honest, but costs a second failure, and fences the node \
                  under on-fail=fence. Starting unpromoted is honest, but wasted when a stop \
                  follows. Giving 0 and staying stopped is right only if the notify lists \
                  announce a stop of this instance: with on-fail=demote none follows, and \
                  Pacemaker believes in a replica that is down.",
    builds_on: &[
        &probe_when_running::RULE,
        &start_when_stopped::RULE,
        &probe_when_stopped::RULE,
    ],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_roles()?;
    let unannounced = judge(context, vec![Op::Demote])?;
    let mut remark = format!("demote on a stopped resource {unannounced}");
    if context.is_notified() {
        let announced = judge(context, vec![Op::Demote, Op::Stop])?;
        if announced != unannounced {
            remark += &format!("; with a stop announced, it {announced}");
        }
    }
    context.remark(remark);
    Ok(())
}

/// Says which of the honest behaviours the agent has, and what that costs.
fn judge(context: &RuleContext, transition: Vec<Op>) -> RuleResult<String> {
    let is_stop_announced = transition.contains(&Op::Stop);
    let mut case = context.case(State::Stopped)?;
    let demote = case.call(Step::Ops(transition))?;
    if demote.gave(Code::GENERIC) || demote.gave(Code::NOT_RUNNING) {
        case.expect_state_after(&demote, State::Stopped)?;
        return Ok(format!(
            "refuses with {}, which costs a second failure, and the node under on-fail=fence",
            demote.brief_result()
        ));
    }
    if !demote.succeeded() {
        return Err(case.wrong_result(&demote, "0, 1 or 7").into());
    }

    // A probe that fails on any stopped resource says nothing about demote.
    let can_probe = context
        .first_life_cycle
        .first_call(&Action::Probe)
        .is_some_and(Call::satisfies_pacemaker);
    let monitor = case.call(if can_probe {
        Action::Probe
    } else {
        Action::Monitor
    })?;
    let behaviour = match monitor.reported_state() {
        Some(State::Running) if is_stop_announced => {
            "starts it unpromoted, which is wasted on the stop that follows"
        }
        Some(State::Running) => "starts it unpromoted, which costs a start but no second failure",
        Some(State::Stopped) if is_stop_announced => {
            "gives 0 and stays stopped, which costs nothing"
        }
        _ => return Err(false_success(&case, &demote, &monitor).into()),
    };
    Ok(behaviour.into())
}

fn false_success(case: &Case, demote: &Call, monitor: &Call) -> Failure {
    let message = format!(
        "{} on a stopped resource gave 0, but a {} then gave {}",
        demote.label,
        monitor.action,
        monitor.result()
    );
    let expected = "0 and really running unpromoted, or 1 or 7 and stopped";
    let consequence =
        "Pacemaker believes in a running replica when no stop follows, and may promote it";
    case.failure(message, expected, format!("0, then {}", monitor.result()))
        .blaming(demote)
        .with_consequence(consequence)
}
