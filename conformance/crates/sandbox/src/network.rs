//! The links, addresses, routes and firewall rules of a sandbox, as the system's own tools print them.

use std::os::fd::OwnedFd;

use anyhow::Result;
use ocfkit_source::text::quote;
use rustix::io::Errno;
use rustix::net::netlink::{self, SocketAddrNetlink};
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType};

use crate::holdings::{HostObject, ObjectKind};

type Parser = fn(&str) -> Vec<HostObject>;

const ROUTING: &[(&str, Parser)] = &[
    ("ip -o link", |text| text.lines().filter_map(link).collect()),
    ("ip -o address", |text| {
        text.lines().filter_map(address).collect()
    }),
    ("ip -o route show table all", |text| {
        text.lines().filter_map(route).collect()
    }),
    ("ip -o rule", |text| {
        text.lines().filter_map(policy).collect()
    }),
];
const FIREWALL: &[(&str, Parser)] = &[
    ("iptables-save", |text| iptables("iptables", text)),
    ("ip6tables-save", |text| iptables("ip6tables", text)),
    ("nft --handle --stateless list ruleset", nftables),
];
/// Netlink's groups for links, and for the addresses, routes and rules of both families.
const ROUTING_GROUPS: u32 = libc::RTMGRP_LINK as u32 | 0x5d0 | 1 << (libc::RTNLGRP_IPV6_RULE - 1);
const FIREWALL_GROUPS: u32 = 1 << (libc::NFNLGRP_NFTABLES - 1);

/// One part of the network, which is read again only when the kernel has announced a change.
struct Part {
    readers: &'static [(&'static str, Parser)],
    announcements: Option<OwnedFd>,
    known: Vec<HostObject>,
}

impl Part {
    fn new(readers: &'static [(&str, Parser)], protocol: Option<Protocol>, groups: u32) -> Self {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket =
            rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, protocol).ok();
        let announcements =
            socket.filter(|it| rustix::net::bind(it, &SocketAddrNetlink::new(0, groups)).is_ok());
        Self {
            readers,
            announcements,
            known: Vec::new(),
        }
    }

    fn has_changed(&self) -> bool {
        let Some(socket) = &self.announcements else {
            return false;
        };
        // An overflow is reported as an error, and is news too.
        let news = || {
            matches!(
                rustix::io::read(socket, &mut [0; 1]),
                Ok(_) | Err(Errno::NOBUFS)
            )
            .then_some(())
        };
        std::iter::from_fn(news).take(10_000).count() > 0
    }
}

/// It must be made while the network is still empty.
pub struct Network {
    routing: Part,
    firewall: Part,
}

impl Network {
    pub fn new() -> Self {
        let firewall = Part::new(FIREWALL, Some(netlink::NETFILTER), FIREWALL_GROUPS);
        Self {
            routing: Part::new(ROUTING, None, ROUTING_GROUPS),
            firewall,
        }
    }

    /// `run` gives what a command line prints.
    pub fn read(&mut self, mut run: impl FnMut(&str) -> Result<String>) -> Result<Vec<HostObject>> {
        // The old iptables announces nothing, but has no table until it is first used.
        let has_tables = |name: &str| {
            std::fs::read(format!("/proc/net/{name}")).is_ok_and(|text| !text.is_empty())
        };
        let is_unannounced = has_tables("ip_tables_names") || has_tables("ip6_tables_names");
        for (part, always) in [
            (&mut self.routing, false),
            (&mut self.firewall, is_unannounced),
        ] {
            if part.has_changed() || always {
                part.known.clear();
                for (command, parse) in part.readers {
                    part.known.extend(parse(&run(command)?));
                }
            }
        }
        // nft also shows the tables of iptables, whose own tool has listed them in the words that made them.
        let (of_nft, of_iptables): (Vec<_>, Vec<_>) = self
            .firewall
            .known
            .iter()
            .partition(|it| it.removal.starts_with("nft "));
        let of_nft = of_nft
            .into_iter()
            .filter(|rule| of_iptables.iter().all(|it| it.detail != rule.detail));
        Ok(self
            .routing
            .known
            .iter()
            .chain(of_nft)
            .chain(of_iptables.iter().copied())
            .cloned()
            .collect())
    }
}

