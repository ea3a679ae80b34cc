//! What Pacemaker says of the resource on each node.

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node as Element};
use serde::Serialize;

use crate::tools;
use crate::xml::{descendants, has_attribute};

pub const INFINITY: i64 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Primary,
    Standby,
    Failed,
    #[default]
    Stopped,
    Offline,
}

/// A node, and the instance of the resource on it.
#[derive(Debug, Default)]
pub struct Node {
    pub name: String,
    pub role: Role,
    pub is_on_standby: bool,
    pub is_unclean: bool,
    pub score: Option<i64>,
    /// The agent's own line.
    pub status: Option<String>,
    /// What needs attention there, though the node does its work.
    pub warning: Option<String>,
    /// The exit reason of the last action that failed.
    pub failure: Option<String>,
    /// A constraint that keeps the primary's role away.
    pub ban: Option<String>,
}

#[derive(Debug, Default)]
pub struct Cluster {
    pub resource: String,
    pub instances: usize,
    pub is_managed: bool,
    pub has_quorum: bool,
    pub nodes: Vec<Node>,
}

fn is_set(element: Element, flag: &str) -> bool {
    element.attribute(flag) == Some("true")
}

fn parse_score(text: &str) -> Option<i64> {
    text.replace("INFINITY", &INFINITY.to_string()).parse().ok()
}

/// A promotion that is under way hides the start that ended an old failure, which crm_mon then
/// shows again.
fn has_failed(instance: Element) -> bool {
    is_set(instance, "failed") && instance.attribute("role") != Some("Promoting")
}

/// The output of crm_mon, as far as it concerns one resource.
struct CrmMonOutput<'a, 'input> {
    root: Element<'a, 'input>,
    resource_id: &'a str,
    clone_id: Option<&'a str>,
    instances: Vec<Element<'a, 'input>>,
}

impl<'a, 'input> CrmMonOutput<'a, 'input> {
    /// What the top-level elements with this tag contain.
    fn section(&self, tag: &'static str) -> impl Iterator<Item = Element<'a, 'input>> {
        self.root
            .children()
            .filter(move |section| section.has_tag_name(tag))
            .flat_map(|section| section.children())
    }

    fn read_node(&self, element: Element) -> Node {
        let id = self.resource_id;
        let name = element.attribute("name").unwrap_or_default();
        let attribute = |wanted: String| self.node_attribute(name, &wanted);
        Node {
            name: name.into(),
            role: if is_set(element, "online") {
                self.role(name)
            } else {
                Role::Offline
            },
            is_on_standby: is_set(element, "standby"),
            is_unclean: is_set(element, "unclean"),
            score: attribute(format!("master-{id}")).and_then(parse_score),
            status: attribute(format!("{id}-status")).map(String::from),
            warning: attribute(format!("{id}-warning")).map(String::from),
            failure: self.last_exit_reason(name).map(String::from),
            ban: self.ban(name).map(String::from),
        }
    }

    fn node_attribute(&self, node: &str, name: &str) -> Option<&'a str> {
        let attributes = self
            .section("node_attributes")
            .find(|element| has_attribute(*element, "name", node))?;
        attributes
            .children()
            .find(|attribute| has_attribute(*attribute, "name", name))?
            .attribute("value")
    }

    /// The role of the instance on a node that is online.
    fn role(&self, node: &str) -> Role {
        let is_there = |instance: &&Element| {
            descendants(**instance, "node").any(|host| has_attribute(host, "name", node))
        };
        let Some(instance) = self.instances.iter().find(is_there) else {
            return Role::Stopped;
        };
        match instance.attribute("role") {
            _ if has_failed(*instance) => Role::Failed,
            Some("Promoted" | "Master") => Role::Primary,
            Some("Stopped") => Role::Stopped,
            _ => Role::Standby,
        }
    }

    fn last_exit_reason(&self, node: &str) -> Option<&'a str> {
        let is_relevant = |failure: &Element| {
            let key = failure.attribute("op_key");
            let resource = key.and_then(|key| key.rsplitn(3, '_').nth(2));
            let is_degraded = matches!(failure.attribute("exitcode"), Some("190" | "191"));
            has_attribute(*failure, "node", node)
                && resource == Some(self.resource_id)
                && !is_degraded
        };
        let last = descendants(self.root, "failure")
            .filter(is_relevant)
            .last()?;
        last.attribute("exitreason")
            .filter(|reason| !reason.is_empty())
    }

    /// The id of a constraint that forbids the node.
    fn ban(&self, node: &str) -> Option<&'a str> {
        let is_relevant = |ban: &Element| {
            let is_ours =
                [Some(self.resource_id), self.clone_id].contains(&ban.attribute("resource"));
            let weight = ban.attribute("weight").and_then(parse_score);
            has_attribute(*ban, "node", node)
                && is_ours
                && weight.is_some_and(|weight| weight <= -INFINITY)
        };
        descendants(self.root, "ban")
            .find(is_relevant)?
            .attribute("id")
    }
}

impl Node {
    /// What the agent says of this node, or else why it last failed.
    pub fn status_or_failure(&self) -> Option<&str> {
        self.status.as_deref().or(self.failure.as_deref())
    }
}

impl Cluster {
    pub fn read(resource: &str) -> Result<Self> {
        Self::parse(
            &tools::run("crm_mon", &["--output-as=xml", "--inactive"])?,
            resource,
        )
    }

    fn parse(xml: &str, id: &str) -> Result<Self> {
        let document = Document::parse(xml).context("cannot read the output of crm_mon")?;
        let root = document.root_element();
        let is_instance = |resource: &Element| {
            let instance_id = resource.attribute("id");
            instance_id.is_some_and(|other| other.split(':').next() == Some(id))
        };
        let clone = descendants(root, "clone")
            .find(|clone| descendants(*clone, "resource").any(|resource| is_instance(&resource)))
            .with_context(|| format!("{id} is not in a promotable clone"))?;
        let status = CrmMonOutput {
            root,
            resource_id: id,
            clone_id: clone.attribute("id"),
            instances: descendants(clone, "resource").filter(is_instance).collect(),
        };
        let nodes = status.section("nodes").filter(Element::is_element);
        Ok(Self {
            resource: id.into(),
            instances: status.instances.len(),
            is_managed: status
                .instances
                .iter()
                .all(|instance| is_set(*instance, "managed")),
            has_quorum: descendants(root, "current_dc").any(|dc| is_set(dc, "with_quorum")),
            nodes: nodes.map(|node| status.read_node(node)).collect(),
        })
    }

    pub fn node(&self, name: &str) -> Result<&Node> {
        match self.nodes.iter().find(|node| node.name == name) {
            Some(node) => Ok(node),
            None => {
                let names: Vec<&str> = self.nodes.iter().map(|node| &*node.name).collect();
                bail!(
                    "there is no node {name}; the cluster has {}",
                    names.join(", ")
                )
            }
        }
    }

    pub fn primary(&self) -> Option<&Node> {
        self.nodes.iter().find(|node| node.role == Role::Primary)
    }

    /// Fails if Pacemaker would not act on a request.
    pub fn ensure_in_charge(&self) -> Result<()> {
        ensure!(self.has_quorum, "the cluster has no quorum");
        ensure!(
            self.is_managed,
            "{} is in maintenance mode or unmanaged, so Pacemaker would do nothing",
            self.resource
        );
        match self.nodes.iter().find(|node| node.is_unclean) {
            Some(lost) => bail!("{} is lost, and yet to be fenced", lost.name),
            None => Ok(()),
        }
    }
}
