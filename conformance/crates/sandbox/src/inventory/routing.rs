//! Links, addresses, routes and routing policies, as `ip` lists them.
//!
//! Routes and policies are read as text, not as JSON: reports show them in the words of `ip`,
//! and the same words remove them.

use anyhow::{Context, Result};
use ocfkit_source::text::quote;
use serde::Deserialize;

use crate::host_object::{Address, HostObject, ObjectKind, Route, Structure};

/// The priorities of the policies that every host has.
const BUILT_IN_POLICIES: [&str; 3] = ["0", "32766", "32767"];
/// Words in a route's line that `ip route del` would not take.
const STATUS_WORDS: [&str; 3] = ["linkdown", "dead", "\\"];

/// An entry of `ip -json address`.
#[derive(Deserialize)]
struct LinkEntry {
    #[serde(rename = "ifname")]
    name: String,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default, rename = "addr_info")]
    addresses: Vec<AddressEntry>,
}

#[derive(Deserialize)]
struct AddressEntry {
    local: Option<String>,
    /// The other end of a point-to-point link. The prefix length then belongs to that.
    #[serde(rename = "address")]
    peer: Option<String>,
    #[serde(rename = "prefixlen")]
    prefix_length: Option<u8>,
}

/// Runs a command line and returns what it prints.
type OutputOf<'a> = &'a mut dyn FnMut(&str) -> Result<String>;

pub fn list_links_and_addresses(output_of: OutputOf) -> Result<Vec<HostObject>> {
    parse_links_and_addresses(&output_of("ip -json address")?)
}

pub fn list_routes(output_of: OutputOf) -> Result<Vec<HostObject>> {
    let output = output_of("ip -o route show table all")?;
    Ok(output.lines().filter_map(parse_route).collect())
}

pub fn list_policies(output_of: OutputOf) -> Result<Vec<HostObject>> {
    let output = output_of("ip -o rule")?;
    Ok(output.lines().filter_map(parse_policy).collect())
}

fn parse_links_and_addresses(json: &str) -> Result<Vec<HostObject>> {
    let mut objects = Vec::new();
    // `ip` may not be installed.
    if json.trim().is_empty() {
        return Ok(objects);
    }
    let links: Vec<LinkEntry> =
        serde_json::from_str(json).context("cannot read what `ip -json address` prints")?;
    for link in &links {
        if link.name != "lo" {
            objects.push(link.to_object());
        }
        for address in &link.addresses {
            objects.extend(address.to_object(&link.name));
        }
    }
    Ok(objects)
}

impl LinkEntry {
    fn to_object(&self) -> HostObject {
        let is_up = self.flags.iter().any(|flag| flag == "LOWER_UP");
        let state = if is_up { HostObject::UP } else { "down" };
        HostObject::new(ObjectKind::Link, &self.name, state)
            .with_removal(format!("ip link del dev {}", quote(&self.name)))
            .with_structure(Structure::Link { is_up })
    }
}

impl AddressEntry {
    /// `None` for an address that comes and goes with its link.
    fn to_object(&self, link: &str) -> Option<HostObject> {
        let local = self.local.as_ref()?;
        let cidr = match self.prefix_length {
            Some(length) if self.peer.is_none() => format!("{local}/{length}"),
            _ => local.clone(),
        };
        if cidr == "127.0.0.1/8" || cidr == "::1/128" || cidr.starts_with("fe80::") {
            return None;
        }
        let object = HostObject::new(ObjectKind::Address, format!("{cidr} on {link}"), "")
            .with_removal(format!("ip address del {cidr} dev {}", quote(link)));
        let address = Address {
            ip: local.parse().ok()?,
            cidr,
            link: link.into(),
        };
        Some(object.with_structure(Structure::Address(address)))
    }
}

