//! What exists on a host besides processes: mounts, addresses, sockets, files and the like.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use ocfkit_source::text::quote;
use serde::{Deserialize, Serialize};

/// The order matters: an object may depend on those of earlier kinds, so they are removed in
/// reverse.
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

    /// Its name in a finding's id.
    pub fn id_word(self) -> &'static str {
        self.noun().split(' ').next().unwrap_or_default()
    }

    /// Whether the kernel keeps it after every process has ended.
    pub fn is_kernel_state(self) -> bool {
        self < Self::Socket
    }

    /// Its name in a message.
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

/// One mount, address, socket, file or the like.
///
/// `name` and `detail` are for showing and comparing. The methods give the parts that they are made
/// of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostObject {
    pub kind: ObjectKind,
    /// Tells it from the others of its kind. For a mount or a file, it is the path.
    pub name: String,
    /// What can change about it: a route's next hop, a mount's source, a file's owner and mode.
    pub detail: String,
    /// The shell command that removes it, or nothing if none does.
    pub removal_command: String,
    structure: Option<Structure>,
}

pub type HostObjects = BTreeSet<HostObject>;

/// The parts of those objects that are more than a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Structure {
    Link { is_up: bool },
    Address(Address),
    Route(Route),
    RoutingPolicy { words: Vec<String> },
    IptablesRule(IptablesRule),
    TcpListener { port: u16 },
}

impl HostObject {
    /// The detail of a link that can carry traffic.
    pub(crate) const UP: &str = "up";

    pub fn new(kind: ObjectKind, name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            detail: detail.into(),
            removal_command: String::new(),
            structure: None,
        }
    }

    pub(crate) fn with_removal(mut self, command: impl Into<String>) -> Self {
        self.removal_command = command.into();
        self
    }

    pub(crate) fn with_structure(mut self, structure: Structure) -> Self {
        self.structure = Some(structure);
        self
    }

    /// Whether the two are the same object, though its detail may have changed.
    pub fn is_same_object(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }

    pub fn as_address(&self) -> Option<&Address> {
        match &self.structure {
            Some(Structure::Address(address)) => Some(address),
            _ => None,
        }
    }

    /// `None` for a routing policy, though that is of the kind `Route` too.
    pub fn as_route(&self) -> Option<&Route> {
        match &self.structure {
            Some(Structure::Route(route)) => Some(route),
            _ => None,
        }
    }

    /// The table that it leads to, if this is such a routing policy.
    pub fn policy_table(&self) -> Option<&str> {
        let Some(Structure::RoutingPolicy { words }) = &self.structure else {
            return None;
        };
        let keyword = words.iter().position(|word| word == "lookup")?;
        words.get(keyword + 1).map(String::as_str)
    }

    /// `None` for a firewall rule that only `nft` lists.
    pub fn as_iptables_rule(&self) -> Option<&IptablesRule> {
        match &self.structure {
            Some(Structure::IptablesRule(rule)) => Some(rule),
            _ => None,
        }
    }

    /// The port, if this is a listening TCP socket.
    pub fn tcp_port(&self) -> Option<u16> {
        match self.structure {
            Some(Structure::TcpListener { port }) => Some(port),
            _ => None,
        }
    }

    /// Whether this is a link that can carry traffic.
    pub fn is_link_up(&self) -> bool {
        self.structure == Some(Structure::Link { is_up: true })
    }

    /// Whether this is a link that cannot carry traffic.
    pub fn is_link_down(&self) -> bool {
        self.structure == Some(Structure::Link { is_up: false })
    }

    /// Whether this is an address on that link, or a route or routing policy that names it.
    pub fn uses_link(&self, link: &str) -> bool {
        match &self.structure {
            Some(Structure::Address(address)) => address.link == link,
            Some(Structure::Route(Route { words, .. }) | Structure::RoutingPolicy { words }) => {
                words.iter().any(|word| word == link)
            }
            _ => false,
        }
    }
}

impl fmt::Display for HostObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} {}", self.kind.noun(), self.name)?;
        if self.kind == ObjectKind::Route && !self.detail.is_empty() {
            write!(f, " {}", self.detail)?;
        }
        Ok(())
    }
}

/// An IP address on a link.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub ip: IpAddr,
    /// As `ip` takes it, such as `192.0.2.1/24`. A point-to-point address has no prefix length.
    pub cidr: String,
    pub link: String,
}

/// An entry of a routing table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Route {
    pub is_ipv6: bool,
    /// `default`, an address, or a network with its prefix length.
    pub destination: String,
    /// The whole route as `ip route` takes it, with the destination.
    pub(crate) words: Vec<String>,
}

impl Route {
    /// The attributes that, with its type and destination, tell a route from others. Each has one
    /// value.
    pub(crate) const IDENTIFYING: [&str; 2] = ["table", "metric"];

    /// Whether it leads to a network, and is neither a default route nor one to a single address.
    pub fn is_to_network(&self) -> bool {
        self.destination.contains('/')
    }

    /// Whether it is an ordinary default route of the main table, with no metric.
    pub fn is_plain_default(&self) -> bool {
        let is_identifying = |word: &String| Self::IDENTIFYING.contains(&word.as_str());
        self.words.first().is_some_and(|word| word == "default")
            && !self.words.iter().any(is_identifying)
    }

    /// The shell command that adds a similar route to another destination.
    /// It leaves out the preferred source address and all that follows that.
    pub fn command_to_add_for(&self, destination: &str) -> String {
        let mut words: Vec<&str> = self.words.iter().map(String::as_str).collect();
        if let Some(own) = words.iter_mut().find(|word| **word == self.destination) {
            *own = destination;
        }
        self.command("add", words.into_iter().take_while(|word| *word != "src"))
    }

    pub(crate) fn command_to_delete(&self) -> String {
        self.command("del", self.words.iter().map(String::as_str))
    }

    fn command<'a>(&self, verb: &str, words: impl Iterator<Item = &'a str>) -> String {
        let family = if self.is_ipv6 { "-6" } else { "-4" };
        let quoted: Vec<_> = words.map(quote).collect();
        format!("ip {family} route {verb} {}", quoted.join(" "))
    }
}

/// Where a rule of `iptables` or `ip6tables` is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IptablesRule {
    /// `iptables` or `ip6tables`.
    pub tool: String,
    pub table: String,
    pub chain: String,
}

impl IptablesRule {
    /// The shell command that appends another rule, such as `-j ACCEPT`, to the same chain.
    pub fn command_to_append(&self, rule: &str) -> String {
        let Self { tool, table, chain } = self;
        format!("{tool} -t {table} -A {} {rule}", quote(chain))
    }
}
