use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "gone-means-stopped",
    level: Level::Must,
    summary: "where the host holds nothing of the resource, a probe gives 7 and stop gives 0",
    source: "OCF 1.1, Resource Agent Actions: monitor and stop; Pacemaker's scheduler",
    explanation: "Pacemaker probes before the links, mounts and services that a resource needs are there, and stops it \
                  after they have failed. A probe's 5 or 2 bans the resource from the node, so it passes only for a \
                  fault that will last. An error from both the probe and the stop that follows fences the node \
                  whenever the cluster starts, and is reported as must.",
    needs: "probe-when-stopped stop-when-stopped stop-when-running stop-after-crash",
    check: Check::Invariant(check),
};

fn check(lab: &RuleContext, footprint: &Footprint, run: &ExperimentRun) -> RuleResult {
    let kind = run.disturbance.kind;
    if !matches!(
        kind,
        Tolerance::Unfit | Tolerance::Premature | Tolerance::Alternative
    ) {
        return Ok(());
    }
    let is_content = |step: &ObservedCall| {
        step.reports().is_some() || step.call.code().is_some_and(Code::masks_probe)
    };
    let bans_too_soon =
        |step: &ObservedCall| kind == Tolerance::Premature && step.reports().is_none();
    let judge = |(index, step): (usize, &ObservedCall)| {
        let is_probe = step.call.action == Action::Probe;
        // A configuration that the agent refuses is wrong everywhere, and a probe may say so.
        let is_wrong = match step.is(Op::Stop) {
            true => {
                !step.call.succeeded()
                    && (kind != Tolerance::Alternative || step.abandoned.is_none())
            }
            false => {
                is_probe
                    && kind != Tolerance::Alternative
                    && (!is_content(step) || bans_too_soon(step))
            }
        };
        let before = &run.steps[index.saturating_sub(1)];
        if !is_wrong
            || !footprint.is_absent(lab, &step.sight)?
            || !footprint.is_absent(lab, &before.sight)?
        {
            return Ok(());
        }
        let expected = if is_probe {
            "7 (not running)"
        } else {
            "0 (success)"
        };
        let failure = run.failure(
            step,
            ", though the host held nothing of the resource",
            expected,
            step.answered()?.result(),
        );
        let follows_failed_probe =
            index > 0 && before.call.action == Action::Probe && !is_content(before);
        let is_certain = if is_probe {
            step.call.gave(Code::CONFIGURED)
        } else {
            follows_failed_probe
        };
        let failure = failure.only_if(!is_certain, Level::Should);
        Err(Failure {
            cause: Some(format!("{} gave {}", step.call.action, step.call.result())),
            ..failure
        }
        .into())
    };
    NotPassed::gravest(run.steps.iter().enumerate().rev().map(judge))
}
