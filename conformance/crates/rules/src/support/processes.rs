//! The processes of a service.

use ocfkit_driver::PidFile;

use crate::prelude::*;

/// Those whose parent is not among them.
pub fn without_children(processes: &[Process]) -> Vec<Process> {
    let has_parent = |process: &Process| processes.iter().any(|other| other.pid == process.parent);
    processes
        .iter()
        .filter(|process| !has_parent(process))
        .cloned()
        .collect()
}

/// A case whose service has died, with the pid files that it left.
pub fn crash_leaving_pid_files<'a>(
    context: &'a RuleContext,
) -> RuleResult<(Case<'a>, Vec<PidFile>)> {
    context.need_processes()?;
    let mut case = context.case(State::Running)?;
    let pid_files = case.machine.find_pid_files()?;
    if pid_files.is_empty() {
        return NotPassed::inapplicable("the resource has no pid file");
    }
    case.inject_fault(Fault::Crash)?;
    Ok((case, pid_files))
}

/// Ends the case, and fails if a stop that succeeded left part of the service running.
pub fn expect_processes_gone(context: &RuleContext, mut case: Case, stop: &Call) -> RuleResult {
    let left = case.machine.remaining_processes(&stop.live_processes)?;
    expect_none_lasting(context, case, stop, &left)
}

/// The same for processes that were seen after the stop, and may have ended since.
pub fn expect_none_lasting(
    context: &RuleContext,
    case: Case,
    stop: &Call,
    left: &[Process],
) -> RuleResult {
    let transcript = case.transcript.clone();
    // Learning which processes last may take a case of its own.
    drop(case);
    let lasting = context.lasting_processes(stop, left)?;
    if lasting.is_empty() {
        return Ok(());
    }
    let message = "stop reported success while processes of the resource were still running";
    let consequence =
        "Pacemaker takes the resource as stopped, and may start a second copy elsewhere";
    let failure = Failure::new(
        &transcript,
        message,
        "no process is left",
        list_processes(&lasting),
    );
    Err(failure.blaming(stop).with_consequence(consequence).into())
}
