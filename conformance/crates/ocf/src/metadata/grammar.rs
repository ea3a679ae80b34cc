//! Which elements and attributes may stand where, by the standard and by the schemas of pcs.
//!
//! OCF 1.0's own schema rejects every real agent, so documents that claim 1.0 are held to the 1.1
//! grammar without its new features, plus what the DTD shipped with resource-agents allows.

use Occurs::{Any, AtLeastOnce, Once, Optional};
use ocfkit_source::xml::Element;

use super::ParameterType;
use crate::role_is_promoted;

#[derive(Clone, Copy, PartialEq)]
pub enum Grammar {
    Ocf10,
    Ocf11,
    Fence,
    /// What pcs takes from a document that claims 1.0, or no version.
    Pcs10,
    /// What pcs takes from one that claims 1.1.
    Pcs11,
}

/// How often a child element may occur.
#[derive(Clone, Copy)]
pub enum Occurs {
    Once,
    Optional,
    AtLeastOnce,
    Any,
}

type Names = &'static [&'static str];
type Children = &'static [(&'static str, Occurs)];

/// The attributes and children that a grammar allows an element.
#[derive(Default)]
pub struct Shape {
    pub required_attributes: Names,
    pub optional_attributes: Names,
    /// In the order in which they must appear, if the grammar has one.
    pub children: Children,
    pub allows_any_content: bool,
}

const NEW_IN_1_1: Names = &["reloadable", "unique-group", "deprecated"];
const ROLES: Names = &["Promoted", "Unpromoted", "Master", "Slave"];
/// pcs copies every other action into the CIB.
const NEVER_CONFIGURED: Names = &["meta-data", "status", "validate-all"];

impl Occurs {
    pub fn is_required(self) -> bool {
        matches!(self, Once | AtLeastOnce)
    }

    pub fn may_repeat(self) -> bool {
        matches!(self, AtLeastOnce | Any)
    }
}

impl Shape {
    pub fn attribute_names(&self) -> impl Iterator<Item = &'static str> {
        self.required_attributes
            .iter()
            .chain(self.optional_attributes)
            .copied()
    }

    pub fn child_names(&self) -> impl Iterator<Item = &'static str> {
        self.children.iter().map(|(name, _)| *name)
    }
}

impl Grammar {
    pub fn shape(self, element: &str) -> Shape {
        match self {
            Self::Ocf10 | Self::Ocf11 => standard_shape(element, self),
            Self::Fence => fence_shape(element),
            Self::Pcs10 | Self::Pcs11 => pcs_shape(element, self),
        }
    }

    pub fn orders_children_of(self, element: &str) -> bool {
        matches!(self, Self::Ocf10 | Self::Ocf11) && element != "deprecated"
    }

    /// Whether an element or attribute belongs to a later version than the document claims.
    pub fn is_too_new(self, name: &str) -> bool {
        self == Self::Ocf10 && NEW_IN_1_1.contains(&name)
    }

    pub fn knows_type(self, name: &str) -> bool {
        let is_standard = ParameterType::parse(name).is_standard();
        match self {
            Self::Fence | Self::Pcs10 => true,
            Self::Ocf10 => is_standard || name == "time",
            Self::Ocf11 => is_standard,
            Self::Pcs11 => is_standard || matches!(name, "time" | "percentage"),
        }
    }

    pub fn knows_role(self, role: &str, action: &Element) -> bool {
        if ROLES.contains(&role) {
            return true;
        }
        match self {
            Self::Ocf10 | Self::Pcs10 => false,
            Self::Ocf11 | Self::Fence => role_is_promoted(role).is_some(),
            // The schema of pcs takes any role, but that of the CIB does not.
            Self::Pcs11 => {
                let name = action.get("name").unwrap_or_default();
                matches!(role, "Started" | "Stopped") || NEVER_CONFIGURED.contains(&name)
            }
        }
    }
}

fn shape(required: Names, optional: Names, children: Children) -> Shape {
    Shape {
        required_attributes: required,
        optional_attributes: optional,
        children,
        allows_any_content: false,
    }
}

