//! The hosts of the containers in a bundle.
//!
//! Each container is a node of its own. With `container-attribute-target=host`, Pacemaker reads
//! such a node's scores and attributes from the host that it runs on.

use std::fs;
use std::path::PathBuf;

use crate::{Context, Explain, Result, files};

/// What Pacemaker lists as the host of a container that does not run.
const NO_HOST: &str = "NA";

/// It has a line `NODE HOST` for each node.
fn hosts_file(cx: &Context) -> PathBuf {
    cx.sdk_file("hosts")
}

fn targets_hosts(cx: &Context) -> bool {
    cx.meta("container_attribute_target")
        .is_some_and(|target| target.eq_ignore_ascii_case("host"))
}

/// The hosts in this action's notify lists, as the file has them.
fn listed_hosts(cx: &Context) -> Option<String> {
    let nodes = cx.meta("notify_all_uname")?.split_whitespace();
    let hosts = cx.meta("notify_all_hosts")?.split_whitespace();
    let lines = nodes
        .zip(hosts)
        .map(|(node, host)| format!("{node} {host}\n"));
    Some(lines.collect())
}

/// Monitors get no notify lists, so any action that has them notes them.
pub fn remember_hosts(cx: &Context) -> Result {
    let Some(hosts) = listed_hosts(cx) else {
        return Ok(());
    };
    let path = hosts_file(cx);
    files::replace(&path, &hosts, 0o644).explain(format_args!("cannot write {}", path.display()))
}

impl Context {
    /// The host that a node of a bundle runs on, if the bundle has
    /// `container-attribute-target=host`. In every other case it is the node itself.
    ///
    /// The hosts of other nodes are known only with `notify=true`.
    pub fn host_of(&self, node: &str) -> String {
        if !targets_hosts(self) {
            return node.into();
        }
        if node == self.node()
            && let Some(host) = self.meta("physical_host")
        {
            return host.into();
        }
        let hosts = listed_hosts(self)
            .or_else(|| fs::read_to_string(hosts_file(self)).ok())
            .unwrap_or_default();
        let found = hosts
            .lines()
            .filter_map(|line| line.split_once(' '))
            .find(|&(name, host)| name == node && host != NO_HOST);
        found.map_or(node, |(_, host)| host).into()
    }
}
