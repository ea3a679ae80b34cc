//! The network of a sandbox, which is read again only when the kernel has announced a change.

use std::os::fd::OwnedFd;

use anyhow::Result;
use rustix::io::Errno;
use rustix::net::netlink::{self, SocketAddrNetlink};
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType};

use super::{firewall, routing};
use crate::host_object::HostObject;

/// Netlink's groups, each for both families.
const ADDRESS_GROUPS: u32 =
    (libc::RTMGRP_LINK | libc::RTMGRP_IPV4_IFADDR | libc::RTMGRP_IPV6_IFADDR) as u32;
/// A route may go with its link or its address, unannounced.
const ROUTE_GROUPS: u32 =
    ADDRESS_GROUPS | (libc::RTMGRP_IPV4_ROUTE | libc::RTMGRP_IPV6_ROUTE) as u32;
const POLICY_GROUPS: u32 = libc::RTMGRP_IPV4_RULE as u32 | 1 << (libc::RTNLGRP_IPV6_RULE - 1);
const FIREWALL_GROUPS: u32 = 1 << (libc::NFNLGRP_NFTABLES - 1);
const MAX_ANNOUNCEMENTS_AT_ONCE: usize = 10_000;

/// The links, addresses, routes and firewall rules as they were last read.
pub struct NetworkCache {
    addresses: Table,
    routes: Table,
    policies: Table,
    firewall: Table,
}

struct Table {
    changes: Subscription,
    objects: Vec<HostObject>,
}

impl Table {
    fn new(protocol: Option<Protocol>, groups: u32) -> Self {
        Self {
            changes: Subscription::new(protocol, groups),
            objects: Vec::new(),
        }
    }
}

impl NetworkCache {
    /// It must be made while the network is still empty.
    pub fn new() -> Self {
        Self {
            addresses: Table::new(None, ADDRESS_GROUPS),
            routes: Table::new(None, ROUTE_GROUPS),
            policies: Table::new(None, POLICY_GROUPS),
            firewall: Table::new(Some(netlink::NETFILTER), FIREWALL_GROUPS),
        }
    }

    /// `output_of` runs a command line and returns what it prints.
    pub fn list(
        &mut self,
        mut output_of: impl FnMut(&str) -> Result<String>,
    ) -> Result<Vec<HostObject>> {
        if self.addresses.changes.drain() {
            self.addresses.objects = routing::list_links_and_addresses(&mut output_of)?;
        }
        if self.routes.changes.drain() {
            self.routes.objects = routing::list_routes(&mut output_of)?;
        }
        if self.policies.changes.drain() {
            self.policies.objects = routing::list_policies(&mut output_of)?;
        }
        // The legacy iptables announces nothing.
        if self.firewall.changes.drain() || firewall::uses_legacy_iptables() {
            self.firewall.objects = firewall::list(&mut output_of)?;
        }
        let tables = [
            &self.addresses,
            &self.routes,
            &self.policies,
            &self.firewall,
        ];
        Ok(tables
            .iter()
            .flat_map(|table| table.objects.clone())
            .collect())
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
