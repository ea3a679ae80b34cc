//! The names by which a primary knows its standbys.

use crate::model::Quorum;
use crate::model::config::checksum;

/// With no standby at all, commits must wait rather than go unprotected.
const NOBODY: &str = "no standby";

/// A legal slot name for any node. The checksum keeps `a-b` and `a.b` apart.
pub fn slot(node: &str) -> String {
    let legal: String =
        node.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).take(40).collect();
    if legal == node { format!("ocfkit_{legal}") } else { format!("ocfkit_{legal}_{:08x}", checksum(node)) }
}

/// The value of synchronous_standby_names.
pub fn setting(Quorum { count, nodes }: &Quorum) -> String {
    let names: Vec<String> = nodes.iter().map(|node| format!("\"{}\"", node.replace('"', "\"\""))).collect();
    let list = if names.is_empty() { format!("\"{NOBODY}\"") } else { names.join(", ") };
    if *count == 0 { String::new() } else { format!("ANY {count} ({list})") }
}

/// How many must acknowledge a commit under this value of synchronous_standby_names.
pub fn count(setting: &str) -> usize {
    let head = setting.split_once('(').filter(|_| setting.trim_end().ends_with(')')).map(|(head, _)| head);
    let stated = head.and_then(|head| head.split_whitespace().last()?.parse().ok());
    stated.unwrap_or(usize::from(!setting.trim().is_empty()))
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
        let ours =
            |count, nodes: &[&str]| setting(&Quorum { count, nodes: nodes.iter().map(|&it| it.into()).collect() });
        let forms = ["a, b-1", "first 2 (a,\"b-1\") ", "3(\"a\", b-1)", &ours(12, &["a", "b-1"])];
        assert!(forms.iter().all(|form| named(form) == ["a", "b-1"]));
        assert_eq!(forms.map(count), [1, 2, 3, 12]);
        assert_eq!((named("*"), named(&ours(1, &[]))), (vec!["*".to_owned()], vec![]));
        assert_eq!((count(&ours(1, &[])), count(&ours(0, &["a"]))), (1, 0));
    }
}
