//! The network as real nodes have it, which is less tidy than a set-up makes it.

use super::prelude::*;

/// A VLAN's, the longest that the kernel takes, and one that `ip` reads as a keyword unless `dev` comes first.
const LINK_NAMES: [(&str, &str, Priority); 3] = [
    ("dotted", "bond0.100", Priority::Likely),
    ("long", "enx00163e5a6b-7", Priority::Possible),
    ("short", "a", Priority::Possible),
];

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let links = usage
        .set_up
        .iter()
        .filter(|it| it.sort == ObjectKind::Link && usage.uses_link(&it.name));
    let on_network = usage
        .held(ObjectKind::Address)
        .chain(usage.held(ObjectKind::Route))
        .next()
        .is_some();
    let harmless =
        |id: &str, circumstances: &str| Disturbance::new(Tolerance::Harmless, id, circumstances);
    let mut all = Vec::new();
    for link in links.take(1) {
        let name = &link.name;
        let dev = quote(&link.name);
        let known_as = harmless(
            &format!("link:{name}:has-altname"),
            &format!("when {link} has an alternative name"),
        );
        all.push(
            known_as
                .shell(format!("ip link property add dev {dev} altname enp0s7"))
                .short_life(),
        );
        for (how, other, odds) in LINK_NAMES {
            let renamed = harmless(
                &format!("link:{name}:{how}-name"),
                &format!("with {link} called {other}"),
            )
            .odds(odds);
            let naming = usage
                .given()
                .filter(|(_, value)| value == name)
                .map(|(it, _)| Step::Set(it.name.clone(), other.into()));
            let renamed = if other.len() == 1 {
                renamed.at_most(Level::Advice)
            } else {
                renamed
            };
            all.push(
                renamed
                    .shell(format!("ip link set dev {dev} name {other}"))
                    .then(naming)
                    .short_life(),
            );
        }
    }
    let source = usage
        .set_up
        .iter()
        .filter_map(HostObject::address)
        .find_map(|(address, _)| address.split('/').next().filter(|it| it.contains('.')));
    for route in usage.set_up.iter().filter(|it| {
        on_network
            && it.sort == ObjectKind::Route
            && it.name == "default"
            && it.removal.contains(" -4 ")
    }) {
        let origin = source
            .map(|address| format!(" src {address}"))
            .unwrap_or_default();
        let leased = format!(
            "{}; ip route add default {} proto dhcp{origin} metric 100",
            route.removal, route.detail
        );
        all.push(
            harmless(
                "route:default:leased",
                "with a default route as DHCP makes it",
            )
            .shell(leased)
            .short_life(),
        );
    }
    if on_network {
        let second =
            "ip link add dev other0 up type bridge; ip address add 203.0.113.1/24 dev other0";
        all.push(
            harmless("link:second", "with a second network")
                .odds(Priority::Possible)
                .shell(second)
                .short_life(),
        );
    }
    all
}