/// The elements on which all grammars agree.
fn common_shape(element: &str) -> Shape {
    match element {
        "deprecated" => shape(&[], &[], &[("replaced-with", Any), ("desc", Any)]),
        "content" => shape(&["type"], &["default"], &[("option", Any)]),
        "option" => shape(&["value"], &[], &[]),
        "replaced-with" => shape(&["name"], &[], &[]),
        "symlink" => shape(&["name", "shortdesc"], &[], &[]),
        "getopt" => shape(&["mixed"], &[], &[]),
        "special" => Shape {
            required_attributes: &["tag"],
            allows_any_content: true,
            ..Shape::default()
        },
        _ => Shape::default(),
    }
}

fn standard_shape(element: &str, grammar: Grammar) -> Shape {
    let is_1_1 = grammar == Grammar::Ocf11;
    match element {
        // A missing version has a rule of its own.
        "resource-agent" => shape(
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
        "parameters" if is_1_1 => shape(&[], &[], &[("parameter", AtLeastOnce)]),
        "parameters" => shape(&[], &[], &[("parameter", Any)]),
        "parameter" => shape(
            &["name"],
            &["unique", "unique-group", "required", "reloadable"],
            &[
                ("deprecated", Optional),
                ("longdesc", AtLeastOnce),
                ("shortdesc", AtLeastOnce),
                ("content", Once),
            ],
        ),
        "actions" => shape(&[], &[], &[("action", AtLeastOnce)]),
        "action" => shape(
            &["name", "timeout"],
            &["interval", "start-delay", "depth", "role"],
            &[],
        ),
        "longdesc" | "shortdesc" | "desc" => Shape {
            required_attributes: &["lang"],
            allows_any_content: is_1_1,
            ..Shape::default()
        },
        _ => common_shape(element),
    }
}

fn fence_shape(element: &str) -> Shape {
    match element {
        "resource-agent" => shape(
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
        "parameters" => shape(&[], &[], &[("parameter", Any)]),
        "parameter" => shape(
            &["name"],
            &["unique", "required", "deprecated", "obsoletes", "shortdesc"],
            &[
                ("getopt", Optional),
                ("content", Optional),
                ("longdesc", Any),
                ("shortdesc", Any),
            ],
        ),
        "actions" => shape(&[], &[], &[("action", AtLeastOnce)]),
        "action" => shape(
            &["name"],
            &[
                "timeout",
                "interval",
                "start-delay",
                "depth",
                "on_target",
                "automatic",
            ],
            &[],
        ),
        "longdesc" | "shortdesc" | "desc" => shape(&[], &["lang"], &[]),
        _ => common_shape(element),
    }
}

fn pcs_shape(element: &str, grammar: Grammar) -> Shape {
    let is_1_1 = grammar == Grammar::Pcs11;
    match element {
        "resource-agent" if is_1_1 => shape(
            &["name"],
            &["version"],
            &[
                ("version", Once),
                ("longdesc", Any),
                ("shortdesc", Any),
                ("parameters", Optional),
                ("actions", Optional),
                ("special", Optional),
            ],
        ),
        "resource-agent" => shape(
            &["name"],
            &["version", "shortdesc"],
            &[
                ("version", Optional),
                ("longdesc", Any),
                ("shortdesc", Any),
                ("parameters", Optional),
                ("actions", Optional),
                ("special", Optional),
                ("vendor-url", Optional),
                ("symlink", Any),
            ],
        ),
        "parameters" => shape(&[], &[], &[("parameter", Any)]),
        "parameter" if is_1_1 => shape(
            &["name"],
            &["unique", "unique-group", "required", "reloadable"],
            &[
                ("deprecated", Optional),
                ("longdesc", Any),
                ("shortdesc", Any),
                ("content", Optional),
            ],
        ),
        // In 1.0, pcs reads the parameters of all agents as those of fence agents.
        "parameter" => fence_shape(element),
        "actions" => shape(&[], &[], &[("action", Any)]),
        "action" => shape(
            &["name"],
            &[
                "timeout",
                "interval",
                "start-delay",
                "depth",
                "role",
                "on_target",
                "automatic",
            ],
            &[],
        ),
        "longdesc" | "shortdesc" | "desc" => Shape {
            optional_attributes: &["lang"],
            allows_any_content: is_1_1,
            ..Shape::default()
        },
        _ => common_shape(element),
    }
}
