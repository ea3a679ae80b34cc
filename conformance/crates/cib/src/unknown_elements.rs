//! Finds the elements of a CIB that the reader would pass over.

use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::Element;

/// The elements that may be inside one. `None` if its content matters to no rule, or is checked
/// elsewhere.
fn allowed_children(parent: &str) -> Option<&'static [&'static str]> {
    Some(match parent {
        "cib" => &["configuration", "status"],
        "configuration" => &[
            "crm_config",
            "nodes",
            "resources",
            "constraints",
            "rsc_defaults",
            "op_defaults",
            "fencing-topology",
            "tags",
            "acls",
            "alerts",
        ],
        "crm_config" => &["cluster_property_set"],
        "rsc_defaults" | "op_defaults" => &["meta_attributes"],
        "nodes" => &["node"],
        "node" => &["instance_attributes", "utilization"],
        "resources" => &[
            "primitive",
            "template",
            "group",
            "clone",
            "master",
            "bundle",
        ],
        "primitive" | "template" => &[
            "instance_attributes",
            "meta_attributes",
            "operations",
            "utilization",
        ],
        "group" => &[
            "primitive",
            "instance_attributes",
            "meta_attributes",
            "utilization",
        ],
        "clone" | "master" => &[
            "primitive",
            "group",
            "instance_attributes",
            "meta_attributes",
            "utilization",
        ],
        "bundle" => &[
            "primitive",
            "docker",
            "podman",
            "rkt",
            "network",
            "storage",
            "instance_attributes",
            "meta_attributes",
            "utilization",
        ],
        "operations" => &["op"],
        "op" => &["instance_attributes", "meta_attributes"],
        "cluster_property_set" | "instance_attributes" | "meta_attributes" | "utilization" => {
            &["nvpair", "rule"]
        }
        "rsc_location" => &["rule", "resource_set", "lifetime"],
        "rsc_colocation" | "rsc_order" | "rsc_ticket" => &["resource_set", "lifetime"],
        "resource_set" => &["resource_ref"],
        "rule" => &[
            "rule",
            "expression",
            "date_expression",
            "rsc_expression",
            "op_expression",
        ],
        "fencing-topology" => &["fencing-level"],
        "tags" => &["tag"],
        "tag" => &["obj_ref"],
        _ => return None,
    })
}

/// Each element beneath `parent` that is misspelt or out of place.
pub fn find(parent: &Element) -> Vec<Flaw> {
    if parent.name == "status" {
        return Vec::new();
    }
    let allowed = allowed_children(&parent.name);
    let mut unknown = Vec::new();
    for child in &parent.children {
        match allowed {
            Some(allowed) if !allowed.contains(&child.name.as_str()) => {
                unknown.push(out_of_place(child, parent, allowed));
            }
            _ => unknown.extend(find(child)),
        }
    }
    // Of these sections, only the first is read.
    for name in ["configuration", "crm_config", "rsc_defaults", "op_defaults"] {
        for section in parent.children_named(name).skip(1) {
            unknown.push(section.flaw(format!("a second <{name}> was not read")));
        }
    }
    unknown
}

fn out_of_place(child: &Element, parent: &Element, allowed: &[&str]) -> Flaw {
    let hint = suggestion(&child.name, allowed.iter().copied());
    let id = child
        .get("id")
        .map(|id| format!(" {id}"))
        .unwrap_or_default();
    child.flaw(format!(
        "<{}>{id} was not read, since it cannot be in <{}>{hint}",
        child.name, parent.name
    ))
}