/// `None` for a route that the kernel made itself.
fn parse_route(line: &str) -> Option<HostObject> {
    let line = line.split(" expires ").next()?;
    if line.contains(" proto kernel") {
        return None;
    }
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| !STATUS_WORDS.contains(word))
        .collect();
    // A type, such as blackhole, may come before the destination.
    let destination_index = words
        .iter()
        .position(|word| *word == "default" || word.contains(['.', ':']))?;
    let (type_and_destination, attributes) = words.split_at(destination_index + 1);

    let mut name = type_and_destination.to_vec();
    let mut detail = Vec::new();
    let mut attributes = attributes.iter();
    while let Some(&word) = attributes.next() {
        if Route::IDENTIFYING.contains(&word) {
            name.extend([word, attributes.next()?]);
        } else {
            detail.push(word);
        }
    }
    let route = Route {
        // Only IPv6 routes have a preference, and a default route shows its family by nothing else.
        is_ipv6: line.contains(" pref "),
        destination: words[destination_index].into(),
        words: words.iter().map(|&word| word.into()).collect(),
    };
    let object = HostObject::new(ObjectKind::Route, name.join(" "), detail.join(" "))
        .with_removal(route.command_to_delete())
        .with_structure(Structure::Route(route));
    Some(object)
}

fn parse_policy(line: &str) -> Option<HostObject> {
    let (priority, rule) = line.split_once(":\t")?;
    if BUILT_IN_POLICIES.contains(&priority) {
        return None;
    }
    let words = rule.split_whitespace().map(String::from).collect();
    let object = HostObject::new(ObjectKind::Route, format!("policy {priority}"), rule.trim())
        .with_removal(format!("ip rule del priority {priority}"))
        .with_structure(Structure::RoutingPolicy { words });
    Some(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_addresses_are_listed_without_the_automatic_ones() {
        let json = r#"[
            {"ifname": "lo", "flags": ["UP", "LOWER_UP"], "addr_info": [{"local": "127.0.0.1", "prefixlen": 8}]},
            {"ifname": "v0", "flags": ["UP", "LOWER_UP"], "addr_info": [
                {"local": "192.0.2.1", "prefixlen": 24},
                {"local": "192.0.2.2", "address": "192.0.2.3", "prefixlen": 32},
                {"local": "fe80::1", "prefixlen": 64}
            ]},
            {"ifname": "v1", "flags": ["UP"], "addr_info": []}
        ]"#;
        let objects = parse_links_and_addresses(json).unwrap();
        let names: Vec<&str> = objects.iter().map(|object| object.name.as_str()).collect();
        assert_eq!(names, ["v0", "192.0.2.1/24 on v0", "192.0.2.2 on v0", "v1"]);
        assert!(objects[0].is_link_up());
        assert!(objects[1].uses_link("v0"));
        assert!(objects[3].is_link_down());
        assert!(parse_links_and_addresses("").unwrap().is_empty());
    }

    #[test]
    fn a_route_is_named_by_what_the_kernel_tells_routes_apart_by() {
        let route =
            parse_route("default via 192.0.2.254 dev v0 table 7 src 192.0.2.1 metric 50 linkdown ")
                .unwrap();
        assert_eq!(route.name, "default table 7 metric 50");
        assert_eq!(route.detail, "via 192.0.2.254 dev v0 src 192.0.2.1");
        assert!(!route.as_route().unwrap().is_plain_default());

        let blackhole = parse_route("blackhole 198.51.100.0/24 ").unwrap();
        assert_eq!(
            blackhole.removal_command,
            "ip -4 route del blackhole 198.51.100.0/24"
        );
        assert!(parse_route("192.0.2.0/24 dev v0 proto kernel scope link src 192.0.2.1").is_none());
    }

    #[test]
    fn a_similar_route_has_another_destination_and_no_source() {
        let object = parse_route("198.51.100.0/24 via 192.0.2.254 dev v0 src 192.0.2.1").unwrap();
        let command = object
            .as_route()
            .unwrap()
            .command_to_add_for("198.19.255.0/24");
        assert_eq!(
            command,
            "ip -4 route add 198.19.255.0/24 via 192.0.2.254 dev v0"
        );
    }
}
