//! Attributes and membership, through the options that Pacemaker 2.0, 2.1 and 3 have in common.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Command, Context, Result, Score, score};

const NO_SUCH_OBJECT: i32 = 105;
const UNKNOWN_TO_DAEMON: i32 = 78;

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

impl Context {
    fn tool(&self, name: &str) -> Command {
        let on_path = || {
            std::env::var_os("PATH")
                .is_some_and(|path| std::env::split_paths(&path).any(|dir| dir.join(name).is_file()))
        };
        match self.variable("HA_SBIN_DIR") {
            Some(dir) => self.command(Path::new(dir).join(name)),
            None if on_path() => self.command(name),
            None => self.command(Path::new("/usr/sbin").join(name)),
        }
        // In the C locale the tools refuse arguments that are not ASCII.
        .env("LC_ALL", "C.UTF-8")
    }

    fn attribute_tool(&self, scope: Scope, name: &str) -> Command {
        match scope {
            Scope::Transient(node) => self.tool("crm_attribute").args(["--node", node, "--lifetime", "reboot"]),
            Scope::Permanent(node) => self.tool("crm_attribute").args(["--node", node, "--lifetime", "forever"]),
            Scope::Private(node) => self.tool("attrd_updater").args(["--node", node, "--private"]),
            Scope::Cluster => self.tool("crm_attribute").args(["--type", "crm_config"]),
        }
        .args(["--name", name])
    }

    /// An attribute's value, if it has one.
    pub fn attribute(&self, scope: Scope, name: &str) -> Result<Option<String>> {
        if let Backend::Memory(memory, _) = self.backend() {
            return Ok(memory.lock().unwrap_or_else(PoisonError::into_inner).get(&scope.key(name)).cloned());
        }
        let is_private = matches!(scope, Scope::Private(_));
        let output =
            self.attribute_tool(scope, name).arg("--query").args((!is_private).then_some("--quiet")).output()?;
        if matches!(output.code(), Some(NO_SUCH_OBJECT | UNKNOWN_TO_DAEMON)) {
            return Ok(None);
        }
        let text = output.into_stdout()?;
        let line = text.trim_end_matches('\n');
        let value = if is_private {
            line.split_once(" value=\"").and_then(|(_, rest)| rest.strip_suffix('"'))
        } else {
            Some(line)
        };
        Ok(value.filter(|value| !value.is_empty()).map(String::from))
    }

    /// Sets an attribute.
    pub fn set_attribute(&self, scope: Scope, name: &str, value: &str) -> Result {
        match self.backend() {
            Backend::Memory(memory, _) => {
                drop(memory.lock().unwrap_or_else(PoisonError::into_inner).insert(scope.key(name), value.into()))
            }
            // As an argument of its own, -INFINITY would be taken for options.
            Backend::Tools => drop(self.attribute_tool(scope, name).arg(format!("--update={value}")).run()?),
        }
        Ok(())
    }

    /// Deletes an attribute, if it is set.
    pub fn delete_attribute(&self, scope: Scope, name: &str) -> Result {
        match self.backend() {
            Backend::Memory(memory, _) => {
                drop(memory.lock().unwrap_or_else(PoisonError::into_inner).remove(&scope.key(name)))
            }
            Backend::Tools => drop(self.attribute_tool(scope, name).arg("--delete").run()?),
        }
        Ok(())
    }

    pub(crate) fn score_name(&self) -> String {
        format!("master-{}", self.instance())
    }

    /// Sets the promotion score of any node. For this node's, implement [`Promotable::score`](crate::Promotable::score).
    pub fn set_score(&self, node: &str, score: Score) -> Result {
        if node == self.node() && score != Score::Unchanged {
            score::forget_published(self);
        }
        score::text(score)
            .map_or(Ok(()), |value| self.set_attribute(Scope::Transient(node), &self.score_name(), &value))
    }

    /// The nodes that this one can reach, itself included, sorted by name.
    pub fn members(&self) -> Result<Vec<String>> {
        let mut nodes = match self.backend() {
            Backend::Memory(_, online) => online.clone(),
            Backend::Tools => {
                self.tool("crm_node").arg("--partition").run()?.split_whitespace().map(String::from).collect()
            }
        };
        nodes.sort();
        Ok(nodes)
    }
}
