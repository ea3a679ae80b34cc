//! Reading the XML that Pacemaker's tools print.

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use crate::value::parse_boolean;

/// The property has had both names.
const FENCING_PROPERTIES: [&str; 2] = ["stonith-enabled", "fencing-enabled"];

/// What the cluster knows of a node.
#[derive(Debug, PartialEq)]
pub struct NodeState {
    pub name: String,
    /// Whether it is a connected Pacemaker Remote node or guest. Corosync knows nothing of those.
    pub is_online_remote: bool,
    /// Whether it is a full node that should be up: it has neither left nor been fenced.
    pub is_expected: bool,
}

impl NodeState {
    /// A full node that is up.
    pub fn member(name: &str) -> Self {
        Self {
            name: name.into(),
            is_online_remote: false,
            is_expected: true,
        }
    }
}

/// Reads the status section of the CIB.
pub fn parse_node_states(xml: &str) -> Vec<NodeState> {
    let mut states = Vec::new();
    for tag in start_tags(xml) {
        if tag.name().as_ref() == "node_state"
            && let Some(name) = xml_attribute(&tag, "uname")
        {
            states.push(NodeState {
                name,
                is_online_remote: is_set(&tag, "remote_node") && is_set(&tag, "in_ccm"),
                is_expected: xml_attribute(&tag, "expected").as_deref() == Some("member"),
            });
        }
    }
    states
}

/// Whether the cluster properties turn fencing off.
pub fn disables_fencing(xml: &str) -> bool {
    start_tags(xml).iter().any(|property| {
        let name = xml_attribute(property, "name").unwrap_or_default();
        let value = xml_attribute(property, "value").unwrap_or_default();
        FENCING_PROPERTIES.contains(&name.as_str()) && parse_boolean(&value) == Some(false)
    })
}

/// The value in the answer to a query of one attribute.
pub fn find_value(xml: &str) -> Option<String> {
    start_tags(xml)
        .iter()
        .find_map(|tag| xml_attribute(tag, "value"))
}

/// Every element, up to the first error.
fn start_tags(xml: &str) -> Vec<BytesStart<'_>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut tags = Vec::new();
    loop {
        match reader.read_event() {
            Ok(Event::Empty(tag) | Event::Start(tag)) => tags.push(tag),
            Ok(Event::Eof) | Err(_) => return tags,
            Ok(_) => {}
        }
    }
}

fn xml_attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let attribute = tag.try_get_attribute(name).ok()??;
    let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
    Some(value.into())
}

/// Later releases write a time where earlier ones write `true`.
fn is_set(tag: &BytesStart, name: &str) -> bool {
    xml_attribute(tag, name).is_some_and(|value| value != "0" && value != "false")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remote_nodes_are_online_while_they_are_connected() {
        let xml = r#"<status>
            <node_state uname="full" in_ccm="true" expected="member"/>
            <node_state uname="near" remote_node="true" in_ccm="1700000000"/>
            <node_state uname="gone" remote_node="true" in_ccm="false"/>
        </status>"#;
        let states: Vec<_> = parse_node_states(xml)
            .iter()
            .map(|node| (node.is_online_remote, node.is_expected))
            .collect();
        assert_eq!(states, [(false, true), (true, false), (false, false)]);
    }
}
