//! What only a sandbox with a kernel of its own can hold: stacked block devices, swap, exports and the kernel's servers.

use std::fs;
use std::path::Path;

use ocfkit_source::files::names_in;
use ocfkit_source::text::quote;

use crate::disks::Disk;
use crate::holdings::{HostObject, ObjectKind};

const CONFIGFS: &str = "/sys/kernel/config";
const SESSIONS: &str = "/sys/class/iscsi_session";
/// The directories in configfs that a user makes, unlike those that come with them or with a module.
const TARGETS: [&str; 6] = [
    r"target/core/\w+_\d+/[^/]+",
    r"target/\w+/(iqn|naa|eui)\.[^/]+",
    r"target/\w+/[^/]+/tpgt_\d+/lun/lun_\d+",
    r"nvmet/ports/\d+",
    r"nvmet/subsystems/[^/]+",
    r"nvmet/subsystems/[^/]+/namespaces/\d+",
];

/// The tools of DRBD 8 take down one resource at a time.
const DRBD_REMOVAL: &str =
    "drbdsetup show all | awk '/^resource/ { print $2 }' | xargs -n 1 drbdsetup down";

/// The scratch disks themselves are left out.
pub fn read(disks: &[Disk]) -> Vec<HostObject> {
    let names = names_in("/sys/block".as_ref())
        .into_iter()
        .filter(|name| disks.iter().all(|disk| !disk.has(name)));
    let table = fs::read_to_string("/var/lib/nfs/etab").unwrap_or_default();
    let swaps = fs::read_to_string("/proc/swaps").unwrap_or_default();
    let devices = names.filter_map(|name| device(&name));
    devices
        .chain(swaps.lines().skip(1).filter_map(swap))
        .chain(iscsi_sessions())
        .chain(table.lines().filter_map(export))
        .chain(nfs_server())
        .chain(targets())
        .collect()
}

fn device(name: &str) -> Option<HostObject> {
    let fact = |file: &str| {
        Some(
            fs::read_to_string(format!("/sys/block/{name}/{file}"))
                .ok()?
                .trim()
                .to_owned(),
        )
    };
    let node = format!("/dev/{name}");
    let (shown, removal) = match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "dm-" => {
            let mapped = fact("dm/name")?;
            (
                format!("/dev/mapper/{mapped}"),
                format!("dmsetup remove --force {}", quote(&mapped)),
            )
        }
        "drbd" => (node, DRBD_REMOVAL.into()),
        // Merely opening an array's node makes an empty one.
        "md" if fact("md/array_state")? != "clear" => {
            (node.clone(), format!("mdadm --stop {node}"))
        }
        _ if fact("size")? == "0" => return None,
        "loop" => (node.clone(), format!("losetup --detach {node}")),
        _ => (node, format!("echo 1 >/sys/block/{name}/device/delete")),
    };
    Some(HostObject {
        removal,
        ..HostObject::new(ObjectKind::Device, shown, "")
    })
}

fn swap(line: &str) -> Option<HostObject> {
    let path = line.split_whitespace().next()?.replace("\\040", " ");
    let removal = format!("swapoff {}", quote(&path));
    Some(HostObject {
        removal,
        ..HostObject::new(ObjectKind::Device, format!("swap on {path}"), "")
    })
}

fn iscsi_sessions() -> impl Iterator<Item = HostObject> {
    names_in(SESSIONS.as_ref())
        .into_iter()
        .filter_map(|session| {
            let target = fs::read_to_string(format!("{SESSIONS}/{session}/targetname")).ok()?;
            let removal = format!(
                "iscsiadm --mode session --sid {} --logout",
                session.strip_prefix("session")?
            );
            Some(HostObject {
                removal,
                ..HostObject::new(ObjectKind::Device, target.trim(), "")
            })
        })
}

/// The kernel learns an export only when a client asks, so this is a line of the table from which it is then told.
fn export(line: &str) -> Option<HostObject> {
    let (path, clients) = line.split_once('\t')?;
    let clients = clients.split('(').next()?;
    let (address, length) = clients.split_at(clients.find('/').unwrap_or(clients.len()));
    let clients = if address.contains(':') {
        format!("[{address}]{length}")
    } else {
        clients.into()
    };
    let name = format!("{clients}:{}", path.replace("\\040", " "));
    Some(HostObject {
        removal: format!("exportfs -u {}", quote(&name)),
        ..HostObject::new(ObjectKind::Export, name, "")
    })
}

fn nfs_server() -> Option<HostObject> {
    let counters = fs::read_to_string("/proc/net/rpc/nfsd").ok()?;
    let threads = counters.lines().find_map(|line| line.strip_prefix("th "))?;
    let server = HostObject {
        removal: "rpc.nfsd 0".into(),
        ..HostObject::new(ObjectKind::KernelServer, "nfsd", "")
    };
    (!threads.starts_with("0 ")).then_some(server)
}

fn targets() -> Vec<HostObject> {
    if names_in(CONFIGFS.as_ref()).is_empty() {
        return Vec::new();
    }
    let Ok(made) = regex_lite::Regex::new(&format!("^({})$", TARGETS.join("|"))) else {
        return Vec::new();
    };
    let target = |path: &Path| {
        let name = path
            .strip_prefix(CONFIGFS)
            .ok()?
            .to_str()
            .filter(|name| made.is_match(name))?;
        let dir = quote(path.to_str()?);
        // Links to it and from it go first, and what came with a directory cannot be removed by itself.
        let removal = format!(
            "find {CONFIGFS} -type l | while read -r link; do case $link/:$(realpath \"$link\")/ in *{dir}/*) \
             rm \"$link\" ;; esac; done; find {dir} -depth -type d -exec rmdir {{}} + 2>/dev/null || [ ! -e {dir} ]"
        );
        Some(HostObject {
            removal,
            ..HostObject::new(ObjectKind::Export, name, "")
        })
    };
    let entries = walkdir::WalkDir::new(CONFIGFS)
        .max_depth(6)
        .into_iter()
        .flatten();
    entries
        .filter(|it| it.file_type().is_dir())
        .filter_map(|it| target(it.path()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_is_named_as_exportfs_takes_it() {
        let name = |line: &str| export(line).unwrap().name;
        assert_eq!(
            name("/srv/two\\040words\t192.0.2.0/24(rw,sync)"),
            "192.0.2.0/24:/srv/two words"
        );
        assert_eq!(name("/srv\t2001:db8::/32(ro)"), "[2001:db8::]/32:/srv");
        assert_eq!(name("/srv\t2001:db8::1(ro)"), "[2001:db8::1]:/srv");
    }
}
