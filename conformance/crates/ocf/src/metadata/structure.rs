//! Finds where metadata departs from its grammar, and which of that pcs refuses.

use std::collections::HashSet;

use ocfkit_source::document::Flaw;
use ocfkit_source::text::{shorten, suggestion};
use ocfkit_source::xml::Element;

use super::Metadata;
use super::grammar::{Grammar, Shape};

const FLAG_ATTRIBUTES: [&str; 6] = [
    "required",
    "unique",
    "reloadable",
    "deprecated",
    "on_target",
    "automatic",
];

/// The elements that may hold text.
const TEXT_ELEMENTS: [&str; 5] = ["version", "vendor-url", "longdesc", "shortdesc", "desc"];

/// What breaks the standard or makes pcs refuse the agent.
/// A flaw that pcs lets pass is marked as tolerated.
pub fn find_flaws(metadata: &Metadata) -> Vec<Flaw> {
    let standard = match metadata.version() {
        _ if metadata.is_fence_agent() => Grammar::Fence,
        Some("1.0") | None => Grammar::Ocf10,
        Some(_) => Grammar::Ocf11,
    };
    let refusals = match metadata.version() {
        Some("1.0") | None => validate(metadata, Grammar::Pcs10),
        Some("1.1") => validate(metadata, Grammar::Pcs11),
        // pcs reads no further, and another rule reports the version.
        Some(_) => Vec::new(),
    };
    let identity = |flaw: &Flaw| (flaw.span.clone(), flaw.names.clone());
    let refused: HashSet<_> = refusals.iter().map(identity).collect();
    let mut flaws = validate(metadata, standard);
    for flaw in &mut flaws {
        flaw.is_tolerated = !refused.contains(&identity(flaw));
    }
    // What only pcs minds comes last, because failures that share an id are numbered in order.
    let reported: HashSet<_> = flaws.iter().map(identity).collect();
    for refusal in refusals {
        if !reported.contains(&identity(&refusal)) {
            flaws.push(refusal);
        }
    }
    // A message names no parameter or action, so equal ones are of one kind.
    for flaw in &mut flaws {
        flaw.kind = Some(flaw.message.clone());
    }
    flaws
}

fn validate(metadata: &Metadata, grammar: Grammar) -> Vec<Flaw> {
    let mut validator = Validator {
        grammar,
        flaws: Vec::new(),
    };
    validator.check_element(&metadata.root);
    validator.flaws
}

/// Walks the elements, and collects what one grammar forbids.
struct Validator {
    grammar: Grammar,
    flaws: Vec<Flaw>,
}

impl Validator {
    /// `name` is the element or attribute that is concerned, and ends the failure's id.
    fn report(&mut self, element: &Element, name: &str, message: impl Into<String>) {
        self.flaws.push(element.flaw(message).with_name(name));
    }

    fn check_element(&mut self, element: &Element) {
        let name = element.name.as_str();
        let shape = self.grammar.shape(name);
        self.check_attributes(element, &shape);
        if shape.allows_any_content {
            return;
        }
        let text = element.text.trim();
        if !text.is_empty() && !TEXT_ELEMENTS.contains(&name) {
            let text = shorten(text, 40);
            self.report(
                element,
                name,
                format!("<{name}> holds stray text: {text:?}"),
            );
        }
        self.check_children(element, &shape);
        self.check_child_counts(element, &shape);
        if name == "content"
            && element.get("type") != Some("select")
            && let Some(option) = element.child("option")
        {
            self.report(option, "option", "<option> needs type=\"select\"");
        }
    }

    fn check_children(&mut self, parent: &Element, shape: &Shape) {
        let is_ordered = self.grammar.orders_children_of(&parent.name);
        let mut furthest_position = 0;
        for child in &parent.children {
            let name = child.name.as_str();
            let Some(position) = shape.child_names().position(|allowed| allowed == name) else {
                let hint = suggestion(name, shape.child_names());
                let message = format!("<{name}> is not allowed in <{}>{hint}", parent.name);
                self.report(child, name, message);
                continue;
            };
            if is_ordered && position < furthest_position {
                let (later, _) = shape.children[furthest_position];
                self.report(child, name, format!("<{name}> must come before <{later}>"));
            } else if self.grammar.is_too_new(name) {
                self.report(
                    child,
                    name,
                    format!("<{name}> needs <version>1.1</version>"),
                );
            }
            furthest_position = furthest_position.max(position);
            self.check_element(child);
        }
    }

    fn check_child_counts(&mut self, parent: &Element, shape: &Shape) {
        let name = &parent.name;
        for &(child, occurs) in shape.children {
            if occurs.is_required() && parent.child(child).is_none() {
                self.report(parent, child, format!("<{name}> lacks <{child}>"));
            } else if !occurs.may_repeat()
                && let Some(second) = parent.children_named(child).nth(1)
            {
                self.report(
                    second,
                    child,
                    format!("<{name}> has more than one <{child}>"),
                );
            }
        }
    }

    fn check_attributes(&mut self, element: &Element, shape: &Shape) {
        for required in shape.required_attributes {
            if element.get(required).is_none() {
                let message = format!("<{}> lacks the attribute {required}", element.name);
                self.report(element, required, message);
            }
        }
        for attribute in &element.attributes {
            let name = attribute.name.as_str();
            let value = attribute.value.trim();
            let problem = match name {
                _ if !shape.attribute_names().any(|allowed| allowed == name) => {
                    let hint = suggestion(name, shape.attribute_names());
                    format!("<{}> has no attribute {name}{hint}", element.name)
                }
                _ if self.grammar.is_too_new(name) => {
                    format!("{name} needs <version>1.1</version>")
                }
                _ if FLAG_ATTRIBUTES.contains(&name) && !matches!(value, "0" | "1") => {
                    format!("{name} must be 0 or 1, not {value:?}")
                }
                "type" if !self.grammar.knows_type(value) => {
                    format!("the type must be string, integer, boolean or select, not {value:?}")
                }
                "role" if !self.grammar.knows_role(value, element) => {
                    format!("the role must be Promoted or Unpromoted, not {value:?}")
                }
                _ => continue,
            };
            self.flaws
                .push(element.flaw_at(name, problem).with_name(name));
        }
    }
}
