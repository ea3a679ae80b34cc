use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "start-launches-one-copy",
    level: Level::Must,
    summary: "a second start launches no second copy",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "A copy that the agent does not track outlives stop. Look whether the service is running before \
                  launching it.",
    needs: "start-when-running",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    // Children of the service are its own affair.
    let leaders = |all: Vec<Process>| -> Vec<Process> {
        all.iter()
            .filter(|process| !all.iter().any(|other| other.pid == process.parent))
            .cloned()
            .collect()
    };
    let mut case = lab.case(State::Running)?;
    let first = leaders(case.machine.settled_service()?);
    if first.is_empty() {
        return NotPassed::inapplicable("the resource has no lasting process");
    }
    let start = case.call(Op::Start)?;
    let now = leaders(case.machine.settled_service()?);
    let has_twin = |process: &&Process| {
        now.iter().any(|other| {
            other != *process && start.steady(&other.command) == start.steady(&process.command)
        })
    };
    let twins: Vec<Process> = now.iter().filter(has_twin).cloned().collect();
    if twins.iter().all(|process| first.contains(process)) {
        return Ok(());
    }
    let alive = case.machine.lasting(&twins)?;
    let (old, new): (Vec<Process>, Vec<Process>) = alive
        .into_iter()
        .partition(|process| first.contains(process));
    if old.is_empty() || new.is_empty() {
        return Ok(());
    }
    let seen = format!("a second {}", name_processes(&new));
    let failure = case.failure(
        "start on a running resource launched the service again",
        "no new process",
        seen,
    );
    Err(failure
        .blaming(&start)
        .causing("Pacemaker knows of one copy, and the other outlives stop")
        .into())
}
