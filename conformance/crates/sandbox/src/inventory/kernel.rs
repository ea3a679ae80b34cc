//! What only a sandbox with a kernel of its own can hold: stacked block devices, swap, exports and
//! the kernel's servers.

use std::fs;
use std::path::Path;

use ocfkit_source::files::list_dir;
use ocfkit_source::text::quote;
use regex_lite::Regex;
use walkdir::WalkDir;

use crate::disks::Disk;
use crate::host_object::{HostObject, ObjectKind};

const CONFIGFS: &str = "/sys/kernel/config";
const ISCSI_SESSIONS: &str = "/sys/class/iscsi_session";
/// The directories in configfs that a user makes, unlike those that come with them or with a
/// module.
const TARGET_PATTERNS: [&str; 6] = [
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
pub fn list(scratch_disks: &[Disk]) -> Vec<HostObject> {
    let mut device_names = list_dir("/sys/block".as_ref());
    device_names.retain(|name| !scratch_disks.iter().any(|disk| disk.includes_device(name)));
    let exports = fs::read_to_string("/var/lib/nfs/etab").unwrap_or_default();
    let swaps = fs::read_to_string("/proc/swaps").unwrap_or_default();

    let mut objects = Vec::new();
    objects.extend(
        device_names
            .iter()
            .filter_map(|name| read_block_device(name)),
    );
    objects.extend(swaps.lines().skip(1).filter_map(parse_swap));
    let sessions = list_dir(ISCSI_SESSIONS.as_ref());
    objects.extend(sessions.iter().filter_map(|name| read_iscsi_session(name)));
    objects.extend(exports.lines().filter_map(parse_export));
    objects.extend(read_nfs_server());
    objects.extend(list_storage_targets());
    objects
}

fn device(name: impl Into<String>, removal: impl Into<String>) -> HostObject {
    HostObject::new(ObjectKind::Device, name, "").with_removal(removal)
}

/// `None` for a device that is not set up.
fn read_block_device(name: &str) -> Option<HostObject> {
    let attribute = |file: &str| {
        let value = fs::read_to_string(format!("/sys/block/{name}/{file}")).ok()?;
        Some(value.trim().to_owned())
    };
    let node = format!("/dev/{name}");
    let driver = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let removal = match driver {
        "dm-" => {
            let mapping = attribute("dm/name")?;
            let removal = format!("dmsetup remove --force {}", quote(&mapping));
            return Some(device(format!("/dev/mapper/{mapping}"), removal));
        }
        "drbd" => DRBD_REMOVAL.into(),
        // Merely opening an array's node makes an empty one.
        "md" if attribute("md/array_state")? != "clear" => format!("mdadm --stop {node}"),
        _ if attribute("size")? == "0" => return None,
        "loop" => format!("losetup --detach {node}"),
        _ => format!("echo 1 >/sys/block/{name}/device/delete"),
    };
    Some(device(node, removal))
}

fn parse_swap(line: &str) -> Option<HostObject> {
    let path = line.split_whitespace().next()?.replace("\\040", " ");
    Some(device(
        format!("swap on {path}"),
        format!("swapoff {}", quote(&path)),
    ))
}

fn read_iscsi_session(name: &str) -> Option<HostObject> {
    let target = fs::read_to_string(format!("{ISCSI_SESSIONS}/{name}/targetname")).ok()?;
    let id = name.strip_prefix("session")?;
    Some(device(
        target.trim(),
        format!("iscsiadm --mode session --sid {id} --logout"),
    ))
}

/// The kernel learns of an export only when a client asks, so this reads the table from which it is
/// then told.
fn parse_export(line: &str) -> Option<HostObject> {
    let (path, clients_and_options) = line.split_once('\t')?;
    let clients = clients_and_options.split('(').next()?;
    let (address, prefix_length) = clients.split_at(clients.find('/').unwrap_or(clients.len()));
    let clients = if address.contains(':') {
        format!("[{address}]{prefix_length}")
    } else {
        clients.into()
    };
    let name = format!("{clients}:{}", path.replace("\\040", " "));
    let removal = format!("exportfs -u {}", quote(&name));
    Some(HostObject::new(ObjectKind::Export, name, "").with_removal(removal))
}

/// `None` unless it has threads.
fn read_nfs_server() -> Option<HostObject> {
    let counters = fs::read_to_string("/proc/net/rpc/nfsd").ok()?;
    let threads = counters.lines().find_map(|line| line.strip_prefix("th "))?;
    if threads.starts_with("0 ") {
        return None;
    }
    Some(HostObject::new(ObjectKind::KernelServer, "nfsd", "").with_removal("rpc.nfsd 0"))
}

/// The SCSI and NVMe targets in configfs.
fn list_storage_targets() -> Vec<HostObject> {
    if list_dir(CONFIGFS.as_ref()).is_empty() {
        return Vec::new();
    }
    let Ok(pattern) = Regex::new(&format!("^({})$", TARGET_PATTERNS.join("|"))) else {
        return Vec::new();
    };
    let entries = WalkDir::new(CONFIGFS).max_depth(6).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_dir())
        .filter_map(|entry| storage_target_at(entry.path(), &pattern))
        .collect()
}

fn storage_target_at(path: &Path, pattern: &Regex) -> Option<HostObject> {
    let name = path.strip_prefix(CONFIGFS).ok()?.to_str()?;
    if !pattern.is_match(name) {
        return None;
    }
    let dir = quote(path.to_str()?);
    // Links to it and from it go first, and what came with a directory cannot be removed by itself.
    let removal = format!(
        "find {CONFIGFS} -type l | while read -r link; do case $link/:$(realpath \"$link\")/ in *{dir}/*) \
         rm \"$link\" ;; esac; done; find {dir} -depth -type d -exec rmdir {{}} + 2>/dev/null || [ ! -e {dir} ]"
    );
    Some(HostObject::new(ObjectKind::Export, name, "").with_removal(removal))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_is_named_as_exportfs_takes_it() {
        let name = |line: &str| parse_export(line).unwrap().name;
        assert_eq!(
            name("/srv/two\\040words\t192.0.2.0/24(rw,sync)"),
            "192.0.2.0/24:/srv/two words"
        );
        assert_eq!(name("/srv\t2001:db8::/32(ro)"), "[2001:db8::]/32:/srv");
        assert_eq!(name("/srv\t2001:db8::1(ro)"), "[2001:db8::1]:/srv");
    }
}
