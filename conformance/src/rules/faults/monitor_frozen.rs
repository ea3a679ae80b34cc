use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "monitor-when-frozen",
        level: Level::Must,
        summary: "monitor does not call a hung service stopped",
        source: "OCF 1.1, Exit Status Codes",
        explanation: "7 means cleanly stopped. After a probe says so, Pacemaker sends no stop and may start a second \
                      copy while the first still exists. Success, an error and a timeout all pass.",
    },
    needs: &["probe-when-running"],
    check: Check::Stress(check),
};

fn check(lab: &Lab) -> Judged {
    lab.need_processes()?;
    let pairs = lab.active_states().into_iter().flat_map(|state| [(state, Move::Probe), (state, Move::Monitor(None))]);
    lab.each(pairs, |(state, made)| {
        let mut case = lab.case(state)?;
        case.fault(Fault::Freeze)?;
        let frozen = case.service()?;
        match case.call(made) {
            Ok(call) if call.gave(Code::NOT_RUNNING) && call.left.iter().any(|process| frozen.contains(process)) => {
                let message = format!("{} gave {} while the service was only hung", call.label, call.result());
                let failure =
                    Failure { message, cause: None, ..case.wrong(&call, "an error, since the process exists") };
                Err(failure.causing("after such a probe Pacemaker sends no stop, and may start a second copy").into())
            }
            Err(error) if !error.is::<crate::driver::CutShort>() => Err(error.into()),
            _ => Ok(()),
        }
    })
}
