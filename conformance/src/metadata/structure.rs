//! The grammar of metadata: which elements and attributes may stand where.
//!
//! OCF 1.0's own schema rejects every real agent, so documents that claim 1.0 are held to the 1.1
//! grammar without its new features, plus what the DTD shipped with resource-agents allows.

use super::Metadata;
use crate::document::Flaw;
use crate::text::suggestion;
use crate::xml::Element;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Ocf10,
    Ocf11,
    Fence,
}

#[derive(Clone, Copy)]
enum Occurs {
    Once,
    Optional,
    Many,
    Any,
}

#[derive(Default)]
struct Shape {
    required: &'static [&'static str],
    optional: &'static [&'static str],
    /// In the order in which they must appear.
    children: &'static [(&'static str, Occurs)],
    /// Whether anything may stand inside.
    free: bool,
}

const FLAGS: [&str; 6] = ["required", "unique", "reloadable", "deprecated", "on_target", "automatic"];
const NEW_IN_1_1: [&str; 3] = ["reloadable", "unique-group", "deprecated"];

fn shape(name: &str, dialect: Dialect) -> Shape {
    use Dialect::{Fence, Ocf11};
    use Occurs::{Any, Many, Once, Optional};
    let shape = |required, optional, children| Shape { required, optional, children, free: false };
    match (name, dialect) {
        ("resource-agent", Fence) => shape(
            &["name"],
            &["shortdesc", "version"],
            &[
                ("symlink", Any),
                ("version", Optional),
                ("longdesc", Any),
                ("shortdesc", Any),
                ("vendor-url", Optional),
                ("parameters", Once),
                ("actions", Once),
            ],
        ),
        // A missing version has a rule of its own.
        ("resource-agent", _) => shape(
            &["name"],
            &["version"],
            &[
                ("version", Optional),
                ("longdesc", Any),
                ("shortdesc", Any),
                ("parameters", Once),
                ("actions", Once),
                ("special", Optional),
            ],
        ),
        ("parameters", Ocf11) => shape(&[], &[], &[("parameter", Many)]),
        ("parameters", _) => shape(&[], &[], &[("parameter", Any)]),
        ("parameter", Fence) => shape(
            &["name"],
            &["unique", "required", "deprecated", "obsoletes", "shortdesc"],
            &[("getopt", Optional), ("content", Optional), ("longdesc", Any), ("shortdesc", Any)],
        ),
        ("parameter", _) => shape(
            &["name"],
            &["unique", "unique-group", "required", "reloadable"],
            &[("deprecated", Optional), ("longdesc", Many), ("shortdesc", Many), ("content", Once)],
        ),
        ("deprecated", _) => shape(&[], &[], &[("replaced-with", Any), ("desc", Any)]),
        ("content", _) => shape(&["type"], &["default"], &[("option", Any)]),
        ("option", _) => shape(&["value"], &[], &[]),
        ("replaced-with", _) => shape(&["name"], &[], &[]),
        ("symlink", _) => shape(&["name", "shortdesc"], &[], &[]),
        ("getopt", _) => shape(&["mixed"], &[], &[]),
        ("actions", _) => shape(&[], &[], &[("action", Many)]),
        ("action", Fence) => {
            shape(&["name"], &["timeout", "interval", "start-delay", "depth", "on_target", "automatic"], &[])
        }
        ("action", _) => shape(&["name", "timeout"], &["interval", "start-delay", "depth", "role"], &[]),
        ("longdesc" | "shortdesc" | "desc", Fence) => Shape { optional: &["lang"], ..Shape::default() },
        ("longdesc" | "shortdesc" | "desc", _) => {
            Shape { required: &["lang"], free: dialect == Ocf11, ..Shape::default() }
        }
        ("special", _) => Shape { required: &["tag"], free: true, ..Shape::default() },
        _ => Shape::default(),
    }
}

pub fn flaws(metadata: &Metadata) -> Vec<Flaw> {
    let dialect = match metadata.version() {
        _ if metadata.is_fence_agent() => Dialect::Fence,
        Some("1.0") | None => Dialect::Ocf10,
        Some(_) => Dialect::Ocf11,
    };
    let mut flaws = Vec::new();
    check(&metadata.root, dialect, &mut flaws);
    flaws
}

