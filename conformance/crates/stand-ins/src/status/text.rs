//! The status as text.

use ocfkit_source::text::count;

use super::view::StatusView;

/// A heading with a bullet for each line of `items`. An indented line is already a nested item.
pub fn outline(heading: &str, items: &str) -> String {
    let mut text = format!("{heading}:\n");
    for line in items.lines() {
        let bullet = if line.starts_with(' ') { "" } else { "* " };
        text += &format!("  {bullet}{line}\n");
    }
    text
}

impl StatusView<'_> {
    pub fn summary_text(&self) -> String {
        let cluster = self.cluster;
        let daemon_state = if self.shows_daemon_state() {
            " (Pacemaker is running)"
        } else {
            ""
        };
        let items = format!(
            "Stack: corosync{daemon_state}\n\
             Current DC: {dc} (version {version}) - partition with quorum\n\
             {nodes} configured\n\
             {instances} configured",
            dc = cluster.local_node(),
            version = cluster.pacemaker,
            nodes = count(cluster.nodes.len(), "node"),
            instances = count(self.instance_count(), "resource instance"),
        );
        outline("Cluster Summary", &items)
    }

    pub fn nodes_text(&self) -> String {
        let mut items = String::new();
        let mut online = Vec::new();
        for node in &self.cluster.nodes {
            if self.is_in_standby(node) {
                items += &format!("Node {node}: standby\n");
            } else {
                online.push(node.as_str());
            }
        }
        if !online.is_empty() {
            items += &format!("Online: [ {} ]\n", online.join(" "));
        }
        outline("Node List", &items)
    }

    /// The nodes, each with what runs on it.
    pub fn resources_by_node_text(&self) -> String {
        let cluster = self.cluster;
        let mut items = String::new();
        for (id, node) in cluster.numbered_nodes() {
            let runs_resource = id == 1 && cluster.role().is_active();
            let state = match (self.is_in_standby(node), runs_resource) {
                (true, true) => "standby (with active resources)",
                (true, false) => "standby",
                (false, _) => "online",
            };
            let resource = if runs_resource {
                self.resource_line(&cluster.role().to_string())
            } else {
                String::new()
            };
            let resources = outline("Resources", &resource);
            items += &outline(&format!("Node {node}: {state}"), &resources);
        }
        outline("Node List", &items)
    }

    fn resource_line(&self, state: &str) -> String {
        let agent = self.cluster.agent_name();
        format!("{}\t({agent}):\t {state}", self.cluster.resource)
    }

    pub fn resources_text(&self) -> String {
        let is_active = self.cluster.role().is_active();
        let items = if !is_active && !self.shows_inactive {
            "No active resources".into()
        } else if let Some(clone_id) = self.cluster.clone_id() {
            self.clone_text(&clone_id)
        } else if is_active {
            self.resource_line(&format!("Started {}", self.cluster.local_node()))
        } else {
            self.resource_line("Stopped")
        };
        if self.shows_inactive {
            outline("Full List of Resources", &items)
        } else {
            outline("Active Resources", &items)
        }
    }

    fn clone_text(&self, clone_id: &str) -> String {
        let cluster = self.cluster;
        let mut heading = format!("Clone Set: {clone_id} [{}]", cluster.resource);
        if cluster.is_promotable() {
            heading += " (promotable)";
        }
        let role = cluster.role();
        let (active, stopped) = cluster.nodes.split_at(usize::from(role.is_active()));
        let mut items = String::new();
        if !active.is_empty() {
            items += &format!("{role}: [ {} ]\n", active.join(" "));
        }
        if self.shows_inactive && !stopped.is_empty() {
            items += &format!("Stopped: [ {} ]\n", stopped.join(" "));
        }
        outline(&heading, &items)
    }

    /// `None` if no node has any to show.
    pub fn node_attributes_text(&self) -> Option<String> {
        let mut items = String::new();
        for node in &self.cluster.nodes {
            let mut lines = String::new();
            for (name, value) in self.shown_attributes(node) {
                lines += &format!("{name:<32}\t: {value:<10}\n");
            }
            if !lines.is_empty() {
                items += &outline(&format!("Node: {node}"), &lines);
            }
        }
        (!items.is_empty()).then(|| outline("Node Attributes", &items))
    }
}
