use crate::faults::monitor_when_frozen;
use crate::life_cycle::{stop_leaves_nothing, stop_when_running};
use crate::prelude::*;
use crate::support::processes::expect_processes_gone;

pub static RULE: Rule = Rule {
    name: "stop-when-frozen",
    level: Level::Must,
    summary: "stop ends a hung service within its timeout",
    source: "OCF 1.1, Resource Agent Actions: stop",
    explanation: "Send SIGKILL when SIGTERM has not worked, early enough to fit into \
                  OCF_RESKEY_CRM_meta_timeout. Failing or timing out fences the node where a kill \
                  would have done, and is reported as should. Claiming success while the process \
                  exists is reported as must.",
    builds_on: &[
        &stop_when_running::RULE,
        &stop_leaves_nothing::RULE,
        &monitor_when_frozen::RULE,
    ],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.need_processes()?;
    let mut case = context.case(State::Running)?;
    case.inject_fault(Fault::Freeze)?;
    let stop = case.call(Op::Stop)?;
    let result = if stop.succeeded() {
        expect_processes_gone(context, case, &stop)
    } else {
        let failure = case.wrong_result(&stop, "0, by force if need be");
        Err(failure.lowered_to(Level::Should).into())
    };
    result.caused_by("with the service hung")
}
