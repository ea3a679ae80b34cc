//! Finds where metadata departs from its grammar, and which of that pcs refuses.

use std::collections::HashSet;

use ocfkit_source::document::Flaw;
use ocfkit_source::text::{shorten, suggestion};
use ocfkit_source::xml::Element;

use super::Metadata;
use super::grammar::{Grammar, Occurs, Shape};

const FLAGS: [&str; 6] = [
    "required",
    "unique",
    "reloadable",
    "deprecated",
    "on_target",
    "automatic",
];

/// What breaks the standard or makes pcs refuse the agent. A flaw that pcs lets pass is marked as tolerated.
pub fn flaws(metadata: &Metadata) -> Vec<Flaw> {
    let standard = match metadata.version() {
        _ if metadata.is_fence_agent() => Grammar::Fence,
        Some("1.0") | None => Grammar::Ocf10,
        Some(_) => Grammar::Ocf11,
    };
    let refusals = match metadata.version() {
        Some("1.0") | None => flaws_by(Grammar::Pcs10, metadata),
        Some("1.1") => flaws_by(Grammar::Pcs11, metadata),
        // pcs reads no further, and another rule reports the version.
        Some(_) => Vec::new(),
    };
    let identity = |flaw: &Flaw| (flaw.span.clone(), flaw.names.clone());
    let refused: HashSet<_> = refusals.iter().map(identity).collect();
    let mut flaws = flaws_by(standard, metadata);
    for flaw in &mut flaws {
        flaw.is_tolerated = !refused.contains(&identity(flaw));
    }
    // What only pcs minds comes last, because failures that share an id are numbered in order.
    let reported: HashSet<_> = flaws.iter().map(identity).collect();
    flaws.extend(
        refusals
            .into_iter()
            .filter(|flaw| !reported.contains(&identity(flaw))),
    );
    // A message names no parameter or action, so equal ones are of one kind.
    for flaw in &mut flaws {
        flaw.kind.get_or_insert_with(|| flaw.message.clone());
    }
    flaws
}

fn flaws_by(grammar: Grammar, metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    check(&metadata.root, grammar, &mut flaws);
    flaws
}

fn check(element: &Element, grammar: Grammar, flaws: &mut Vec<Flaw>) {
    let name = element.name.as_str();
    let shape = grammar.shape(name);
    check_attributes(element, &shape, grammar, flaws);
    if shape.free {
        return;
    }
    let holds_text = matches!(
        name,
        "version" | "vendor-url" | "longdesc" | "shortdesc" | "desc"
    );
    if !holds_text && !element.text.trim().is_empty() {
        let text = shorten(element.text.trim(), 40);
        flaws.push(
            element
                .flaw(format!("<{name}> holds stray text: {text:?}"))
                .about(name),
        );
    }
    let mut reached = 0;
    for child in &element.children {
        let Some(place) = shape
            .children
            .iter()
            .position(|(allowed, _)| *allowed == child.name)
        else {
            let hint = suggestion(
                &child.name,
                shape.children.iter().map(|(allowed, _)| *allowed),
            );
            flaws.push(
                child
                    .flaw(format!("<{}> is not allowed in <{name}>{hint}", child.name))
                    .about(&child.name),
            );
            continue;
        };
        if grammar.orders_children_of(name) && place < reached {
            let message = format!(
                "<{}> must come before <{}>",
                child.name, shape.children[reached].0
            );
            flaws.push(child.flaw(message).about(&child.name));
        } else if grammar.is_too_new(&child.name) {
            flaws.push(
                child
                    .flaw(format!("<{}> needs <version>1.1</version>", child.name))
                    .about(&child.name),
            );
        }
        reached = reached.max(place);
        check(child, grammar, flaws);
    }
    for &(child, occurs) in shape.children {
        if matches!(occurs, Occurs::Once | Occurs::Many) && element.child(child).is_none() {
            flaws.push(
                element
                    .flaw(format!("<{name}> lacks <{child}>"))
                    .about(child),
            );
        } else if let (Occurs::Once | Occurs::Optional, Some(second)) =
            (occurs, element.all(child).nth(1))
        {
            flaws.push(
                second
                    .flaw(format!("<{name}> has more than one <{child}>"))
                    .about(child),
            );
        }
    }
    if let Some(option) = element
        .child("option")
        .filter(|_| name == "content" && element.get("type") != Some("select"))
    {
        flaws.push(
            option
                .flaw("<option> needs type=\"select\"")
                .about("option"),
        );
    }
}

fn check_attributes(element: &Element, shape: &Shape, grammar: Grammar, flaws: &mut Vec<Flaw>) {
    for required in shape
        .required
        .iter()
        .filter(|required| element.get(required).is_none())
    {
        flaws.push(
            element
                .flaw(format!("<{}> lacks the attribute {required}", element.name))
                .about(required),
        );
    }
    let allowed = || shape.required.iter().chain(shape.optional).copied();
    for attribute in &element.attributes {
        let name = attribute.name.as_str();
        let value = attribute.value.trim();
        let problem = match name {
            _ if !allowed().any(|allowed| allowed == name) => {
                format!(
                    "<{}> has no attribute {name}{}",
                    element.name,
                    suggestion(name, allowed())
                )
            }
            _ if grammar.is_too_new(name) => format!("{name} needs <version>1.1</version>"),
            _ if FLAGS.contains(&name) && !matches!(value, "0" | "1") => {
                format!("{name} must be 0 or 1, not {value:?}")
            }
            "type" if !grammar.knows_type(value) => {
                format!("the type must be string, integer, boolean or select, not {value:?}")
            }
            "role" if !grammar.knows_role(value, element) => {
                format!("the role must be Promoted or Unpromoted, not {value:?}")
            }
            _ => continue,
        };
        flaws.push(element.flaw_at(name, problem).about(name));
    }
}
