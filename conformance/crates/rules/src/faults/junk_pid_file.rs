use crate::faults::{monitor_sees_crash, start_after_crash, stop_after_crash};
use crate::prelude::*;
use crate::support::processes::crash_leaving_pid_files;

pub static RULE: Rule = Rule {
    name: "junk-pid-file",
    level: Level::Should,
    summary: "an empty or garbled pid file does not block recovery",
    source: "Good practice",
    explanation: "A power cut or a full disk leaves such files. With no service running, monitor \
                  must not report one, and stop and start must work.",
    builds_on: &[
        &monitor_sees_crash::RULE,
        &stop_after_crash::RULE,
        &start_after_crash::RULE,
    ],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.for_each(["empty", "garbled"], |damage| {
        let (mut case, pid_files) = crash_leaving_pid_files(context)?;
        let text = if damage == "empty" { "" } else { "not a pid\n" };
        for file in &pid_files {
            case.machine.sandbox.write(&file.path, text, 0o644)?;
            case.record_unrepeatable(format!("{} is now {damage}", file.path.display()));
        }
        recover(&mut case).in_circumstances(&format!("with the pid file {damage}"))
    })
}

fn recover(case: &mut Case) -> RuleResult {
    let monitor = case.call(Action::Monitor)?;
    if monitor.reported_state() == Some(State::Running) {
        return Err(case.wrong_result(&monitor, NOT_RUNNING_OR_ERROR).into());
    }
    case.expect_transition(Op::Stop)?;
    case.expect_transition(Op::Start)?;
    Ok(())
}
