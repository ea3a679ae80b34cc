//! Finds the elements of a CIB that the reader would pass over.

use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::Element;

/// The elements that may be inside one, or `None` if its content does not matter to any rule or is checked elsewhere.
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
pub fn elements(parent: &Element) -> Vec<Flaw> {
    if parent.name == "status" {
        return Vec::new();
    }
    let allowed = allowed_children(&parent.name);
    let mut unknown = Vec::new();
    for child in &parent.children {
        match allowed {
            Some(allowed) if !allowed.contains(&child.name.as_str()) => {
                let hint = suggestion(&child.name, allowed.iter().copied());
                let id = child
                    .get("id")
                    .map(|id| format!(" {id}"))
                    .unwrap_or_default();
                let message = format!(
                    "<{}>{id} was not read, since it cannot be in <{}>{hint}",
                    child.name, parent.name
                );
                unknown.push(child.flaw(message));
            }
            _ => unknown.extend(elements(child)),
        }
    }
    unknown.extend(repeated_sections(parent));
    unknown
}

/// Of these sections, only the first is read.
fn repeated_sections(parent: &Element) -> Vec<Flaw> {
    let names = ["configuration", "crm_config", "rsc_defaults", "op_defaults"];
    let repeated = names.into_iter().flat_map(|name| parent.all(name).skip(1));
    repeated
        .map(|section| section.flaw(format!("a second <{}> was not read", section.name)))
        .collect()
}
