use std::time::Duration;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "no-idle-wait",
    level: Level::Should,
    summary: "no action sleeps while there is nothing to wait for",
    source: "Good practice",
    explanation: "The sleeps of a group's members add up in every failover. Look first, and sleep only briefly and only \
                  if need be. This reports a sleep of a second during and after which nothing else happens on the \
                  host. If there was a process to wait for, it takes two seconds, and is advice. A delay that a \
                  parameter asks for does not count.",
    needs: "timeout-headroom within-timeout",
    check: Check::Invariant(check),
};

/// Somewhat less than one second and two, since the host is only sampled.
const FOR_NOTHING: Duration = Duration::from_millis(700);
const FOR_A_PROCESS: Duration = Duration::from_millis(1500);

fn check(lab: &RuleContext, footprint: &Footprint, run: &ExperimentRun) -> RuleResult {
    let is_asked_for = |idle: Duration| {
        let mut given = lab
            .parameters
            .values()
            .filter_map(|value| duration::parse(value));
        given.any(|time| time >= idle && time < idle + FOR_NOTHING)
    };
    let judge = |(index, step): (usize, &ObservedCall)| {
        let slept = step.call.outcome.idle;
        let before = &run.steps[index.saturating_sub(1)];
        // What publishes attributes may be measuring over an interval.
        let may_measure = !step.is(Op::Stop)
            && footprint
                .running
                .held
                .iter()
                .any(|it| it.sort == ObjectKind::Attribute);
        if slept.longest.max(slept.total) < FOR_NOTHING || may_measure || !step.call.is_good() {
            return Ok(());
        }
        // A new link waits for its carrier, and an IPv6 address until it is known to be unique.
        let takes_time = |it: &HostObject| {
            it.sort == ObjectKind::Link || (it.sort == ObjectKind::Address && it.name.contains(':'))
        };
        let is_coming = !lab.of_lasting_programs(&step.sight.processes)?.is_empty()
            || step.sight.held.iter().any(takes_time);
        let has_process =
            is_coming || !lab.of_lasting_programs(&before.sight.processes)?.is_empty();
        let idle = if is_coming || slept.total < FOR_A_PROCESS {
            slept.longest
        } else {
            slept.longest.max(slept.total)
        };
        if idle
            < if has_process {
                FOR_A_PROCESS
            } else {
                FOR_NOTHING
            }
            || is_asked_for(idle)
        {
            return Ok(());
        }
        let seen = format!("about {:.0}s of sleep", idle.as_secs_f64());
        let failure = run.failure(step, "", "it returns once its work is done", &seen);
        let failure = failure.saying(format!(
            "{} slept with nothing left to wait for",
            step.call.action
        ));
        let is_excusable =
            has_process || !run.disturbance.id.is_empty() || step.call.action.observes();
        Err(Failure {
            cell: None,
            ..failure
                .causing("the cluster waits too")
                .only_if(is_excusable, Level::Advice)
        }
        .into())
    };
    NotPassed::gravest(run.steps.iter().enumerate().map(judge))
}
