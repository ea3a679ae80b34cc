use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "recycled-pid",
    level: Level::Should,
    summary: "a pid file that names a stranger is not trusted",
    source: "Good practice",
    explanation: "After a crash or a reboot, another process can have the recorded pid. Compare its start time or its \
                  command before calling the service running, and before sending a signal.",
    needs: "start-when-stopped monitor-sees-crash stop-after-crash start-after-crash",
    check: Check::Stress(check),
};

/// A case whose service has died, with the pid files that it left.
pub fn crashed<'a>(lab: &'a RuleContext) -> RuleResult<(Case<'a>, Vec<PidFile>)> {
    lab.need_processes()?;
    let mut case = lab.case(State::Running)?;
    let files = case.machine.pid_files()?;
    if files.is_empty() {
        return NotPassed::inapplicable("the resource has no pid file");
    }
    case.fault(Fault::Crash)?;
    Ok((case, files))
}

fn check(lab: &RuleContext) -> RuleResult {
    let (mut case, files) = crashed(lab)?;
    let stranger = case.machine.bystander()?;
    for file in &files {
        let text = file
            .text
            .replacen(&file.pid.to_string(), &stranger.pid.to_string(), 1);
        case.machine.sandbox.write(&file.path, text, 0o644)?;
        case.disturb(format!(
            "the pid in {} now belongs to an unrelated process",
            file.path.display()
        ));
    }
    let monitor = case.call(Step::Monitor(None))?;
    let fooled = monitor.reports() == Some(State::Running);
    let stop = case.call(Op::Stop);
    let killed = !case.machine.sandbox.settle()?.contains(&stranger);
    if fooled || killed {
        let deeds = [
            (fooled, "monitor took it for the service"),
            (killed, "stop killed it"),
        ]
        .into_iter()
        .filter(|(done, _)| *done);
        let seen = ocfkit_source::text::list(deeds.map(|(_, deed)| deed));
        let failure = case.failure(
            format!("when a stranger had the recorded pid, {seen}"),
            "the stranger is left alone",
            seen,
        );
        return Err(failure
            .causing("a dead service goes unnoticed, or an innocent process dies")
            .into());
    }
    let stop = stop?;
    let refusal = || Err(case.wrong(&stop, Code::SUCCESS.to_string()).into());
    let recovery = if stop.succeeded() {
        case.achieve(Op::Start).map(drop)
    } else {
        refusal()
    };
    recovery.given("when a stranger had the recorded pid")
}
