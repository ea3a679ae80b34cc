//! The network of a sandbox, which is read again only when the kernel has announced a change.

use std::os::fd::OwnedFd;

use anyhow::Result;
use rustix::io::Errno;
use rustix::net::netlink::{self, SocketAddrNetlink};
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType};

use super::{firewall, routing};
use crate::host_object::HostObject;

/// Netlink's groups for links, and for the addresses, routes and rules of both families.
const ROUTING_GROUPS: u32 = libc::RTMGRP_LINK as u32 | 0x5d0 | 1 << (libc::RTNLGRP_IPV6_RULE - 1);
const FIREWALL_GROUPS: u32 = 1 << (libc::NFNLGRP_NFTABLES - 1);
const MAX_ANNOUNCEMENTS_AT_ONCE: usize = 10_000;

/// The links, addresses, routes and firewall rules as they were last read.
pub struct NetworkCache {
    routing_changes: Subscription,
    firewall_changes: Subscription,
    routing: Vec<HostObject>,
    firewall: Vec<HostObject>,
}

impl NetworkCache {
    /// It must be made while the network is still empty.
    pub fn new() -> Self {
        Self {
            firewall_changes: Subscription::new(Some(netlink::NETFILTER), FIREWALL_GROUPS),
            routing_changes: Subscription::new(None, ROUTING_GROUPS),
            routing: Vec::new(),
            firewall: Vec::new(),
        }
    }

    /// `output_of` runs a command line and returns what it prints.
    pub fn list(
        &mut self,
        mut output_of: impl FnMut(&str) -> Result<String>,
    ) -> Result<Vec<HostObject>> {
        let uses_legacy_iptables = firewall::uses_legacy_iptables();
        if self.routing_changes.drain() {
            self.routing = routing::list(&mut output_of)?;
        }
        // The legacy iptables announces nothing.
        if self.firewall_changes.drain() || uses_legacy_iptables {
            self.firewall = firewall::list(&mut output_of)?;
        }
        Ok(self.routing.iter().chain(&self.firewall).cloned().collect())
    }
}

/// A netlink socket on which the kernel announces changes, if it could be opened.
struct Subscription(Option<OwnedFd>);

impl Subscription {
    fn new(protocol: Option<Protocol>, groups: u32) -> Self {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket =
            rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, protocol).ok();
        let address = SocketAddrNetlink::new(0, groups);
        Self(socket.filter(|socket| rustix::net::bind(socket, &address).is_ok()))
    }

    /// Discards the announcements that are waiting, and returns whether there were any.
    fn drain(&self) -> bool {
        let Some(socket) = &self.0 else {
            return false;
        };
        let mut has_changed = false;
        for _ in 0..MAX_ANNOUNCEMENTS_AT_ONCE {
            match rustix::io::read(socket, &mut [0; 1]) {
                // An overflow is reported as an error, and means a change too.
                Ok(_) | Err(Errno::NOBUFS) => has_changed = true,
                Err(_) => break,
            }
        }
        has_changed
    }
}
