//! Which nodes a fence device can fence, according to its parameters.

use ocfkit_cib::{Node, Resource};

/// The names in a device's host list and host map.
pub fn listed_hosts(device: &Resource) -> impl Iterator<Item = &str> {
    let parameter = |name: &str| {
        device
            .parameters
            .get(name)
            .map_or("", |setting| setting.value.as_str())
    };
    let listed = parameter("pcmk_host_list").split([' ', ',', ';', '\t']);
    // In the map, commas separate the ports of one node.
    let mapped = parameter("pcmk_host_map")
        .split([' ', ';', '\t'])
        .filter_map(|entry| entry.split_once([':', '=']))
        .map(|(host, _ports)| host);
    listed.chain(mapped).filter(|name| !name.is_empty())
}

/// A device that lists no hosts is taken to reach every node.
pub fn can_target(device: &Resource, node: &Node) -> bool {
    let mut hosts = listed_hosts(device).peekable();
    hosts.peek().is_none() || hosts.any(|host| host.eq_ignore_ascii_case(&node.name))
}
