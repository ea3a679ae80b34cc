//! The mounts of a sandbox.

use std::fs;

use ocfkit_source::text::quote;

use crate::host_object::{HostObject, ObjectKind};

/// Through these file systems, programs talk to the kernel. Whoever first needs one mounts it, and
/// it stays.
const KERNEL_INTERFACES: [&str; 3] = ["nfsd", "rpc_pipefs", "configfs"];
/// The backslash comes last, so that it cannot form another escape.
const ESCAPES: [(&str, &str); 4] = [
    ("\\040", " "),
    ("\\011", "\t"),
    ("\\012", "\n"),
    ("\\134", "\\"),
];

/// Of several mounts at one place, only the top one is listed.
pub fn list() -> Vec<HostObject> {
    let mountinfo = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let mut mounts: Vec<HostObject> = Vec::new();
    for mount in String::from_utf8_lossy(&mountinfo)
        .lines()
        .filter_map(parse_mount)
    {
        mounts.retain(|earlier| !earlier.is_same_object(&mount));
        mounts.push(mount);
    }
    mounts
}

fn parse_mount(line: &str) -> Option<HostObject> {
    let (mount_fields, source_fields) = line.split_once(" - ")?;
    let mount_fields: Vec<&str> = mount_fields.split(' ').collect();
    let [_, _, device, root, mount_point, ..] = mount_fields[..] else {
        return None;
    };
    let mount_point = unescape(mount_point);
    let fs_type = source_fields.split(' ').next()?;
    if KERNEL_INTERFACES.contains(&fs_type) || mount_point.starts_with("/run/credentials/") {
        return None;
    }
    let removal = format!("umount --lazy {}", quote(&mount_point));
    let source = format!("{root} of {fs_type} {device}");
    Some(HostObject::new(ObjectKind::Mount, mount_point, source).with_removal(removal))
}

fn unescape(field: &str) -> String {
    let mut text = field.to_owned();
    for (escape, plain) in ESCAPES {
        text = text.replace(escape, plain);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_is_read_as_users_write_it() {
        let line = r"36 35 0:41 /src /mnt/two\040words rw,noatime shared:1 - tmpfs none rw";
        let mount = parse_mount(line).unwrap();
        assert_eq!(mount.name, "/mnt/two words");
        assert_eq!(mount.removal_command, "umount --lazy '/mnt/two words'");
    }
}
