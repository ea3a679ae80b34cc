use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "demote-when-stopped",
    level: Level::Must,
    summary: "demote on a stopped resource tells the truth",
    source: "Pacemaker's scheduler",
    explanation: "When a promoted service dies, Pacemaker still sends demote. Giving 1 or 7 and staying stopped is \
                  honest, but costs a second failure, and fences the node under on-fail=fence. Starting unpromoted is \
                  honest, but wasted when a stop follows. Giving 0 and staying stopped is right only if the notify \
                  lists announce a stop of this instance: with on-fail=demote none follows, and Pacemaker believes in \
                  a replica that is down.",
    needs: "probe-when-running start-when-stopped probe-when-stopped",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_roles()?;
    let unannounced = behaviour(lab, vec![Op::Demote])?;
    if !lab.is_notified() {
        return Err(NotPassed::Remark(format!(
            "demote on a stopped resource {unannounced}"
        )));
    }
    let announced = behaviour(lab, vec![Op::Demote, Op::Stop])?;
    Err(NotPassed::Remark(match announced == unannounced {
        true => format!("demote on a stopped resource {unannounced}"),
        false => format!(
            "demote on a stopped resource {unannounced}; with a stop announced, it {announced}"
        ),
    }))
}

fn behaviour(lab: &RuleContext, ops: Vec<Op>) -> RuleResult<String> {
    let announced = ops.len() > 1;
    let mut case = lab.case(State::Stopped)?;
    let demote = case.call(Step::Ops(ops))?;
    if demote.gave(Code::GENERIC) || demote.gave(Code::NOT_RUNNING) {
        case.confirm(&demote, State::Stopped)?;
        return Ok(format!(
            "refuses with {}, which costs a second failure, and the node under on-fail=fence",
            demote.brief_result()
        ));
    } else if !demote.succeeded() {
        return Err(case.wrong(&demote, "0, 1 or 7").into());
    }
    // A probe that fails on any stopped resource says nothing about demote.
    let can_probe = lab.survey.call(&Action::Probe).is_some_and(Call::is_good);
    let monitor = case.call(if can_probe {
        Step::Probe
    } else {
        Step::Monitor(None)
    })?;
    match monitor.reports() {
        Some(State::Running) if announced => {
            Ok("starts it unpromoted, which is wasted on the stop that follows".into())
        }
        Some(State::Running) => {
            Ok("starts it unpromoted, which costs a start but no second failure".into())
        }
        Some(State::Stopped) if announced => {
            Ok("gives 0 and stays stopped, which costs nothing".into())
        }
        _ => {
            let message = format!(
                "{} on a stopped resource gave 0, but a {} then gave {}",
                demote.label,
                monitor.action,
                monitor.result()
            );
            let expected = "0 and really running unpromoted, or 1 or 7 and stopped";
            let failure = case.failure(message, expected, format!("0, then {}", monitor.result()));
            Err(failure
                .blaming(&demote)
                .causing("Pacemaker believes in a running replica when no stop follows, and may promote it")
                .into())
        }
    }
}
