use crate::life_cycle::start_when_running;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "start-when-promoted",
    level: Level::Should,
    summary: "start leaves a promoted instance running",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "OCF wants both success on a running resource and the unpromoted role after \
                  start, so staying promoted and demoting both pass. Refusing is honest too, and \
                  only advice: Pacemaker rarely sends this, but then bans the node.",
    builds_on: &[&start_when_running::RULE],
    check: Check::LifeCycle(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Promoted)?;
    let start = case.call(Op::Start)?;
    if !start.succeeded() {
        let failure = case.wrong_result(&start, Code::SUCCESS);
        return Err(failure.lowered_to(Level::Advice).into());
    }
    // It may stay promoted or fall back, so the calls that follow are kept out of the matrix.
    case.instance.state = State::Promoted;
    case.instance.is_ordinary = false;
    if case.call(Step::Probe)?.reported_state() == Some(State::Running) {
        return Ok(());
    }
    case.expect_state_after(&start, State::Promoted)
}
