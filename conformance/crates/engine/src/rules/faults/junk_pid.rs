use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "junk-pid-file",
    level: Level::Should,
    summary: "an empty or garbled pid file does not block recovery",
    source: "Good practice",
    explanation: "A power cut or a full disk leaves such files. With no service running, monitor must not report one, \
                  and stop and start must work.",
    needs: "monitor-sees-crash stop-after-crash start-after-crash",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.each(["empty", "garbled"], |kind| {
        let (mut case, files) = super::recycled_pid::crashed(lab)?;
        for file in &files {
            case.machine.sandbox.write(
                &file.path,
                if kind == "empty" { "" } else { "not a pid\n" },
                0o644,
            )?;
            case.disturb(format!("{} is now {kind}", file.path.display()));
        }
        let mut recover = || -> RuleResult {
            let monitor = case.call(Step::Monitor(None))?;
            if monitor.reports() == Some(State::Running) {
                return Err(case.wrong(&monitor, "7 (not running), or an error").into());
            }
            case.achieve(Op::Stop)?;
            case.achieve(Op::Start).map(drop)
        };
        recover().given(&format!("with the pid file {kind}"))
    })
}
