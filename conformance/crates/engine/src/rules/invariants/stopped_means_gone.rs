use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stopped-means-gone",
    level: Level::Must,
    summary: "after stop's 0 or monitor's 7, the host no longer holds the resource",
    source: "OCF 1.1, Resource Agent Actions: stop; Exit Status Codes",
    explanation: "Pacemaker then starts the resource elsewhere. An agent that cannot find out, or cannot remove it, \
                  must say so with an error. Look for the resource as the system spells it, and check what each \
                  command returns. A state file or an attribute that a fault leaves behind is advice.",
    needs: "probe-when-running stop-when-running stop-leaves-nothing",
    check: Check::Invariant(check),
};

fn check(lab: &RuleContext, footprint: &Footprint, run: &ExperimentRun) -> RuleResult {
    let is_fault = run.disturbance.kind.is_local_fault();
    let judge = |(index, step): (usize, &ObservedCall)| {
        // After a recurring monitor's 7, as after its error, Pacemaker sends a stop.
        let is_unseen = step.reports() == Some(State::Stopped)
            && (step.call.action == Action::Probe || !is_fault);
        let earlier = match run.started_before(index) {
            Some(start) if is_unseen => &start.sight,
            _ if step.achieved(Op::Stop) && index > 0 => &run.steps[index - 1].sight,
            _ => return Ok(()),
        };
        let mut left = step.sight.clone();
        left.processes
            .retain(|process| earlier.processes.contains(process));
        left.held.retain(|holding| earlier.held.contains(holding));
        let left = footprint.parts(lab, &left)?;
        if left.is_empty() {
            return Ok(());
        }
        let whole = footprint.parts(lab, earlier)?;
        let is_whole =
            whole.holdings == left.holdings && whole.processes.first() == left.processes.first();
        if (is_unseen || left.are_tokens()) && !is_whole {
            return Ok(());
        }
        let expected = if is_unseen {
            "anything but 7 (not running)"
        } else {
            "nothing is left, or an error"
        };
        let failure = run.failure(
            step,
            &format!(", but the host still held {left}"),
            expected,
            left.to_string(),
        );
        // What an undisturbed stop leaves while it removes the rest may be meant to stay.
        let failure = failure
            .only_if(!is_whole, Level::Should)
            .only_if(left.are_tokens() && is_fault, Level::Advice);
        Err(Failure {
            cause: Some(FALSE_WORD.into()),
            ..failure
        }
        .into())
    };
    NotPassed::gravest(run.steps.iter().enumerate().rev().map(judge))
}
