use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "advertised-actions-exist",
        level: Level::Should,
        summary: "every advertised action is implemented",
        source: "Good practice",
        explanation: "Tools configure what is advertised, and the cluster then gets a failure. Actions that OCF does \
                      not define are called only in the sandbox.",
    },
    needs: &[],
    check: Check::LifeCycle(check),
};

const STANDARD: [&str; 6] = ["notify", "validate-all", "reload", "reload-agent", "migrate_to", "migrate_from"];
/// Other rules cannot miss the absence of these.
const ESSENTIAL: [&str; 6] = ["start", "stop", "monitor", "meta-data", "promote", "demote"];

fn check(lab: &Lab) -> Judged {
    let names: std::collections::BTreeSet<&str> =
        lab.metadata.actions.iter().map(|action| action.name.as_str()).collect();
    let callable = |name: &&str| !ESSENTIAL.contains(name) && (STANDARD.contains(name) || lab.rig.facts().confined);
    lab.each(names.into_iter().filter(callable).take(crate::rules::variation::MAX_VARIED), |name| {
        let mut case = lab.case(State::Running)?;
        case.expect_trouble();
        let made = match name {
            "notify" => Move::Notify { post: false, op: Op::Start },
            "validate-all" => Move::Validate(None),
            _ => Move::Action(name.into()),
        };
        if !STANDARD.contains(&name) {
            case.set_aside();
        }
        let call = case.call(made)?;
        if call.gave(Code::UNIMPLEMENTED) {
            let message = format!("{name} is advertised, but gave {}", call.result());
            return Err(Failure { message, ..case.wrong(&call, "any other code") }.into());
        }
        Ok(())
    })
}
