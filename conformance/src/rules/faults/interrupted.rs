use crate::rules::prelude::*;
use crate::sandbox::{Ending, Interrupt, Point, Tracing};

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "interrupted-action",
        level: Level::Should,
        summary: "the resource recovers after an action was killed midway",
        source: "Pacemaker's executor",
        explanation: "A timeout kills the agent's process group without warning, and stop follows. Locks and \
                      half-made state must not block that stop or the next start, and a service that start was \
                      waiting for must be found and stopped. ocfkit kills each operation at its first pause, and at \
                      its middle and last commands.",
    },
    needs: &[
        "start-when-stopped",
        "stop-when-stopped",
        "stop-when-running",
        "stop-leaves-nothing",
        "start-after-stop",
        "stop-after-crash",
        "start-after-crash",
        "stop-when-promoted",
    ],
    check: Check::Stress(check),
};

fn check(lab: &Lab) -> Judged {
    lab.need_sandbox()?;
    if !lab.survey.traced {
        return Err(Halt::Skipped("this kernel does not let ocfkit follow an action's commands".into()));
    }
    let calls =
        Op::ALL.into_iter().filter_map(|op| Some((op, lab.survey.call(op.name()).filter(|call| call.succeeded())?)));
    let points = |(op, call): (Op, &Call)| {
        let last = call.outcome.command_count;
        let mut points = vec![Point::FirstPause];
        points.extend([last.div_ceil(2), last].into_iter().filter(|number| *number > 0).map(Point::Command));
        points.dedup();
        // Held for as long as it usually takes, whatever the action launched has time to come up.
        let hold = |at: Point| {
            if at == Point::FirstPause {
                call.outcome.elapsed.max(std::time::Duration::from_millis(500))
            } else {
                Default::default()
            }
        };
        points.into_iter().map(|at| (op, Interrupt { at, hold: hold(at) })).collect::<Vec<_>>()
    };
    lab.each(calls.flat_map(points), |(op, interrupt)| {
        interrupted(lab, op, interrupt)
            .map_err(|halt| halt.amend(|failure| failure.given(&format!("after {} was killed midway", op.name()))))
    })
}

fn interrupted(lab: &Lab, op: Op, interrupt: Interrupt) -> Judged {
    let mut case = lab.traced_case(op.origin(), Tracing::CommandsAndPauses)?;
    case.expect_trouble();
    case.disturb(format!("the next {} will be killed, as on a timeout", op.name()));
    case.interrupt = Some(interrupt);
    if case.call(op)?.outcome.ending != Ending::Interrupted {
        return Ok(());
    }
    if interrupt.at == Point::FirstPause {
        let stop = case.shut_down()?;
        if !stop.left.is_empty() {
            return case.require_gone(&stop);
        }
    } else {
        // No agent can launch a daemon and record it in one step, so one may have been lost in between.
        if case.state.is_promoted() {
            case.call(Move::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        case.settled_service()?;
        if !case.succeed(Op::Stop)?.left.is_empty() {
            return Ok(());
        }
    }
    case.achieve(Op::Start).map(drop)
}
