use rustix::process::Signal;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "monitor-sees-crash",
    level: Level::Must,
    summary: "monitor notices that the service has died",
    source: "OCF 1.1, Resource Agent Actions: monitor",
    explanation: "A pid file or a state file outlives the process. Look at the service itself. \
                  Both 7 and an error pass. A helper that survives is not the service either: \
                  this is tried if the death of the process in a pid file closes every port for \
                  good.",
    builds_on: &[],
    check: Check::Stress(check),
};

const MAX_PID_FILES: usize = 3;
const UNNOTICED: &str = "Pacemaker does nothing, while the service is down";

fn check(context: &RuleContext) -> RuleResult {
    let whole_service = context.for_each(context.first_life_cycle.active_states(), |state| {
        crash_whole_service(context, state)
    });
    if !matches!(whole_service, Ok(()) | Err(NotPassed::Failed(_))) {
        return whole_service;
    }
    let one_process = context.variation("one-process", kill_each_process(context));
    combine([whole_service, one_process])
}

fn crash_whole_service(context: &RuleContext, state: State) -> RuleResult {
    let mut case = context.case(state.failed())?;
    for action in [Action::Monitor, Action::Probe] {
        let call = case.call(action)?;
        if call
            .reported_state()
            .is_some_and(|state| state != State::Stopped)
        {
            let failure = case.wrong_result(&call, NOT_RUNNING_OR_ERROR);
            return Err(failure.with_consequence(UNNOTICED).into());
        }
    }
    Ok(())
}

fn kill_each_process(context: &RuleContext) -> RuleResult {
    // With a crash command, the user has said what a crash is.
    if context.agent.has_crash_command()
        || !context.agent.is_sandboxed()
        || !context.has_processes()?
    {
        return Ok(());
    }
    let mut case = context.case(State::Running)?;
    let can_lose_a_part =
        case.machine.settled_processes()?.len() > 1 && !case.machine.listening_ports()?.is_empty();
    if !can_lose_a_part {
        return Ok(());
    }
    let pid_file_count = case.machine.find_pid_files()?.len();
    drop(case);
    for index in 0..pid_file_count.min(MAX_PID_FILES) {
        kill_one_process(context, index)?;
    }
    Ok(())
}

fn kill_one_process(context: &RuleContext, pid_file_index: usize) -> RuleResult {
    let mut case = context.case(State::Running)?;
    let pid_files = case.machine.find_pid_files()?;
    let Some(pid_file) = pid_files.get(pid_file_index) else {
        return Ok(());
    };
    let processes = case.machine.settled_processes()?;
    let (victim, others): (Vec<_>, Vec<_>) = processes
        .into_iter()
        .partition(|process| process.pid == pid_file.pid);
    let Some(port) = case.machine.listening_ports()?.pop_first() else {
        return Ok(());
    };

    case.shorten_waits();
    case.machine.sandbox.signal(&victim, Signal::KILL)?;
    case.record_unrepeatable(format!(
        "SIGKILL to the process in {}, and to no other",
        pid_file.path.display()
    ));
    case.machine.sandbox.wait_until_idle()?;
    // While any port is open, what died may not have been the server.
    if !case.machine.listening_ports()?.is_empty() {
        return Ok(());
    }
    if case.call(Action::Monitor)?.reported_state() != Some(State::Running) {
        return Ok(());
    }

    // A supervisor may be about to bring it back.
    case.machine.lasting_processes(&others)?;
    let monitor = case.call(Action::Monitor)?;
    if monitor.reported_state() != Some(State::Running)
        || !case.machine.listening_ports()?.is_empty()
    {
        return Ok(());
    }
    let message = format!(
        "monitor gave {} after the server had died and port {port} had closed",
        monitor.result()
    );
    let failure = case.failure(message, NOT_RUNNING_OR_ERROR, monitor.result());
    Err(failure.with_consequence(UNNOTICED).into())
}
