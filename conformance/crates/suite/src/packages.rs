//! Which Debian packages this host has.

use std::collections::HashSet;
use std::sync::OnceLock;

use ocfkit_source::text::list;

/// With those that they provide. `None` on a host without dpkg.
fn installed() -> Option<&'static HashSet<String>> {
    static INSTALLED: OnceLock<Option<HashSet<String>>> = OnceLock::new();
    let ask = || {
        let query = duct::cmd!(
            "dpkg-query",
            "--show",
            "--showformat",
            r"${db:Status-Status} ${Package},${Provides}\n"
        );
        let table = query.stdin_null().stderr_null().read().ok()?;
        let names = table
            .lines()
            .filter_map(|line| line.strip_prefix("installed "))
            .flat_map(|line| line.split(','));
        Some(
            names
                .filter_map(|name| name.split_whitespace().next().map(String::from))
                .collect::<HashSet<_>>(),
        )
    };
    INSTALLED
        .get_or_init(|| ask().filter(|names| !names.is_empty()))
        .as_ref()
}

/// Whether `missing` can tell.
pub fn are_known() -> bool {
    installed().is_some()
}

/// As in "the packages a and b". Where that cannot be known, any of them may be missing.
pub fn missing(needed: &[String]) -> Option<String> {
    let missing = Vec::from_iter(
        needed
            .iter()
            .filter(|name| installed().is_none_or(|all| !all.contains(*name))),
    );
    let packages = format!(
        "the package{} {}",
        if missing.len() > 1 { "s" } else { "" },
        list(&missing)
    );
    (!missing.is_empty()).then(|| {
        if are_known() {
            packages
        } else {
            format!("perhaps what Debian has in {packages}")
        }
    })
}
