//! The names by which a primary knows its standbys.

use crate::model::Quorum;
use crate::model::config::checksum;

/// With no standby at all, commits must wait rather than go unprotected.
const NOBODY: &str = "no standby";

/// How a copy's connection begins its name, so that the primary cannot take it for a standby.
pub const COPY_PREFIX: &str = "ocfkit copy to ";
/// The server cuts a longer application_name.
const LONGEST_NAME: usize = 63;

/// The node's name if it fits, and otherwise its beginning with a checksum.
fn shorten(node: &str, limit: usize) -> String {
    if node.len() <= limit {
        return node.into();
    }
    let ending = format!("_{:08x}", checksum(node));
    let beginning: String = node
        .chars()
        .filter(char::is_ascii)
        .take(limit - ending.len())
        .collect();
    beginning + &ending
}

/// The application_name with which a node streams.
pub fn standby_name(node: &str) -> String {
    shorten(node, LONGEST_NAME)
}

/// What follows [`COPY_PREFIX`] when a node is copied.
pub fn copy_name(node: &str) -> String {
    shorten(node, LONGEST_NAME - COPY_PREFIX.len())
}

pub fn stands_for(name: &str, node: &str) -> bool {
    name == standby_name(node) || name == copy_name(node)
}

/// The node that a name in synchronous_standby_names means, or else the name itself.
pub fn resolve_node(name: String, nodes: &[String]) -> String {
    nodes
        .iter()
        .find(|node| standby_name(node).eq_ignore_ascii_case(&name))
        .cloned()
        .unwrap_or(name)
}

/// A legal slot name for any node. The checksum keeps `a-b` and `a.b` apart.
pub fn slot_name(node: &str) -> String {
    let legalise = |c: char| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            '_'
        }
    };
    let legal: String = node.chars().map(legalise).take(40).collect();
    if legal == node {
        format!("ocfkit_{legal}")
    } else {
        format!("ocfkit_{legal}_{:08x}", checksum(node))
    }
}

/// The value of synchronous_standby_names.
pub fn format_setting(Quorum { count, nodes }: &Quorum) -> String {
    let quoted = |node: &String| format!("\"{}\"", standby_name(node).replace('"', "\"\""));
    let names: Vec<String> = nodes.iter().map(quoted).collect();
    let list = if names.is_empty() {
        format!("\"{NOBODY}\"")
    } else {
        names.join(", ")
    };
    if *count == 0 {
        String::new()
    } else {
        format!("ANY {count} ({list})")
    }
}

/// How many must acknowledge a commit under this value of synchronous_standby_names.
pub fn required_count(setting: &str) -> usize {
    let head = setting
        .split_once('(')
        .filter(|_| setting.trim_end().ends_with(')'))
        .map(|(head, _)| head);
    let stated = head.and_then(|head| head.split_whitespace().last()?.parse().ok());
    stated.unwrap_or(usize::from(!setting.trim().is_empty()))
}

/// Who may acknowledge a commit under this value of synchronous_standby_names.
pub fn listed_names(setting: &str) -> Vec<String> {
    let has_count = setting.trim_end().ends_with(')');
    let list = setting
        .split_once('(')
        .filter(|_| has_count)
        .map_or(setting, |(_, list)| list.trim_end());
    let names = list
        .trim_end_matches(')')
        .split(',')
        .map(|name| name.trim().trim_matches('"'));
    names
        .filter(|name| !name.is_empty() && *name != NOBODY)
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_node_has_a_legal_slot_of_its_own() {
        let names = [
            "n1",
            "a-b",
            "a.b",
            "A_b",
            "a_b",
            &"x".repeat(200),
            &"x".repeat(201),
        ]
        .map(slot_name);
        let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        assert!(
            names
                .iter()
                .all(|name| name.len() < 64 && name.chars().all(is_legal))
        );
        assert_eq!(
            names
                .iter()
                .collect::<std::collections::BTreeSet<_>>()
                .len(),
            names.len()
        );
    }

    #[test]
    fn long_names_survive_the_servers_limit() {
        let nodes = ["a", "b"].map(|last| "x".repeat(70) + last);
        let names = listed_names(&format_setting(&Quorum {
            count: 1,
            nodes: nodes.to_vec(),
        }));
        assert!(names.iter().all(|name| name.len() <= LONGEST_NAME));
        let resolved: Vec<String> = names
            .into_iter()
            .map(|name| resolve_node(name, &nodes))
            .collect();
        assert_eq!(resolved, nodes);
        assert!(COPY_PREFIX.len() + copy_name(&nodes[0]).len() <= LONGEST_NAME);
        assert!(
            stands_for(&copy_name(&nodes[0]), &nodes[0])
                && !stands_for(&copy_name(&nodes[0]), &nodes[1])
        );
        assert_eq!(standby_name(&"x".repeat(63)), "x".repeat(63));
    }

    #[test]
    fn every_form_of_the_list_is_read() {
        let ours = |count, nodes: &[&str]| {
            format_setting(&Quorum {
                count,
                nodes: nodes.iter().map(|&node| node.into()).collect(),
            })
        };
        let forms = [
            "a, b-1",
            "first 2 (a,\"b-1\") ",
            "3(\"a\", b-1)",
            &ours(12, &["a", "b-1"]),
        ];
        assert!(forms.iter().all(|form| listed_names(form) == ["a", "b-1"]));
        assert_eq!(forms.map(required_count), [1, 2, 3, 12]);
        assert_eq!(
            (listed_names("*"), listed_names(&ours(1, &[]))),
            (vec!["*".to_owned()], vec![])
        );
        assert_eq!(
            (
                required_count(&ours(1, &[])),
                required_count(&ours(0, &["a"]))
            ),
            (1, 0)
        );
    }
}
