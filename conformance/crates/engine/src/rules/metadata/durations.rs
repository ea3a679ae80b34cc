use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "action-durations",
    level: Level::Should,
    summary: "timeouts and intervals are durations that Pacemaker reads",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "pcs copies advertised timeouts and intervals into the configuration without checking them. Write a \
                  whole number with one of the units ms, s, m or h, or bare seconds. A timeout of zero gives an action \
                  no time.",
    needs: "",
    check: Check::AnyDocument(check),
};

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for action in &metadata.actions {
        for attribute in ["timeout", "interval", "start-delay"]
            .into_iter()
            .filter_map(|name| action.element.attribute(name))
        {
            let problem = match duration::parse(&attribute.value) {
                None => "is not a duration",
                Some(time) if time.is_zero() && attribute.name == "timeout" => "leaves no time",
                Some(_) => continue,
            };
            let message = format!(
                "the {} {:?} of {} {problem}",
                attribute.name, attribute.value, action.name
            );
            let kind = format!("{} {problem}", attribute.name);
            flaws.push(
                action
                    .element
                    .flaw_at(&attribute.name, message)
                    .about(&attribute.name)
                    .of_kind(kind),
            );
        }
    }
    flaws
}
