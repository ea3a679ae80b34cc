use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "action-durations",
    level: Level::Should,
    summary: "timeouts and intervals are durations that Pacemaker reads",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "pcs copies advertised timeouts and intervals into the configuration without \
                  checking them. Write a whole number with one of the units ms, s, m or h, or \
                  bare seconds. A timeout of zero gives an action no time.",
    builds_on: &[],
    check: Check::AnyMetadata(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for action in &metadata.actions {
        for name in ["timeout", "interval", "start-delay"] {
            let Some(attribute) = action.element.attribute(name) else {
                continue;
            };
            let problem = match duration::parse(&attribute.value) {
                None => "is not a duration",
                Some(time) if time.is_zero() && name == "timeout" => "leaves no time",
                Some(_) => continue,
            };
            let message = format!(
                "the {name} {:?} of {} {problem}",
                attribute.value, action.name
            );
            let flaw = action.element.flaw_at(name, message);
            flaws.push(flaw.with_name(name).with_kind(format!("{name} {problem}")));
        }
    }
    flaws
}
