//! Attributes and membership, through the options that Pacemaker 2.0, 2.1 and 3 have in common.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use crate::value::boolean;
use crate::{Command, Context, Error, Output, Result, Score, score};

const USAGE: i32 = 64;
const NO_SUCH_OBJECT: i32 = 105;
const UNKNOWN_TO_DAEMON: i32 = 78;
/// The property has had both names.
const FENCING_SWITCHES: [&str; 2] = ["stonith-enabled", "fencing-enabled"];

/// Where an attribute is kept. The text is a node's name, such as [`Context::node`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// With a node, until it leaves the cluster. A read just after a write may give the old value.
    Transient(&'a str),
    /// With a node, in the configuration.
    Permanent(&'a str),
    /// With a node, in the attribute daemon alone, so that a change does not make the cluster think again.
    Private(&'a str),
    /// With the whole cluster, in the configuration.
    Cluster,
}

pub(crate) type Memory = Arc<Mutex<BTreeMap<String, String>>>;

pub(crate) enum Backend {
    Tools,
    /// For tests: the attributes, and the nodes that are online.
    Memory(Memory, Vec<String>),
}

impl Scope<'_> {
    pub(crate) fn key(self, name: &str) -> String {
        format!("{self:?} {name}")
    }
}

/// What a query printed, unless there is no such attribute.
fn found(output: Output) -> Result<Option<String>> {
    let is_missing = matches!(output.code(), Some(NO_SUCH_OBJECT | UNKNOWN_TO_DAEMON));
    (!is_missing).then(|| output.into_stdout()).transpose()
}

fn tags(xml: &str) -> impl Iterator<Item = BytesStart<'_>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let events = std::iter::from_fn(move || {
        reader
            .read_event()
            .ok()
            .filter(|event| *event != Event::Eof)
    });
    events.filter_map(|event| {
        if let Event::Empty(tag) | Event::Start(tag) = event {
            Some(tag)
        } else {
            None
        }
    })
}

fn attribute_of(tag: &BytesStart, name: &str) -> Option<String> {
    Some(
        tag.try_get_attribute(name)
            .ok()??
            .normalized_value(XmlVersion::Implicit1_0)
            .ok()?
            .into(),
    )
}

fn value_in(xml: &str) -> Result<String> {
    let value = tags(xml).find_map(|tag| attribute_of(&tag, "value"));
    value.ok_or_else(|| Error::attempt("the XML of attrd_updater holds no value"))
}

/// What the cluster knows of a node.
#[derive(Debug, PartialEq)]
pub(crate) struct NodeState {
    pub name: String,
    /// Whether it is a connected Pacemaker Remote node or guest. Corosync knows nothing of those.
    pub is_online_remote: bool,
    /// Whether it is a full node that should be up: it has neither left nor been fenced.
    pub is_expected: bool,
}

fn node_states(xml: &str) -> Vec<NodeState> {
    let state = |tag: BytesStart| {
        let is_set = |name: &str| {
            attribute_of(&tag, name).is_some_and(|value| !["0", "false"].contains(&&*value))
        };
        Some(NodeState {
            name: attribute_of(&tag, "uname")?,
            is_online_remote: is_set("remote_node") && is_set("in_ccm"),
            is_expected: attribute_of(&tag, "expected").is_some_and(|it| it == "member"),
        })
    };
    tags(xml)
        .filter(|tag| tag.name().as_ref() == "node_state")
        .filter_map(state)
        .collect()
}

impl Context {
    fn tool(&self, name: &str) -> Command {
        let on_path = || {
            std::env::var_os("PATH").is_some_and(|path| {
                std::env::split_paths(&path).any(|dir| dir.join(name).is_file())
            })
        };
        match self.variable("HA_SBIN_DIR") {
            Some(dir) => self.command(Path::new(dir).join(name)),
            None if on_path() => self.command(name),
            None => self.command(Path::new("/usr/sbin").join(name)),
        }
        // Otherwise the tools refuse arguments that are not ASCII, in any locale.
        .env("CHARSET", "UTF-8")
    }

    fn attribute_tool(&self, scope: Scope, name: &str) -> Command {
        match scope {
            Scope::Transient(node) => {
                self.tool("crm_attribute")
                    .args(["--node", node, "--lifetime", "reboot"])
            }
            Scope::Permanent(node) => {
                self.tool("crm_attribute")
                    .args(["--node", node, "--lifetime", "forever"])
            }
            Scope::Private(node) => self
                .tool("attrd_updater")
                .args(["--node", node, "--private"]),
            Scope::Cluster => self.tool("crm_attribute").args(["--type", "crm_config"]),
        }
        .args(["--name", name])
    }

    /// An attribute's value, if it has one.
    pub fn attribute(&self, scope: Scope, name: &str) -> Result<Option<String>> {
        if let Backend::Memory(memory, _) = self.backend() {
            return Ok(memory
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get(&scope.key(name))
                .cloned());
        }
        let is_private = matches!(scope, Scope::Private(_));
        let query = |form: Option<&str>| {
            self.attribute_tool(scope, name)
                .arg("--query")
                .args(form)
                .output()
        };
        let Some(text) = found(query((!is_private).then_some("--quiet"))?)? else {
            return Ok(None);
        };
        let line = text.strip_suffix('\n').unwrap_or(&text);
        let value = match line
            .split_once(" value=\"")
            .and_then(|(_, rest)| rest.strip_suffix('"'))
        {
            _ if !is_private => Some(line.into()),
            // From 2.1.8 a backslash may be the value's own, or begin an escape. Tools without XML escape nothing.
            Some(value) if value.contains('\\') => match query(Some("--output-as=xml"))? {
                refused if refused.code() == Some(USAGE) => Some(value.into()),
                output => found(output)?.map(|xml| value_in(&xml)).transpose()?,
            },
            value => value.map(String::from),
        };
        Ok(value.filter(|value: &String| !value.is_empty()))
    }

