//! Attributes and membership, through the options that Pacemaker 2.0, 2.1 and 3 have in common.

use std::env;
use std::path::{Path, PathBuf};

use crate::backend::ClusterBackend;
use crate::cluster_xml::{self, NodeState};
use crate::value::parse_boolean;
use crate::{Command, Context, Error, Output, Result};

const EXIT_USAGE: i32 = 64;
const EXIT_NO_SUCH_OBJECT: i32 = 105;
const EXIT_UNKNOWN_TO_DAEMON: i32 = 78;

/// Where an attribute is kept. The text is a node's name, such as [`Context::node`].
///
/// In a bundle with `container-attribute-target=host`, the transient and permanent attributes of a
/// container are kept with [its host](Context::host_of), where Pacemaker reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// With a node, until it leaves the cluster. A read just after a write may give the old value.
    Transient(&'a str),
    /// With a node, in the configuration.
    Permanent(&'a str),
    /// With a node, in the attribute daemon alone, so that a change does not make the cluster think
    /// again.
    Private(&'a str),
    /// With the whole cluster, in the configuration.
    Cluster,
}

impl Scope<'_> {
    /// The attribute's key in a test's cluster.
    pub(crate) fn memory_key(self, name: &str) -> String {
        format!("{self:?} {name}")
    }
}

impl Context {
    /// An attribute's value, if it has one.
    pub fn attribute(&self, scope: Scope, name: &str) -> Result<Option<String>> {
        self.at_target(scope, |scope| self.read_exactly_at(scope, name))
    }

    /// Sets an attribute.
    ///
    /// Before 2.1.8, Pacemaker turns a tab in the value into spaces, and a line end into `\n`. Keep
    /// apostrophes out of all but private attributes: with one in the CIB, a node of a later
    /// release cannot join the cluster.
    pub fn set_attribute(&self, scope: Scope, name: &str, value: &str) -> Result {
        self.at_target(scope, |scope| self.set_exactly_at(scope, name, value))
    }

    /// Deletes an attribute, if it is set.
    pub fn delete_attribute(&self, scope: Scope, name: &str) -> Result {
        self.at_target(scope, |scope| self.delete_exactly_at(scope, name))
    }

    /// Does the work with the scope in which Pacemaker would look for the attribute.
    fn at_target<T>(&self, scope: Scope, work: impl FnOnce(Scope) -> T) -> T {
        match scope {
            Scope::Transient(node) => work(Scope::Transient(&self.host_of(node))),
            Scope::Permanent(node) => work(Scope::Permanent(&self.host_of(node))),
            Scope::Private(_) | Scope::Cluster => work(scope),
        }
    }

    /// Like the next two, this takes a node of a bundle for itself, and not for its host.
    pub(crate) fn read_exactly_at(&self, scope: Scope, name: &str) -> Result<Option<String>> {
        if let ClusterBackend::Memory { attributes, .. } = self.cluster_backend() {
            return Ok(attributes.lock().get(&scope.memory_key(name)).cloned());
        }
        let query = self.attribute_tool(scope, name).arg("--query");
        let value = match scope {
            Scope::Private(_) => query_attribute_daemon(query)?,
            _ => read_answer(query.arg("--quiet").output()?)?,
        };
        Ok(value.filter(|value| !value.is_empty()))
    }

    pub(crate) fn set_exactly_at(&self, scope: Scope, name: &str, value: &str) -> Result {
        if let ClusterBackend::Memory { attributes, .. } = self.cluster_backend() {
            attributes
                .lock()
                .insert(scope.memory_key(name), value.into());
            return Ok(());
        }
        update(self.attribute_tool(scope, name), value)
    }

    pub(crate) fn delete_exactly_at(&self, scope: Scope, name: &str) -> Result {
        if let ClusterBackend::Memory { attributes, .. } = self.cluster_backend() {
            attributes.lock().remove(&scope.memory_key(name));
            return Ok(());
        }
        self.attribute_tool(scope, name).arg("--delete").run()?;
        Ok(())
    }

    /// The full nodes that this one can reach, sorted by name. A full node counts itself.
    pub fn members(&self) -> Result<Vec<String>> {
        let mut nodes = match self.cluster_backend() {
            ClusterBackend::Memory { members, .. } => members.clone(),
            ClusterBackend::Tools => {
                let names = self.tool("crm_node").arg("--partition").run()?;
                names.split_whitespace().map(String::from).collect()
            }
        };
        nodes.sort();
        Ok(nodes)
    }

    /// The [`members`](Self::members), and the Remote nodes, guests and containers of bundles that
    /// are connected, sorted by name.
    pub fn online_nodes(&self) -> Result<Vec<String>> {
        let mut nodes = self.members()?;
        for node in self.node_states()? {
            if node.is_online_remote {
                nodes.push(node.name);
            }
        }
        nodes.sort();
        Ok(nodes)
    }

    /// Every node of the cluster, online or not.
    pub fn all_nodes(&self) -> Result<Vec<String>> {
        let nodes = self.node_states()?;
        Ok(nodes.into_iter().map(|node| node.name).collect())
    }

    /// Has the attribute daemon write all transient attributes to the CIB again.
    pub(crate) fn rewrite_attributes(&self) -> Result {
        if !self.is_in_test() {
            self.tool("attrd_updater").arg("--refresh").run()?;
        }
        Ok(())
    }

    /// Sets a cluster property. A new one goes into a set of its own, since tools expect only
    /// Pacemaker's in the usual set.
    pub(crate) fn set_own_property(&self, name: &str, value: &str) -> Result {
        if self.is_in_test() || self.attribute(Scope::Cluster, name)?.is_some() {
            return self.set_attribute(Scope::Cluster, name, value);
        }
        let tool = self.attribute_tool(Scope::Cluster, name);
        update(tool.args(["--set-name", name]), value)
    }

    /// Whether a node that is lost gets fenced before its resources are recovered.
    pub fn has_fencing(&self) -> Result<bool> {
        if self.is_in_test() {
            let value = self.attribute(Scope::Cluster, "stonith-enabled")?;
            return Ok(value.as_deref().and_then(parse_boolean) != Some(false));
        }
        let properties = self.read_cib_section("crm_config")?;
        Ok(!cluster_xml::disables_fencing(&properties))
    }

    pub(crate) fn has_quorum(&self) -> Result<bool> {
        if self.is_in_test() {
            return Ok(true);
        }
        let answer = self.tool("crm_node").arg("--quorum").run()?;
        Ok(answer.trim() == "1")
    }

    /// Every node of the cluster, as the status section has it.
    pub(crate) fn node_states(&self) -> Result<Vec<NodeState>> {
        if let ClusterBackend::Memory { members, .. } = self.cluster_backend() {
            return Ok(members.iter().map(|name| NodeState::member(name)).collect());
        }
        let status = self.read_cib_section("status")?;
        Ok(cluster_xml::parse_node_states(&status))
    }

    /// Whether the cluster is a test's, in memory.
    pub(crate) fn is_in_test(&self) -> bool {
        matches!(self.cluster_backend(), ClusterBackend::Memory { .. })
    }

    fn read_cib_section(&self, section: &str) -> Result<String> {
        self.tool("cibadmin")
            .args(["--query", "--scope", section])
            .run()
    }

    /// One of Pacemaker's command-line tools.
    fn tool(&self, name: &str) -> Command {
        let program = match self.variable("HA_SBIN_DIR") {
            Some(dir) => Path::new(dir).join(name),
            None if is_on_path(name) => PathBuf::from(name),
            None => Path::new("/usr/sbin").join(name),
        };
        // Otherwise the tools refuse arguments that are not ASCII, in any locale.
        self.command(program).env("CHARSET", "UTF-8")
    }

    fn attribute_tool(&self, scope: Scope, name: &str) -> Command {
        let crm_attribute = || self.tool("crm_attribute");
        let tool = match scope {
            Scope::Transient(node) => {
                crm_attribute().args(["--node", node, "--lifetime", "reboot"])
            }
            Scope::Permanent(node) => {
                crm_attribute().args(["--node", node, "--lifetime", "forever"])
            }
            Scope::Private(node) => self
                .tool("attrd_updater")
                .args(["--node", node, "--private"]),
            Scope::Cluster => crm_attribute().args(["--type", "crm_config"]),
        };
        tool.args(["--name", name])
    }
}

fn is_on_path(program: &str) -> bool {
    let Some(path) = env::var_os("PATH") else {
        return false;
    };
    env::split_paths(&path).any(|dir| dir.join(program).is_file())
}

fn update(tool: Command, value: &str) -> Result {
    // As an argument of its own, -INFINITY would be taken for options.
    tool.arg(format!("--update={value}")).run()?;
    Ok(())
}

/// What a query printed, without its line end. `None` if there is no such attribute.
fn read_answer(output: Output) -> Result<Option<String>> {
    if matches!(
        output.code(),
        Some(EXIT_NO_SUCH_OBJECT | EXIT_UNKNOWN_TO_DAEMON)
    ) {
        return Ok(None);
    }
    let text = output.into_stdout()?;
    Ok(Some(text.strip_suffix('\n').unwrap_or(&text).into()))
}

/// Runs a query of attrd_updater, which prints `name="NAME" host="NODE" value="VALUE"`.
fn query_attribute_daemon(query: Command) -> Result<Option<String>> {
    let line = read_answer(query.clone().output()?)?;
    let Some(value) = line.as_deref().and_then(quoted_value) else {
        return Ok(None);
    };
    if !value.contains('\\') {
        return Ok(Some(value.into()));
    }
    // From 2.1.8 a backslash may be the value's own, or begin an escape. Tools without XML escape
    // nothing.
    let output = query.arg("--output-as=xml").output()?;
    if output.code() == Some(EXIT_USAGE) {
        return Ok(Some(value.into()));
    }
    let Some(xml) = read_answer(output)? else {
        return Ok(None);
    };
    match cluster_xml::find_value(&xml) {
        Some(value) => Ok(Some(value)),
        None => Err(Error::attempt("the XML of attrd_updater holds no value")),
    }
}

fn quoted_value(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once(" value=\"")?;
    rest.strip_suffix('"')
}
