use crate::faults::{monitor_sees_crash, start_after_crash, stop_after_crash};
use crate::life_cycle::{probe_when_stopped, start_when_stopped};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "start-after-reboot",
    level: Level::Should,
    summary: "the resource starts after a reboot has emptied /run",
    source: "Good practice",
    explanation: "Under a cluster, no init script or unit makes the service's directory in /run, \
                  so the agent has to. Directories that tmpfiles.d lists come back. A pid file \
                  that you placed elsewhere is also tried in a directory under /run.",
    builds_on: &[
        &start_when_stopped::RULE,
        &monitor_sees_crash::RULE,
        &stop_after_crash::RULE,
        &start_after_crash::RULE,
        &probe_when_stopped::RULE,
    ],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_sandbox()?;
    let state = if context.can_crash()? {
        State::Running
    } else {
        State::Stopped
    };
    let mut case = context.case(state)?;
    if !case.machine.foreign_processes().is_empty() {
        return NotPassed::left_out("a reboot would undo the set-up");
    }
    let pid_files = case.machine.find_pid_files()?;
    let as_given = reboot_and_recover(&mut case);
    drop(case);

    let names_pid_file = |parameter: &&PathParameter| {
        let path = context.agent.expand(&parameter.path);
        parameter.is_given
            && pid_files
                .iter()
                .any(|file| file.path.as_os_str() == path.as_str())
    };
    let Some(parameter) = context.first_life_cycle.paths.iter().find(names_pid_file) else {
        return as_given;
    };
    let under_run = context.variation(parameter, with_pid_file_under_run(context, parameter));
    if let Err(NotPassed::Failed(first)) = &as_given
        && let Err(NotPassed::Failed(second)) = &under_run
        && second.gravest().repeats(first.gravest())
    {
        return as_given;
    }
    combine([as_given, under_run])
}

fn with_pid_file_under_run(context: &RuleContext, parameter: &PathParameter) -> RuleResult {
    let mut case = context.case(State::Stopped)?;
    case.machine
        .sandbox
        .make_dir("/run/service".as_ref(), 0o777)?;
    let path = format!("/run/service/{}", parameter.file_name());
    case.set_parameter(&parameter.name, &path)?;
    // The service's own configuration may name the old place.
    if !case.arrange(Op::Start).worked()? {
        return Ok(());
    }
    reboot_and_recover(&mut case)
        .in_circumstances(&format!("with {parameter} in a directory under /run"))
}

fn reboot_and_recover(case: &mut Case) -> RuleResult {
    case.inject_fault(Fault::Reboot)?;
    recover(case).in_circumstances("after a reboot")
}

fn recover(case: &mut Case) -> RuleResult {
    let probe = case.call(Step::Probe)?;
    match probe.reported_state() {
        Some(State::Stopped) => case.instance.state = State::Stopped,
        // Pacemaker follows a failed probe with a stop.
        None if !probe.code().is_some_and(Code::masks_probe) => {
            case.expect_transition(Op::Stop)?;
        }
        _ => return Err(case.wrong_result(&probe, Code::NOT_RUNNING).into()),
    }
    case.expect_transition(Op::Start)?;
    Ok(())
}
