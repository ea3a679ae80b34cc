use ocfkit_source::text::list;

use crate::faults::{monitor_sees_crash, start_after_crash, stop_after_crash};
use crate::life_cycle::start_when_stopped;
use crate::prelude::*;
use crate::support::processes::crash_leaving_pid_files;

pub static RULE: Rule = Rule {
    name: "recycled-pid",
    level: Level::Should,
    summary: "a pid file that names a stranger is not trusted",
    source: "Good practice",
    explanation: "After a crash or a reboot, another process can have the recorded pid. Compare \
                  its start time or its command before calling the service running, and before \
                  sending a signal.",
    builds_on: &[
        &start_when_stopped::RULE,
        &monitor_sees_crash::RULE,
        &stop_after_crash::RULE,
        &start_after_crash::RULE,
    ],
    check: Check::Stress(check),
};

const CIRCUMSTANCES: &str = "when a stranger had the recorded pid";

fn check(context: &RuleContext) -> RuleResult {
    let (mut case, pid_files) = crash_leaving_pid_files(context)?;
    let stranger = case.machine.start_bystander()?;
    for file in &pid_files {
        let text = file
            .text
            .replacen(&file.pid.to_string(), &stranger.pid.to_string(), 1);
        case.machine.sandbox.write(&file.path, text, 0o644)?;
        case.record_unrepeatable(format!(
            "the pid in {} now belongs to an unrelated process",
            file.path.display()
        ));
    }

    let mut mistakes = Vec::new();
    if case.call(Action::Monitor)?.reported_state() == Some(State::Running) {
        mistakes.push("monitor took it for the service");
    }
    // The stranger's death counts even if stop gives no result.
    let stop = case.call(Op::Stop);
    if !case.machine.sandbox.wait_until_idle()?.contains(&stranger) {
        mistakes.push("stop killed it");
    }
    if !mistakes.is_empty() {
        let seen = list(mistakes);
        let failure = case
            .failure(seen.clone(), "the stranger is left alone", seen)
            .in_circumstances(CIRCUMSTANCES)
            .with_consequence("a dead service goes unnoticed, or an innocent process dies");
        return Err(failure.into());
    }

    let stop = stop?;
    if !stop.succeeded() {
        let failure = case.wrong_result(&stop, Code::SUCCESS);
        return Err(failure.in_circumstances(CIRCUMSTANCES).into());
    }
    case.expect_transition(Op::Start)
        .in_circumstances(CIRCUMSTANCES)?;
    Ok(())
}
