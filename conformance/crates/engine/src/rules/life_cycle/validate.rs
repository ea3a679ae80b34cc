use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "validate-accepts-good",
    level: Level::Must,
    summary: "validate-all accepts parameters that work, and changes no state",
    source: "OCF 1.1, Resource Agent Actions: validate-all",
    explanation: "Configuration tools call it without a node or clone, at level 0, at level 10 or with no level, \
                  whether or not the resource is running.",
    needs: "probe-when-stopped",
    check: Check::LifeCycle(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_action(&Action::ValidateAll)?;
    lab.in_every_state(|case, state| {
        for level in [None, Some(0), Some(10)] {
            let call = case.call(Step::Validate(level))?;
            if call.gave(Code::UNIMPLEMENTED) {
                return NotPassed::blocked(&call.action, "validate-all is not implemented");
            } else if !call.succeeded() {
                let failure =
                    case.wrong(&call, "0, since the resource starts with these parameters");
                // An agent that is only ever a clone may insist on that, and tools cannot say so.
                case.disturb("the variables of a clone are added");
                let mode = lab.survey.mode;
                let notify = lab.is_notified();
                case.alter = Some(Box::new(move |variables| {
                    variables.add_clone(mode, 0, notify)
                }));
                let as_clone =
                    mode != CloneMode::Plain && case.call(Step::Validate(level))?.succeeded();
                let milder = failure
                    .clone()
                    .given("without the variables of a clone")
                    .only(Level::Advice);
                return Err(if as_clone { milder } else { failure }.into());
            } else if level == Some(10) {
                case.confirm(&call, state)?;
            }
        }
        Ok(())
    })
}
