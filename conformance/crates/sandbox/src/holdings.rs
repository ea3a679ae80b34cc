//! What a host holds besides processes, as plain data.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Each may rest on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ObjectKind {
    /// A block device on top of others.
    Device,
    Mount,
    Link,
    Address,
    Route,
    FirewallRule,
    /// Threads of the kernel that serve a port.
    KernelServer,
    /// A directory or a block device that the kernel offers to other hosts.
    Export,
    Socket,
    File,
    /// A node attribute, which the cluster holds for the host.
    Attribute,
}

impl ObjectKind {
    pub const ALL: [Self; 11] = [
        Self::Device,
        Self::Mount,
        Self::Link,
        Self::Address,
        Self::Route,
        Self::FirewallRule,
        Self::KernelServer,
        Self::Export,
        Self::Socket,
        Self::File,
        Self::Attribute,
    ];

    /// What stands for it in an id.
    pub fn word(self) -> &'static str {
        self.noun().split(' ').next().unwrap_or_default()
    }

    /// Whether the kernel keeps it after every process has ended.
    pub fn is_kernel_state(self) -> bool {
        self < Self::Socket
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Mount => "mount",
            Self::Link => "link",
            Self::Address => "address",
            Self::Route => "route",
            Self::FirewallRule => "firewall rule",
            Self::KernelServer => "kernel server",
            Self::Export => "export",
            Self::Socket => "socket",
            Self::File => "file",
            Self::Attribute => "attribute",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostObject {
    pub sort: ObjectKind,
    /// Tells it from the others of its sort.
    pub name: String,
    /// What can change about it: a route's way, a mount's source, a file's owner and mode.
    pub detail: String,
    /// The shell command that takes it away, if one does.
    pub removal: String,
}

pub type HostObjects = BTreeSet<HostObject>;

impl HostObject {
    /// The detail of a link that can carry traffic.
    pub const UP: &str = "up";

    pub fn new(sort: ObjectKind, name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            sort,
            name: name.into(),
            detail: detail.into(),
            removal: String::new(),
        }
    }

    /// Whether the two are one thing, which may have changed.
    pub fn is(&self, other: &Self) -> bool {
        (self.sort, &self.name) == (other.sort, &other.name)
    }

    /// An address with its prefix length, and its link.
    pub fn address(&self) -> Option<(&str, &str)> {
        self.name
            .split_once(" on ")
            .filter(|_| self.sort == ObjectKind::Address)
    }
}

impl std::fmt::Display for HostObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} {}", self.sort.noun(), self.name)?;
        if self.sort == ObjectKind::Route && !self.detail.is_empty() {
            write!(f, " {}", self.detail)
        } else {
            Ok(())
        }
    }
}
