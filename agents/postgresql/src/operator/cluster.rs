//! What Pacemaker says of the resource on each node.

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node as Element};
use serde::Serialize;

use crate::tools;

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

pub fn named<'a, 'input>(
    parent: Element<'a, 'input>,
    tag: &'static str,
) -> impl Iterator<Item = Element<'a, 'input>> {
    parent
        .descendants()
        .filter(move |element| element.has_tag_name(tag))
}

fn is_set(element: Element, flag: &str) -> bool {
    element.attribute(flag) == Some("true")
}

fn score(text: &str) -> Option<i64> {
    text.replace("INFINITY", &INFINITY.to_string()).parse().ok()
}

/// A promotion that is under way hides the start that ended an old failure, which crm_mon then shows again.
fn has_failed(instance: Element) -> bool {
    is_set(instance, "failed") && instance.attribute("role") != Some("Promoting")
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
        let section = |tag: &'static str| root.children().filter(move |it| it.has_tag_name(tag));
        let is_ours = |it: &Element| {
            it.attribute("id")
                .is_some_and(|other| other.split(':').next() == Some(id))
        };
        let clone =
            named(root, "clone").find(|clone| named(*clone, "resource").any(|it| is_ours(&it)));
        let clone = clone.with_context(|| format!("{id} is not in a promotable clone"))?;
        let instances: Vec<Element> = named(clone, "resource").filter(is_ours).collect();
        let node = |element: Element| {
            let name = element.attribute("name").unwrap_or_default();
            let is_here = |it: &Element| it.attribute("name") == Some(name);
            let attribute = |wanted: String| {
                let own = section("node_attributes")
                    .flat_map(|it| it.children())
                    .find(is_here)?;
                own.children()
                    .find(|it| it.attribute("name") == Some(&wanted))?
                    .attribute("value")
            };
            let instance = instances
                .iter()
                .find(|instance| named(**instance, "node").any(|it| is_here(&it)));
            let is_about_it = |it: &Element| it.attribute("node") == Some(name);
            let is_failure = |it: &Element| {
                let operation = it
                    .attribute("op_key")
                    .and_then(|key| key.rsplitn(3, '_').nth(2));
                operation == Some(id) && !matches!(it.attribute("exitcode"), Some("190" | "191"))
            };
            let is_ban = |it: &Element| {
                [Some(id), clone.attribute("id")].contains(&it.attribute("resource"))
                    && it
                        .attribute("weight")
                        .and_then(score)
                        .is_some_and(|weight| weight <= -INFINITY)
            };
            let failure = named(root, "failure")
                .filter(is_about_it)
                .filter(is_failure)
                .last();
            Node {
                name: name.into(),
                role: match instance.map(|it| (has_failed(*it), it.attribute("role"))) {
                    _ if !is_set(element, "online") => Role::Offline,
                    Some((true, _)) => Role::Failed,
                    Some((_, Some("Promoted" | "Master"))) => Role::Primary,
                    None | Some((_, Some("Stopped"))) => Role::Stopped,
                    Some(_) => Role::Standby,
                },
                is_on_standby: is_set(element, "standby"),
                is_unclean: is_set(element, "unclean"),
                score: attribute(format!("master-{id}")).and_then(score),
                status: attribute(format!("{id}-status")).map(String::from),
                warning: attribute(format!("{id}-warning")).map(String::from),
                failure: failure
                    .and_then(|it| it.attribute("exitreason"))
                    .filter(|it| !it.is_empty())
                    .map(String::from),
                ban: named(root, "ban")
                    .filter(is_about_it)
                    .find(is_ban)
                    .and_then(|it| Some(it.attribute("id")?.into())),
            }
        };
        let nodes = section("nodes")
            .flat_map(|it| it.children())
            .filter(Element::is_element);
        Ok(Self {
            resource: id.into(),
            instances: instances.len(),
            is_managed: instances
                .iter()
                .all(|instance| is_set(*instance, "managed")),
            has_quorum: named(root, "current_dc").any(|dc| is_set(dc, "with_quorum")),
            nodes: nodes.map(node).collect(),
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
