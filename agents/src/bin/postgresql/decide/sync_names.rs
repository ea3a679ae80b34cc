//! The names by which a primary knows its standbys.

use crate::model::config::checksum;

/// With no standby at all, commits must wait rather than go unprotected.
const NOBODY: &str = "no standby";

/// A legal slot name for any node. The checksum keeps `a-b` and `a.b` apart.
pub fn slot(node: &str) -> String {
    let legal: String =
        node.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).take(40).collect();
    if legal == node { format!("ocfkit_{legal}") } else { format!("ocfkit_{legal}_{:08x}", checksum(node)) }
}

/// The value of synchronous_standby_names that waits for any one of the nodes.
pub fn any_of(nodes: &[String]) -> String {
    let names: Vec<String> = nodes.iter().map(|node| format!("\"{}\"", node.replace('"', "\"\""))).collect();
    format!("ANY 1 ({})", if names.is_empty() { format!("\"{NOBODY}\"") } else { names.join(", ") })
}

/// Who may acknowledge a commit under this value of synchronous_standby_names.
pub fn named(setting: &str) -> Vec<String> {
    let has_count = setting.trim_end().ends_with(')');
    let list = setting.split_once('(').filter(|_| has_count).map_or(setting, |(_, list)| list.trim_end());
    let names = list.trim_end_matches(')').split(',').map(|name| name.trim().trim_matches('"'));
    names.filter(|name| !name.is_empty() && *name != NOBODY).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_node_has_a_legal_slot_of_its_own() {
        let names = ["n1", "a-b", "a.b", "A_b", "a_b", &"x".repeat(200), &"x".repeat(201)].map(slot);
        let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        assert!(names.iter().all(|name| name.len() < 64 && name.chars().all(is_legal)));
        assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), names.len());
    }

    #[test]
    fn every_form_of_the_list_is_read() {
        for setting in ["a, b-1", "first 2 (a,\"b-1\") ", "2(\"a\", b-1)", &any_of(&["a".into(), "b-1".into()])] {
            assert_eq!(named(setting), ["a", "b-1"], "{setting}");
        }
        assert_eq!((named("*"), named(&any_of(&[]))), (vec!["*".to_owned()], vec![]));
    }
}
