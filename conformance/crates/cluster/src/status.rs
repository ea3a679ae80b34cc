//! What crm_mon says.

use std::collections::{BTreeMap, BTreeSet};

use ocfkit_source::xml::{self, Element};

type ByResource<T> = BTreeMap<String, T>;

#[derive(Clone, Default, PartialEq)]
pub struct Status {
    pub controller: Option<String>,
    /// `online`, `standby`, `joining`, `offline` or `unclean`.
    pub nodes: BTreeMap<String, &'static str>,
    /// The nodes on which each primitive is active and has not failed.
    pub running: ByResource<BTreeSet<String>>,
    pub promoted: ByResource<BTreeSet<String>>,
    /// The same as `running`, in the order of the instances, by which Pacemaker settles a tie of scores.
    pub instances: ByResource<Vec<String>>,
    pub blocked: BTreeSet<String>,
    pub scores: ByResource<BTreeMap<String, String>>,
    pub fail_counts: ByResource<BTreeMap<String, i64>>,
}

fn primitive(id: Option<&str>) -> String {
    id.unwrap_or_default()
        .split(':')
        .next()
        .unwrap_or_default()
        .into()
}

impl Status {
    pub fn parse(text: &str) -> Option<Self> {
        let root = xml::parse(text).ok()?;
        let controller = root
            .child("summary")?
            .child("current_dc")?
            .get("name")
            .map(String::from);
        let mut status = Self {
            controller,
            ..Self::default()
        };
        let listed =
            |section: &'static str| root.all(section).flat_map(|section| section.all("node"));
        let nodes =
            |section| listed(section).filter_map(|node| Some((node.get("name")?.to_owned(), node)));
        for (name, node) in nodes("nodes") {
            let states = [
                ("unclean", "unclean"),
                ("pending", "joining"),
                ("standby", "standby"),
                ("online", "online"),
            ];
            let applies = |flag: &str| {
                node.get(flag) == Some("true")
                    && (flag != "standby" || node.get("online") == Some("true"))
            };
            status.nodes.insert(
                name,
                states
                    .into_iter()
                    .find(|(flag, _)| applies(flag))
                    .map_or("offline", |(_, state)| state),
            );
        }
        root.all("resources")
            .for_each(|resources| status.note(resources));
        for (name, node) in nodes("node_attributes") {
            for (resource, value) in node
                .children
                .iter()
                .filter_map(|it| it.get("name")?.strip_prefix("master-").zip(it.get("value")))
            {
                status
                    .scores
                    .entry(resource.into())
                    .or_default()
                    .insert(name.clone(), value.into());
            }
        }
        for (name, node) in nodes("node_history") {
            for (history, count) in node.children.iter().filter_map(|it| {
                Some((
                    it,
                    ocfkit_cib::score(it.get("fail-count")?).filter(|count| *count > 0)?,
                ))
            }) {
                status
                    .fail_counts
                    .entry(primitive(history.get("id")))
                    .or_default()
                    .insert(name.clone(), count);
            }
        }
        Some(status)
    }

    /// The node that Pacemaker would promote next, by the scores of now.
    pub fn successor(&self, id: &str) -> Option<&String> {
        let is_promoted = |node: &&String| {
            self.promoted
                .get(id)
                .is_some_and(|nodes| nodes.contains(*node))
        };
        let score = |node: &&String| ocfkit_cib::score(self.scores.get(id)?.get(*node)?);
        self.instances
            .get(id)?
            .iter()
            .rev()
            .filter(|node| !is_promoted(node))
            .max_by_key(score)
    }

    fn note(&mut self, element: &Element) {
        if element.name != "resource" {
            return element.children.iter().for_each(|child| self.note(child));
        }
        let id = primitive(element.get("id"));
        let is = |flag: &str| element.get(flag) == Some("true");
        let nodes = element
            .all("node")
            .filter_map(|node| node.get("name"))
            .filter(|name| matches!(self.nodes.get(*name), Some(&"online" | &"standby")));
        let nodes: Vec<String> = nodes
            .filter(|_| !is("failed") || is("failure_ignored"))
            .map(String::from)
            .collect();
        if element.get("role").and_then(ocfkit_ocf::role_is_promoted) == Some(true) {
            self.promoted
                .entry(id.clone())
                .or_default()
                .extend(nodes.clone());
        }
        if is("blocked") {
            self.blocked.insert(id.clone());
        }
        self.instances
            .entry(id.clone())
            .or_default()
            .extend(nodes.clone());
        self.running.entry(id).or_default().extend(nodes);
    }
}
