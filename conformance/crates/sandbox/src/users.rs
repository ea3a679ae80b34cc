//! Local accounts by name.

fn entry(file: &str, name: &str) -> Option<Vec<String>> {
    let text = std::fs::read_to_string(file).ok()?;
    let line = text
        .lines()
        .find(|line| line.split(':').next() == Some(name))?;
    Some(line.split(':').map(String::from).collect())
}

/// The user's id and primary group.
pub fn user(name: &str) -> Option<(u32, u32)> {
    let fields = entry("/etc/passwd", name)?;
    Some((fields.get(2)?.parse().ok()?, fields.get(3)?.parse().ok()?))
}

pub fn nobody() -> (u32, u32) {
    user("nobody").unwrap_or((65534, 65534))
}

pub fn group(name: &str) -> Option<u32> {
    entry("/etc/group", name)?.get(2)?.parse().ok()
}

/// A guest reads the host's files as the user who started it, and `su` needs this one.
pub(super) fn make_shadow_readable(root: &std::path::Path) -> anyhow::Result<()> {
    let shadow = root.join("etc/shadow");
    if std::fs::File::open(&shadow).is_err() {
        let accounts = std::fs::read_to_string(root.join("etc/passwd"))?;
        let names = accounts.lines().filter_map(|line| line.split(':').next());
        super::files::remove(&shadow)?;
        super::files::write(
            &shadow,
            String::from_iter(names.map(|name| format!("{name}:*:::::::\n"))).as_bytes(),
            0o600,
        )?;
    }
    Ok(())
}

/// How many users exist in this user namespace.
pub fn mapped_ids() -> u64 {
    let map = std::fs::read_to_string("/proc/self/uid_map")
        .unwrap_or_else(|_| format!("0 0 {}", u32::MAX));
    map.lines()
        .filter_map(|line| line.split_whitespace().nth(2)?.parse::<u64>().ok())
        .sum()
}
