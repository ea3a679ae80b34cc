use std::collections::BTreeSet;
use std::time::Duration;

use ocfkit_sandbox::{Interrupt, InterruptPoint, Tracing};

use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "interrupted-action",
    level: Level::Should,
    summary: "the resource recovers after an action was killed midway",
    source: "Pacemaker's executor",
    explanation: "A timeout kills the agent's process group without warning, and stop follows. Locks and half-made \
                  state must not block that stop or the next start, and a service that start was waiting for must be \
                  found and stopped. ocfkit kills each operation at its first pause, and at its middle and last \
                  commands.",
    needs: "start-when-stopped stop-when-stopped stop-when-running stop-leaves-nothing start-after-stop \
            stop-after-crash start-after-crash stop-when-promoted",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_sandbox()?;
    if !lab.survey.traced {
        return NotPassed::left_out("this kernel does not let ocfkit follow an action's commands");
    }
    lab.each(Op::ALL, |op| {
        let Some(call) = lab.survey.call(op.action()).filter(|call| call.succeeded()) else {
            return Ok(());
        };
        // Held for as long as it usually takes, whatever the action launched has time to come up.
        let pause = Interrupt {
            at: InterruptPoint::FirstPause,
            hold: call.outcome.elapsed.max(Duration::from_millis(500)),
        };
        let last = call.outcome.command_count;
        let numbers = BTreeSet::from([last.div_ceil(2), last])
            .into_iter()
            .filter(|number| *number > 0);
        let interrupts = numbers.map(|number| Interrupt {
            at: InterruptPoint::Command(number),
            hold: Duration::ZERO,
        });
        NotPassed::gravest(lab.map([pause].into_iter().chain(interrupts), |interrupt| {
            interrupted(lab, op, interrupt)
        })?)
        .given(&format!("after {op} was killed midway"))
    })
}

fn interrupted(lab: &RuleContext, op: Op, interrupt: Interrupt) -> RuleResult {
    let mut case = lab.traced_case(op.origin(), Tracing::CommandsAndPauses)?;
    case.expect_trouble();
    case.disturb(format!("the next {op} will be killed, as on a timeout"));
    case.interrupt = Some(interrupt);
    if case.call(op)?.outcome.ending != Termination::Interrupted {
        return Ok(());
    }
    if interrupt.at == InterruptPoint::FirstPause {
        let stop = case.shut_down()?;
        if !stop.left.is_empty() {
            return lab.require_gone(case, &stop);
        }
    } else {
        // No agent can launch a daemon and record it in one step, so one may have been lost in between.
        if case.instance.state.is_promoted() {
            case.call(Step::Ops(vec![Op::Demote, Op::Stop]))?;
        }
        case.machine.settled_service()?;
        if !case.succeed(Op::Stop)?.left.is_empty() {
            return Ok(());
        }
    }
    case.achieve(Op::Start).map(drop)
}