    /// Sets an attribute.
    ///
    /// Before 2.1.8, Pacemaker turns a tab in the value into spaces, and a line end into `\n`. Keep apostrophes out of
    /// all but private attributes: with one in the CIB, a node of a later release cannot join the cluster.
    pub fn set_attribute(&self, scope: Scope, name: &str, value: &str) -> Result {
        match self.backend() {
            Backend::Memory(memory, _) => drop(
                memory
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert(scope.key(name), value.into()),
            ),
            // As an argument of its own, -INFINITY would be taken for options.
            Backend::Tools => drop(
                self.attribute_tool(scope, name)
                    .arg(format!("--update={value}"))
                    .run()?,
            ),
        }
        Ok(())
    }

    /// Deletes an attribute, if it is set.
    pub fn delete_attribute(&self, scope: Scope, name: &str) -> Result {
        match self.backend() {
            Backend::Memory(memory, _) => drop(
                memory
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .remove(&scope.key(name)),
            ),
            Backend::Tools => drop(self.attribute_tool(scope, name).arg("--delete").run()?),
        }
        Ok(())
    }

    /// Has the attribute daemon write all transient attributes to the CIB again.
    pub(crate) fn rewrite_attributes(&self) -> Result {
        match self.backend() {
            Backend::Memory(..) => Ok(()),
            Backend::Tools => self.tool("attrd_updater").arg("--refresh").run().map(drop),
        }
    }

    pub(crate) fn score_name(&self) -> String {
        format!("master-{}", self.instance())
    }

    /// Sets the promotion score of any node. For this node's, implement [`Promotable::score`](crate::Promotable::score).
    pub fn set_score(&self, node: &str, score: Score) -> Result {
        if node == self.node() && score != Score::Unchanged {
            score::forget_published(self);
        }
        let Some(value) = score::text(score) else {
            return Ok(());
        };
        self.set_attribute(self.score_scope(node), &self.score_name(), &value)
    }

    /// Where Pacemaker reads a node's score. A bundle can have it read from the host of this container.
    pub(crate) fn score_scope<'a>(&'a self, node: &'a str) -> Scope<'a> {
        let is_on_host =
            node == self.node() && self.meta("container_attribute_target") == Some("host");
        let host = self.meta("physical_host").filter(|_| is_on_host);
        Scope::Transient(host.unwrap_or(node))
    }

    /// Sets a cluster property, and puts a new one into a set of its own. Tools take the usual set for Pacemaker's alone.
    pub(crate) fn set_own_property(&self, name: &str, value: &str) -> Result {
        if matches!(self.backend(), Backend::Memory(..))
            || self.attribute(Scope::Cluster, name)?.is_some()
        {
            return self.set_attribute(Scope::Cluster, name, value);
        }
        let tool = self
            .attribute_tool(Scope::Cluster, name)
            .args(["--set-name", name]);
        tool.arg(format!("--update={value}")).run().map(drop)
    }

    /// Whether a node that is lost gets fenced before its resources are recovered.
    pub(crate) fn has_fencing(&self) -> Result<bool> {
        let xml = self
            .tool("cibadmin")
            .args(["--query", "--scope", "crm_config"])
            .run()?;
        let turns_it_off = |pair: BytesStart| {
            let is_switch =
                attribute_of(&pair, "name").is_some_and(|name| FENCING_SWITCHES.contains(&&*name));
            is_switch
                && attribute_of(&pair, "value").is_some_and(|value| boolean(&value) == Some(false))
        };
        Ok(!tags(&xml).any(turns_it_off))
    }

    pub(crate) fn has_quorum(&self) -> Result<bool> {
        Ok(self.tool("crm_node").arg("--quorum").run()?.trim() == "1")
    }

    /// Every node of the cluster, as the status section has it.
    pub(crate) fn roll(&self) -> Result<Vec<NodeState>> {
        Ok(node_states(
            &self
                .tool("cibadmin")
                .args(["--query", "--scope", "status"])
                .run()?,
        ))
    }

    /// The nodes that this one can reach, itself included, sorted by name.
    pub fn members(&self) -> Result<Vec<String>> {
        let mut nodes = match self.backend() {
            Backend::Memory(_, online) => online.clone(),
            Backend::Tools => self
                .tool("crm_node")
                .arg("--partition")
                .run()?
                .split_whitespace()
                .map(String::from)
                .collect(),
        };
        nodes.sort();
        Ok(nodes)
    }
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
        let states = node_states(xml)
            .into_iter()
            .map(|node| (node.is_online_remote, node.is_expected));
        assert_eq!(
            Vec::from_iter(states),
            [(false, true), (true, false), (false, false)]
        );
    }
}
