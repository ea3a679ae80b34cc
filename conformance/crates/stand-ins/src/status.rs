//! The cluster's status, as crm_mon and crm_simulate show it.

use std::collections::BTreeMap;

use ocfkit_ocf::{CloneMode, NameScope, ReleaseChange};
use ocfkit_source::xml::Element;

use crate::attributes::{Attributes, Scope};
use crate::state::SimulatedCluster;

/// For what has no time of its own here.
pub const SOME_TIME: &str = "Tue Nov 14 22:13:20 2023";

pub struct Status<'a> {
    pub cluster: &'a SimulatedCluster,
    pub attributes: &'a Attributes,
    /// Whether stopped resources are listed.
    pub shows_inactive: bool,
}

fn flags(names: &str, value: bool) -> impl Iterator<Item = (&str, bool)> {
    names.split(' ').map(move |name| (name, value))
}

/// A heading with its items, which may have items of their own.
pub fn outline(heading: &str, items: &str) -> String {
    let item = |line: &str| {
        format!(
            "  {}{line}\n",
            if line.starts_with(' ') { "" } else { "* " }
        )
    };
    format!("{heading}:\n{}", String::from_iter(items.lines().map(item)))
}

impl Status<'_> {
    fn node_attributes(&self, node: &str) -> BTreeMap<&str, &str> {
        let all = self
            .attributes
            .of(Scope::Forever, node)
            .chain(self.attributes.of(Scope::Reboot, node));
        let is_shown = |name: &str| !name.starts_with('#') && name != "standby";
        all.filter(|(it, _)| is_shown(&it.name))
            .map(|(it, value)| (&*it.name, value))
            .collect()
    }

    fn is_in_standby(&self, node: &str) -> bool {
        self.attributes
            .value(node, "standby")
            .and_then(ocfkit_ocf::boolean)
            == Some(true)
    }

    fn shows_daemon(&self) -> bool {
        self.cluster.pacemaker.has(ReleaseChange::DaemonInStack)
            && std::env::var_os("CIB_file").is_none()
    }

    fn instances(&self) -> usize {
        if self.cluster.mode == CloneMode::Plain {
            1
        } else {
            self.cluster.nodes.len()
        }
    }

    /// Those of the attributes that this release writes.
    fn known<'a, T>(
        &self,
        pairs: impl IntoIterator<Item = (&'a str, T)>,
    ) -> impl Iterator<Item = (&'a str, T)> {
        pairs
            .into_iter()
            .filter(|(name, _)| self.cluster.pacemaker.knows(NameScope::Status, name))
    }

    fn summary_xml(&self) -> Element {
        let new = Element::named;
        let pacemaker = self.cluster.pacemaker;
        let property = |name: &str, default: &'static str| {
            self.attributes
                .get(Scope::Config, "", name)
                .unwrap_or(default)
        };
        let fencing = self.attributes.get(Scope::Config, "", "fencing-enabled");
        let fencing = fencing.filter(|_| pacemaker.knows(NameScope::Properties, "fencing-enabled"));
        let fences = if ocfkit_ocf::boolean(fencing.unwrap_or(property("stonith-enabled", "")))
            == Some(false)
        {
            "false"
        } else {
            "true"
        };
        let options = [
            ("fencing-enabled", fences),
            ("stonith-enabled", fences),
            ("symmetric-cluster", property("symmetric-cluster", "true")),
            ("no-quorum-policy", property("no-quorum-policy", "stop")),
            ("maintenance-mode", property("maintenance-mode", "false")),
            ("stop-all-resources", "false"),
            ("fencing-timeout-ms", "60000"),
            ("stonith-timeout-ms", "60000"),
            ("priority-fencing-delay-ms", "0"),
        ];
        let controller = [
            ("present", "true"),
            ("version", pacemaker.release().version),
            ("name", &self.cluster.nodes[0]),
        ];
        let daemon = self
            .shows_daemon()
            .then_some(("pacemakerd-state", "running"));
        new("summary").holding([
            new("stack").with("type", "corosync").with_all(daemon),
            new("current_dc")
                .with_all(controller)
                .with("id", 1)
                .with("with_quorum", true)
                .with("mixed_version", false),
            new("nodes_configured").with("number", self.cluster.nodes.len()),
            new("resources_configured")
                .with("number", self.instances())
                .with("disabled", 0)
                .with("blocked", 0),
            new("cluster_options").with_all(self.known(options)),
        ])
    }

    pub fn xml(&self) -> Vec<Element> {
        let Self {
            cluster,
            shows_inactive,
            ..
        } = *self;
        let new = Element::named;
        let ours = &*cluster.nodes[0];
        let role = cluster.role();
        let nodes = (1..).zip(&cluster.nodes).map(|(number, name)| {
            let node = new("node")
                .with("name", name)
                .with("id", number)
                .with("online", true);
            node.with("standby", self.is_in_standby(name))
                .with_all(flags("standby_onfail maintenance pending unclean", false))
                .with_all([
                    ("health", "green"),
                    ("feature_set", cluster.pacemaker.release().feature_set),
                ])
                .with_all([
                    ("shutdown", false),
                    ("expected_up", true),
                    ("is_dc", number == 1),
                ])
                .with(
                    "resources_running",
                    u8::from(number == 1 && role != "Stopped"),
                )
                .with("type", "member")
        });
        let resource = |role: &str| {
            let active = role != "Stopped";
            let it = new("resource")
                .with("id", &cluster.resource)
                .with("resource_agent", cluster.agent())
                .with("role", role);
            let it = it
                .with("active", active)
                .with_all(self.known(flags("orphaned removed blocked maintenance", false)));
            let it = it
                .with("managed", true)
                .with_all(flags("failed failure_ignored", false));
            let place = active.then(|| {
                new("node")
                    .with("name", ours)
                    .with("id", 1)
                    .with("cached", true)
            });
            it.with("nodes_running_on", u8::from(active)).holding(place)
        };
        let resources = cluster.clone_id().map_or_else(
            || resource(role),
            |id| {
                let clone = new("clone")
                    .with("id", id)
                    .with("multi_state", cluster.mode == CloneMode::Promotable);
                let clone = clone
                    .with_all(self.known(flags("unique maintenance", false)))
                    .with("managed", true);
                clone
                    .with_all(flags("disabled failed failure_ignored", false))
                    .holding([role, "Stopped"].map(resource))
            },
        );
        let resources =
            new("resources").holding((shows_inactive || role != "Stopped").then_some(resources));
        let settings = cluster.nodes.iter().map(|node| {
            let pair = |(name, value)| new("attribute").with("name", name).with("value", value);
            new("node")
                .with("name", node)
                .holding(self.node_attributes(node).into_iter().map(pair))
        });
        let settings =
            new("node_attributes").holding(settings.filter(|node| !node.children.is_empty()));
        let always = [self.summary_xml(), new("nodes").holding(nodes), resources];
        always
            .into_iter()
            .chain(Some(settings).filter(|it| !it.children.is_empty()))
            .collect()
    }

    pub fn summary(&self) -> String {
        let SimulatedCluster {
            pacemaker, nodes, ..
        } = self.cluster;
        let daemon = if self.shows_daemon() {
            " (Pacemaker is running)"
        } else {
            ""
        };
        let controller = format!(
            "Current DC: {} (version {pacemaker}) - partition with quorum",
            nodes[0]
        );
        let counts = [
            (nodes.len(), "node"),
            (self.instances(), "resource instance"),
        ];
        let counts = counts.map(|(number, noun)| {
            format!("{} configured", ocfkit_source::text::count(number, noun))
        });
        outline(
            "Cluster Summary",
            &format!(
                "Stack: corosync{daemon}\n{controller}\n{}",
                counts.join("\n")
            ),
        )
    }

    pub fn nodes(&self) -> String {
        let (resting, online): (Vec<&str>, Vec<&str>) = self
            .cluster
            .nodes
            .iter()
            .map(String::as_str)
            .partition(|node| self.is_in_standby(node));
        let online = (!online.is_empty()).then(|| format!("Online: [ {} ]\n", online.join(" ")));
        outline(
            "Node List",
            &String::from_iter(
                resting
                    .iter()
                    .map(|node| format!("Node {node}: standby\n"))
                    .chain(online),
            ),
        )
    }

    /// The nodes, each with what runs on it.
    pub fn by_node(&self) -> String {
        let cluster = self.cluster;
        let role = self.cluster.role();
        let of_node = |(index, node): (usize, &String)| {
            let is_active = index == 0 && role != "Stopped";
            let state = match self.is_in_standby(node) {
                true if is_active => "standby (with active resources)",
                true => "standby",
                false => "online",
            };
            let resource =
                is_active.then(|| format!("{}\t({}):\t {role}", cluster.resource, cluster.agent()));
            outline(
                &format!("Node {node}: {state}"),
                &outline("Resources", &resource.unwrap_or_default()),
            )
        };
        outline(
            "Node List",
            &String::from_iter(cluster.nodes.iter().enumerate().map(of_node)),
        )
    }

    pub fn resources(&self) -> String {
        let Self {
            cluster,
            shows_inactive,
            ..
        } = *self;
        let ours = &cluster.nodes[0];
        let id = &cluster.resource;
        let role = cluster.role();
        let listed = match cluster.clone_id() {
            _ if role == "Stopped" && !shows_inactive => "No active resources".into(),
            None if role == "Stopped" => format!("{id}\t({}):\t Stopped", cluster.agent()),
            None => format!("{id}\t({}):\t Started {ours}", cluster.agent()),
            Some(clone) => {
                let kind = if cluster.mode == CloneMode::Promotable {
                    " (promotable)"
                } else {
                    ""
                };
                let (active, stopped) = cluster.nodes.split_at(usize::from(role != "Stopped"));
                let roles = [
                    (role, active),
                    ("Stopped", if shows_inactive { stopped } else { &[] }),
                ];
                let roles = roles
                    .iter()
                    .filter(|it| !it.1.is_empty())
                    .map(|(role, on)| format!("{role}: [ {} ]\n", on.join(" ")));
                outline(
                    &format!("Clone Set: {clone} [{id}]{kind}"),
                    &String::from_iter(roles),
                )
            }
        };
        outline(
            if shows_inactive {
                "Full List of Resources"
            } else {
                "Active Resources"
            },
            &listed,
        )
    }

    pub fn attributes(&self) -> Option<String> {
        let of_node = |node: &String| {
            let all = self.node_attributes(node);
            let lines = String::from_iter(
                all.iter()
                    .map(|(name, value)| format!("{name:<32}\t: {value:<10}\n")),
            );
            (!all.is_empty()).then(|| outline(&format!("Node: {node}"), &lines))
        };
        let nodes = String::from_iter(self.cluster.nodes.iter().filter_map(of_node));
        (!nodes.is_empty()).then(|| outline("Node Attributes", &nodes))
    }
}
