use crate::life_cycle::start_when_running;
use crate::prelude::*;
use crate::support::processes::without_children;

pub static RULE: Rule = Rule {
    name: "start-launches-one-copy",
    level: Level::Must,
    summary: "a second start launches no second copy",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "A copy that the agent does not track outlives stop. Look whether the service is \
                  running before launching it.",
    builds_on: &[&start_when_running::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Running)?;
    // Children of the service are its own affair.
    let before = without_children(&case.machine.settled_processes()?);
    if before.is_empty() {
        return NotPassed::inapplicable("the resource has no lasting process");
    }
    let start = case.call(Op::Start)?;
    let after = without_children(&case.machine.settled_processes()?);

    let are_twins = |one: &Process, other: &Process| {
        one != other && start.mask_volatile(&one.command) == start.mask_volatile(&other.command)
    };
    let mut twins = after.clone();
    twins.retain(|process| after.iter().any(|other| are_twins(process, other)));
    if twins.iter().all(|process| before.contains(process)) {
        return Ok(());
    }
    let lasting = case.machine.lasting_processes(&twins)?;
    let (old, new): (Vec<_>, Vec<_>) = lasting
        .into_iter()
        .partition(|process| before.contains(process));
    if old.is_empty() || new.is_empty() {
        return Ok(());
    }
    let message = "start on a running resource launched the service again";
    let seen = format!("a second {}", list_processes(&new));
    let failure = case
        .failure(message, "no new process", seen)
        .blaming(&start)
        .with_consequence("Pacemaker knows of one copy, and the other outlives stop");
    Err(failure.into())
}