fn link(line: &str) -> Option<HostObject> {
    let [_, name, flags, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let name = name
        .strip_suffix(':')?
        .split('@')
        .next()
        .filter(|name| *name != "lo")?;
    let state = if flags.contains("LOWER_UP") {
        HostObject::UP
    } else {
        "down"
    };
    Some(HostObject {
        removal: format!("ip link del dev {}", quote(name)),
        ..HostObject::new(ObjectKind::Link, name, state)
    })
}

fn address(line: &str) -> Option<HostObject> {
    let [_, link, _, address, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    // These come and go with their link.
    let is_automatic =
        ["127.0.0.1/8", "::1/128"].contains(&address) || address.starts_with("fe80::");
    let removal = format!("ip address del {address} dev {}", quote(link));
    (!is_automatic).then(|| HostObject {
        removal,
        ..HostObject::new(ObjectKind::Address, format!("{address} on {link}"), "")
    })
}

fn route(line: &str) -> Option<HostObject> {
    let line = line.split(" expires ").next()?;
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| !["linkdown", "dead", "\\"].contains(word))
        .collect();
    if line.contains(" proto kernel") {
        return None;
    }
    // A type, such as blackhole, may come before the destination.
    let is_destination = |word: &&str| *word == "default" || word.contains(['.', ':']);
    let (destination, way) = words.split_at(words.iter().position(is_destination)? + 1);
    let mut name = destination.to_vec();
    let mut detail = Vec::new();
    let mut way = way.iter();
    while let Some(&word) = way.next() {
        if ["table", "metric"].contains(&word) {
            name.extend([word, way.next()?])
        } else {
            detail.push(word)
        }
    }
    let family = if line.contains(" pref ") { "-6" } else { "-4" };
    let removal = format!(
        "ip {family} route del {}",
        words
            .iter()
            .map(|it| quote(it))
            .collect::<Vec<_>>()
            .join(" ")
    );
    Some(HostObject {
        removal,
        ..HostObject::new(ObjectKind::Route, name.join(" "), detail.join(" "))
    })
}

fn policy(line: &str) -> Option<HostObject> {
    let (priority, rule) = line
        .split_once(":\t")
        .filter(|(it, _)| !["0", "32766", "32767"].contains(it))?;
    let removal = format!("ip rule del priority {priority}");
    Some(HostObject {
        removal,
        ..HostObject::new(ObjectKind::Route, format!("policy {priority}"), rule.trim())
    })
}

fn iptables(tool: &str, text: &str) -> Vec<HostObject> {
    let family = tool.trim_end_matches("tables");
    let mut table = "";
    let mut found = Vec::new();
    for line in text.lines() {
        table = line.strip_prefix('*').unwrap_or(table);
        if let Some((rule, words)) = line
            .strip_prefix("-A ")
            .and_then(|rule| Some((rule, shlex::split(rule)?)))
        {
            let removal = format!(
                "{tool} -t {table} -D {}",
                ocfkit_source::text::quote_all(&words)
            );
            found.push(HostObject {
                removal,
                ..HostObject::new(
                    ObjectKind::FirewallRule,
                    format!("`{rule}`"),
                    format!("{family} {table}"),
                )
            });
        }
    }
    found
}

fn nftables(text: &str) -> Vec<HostObject> {
    let mut table = "";
    let mut chain = "";
    let mut found = Vec::new();
    for (line, handle) in text
        .lines()
        .filter_map(|line| line.rsplit_once(" # handle "))
    {
        match line
            .trim()
            .strip_suffix(" {")
            .and_then(|opening| opening.split_once(' '))
        {
            Some(("table", name)) => table = name,
            Some((_, name)) => chain = name,
            None => {
                let removal = format!("nft delete rule {table} {} handle {handle}", quote(chain));
                let name = format!("`{}` in {table} {chain}", line.trim());
                found.push(HostObject {
                    removal,
                    ..HostObject::new(ObjectKind::FirewallRule, name, table)
                });
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_is_named_by_what_the_kernel_tells_routes_apart_by() {
        let found =
            route("default via 192.0.2.254 dev v0 table 7 src 192.0.2.1 metric 50 linkdown ")
                .unwrap();
        assert_eq!(
            [found.name, found.detail],
            [
                "default table 7 metric 50",
                "via 192.0.2.254 dev v0 src 192.0.2.1"
            ]
        );
        assert_eq!(
            route("blackhole 198.51.100.0/24 ").unwrap().removal,
            "ip -4 route del blackhole 198.51.100.0/24"
        );
        assert!(route("192.0.2.0/24 dev v0 proto kernel scope link src 192.0.2.1").is_none());
    }
}
