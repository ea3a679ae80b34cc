//! Local accounts by name.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files;

/// The fields of the line for `name` in /etc/passwd or /etc/group.
fn find_entry(file: &str, name: &str) -> Option<Vec<String>> {
    let text = fs::read_to_string(file).ok()?;
    let line = text.lines().find(|line| account_name(line) == name)?;
    Some(line.split(':').map(String::from).collect())
}

fn account_name(line: &str) -> &str {
    line.split(':').next().unwrap_or_default()
}

/// A user's id and primary group.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct UserIds {
    pub uid: u32,
    pub gid: u32,
}

pub fn find_user(name: &str) -> Option<UserIds> {
    let fields = find_entry("/etc/passwd", name)?;
    let uid = fields.get(2)?.parse().ok()?;
    let gid = fields.get(3)?.parse().ok()?;
    Some(UserIds { uid, gid })
}

pub fn nobody() -> UserIds {
    find_user("nobody").unwrap_or(UserIds {
        uid: 65534,
        gid: 65534,
    })
}

pub(crate) fn group_id(name: &str) -> Option<u32> {
    find_entry("/etc/group", name)?.get(2)?.parse().ok()
}

/// A guest reads the host's files as the user who started it, and `su` needs /etc/shadow.
/// So one that cannot be read is replaced by one without passwords.
pub(crate) fn make_shadow_readable(root: &Path) -> Result<()> {
    let shadow = root.join("etc/shadow");
    if fs::File::open(&shadow).is_ok() {
        return Ok(());
    }
    let passwd = fs::read_to_string(root.join("etc/passwd"))?;
    let entries: String = passwd
        .lines()
        .map(|line| format!("{}:*:::::::\n", account_name(line)))
        .collect();
    files::remove(&shadow)?;
    files::write(&shadow, entries.as_bytes(), 0o600)
}

/// How many user ids exist in this user namespace.
pub(crate) fn mapped_id_count() -> u64 {
    let Ok(uid_map) = fs::read_to_string("/proc/self/uid_map") else {
        return u32::MAX.into();
    };
    let range_length = |line: &str| line.split_whitespace().nth(2)?.parse::<u64>().ok();
    uid_map.lines().filter_map(range_length).sum()
}

/// Whether this is the host's own user namespace, or as good as that.
pub(crate) fn are_all_ids_mapped() -> bool {
    mapped_id_count() == u64::from(u32::MAX)
}
