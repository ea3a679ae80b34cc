use std::collections::BTreeSet;
use std::time::Duration;

use ocfkit_sandbox::{Interrupt, InterruptPoint};

use crate::faults::{start_after_crash, stop_after_crash};
use crate::life_cycle::{
    start_after_stop, start_when_stopped, stop_leaves_nothing, stop_when_promoted,
    stop_when_running, stop_when_stopped,
};
use crate::prelude::*;
use crate::support::processes::expect_processes_gone;

pub static RULE: Rule = Rule {
    name: "interrupted-action",
    level: Level::Should,
    summary: "the resource recovers after an action was killed midway",
    source: "Pacemaker's executor",
    explanation: "A timeout kills the agent's process group without warning, and stop follows. \
                  Locks and half-made state must not block that stop or the next start, and a \
                  service that start was waiting for must be found and stopped. ocfkit kills each \
                  operation at its first pause, and at its middle and last commands.",
    builds_on: &[
        &start_when_stopped::RULE,
        &stop_when_stopped::RULE,
        &stop_when_running::RULE,
        &stop_leaves_nothing::RULE,
        &start_after_stop::RULE,
        &stop_after_crash::RULE,
        &start_after_crash::RULE,
        &stop_when_promoted::RULE,
    ],
    check: Check::Stress(check),
};

const MIN_HOLD: Duration = Duration::from_millis(500);

fn check(context: &RuleContext) -> RuleResult {
    context.need_sandbox()?;
    context.need_tracing()?;
    context.for_each(Op::ALL, |op| {
        let usual_call = match context.first_life_cycle.first_call(op.action()) {
            Some(call) if call.succeeded() => call,
            _ => return Ok(()),
        };
        let results = context.in_parallel(interrupts_for(usual_call), |interrupt| {
            judge(context, op, interrupt)
        })?;
        combine(results).in_circumstances(&format!("after {op} was killed midway"))
    })
}

/// At its first pause, and at its middle and last commands.
fn interrupts_for(usual_call: &Call) -> Vec<Interrupt> {
    // Held for as long as it usually takes, whatever the action launched has time to come up.
    let mut interrupts = vec![Interrupt {
        at: InterruptPoint::FirstPause,
        hold: usual_call.execution.elapsed.max(MIN_HOLD),
    }];
    let last = usual_call.execution.command_count;
    if last > 0 {
        for number in BTreeSet::from([last.div_ceil(2), last]) {
            interrupts.push(Interrupt {
                at: InterruptPoint::Command(number),
                hold: Duration::ZERO,
            });
        }
    }
    interrupts
}

fn judge(context: &RuleContext, op: Op, interrupt: Interrupt) -> RuleResult {
    let mut case = context.traced_case(op.state_before(), Tracing::CommandsAndPauses)?;
    case.shorten_waits();
    case.record_unrepeatable(format!("the next {op} will be killed, as on a timeout"));
    case.interrupt = Some(interrupt);
    if case.call(op)?.execution.termination != Termination::Interrupted {
        return Ok(());
    }
    if interrupt.at == InterruptPoint::FirstPause {
        let stop = case.expect_shutdown()?;
        if !stop.live_processes.is_empty() {
            return expect_processes_gone(context, case, &stop);
        }
    } else {
        case.demote_for_stop()?;
        case.machine.settled_processes()?;
        let stop = case.expect_success(Op::Stop)?;
        // No agent can launch a daemon and record it in one step, so one may have been lost in
        // between.
        if !stop.live_processes.is_empty() {
            return Ok(());
        }
    }
    case.expect_transition(Op::Start)?;
    Ok(())
}
