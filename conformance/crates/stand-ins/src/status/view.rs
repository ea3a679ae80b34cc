//! What the text and the XML of the status have in common.

use std::collections::BTreeMap;

use ocfkit_ocf::{ReleaseChange, parse_boolean};

use crate::attributes::{Attributes, Scope};
use crate::cluster::SimulatedCluster;

/// The simulated cluster's status, ready to be rendered.
pub struct StatusView<'a> {
    pub cluster: &'a SimulatedCluster,
    pub attributes: &'a Attributes,
    /// Whether stopped resources are listed.
    pub shows_inactive: bool,
}

impl StatusView<'_> {
    pub(super) fn shown_attributes(&self, node: &str) -> BTreeMap<&str, &str> {
        let permanent = self.attributes.in_scope(Scope::Forever, node);
        let transient = self.attributes.in_scope(Scope::Reboot, node);
        permanent
            .chain(transient)
            .map(|(attribute, value)| (attribute.name.as_str(), value))
            .filter(|(name, _)| !name.starts_with('#') && *name != "standby")
            .collect()
    }

    pub(super) fn is_in_standby(&self, node: &str) -> bool {
        self.attributes
            .value(node, "standby")
            .and_then(parse_boolean)
            == Some(true)
    }

    pub(super) fn shows_daemon_state(&self) -> bool {
        self.cluster.pacemaker.has(ReleaseChange::DaemonInStack)
            && std::env::var_os("CIB_file").is_none()
    }

    pub(super) fn instance_count(&self) -> usize {
        if self.cluster.is_clone() {
            self.cluster.nodes.len()
        } else {
            1
        }
    }
}
