use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "start-when-promoted",
    level: Level::Should,
    summary: "start leaves a promoted instance running",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "OCF wants both success on a running resource and the unpromoted role after start, so staying \
                  promoted and demoting both pass. Refusing is honest too, and only advice: Pacemaker rarely sends \
                  this, but then bans the node.",
    needs: "start-when-running",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Promoted)?;
    let start = case.call(Op::Start)?;
    if !start.succeeded() {
        return Err(case
            .wrong(&start, Code::SUCCESS.to_string())
            .only(Level::Advice)
            .into());
    }
    case.instance.state = State::Promoted;
    case.instance.ordinary = false;
    if case.call(Step::Probe)?.reports() == Some(State::Running) {
        Ok(())
    } else {
        case.confirm(&start, State::Promoted)
    }
}
