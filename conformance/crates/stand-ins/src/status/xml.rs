//! The status as XML.

use ocfkit_ocf::{NameScope, boolean};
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
            Element::named("nodes").holding(nodes),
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
        let mut stack = Element::named("stack").with("type", "corosync");
        if self.shows_daemon_state() {
            stack = stack.with("pacemakerd-state", "running");
        }
        let current_dc = Element::named("current_dc")
            .with("present", true)
            .with("version", cluster.pacemaker.release().version)
            .with("name", cluster.local_node())
            .with("id", 1)
            .with("with_quorum", true)
            .with("mixed_version", false);
        let nodes = Element::named("nodes_configured").with("number", cluster.nodes.len());
        let resources = Element::named("resources_configured")
            .with("number", self.instance_count())
            .with("disabled", 0)
            .with("blocked", 0);
        let options = self.cluster_options_xml();
        Element::named("summary").holding([stack, current_dc, nodes, resources, options])
    }

    fn is_fencing_enabled(&self) -> bool {
        let pacemaker = self.cluster.pacemaker;
        let setting = self
            .attributes
            .property("fencing-enabled")
            .filter(|_| pacemaker.knows(NameScope::Properties, "fencing-enabled"))
            .or(self.attributes.property("stonith-enabled"));
        boolean(setting.unwrap_or_default()) != Some(false)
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
        Element::named("cluster_options").with_all(self.in_this_release(options))
    }

    fn node_xml(&self, id: u32, name: &str) -> Element {
        let is_local = id == 1;
        let runs_resource = is_local && self.cluster.role().is_active();
        let conditions = ["standby_onfail", "maintenance", "pending", "unclean"];
        Element::named("node")
            .with("name", name)
            .with("id", id)
            .with("online", true)
            .with("standby", self.is_in_standby(name))
            .with_all(all_false(&conditions))
            .with("health", "green")
            .with("feature_set", self.cluster.pacemaker.release().feature_set)
            .with("shutdown", false)
            .with("expected_up", true)
            .with("is_dc", is_local)
            .with("resources_running", u8::from(runs_resource))
            .with("type", "member")
    }

    fn resources_xml(&self) -> Element {
        let section = Element::named("resources");
        let role = self.cluster.role();
        if !role.is_active() && !self.shows_inactive {
            return section;
        }
        let Some(clone_id) = self.cluster.clone_id() else {
            return section.holding([self.instance_xml(role)]);
        };
        let clone = Element::named("clone")
            .with("id", clone_id)
            .with("multi_state", self.cluster.is_promotable())
            .with_all(self.in_this_release(all_false(&["unique", "maintenance"])))
            .with("managed", true)
            .with_all(all_false(&["disabled", "failed", "failure_ignored"]))
            .holding([self.instance_xml(role), self.instance_xml(Role::Stopped)]);
        section.holding([clone])
    }

    fn instance_xml(&self, role: Role) -> Element {
        let conditions = ["orphaned", "removed", "blocked", "maintenance"];
        let mut resource = Element::named("resource")
            .with("id", &self.cluster.resource)
            .with("resource_agent", self.cluster.agent_name())
            .with("role", role)
            .with("active", role.is_active())
            .with_all(self.in_this_release(all_false(&conditions)))
            .with("managed", true)
            .with_all(all_false(&["failed", "failure_ignored"]))
            .with("nodes_running_on", u8::from(role.is_active()));
        if role.is_active() {
            let node = Element::named("node")
                .with("name", self.cluster.local_node())
                .with("id", 1)
                .with("cached", true);
            resource.children.push(node);
        }
        resource
    }

    fn node_attributes_xml(&self) -> Element {
        let mut section = Element::named("node_attributes");
        for node_name in &self.cluster.nodes {
            let mut node = Element::named("node").with("name", node_name);
            for (name, value) in self.shown_attributes(node_name) {
                let attribute = Element::named("attribute")
                    .with("name", name)
                    .with("value", value);
                node.children.push(attribute);
            }
            if !node.children.is_empty() {
                section.children.push(node);
            }
        }
        section
    }
}
