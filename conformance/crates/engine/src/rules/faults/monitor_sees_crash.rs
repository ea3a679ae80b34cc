use rustix::process::Signal;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "monitor-sees-crash",
    level: Level::Must,
    summary: "monitor notices that the service has died",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "A pid file or a state file outlives the process. Look at the service itself. Both 7 and an error \
                  pass. A helper that survives is not the service either: this is tried if the death of the process in \
                  a pid file closes every port for good.",
    needs: "",
    check: Check::Stress(check),
};

const MAX_PID_FILES: usize = 3;
const UNNOTICED: &str = "Pacemaker does nothing, while the service is down";

fn check(lab: &RuleContext) -> RuleResult {
    let whole = lab.each(lab.survey.active_states(), |state| {
        let mut case = lab.case(state.failed())?;
        for made in [Step::Monitor(None), Step::Probe] {
            let call = case.call(made)?;
            if call
                .reports()
                .is_some_and(|reported| reported != State::Stopped)
            {
                return Err(case
                    .wrong(&call, "7 (not running), or an error")
                    .causing(UNNOTICED)
                    .into());
            }
        }
        Ok(())
    });
    if matches!(Fate::of(&whole), Fate::Open | Fate::Inapplicable) {
        return whole;
    }
    NotPassed::gravest([
        whole,
        lab.variation("one-process", without_each_process(lab)),
    ])
}

fn without_each_process(lab: &RuleContext) -> RuleResult {
    // With a crash command, the user has said what a crash is.
    if lab.has_crash_command() || !lab.is_confined() || !lab.need_processes().worked()? {
        return Ok(());
    }
    let mut case = lab.case(State::Running)?;
    let can_lose_a_part =
        case.machine.settled_service()?.len() > 1 && !case.machine.ports()?.is_empty();
    let files = if can_lose_a_part {
        case.machine.pid_files()?.len().min(MAX_PID_FILES)
    } else {
        0
    };
    drop(case);
    (0..files).try_for_each(|file| without_one_process(lab, file))
}

fn without_one_process(lab: &RuleContext, file: usize) -> RuleResult {
    let mut case = lab.case(State::Running)?;
    let Some(file) = case.machine.pid_files()?.into_iter().nth(file) else {
        return Ok(());
    };
    let (main, helpers): (Vec<_>, Vec<_>) = case
        .machine
        .settled_service()?
        .into_iter()
        .partition(|process| process.pid == file.pid);
    let Some(port) = case.machine.ports()?.pop_first() else {
        return Ok(());
    };
    case.expect_trouble();
    case.machine.sandbox.signal(&main, Signal::KILL)?;
    case.disturb(format!(
        "SIGKILL to the process in {}, and to no other",
        file.path.display()
    ));
    case.machine.sandbox.settle()?;
    // While any port is open, what died may not have been the server.
    if !case.machine.ports()?.is_empty()
        || case.call(Step::Monitor(None))?.reports() != Some(State::Running)
    {
        return Ok(());
    }
    // A supervisor may be about to bring it back.
    case.machine.lasting(&helpers)?;
    let monitor = case.call(Step::Monitor(None))?;
    if monitor.reports() != Some(State::Running) || !case.machine.ports()?.is_empty() {
        return Ok(());
    }
    let message = format!(
        "monitor gave {} after the server had died and port {port} had closed",
        monitor.result()
    );
    Err(case
        .failure(message, "7 (not running), or an error", monitor.result())
        .causing(UNNOTICED)
        .into())
}
