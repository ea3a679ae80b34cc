//! Which Debian packages this host has.

use std::collections::HashSet;
use std::sync::OnceLock;

use ocfkit_source::text::list;

/// With those that they provide. `None` on a host without dpkg.
fn installed() -> Option<&'static HashSet<String>> {
    static INSTALLED: OnceLock<Option<HashSet<String>>> = OnceLock::new();
    INSTALLED.get_or_init(query_dpkg).as_ref()
}

fn query_dpkg() -> Option<HashSet<String>> {
    let format = r"${db:Status-Status} ${Package},${Provides}\n";
    let query = duct::cmd!("dpkg-query", "--show", "--showformat", format);
    let table = query.stdin_null().stderr_null().read().ok()?;
    let names: HashSet<String> = table
        .lines()
        .filter_map(|line| line.strip_prefix("installed "))
        .flat_map(|line| line.split(','))
        .filter_map(|name_and_version| name_and_version.split_whitespace().next())
        .map(String::from)
        .collect();
    (!names.is_empty()).then_some(names)
}

/// Whether this host can tell which packages it has.
pub fn are_known() -> bool {
    installed().is_some()
}

/// As in "the packages a and b". Where that cannot be known, any of them may be missing.
pub fn describe_missing(needed: &[String]) -> Option<String> {
    let missing: Vec<&String> = needed
        .iter()
        .filter(|name| installed().is_none_or(|all| !all.contains(*name)))
        .collect();
    if missing.is_empty() {
        return None;
    }
    let plural = if missing.len() > 1 { "s" } else { "" };
    let packages = format!("the package{plural} {}", list(&missing));
    if are_known() {
        Some(packages)
    } else {
        Some(format!("perhaps what Debian has in {packages}"))
    }
}
