//! Reads what a sandbox really holds: mounts, sockets and files here, and the network in `network`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ocfkit_source::text::quote;
use procfs::net::{self, TcpState, UdpState};

use crate::holdings::{HostObject, ObjectKind};

/// Through these, programs talk to the kernel. Whoever first needs one mounts it, and it stays.
const INTERFACES: [&str; 3] = ["nfsd", "rpc_pipefs", "configfs"];

/// Of several mounts at one place, the one that shows.
pub fn mounts() -> Vec<HostObject> {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let mut found: Vec<HostObject> = Vec::new();
    for mount in String::from_utf8_lossy(&table).lines().filter_map(mount) {
        found.retain(|covered| !covered.is(&mount));
        found.push(mount);
    }
    found
}

fn mount(line: &str) -> Option<HostObject> {
    let (place, source) = line.split_once(" - ")?;
    let [_, _, device, root, point, ..] = place.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let escapes = [
        ("\\040", " "),
        ("\\011", "\t"),
        ("\\012", "\n"),
        ("\\134", "\\"),
    ];
    let point = escapes
        .iter()
        .fold(point.to_owned(), |text, (escape, plain)| {
            text.replace(escape, plain)
        });
    let removal = format!("umount --lazy {}", quote(&point));
    let kind = source.split(' ').next()?;
    let is_interface = INTERFACES.contains(&kind) || point.starts_with("/run/credentials/");
    (!is_interface).then(|| HostObject {
        removal,
        ..HostObject::new(
            ObjectKind::Mount,
            point,
            format!("{root} of {kind} {device}"),
        )
    })
}

/// Those on which something listens.
pub fn sockets() -> Vec<HostObject> {
    let counts = ["", "6"]
        .map(|version| fs::read_to_string(format!("/proc/net/sockstat{version}")))
        .map(Result::ok);
    // The kernel fills even an empty table by a slow walk over the sockets of all namespaces.
    let is_used = |table: &str| {
        counts.iter().flatten().any(|it| {
            it.contains(&format!("{table}: ")) && !it.contains(&format!("{table}: inuse 0"))
        })
    };
    let tcp = [
        is_used("TCP").then(net::tcp),
        is_used("TCP6").then(net::tcp6),
    ]
    .into_iter()
    .flatten()
    .flatten()
    .flatten();
    let udp = [
        is_used("UDP").then(net::udp),
        is_used("UDP6").then(net::udp6),
    ]
    .into_iter()
    .flatten()
    .flatten()
    .flatten();
    let tcp = tcp
        .filter(|it| it.state == TcpState::Listen)
        .map(|it| format!("TCP {}", it.local_address.port()));
    let udp = udp
        .filter(|it| it.state != UdpState::Established)
        .map(|it| format!("UDP {}", it.local_address.port()));
    let unix = net::unix()
        .into_iter()
        .flatten()
        .filter_map(|it| Some(it.path?.to_string_lossy().into_owned()));
    tcp.chain(udp)
        .chain(unix)
        .map(|name| HostObject::new(ObjectKind::Socket, name, ""))
        .collect()
}

pub fn file(path: &Path) -> Option<HostObject> {
    let facts = fs::symlink_metadata(path).ok()?;
    let detail = format!(
        "owner {}:{} and mode {:o}",
        facts.uid(),
        facts.gid(),
        facts.mode() & 0o7777
    );
    Some(HostObject::new(
        ObjectKind::File,
        path.to_string_lossy(),
        detail,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_is_read_as_users_write_it() {
        let found = mount(r"36 35 0:41 /src /mnt/two\040words rw,noatime shared:1 - tmpfs none rw")
            .unwrap();
        assert_eq!(
            [found.name, found.removal],
            ["/mnt/two words", "umount --lazy '/mnt/two words'"]
        );
    }
}
