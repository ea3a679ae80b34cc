use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "stop-when-frozen",
    level: Level::Must,
    summary: "stop ends a hung service within its timeout",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Send SIGKILL when SIGTERM has not worked, early enough to fit into OCF_RESKEY_CRM_meta_timeout. \
                  Failing or timing out fences the node where a kill would have done, and is reported as should. \
                  Claiming success while the process exists is reported as must.",
    needs: "stop-when-running stop-leaves-nothing monitor-when-frozen",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_processes()?;
    let mut case = lab.case(State::Running)?;
    case.fault(Fault::Freeze)?;
    let stop = case.call(Op::Stop)?;
    let judged = match stop.succeeded() {
        true => lab.require_gone(case, &stop),
        false => Err(case
            .wrong(&stop, "0, by force if need be")
            .only(Level::Should)
            .into()),
    };
    judged.because("with the service hung")
}
