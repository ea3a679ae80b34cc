//! What a host holds besides processes, as plain data.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sort {
    Mount,
    Link,
    Address,
    Route,
    FirewallRule,
    Socket,
    File,
    /// A node attribute, which the cluster holds for the host.
    Attribute,
}

impl Sort {
    /// Whether the kernel keeps it after every process has ended.
    pub fn is_kernel_state(self) -> bool {
        self < Self::Socket
    }

    pub fn noun(self) -> &'static str {
        ["mount", "link", "address", "route", "firewall rule", "socket", "file", "attribute"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holding {
    pub sort: Sort,
    /// Tells it from the others of its sort.
    pub name: String,
    /// What can change about it: a route's way, a mount's source, a file's owner and mode.
    pub detail: String,
    /// The shell command that takes it away, if one does.
    pub removal: String,
}

pub type Holdings = BTreeSet<Holding>;

impl Holding {
    /// The detail of a link that can carry traffic.
    pub const UP: &str = "up";

    pub fn new(sort: Sort, name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { sort, name: name.into(), detail: detail.into(), removal: String::new() }
    }

    /// Whether the two are one thing, which may have changed.
    pub fn is(&self, other: &Self) -> bool {
        (self.sort, &self.name) == (other.sort, &other.name)
    }

    /// An address with its prefix length, and its link.
    pub fn address(&self) -> Option<(&str, &str)> {
        self.name.split_once(" on ").filter(|_| self.sort == Sort::Address)
    }
}

impl std::fmt::Display for Holding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} {}", self.sort.noun(), self.name)?;
        if self.sort == Sort::Route && !self.detail.is_empty() { write!(f, " {}", self.detail) } else { Ok(()) }
    }
}
