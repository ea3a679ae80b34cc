//! The nodes of a cluster.

use std::collections::BTreeMap;

use super::setting::Settings;

/// A position in `Cib::nodes`.
pub type NodeIndex = usize;

/// The built-in attribute that holds a node's name.
pub const NAME_ATTRIBUTE: &str = "#uname";
/// The built-in attribute that holds a node's id.
pub const ID_ATTRIBUTE: &str = "#id";
const KIND_ATTRIBUTE: &str = "#kind";

pub struct Node {
    pub name: String,
    kind: NodeKind,
    /// With the built-in `#uname`, `#id` and `#kind`.
    pub attributes: BTreeMap<String, String>,
    pub utilization: Settings,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NodeKind {
    /// A full member, with a vote.
    Cluster,
    Remote,
    /// A remote node inside a machine or container that is itself a resource.
    Guest,
}

impl NodeKind {
    fn attribute_value(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Remote => "remote",
            Self::Guest => "container",
        }
    }
}

impl Node {
    pub(crate) fn new(name: &str, id: &str, kind: NodeKind, stored: Settings) -> Self {
        let mut attributes: BTreeMap<String, String> = stored
            .into_iter()
            .map(|(name, setting)| (name, setting.value))
            .collect();
        attributes.insert(NAME_ATTRIBUTE.into(), name.into());
        attributes.insert(ID_ATTRIBUTE.into(), id.into());
        attributes.insert(KIND_ATTRIBUTE.into(), kind.attribute_value().into());
        Self {
            name: name.into(),
            kind,
            attributes,
            utilization: Settings::new(),
        }
    }

    pub fn kind(&self) -> NodeKind {
        self.kind
    }

    pub(crate) fn set_kind(&mut self, kind: NodeKind) {
        self.kind = kind;
        self.attributes
            .insert(KIND_ATTRIBUTE.into(), kind.attribute_value().into());
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }

    /// Whether it is a full member, rather than a remote node or a guest.
    pub fn is_cluster_node(&self) -> bool {
        self.kind == NodeKind::Cluster
    }

    pub fn is_in_standby(&self) -> bool {
        self.attribute("standby")
            .and_then(ocfkit_ocf::parse_boolean)
            == Some(true)
    }
}
