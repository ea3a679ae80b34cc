//! The status as XML.

use ocfkit_ocf::{NameScope, parse_boolean};
use ocfkit_source::xml::Element;

use super::view::StatusView;
use crate::cluster::Role;

fn all_false<'a>(names: &[&'a str]) -> impl Iterator<Item = (&'a str, bool)> {
    names.iter().map(|name| (*name, false))
}

impl StatusView<'_> {
    pub fn xml(&self) -> Vec<Element> {
        let nodes = self.cluster.numbered_nodes();
        let nodes = nodes.map(|(id, name)| self.node_xml(id, name));
        let mut sections = vec![
            self.summary_xml(),
            Element::from_name("nodes").with_children(nodes),
            self.resources_xml(),
        ];
        let node_attributes = self.node_attributes_xml();
        if !node_attributes.children.is_empty() {
            sections.push(node_attributes);
        }
        sections
    }

    /// Keeps the XML attributes that this release writes.
    fn in_this_release<'a, T>(
        &self,
        pairs: impl IntoIterator<Item = (&'a str, T)>,
    ) -> impl Iterator<Item = (&'a str, T)> {
        pairs
            .into_iter()
            .filter(|(name, _)| self.cluster.pacemaker.knows(NameScope::Status, name))
    }

    fn summary_xml(&self) -> Element {
        let cluster = self.cluster;
        let mut stack = Element::from_name("stack").with_attribute("type", "corosync");
        if self.shows_daemon_state() {
            stack = stack.with_attribute("pacemakerd-state", "running");
        }
        let current_dc = Element::from_name("current_dc")
            .with_attribute("present", true)
            .with_attribute("version", cluster.pacemaker.release().version)
            .with_attribute("name", cluster.local_node())
            .with_attribute("id", 1)
            .with_attribute("with_quorum", true)
            .with_attribute("mixed_version", false);
        let nodes =
            Element::from_name("nodes_configured").with_attribute("number", cluster.nodes.len());
        let resources = Element::from_name("resources_configured")
            .with_attribute("number", self.instance_count())
            .with_attribute("disabled", 0)
            .with_attribute("blocked", 0);
        let options = self.cluster_options_xml();
        Element::from_name("summary").with_children([stack, current_dc, nodes, resources, options])
    }

    fn is_fencing_enabled(&self) -> bool {
        let pacemaker = self.cluster.pacemaker;
        let setting = self
            .attributes
            .property("fencing-enabled")
            .filter(|_| pacemaker.knows(NameScope::Properties, "fencing-enabled"))
            .or(self.attributes.property("stonith-enabled"));
        parse_boolean(setting.unwrap_or_default()) != Some(false)
    }

    fn cluster_options_xml(&self) -> Element {
        let property = |name: &'static str, default: &'static str| {
            (name, self.attributes.property(name).unwrap_or(default))
        };
        let fencing = self.is_fencing_enabled().to_string();
        let options = [
            ("fencing-enabled", fencing.as_str()),
            ("stonith-enabled", fencing.as_str()),
            property("symmetric-cluster", "true"),
            property("no-quorum-policy", "stop"),
            property("maintenance-mode", "false"),
            ("stop-all-resources", "false"),
            ("fencing-timeout-ms", "60000"),
            ("stonith-timeout-ms", "60000"),
            ("priority-fencing-delay-ms", "0"),
        ];
        Element::from_name("cluster_options").with_attributes(self.in_this_release(options))
    }

    fn node_xml(&self, id: u32, name: &str) -> Element {
        let is_local = id == 1;
        let runs_resource = is_local && self.cluster.role().is_active();
        let conditions = ["standby_onfail", "maintenance", "pending", "unclean"];
        Element::from_name("node")
            .with_attribute("name", name)
            .with_attribute("id", id)
            .with_attribute("online", true)
            .with_attribute("standby", self.is_in_standby(name))
            .with_attributes(all_false(&conditions))
            .with_attribute("health", "green")
            .with_attribute("feature_set", self.cluster.pacemaker.release().feature_set)
            .with_attribute("shutdown", false)
            .with_attribute("expected_up", true)
            .with_attribute("is_dc", is_local)
            .with_attribute("resources_running", u8::from(runs_resource))
            .with_attribute("type", "member")
    }

    fn resources_xml(&self) -> Element {
        let section = Element::from_name("resources");
        let role = self.cluster.role();
        if !role.is_active() && !self.shows_inactive {
            return section;
        }
        let Some(clone_id) = self.cluster.clone_id() else {
            return section.with_children([self.instance_xml(role)]);
        };
        let clone = Element::from_name("clone")
            .with_attribute("id", clone_id)
            .with_attribute("multi_state", self.cluster.is_promotable())
            .with_attributes(self.in_this_release(all_false(&["unique", "maintenance"])))
            .with_attribute("managed", true)
            .with_attributes(all_false(&["disabled", "failed", "failure_ignored"]))
            .with_children([self.instance_xml(role), self.instance_xml(Role::Stopped)]);
        section.with_children([clone])
    }

    fn instance_xml(&self, role: Role) -> Element {
        let conditions = ["orphaned", "removed", "blocked", "maintenance"];
        let mut resource = Element::from_name("resource")
            .with_attribute("id", &self.cluster.resource)
            .with_attribute("resource_agent", self.cluster.agent_name())
            .with_attribute("role", role)
            .with_attribute("active", role.is_active())
            .with_attributes(self.in_this_release(all_false(&conditions)))
            .with_attribute("managed", true)
            .with_attributes(all_false(&["failed", "failure_ignored"]))
            .with_attribute("nodes_running_on", u8::from(role.is_active()));
        if role.is_active() {
            let node = Element::from_name("node")
                .with_attribute("name", self.cluster.local_node())
                .with_attribute("id", 1)
                .with_attribute("cached", true);
            resource.children.push(node);
        }
        resource
    }

    fn node_attributes_xml(&self) -> Element {
        let mut section = Element::from_name("node_attributes");
        for node_name in &self.cluster.nodes {
            let mut node = Element::from_name("node").with_attribute("name", node_name);
            for (name, value) in self.shown_attributes(node_name) {
                let attribute = Element::from_name("attribute")
                    .with_attribute("name", name)
                    .with_attribute("value", value);
                node.children.push(attribute);
            }
            if !node.children.is_empty() {
                section.children.push(node);
            }
        }
        section
    }
}
