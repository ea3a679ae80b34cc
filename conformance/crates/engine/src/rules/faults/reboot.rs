use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "start-after-reboot",
    level: Level::Should,
    summary: "the resource starts after a reboot has emptied /run",
    source: "Good practice",
    explanation: "Under a cluster, no init script or unit makes the service's directory in /run, so the agent has to. \
                  Directories that tmpfiles.d lists come back. A pid file that you placed elsewhere is also tried in a \
                  directory under /run.",
    needs: "start-when-stopped monitor-sees-crash stop-after-crash start-after-crash probe-when-stopped",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_sandbox()?;
    let state = if lab.need_crash().worked()? {
        State::Running
    } else {
        State::Stopped
    };
    let mut case = lab.case(state)?;
    if !case.machine.strangers().is_empty() {
        return NotPassed::left_out("a reboot would undo the set-up");
    }
    let pid_files = case.machine.pid_files()?;
    let in_place = recover(&mut case);
    drop(case);

    let is_pid_file = |path: &str| {
        pid_files
            .iter()
            .any(|file| file.path.as_os_str() == &*lab.expand(path))
    };
    let Some(input) = lab
        .survey
        .paths
        .iter()
        .find(|input| input.given && is_pid_file(&input.path))
    else {
        return in_place;
    };
    let moved = lab.variation(input, with_pid_file_under_run(lab, input));
    match (&in_place, &moved) {
        (Err(NotPassed::Failed(first)), Err(NotPassed::Failed(second)))
            if second.repeats(first) =>
        {
            in_place
        }
        _ => NotPassed::gravest([in_place, moved]),
    }
}

fn with_pid_file_under_run(lab: &RuleContext, input: &PathInput) -> RuleResult {
    let mut case = lab.case(State::Stopped)?;
    case.machine
        .sandbox
        .make_dir("/run/service".as_ref(), 0o777)?;
    case.set(
        &input.name,
        Some(&format!("/run/service/{}", input.file_name())),
    )?;
    // The service's own configuration may name the old place.
    if !case.arrange(Op::Start).worked()? {
        return Ok(());
    }
    recover(&mut case).given(&format!("with {} in a directory under /run", input.name))
}

fn recover(case: &mut Case) -> RuleResult {
    case.fault(Fault::Reboot)?;
    let mut steps = || -> RuleResult {
        let probe = case.call(Step::Probe)?;
        match probe.reports() {
            Some(State::Stopped) => case.instance.state = State::Stopped,
            None if !probe.code().is_some_and(Code::masks_probe) => drop(case.achieve(Op::Stop)?),
            _ => return Err(case.wrong(&probe, Code::NOT_RUNNING.to_string()).into()),
        }
        case.achieve(Op::Start).map(drop)
    };
    steps().given("after a reboot")
}