fn check(element: &Element, dialect: Dialect, flaws: &mut Vec<Flaw>) {
    let name = element.name.as_str();
    let shape = shape(name, dialect);
    check_attributes(element, &shape, dialect, flaws);
    if shape.free {
        return;
    }
    let holds_text = matches!(name, "version" | "vendor-url" | "longdesc" | "shortdesc" | "desc");
    if !holds_text && !element.text.trim().is_empty() {
        let text = crate::text::shorten(element.text.trim(), 40);
        flaws.push(element.flaw(format!("<{name}> holds stray text: {text:?}")).about(name));
    }
    let ordered = dialect != Dialect::Fence && name != "deprecated";
    let mut reached = 0;
    for child in &element.children {
        let Some(place) = shape.children.iter().position(|(allowed, _)| *allowed == child.name) else {
            let hint = suggestion(&child.name, shape.children.iter().map(|(allowed, _)| *allowed));
            flaws.push(child.flaw(format!("<{}> is not allowed in <{name}>{hint}", child.name)).about(&child.name));
            continue;
        };
        if ordered && place < reached {
            let message = format!("<{}> must come before <{}>", child.name, shape.children[reached].0);
            flaws.push(child.flaw(message).about(&child.name));
        } else if dialect == Dialect::Ocf10 && NEW_IN_1_1.contains(&child.name.as_str()) {
            flaws.push(child.flaw(format!("<{}> needs <version>1.1</version>", child.name)).about(&child.name));
        }
        reached = reached.max(place);
        check(child, dialect, flaws);
    }
    for &(child, occurs) in shape.children {
        if matches!(occurs, Occurs::Once | Occurs::Many) && element.child(child).is_none() {
            flaws.push(element.flaw(format!("<{name}> lacks <{child}>")).about(child));
        } else if let (Occurs::Once | Occurs::Optional, Some(second)) = (occurs, element.all(child).nth(1)) {
            flaws.push(second.flaw(format!("<{name}> has more than one <{child}>")).about(child));
        }
    }
    if let Some(option) = element.child("option").filter(|_| name == "content" && element.get("type") != Some("select"))
    {
        flaws.push(option.flaw("<option> needs type=\"select\"").about("option"));
    }
}

fn check_attributes(element: &Element, shape: &Shape, dialect: Dialect, flaws: &mut Vec<Flaw>) {
    for required in shape.required.iter().filter(|required| element.get(required).is_none()) {
        flaws.push(element.flaw(format!("<{}> lacks the attribute {required}", element.name)).about(required));
    }
    let allowed = || shape.required.iter().chain(shape.optional).copied();
    for attribute in &element.attributes {
        let (name, value) = (attribute.name.as_str(), attribute.value.trim());
        let problem = match name {
            _ if !allowed().any(|allowed| allowed == name) => {
                format!("<{}> has no attribute {name}{}", element.name, suggestion(name, allowed()))
            }
            _ if dialect == Dialect::Ocf10 && NEW_IN_1_1.contains(&name) => {
                format!("{name} needs <version>1.1</version>")
            }
            _ if FLAGS.contains(&name) && !matches!(value, "0" | "1") => {
                format!("{name} must be 0 or 1, not {value:?}")
            }
            "type" if !knows_type(value, dialect) => {
                format!("the type must be string, integer, boolean or select, not {value:?}")
            }
            "role"
                if !matches!(value, "Promoted" | "Unpromoted" | "Master" | "Slave")
                    && (dialect == Dialect::Ocf10 || crate::ocf::role_is_promoted(value).is_none()) =>
            {
                format!("the role must be Promoted or Unpromoted, not {value:?}")
            }
            _ => continue,
        };
        flaws.push(element.flaw_at(name, problem).about(name));
    }
}

fn knows_type(name: &str, dialect: Dialect) -> bool {
    matches!(name, "string" | "integer" | "boolean" | "select")
        || dialect == Dialect::Fence
        || (dialect == Dialect::Ocf10 && name == "time")
}
