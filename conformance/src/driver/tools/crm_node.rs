//! crm_node.

use super::arguments::{Answer, Arguments, Refusal, Spec, Takes::*};
use super::state::Cluster;

const OPTIONS: &[Spec] = &[
    ('n', &["name"], Nothing),
    ('l', &["list"], Nothing),
    ('p', &["partition"], Nothing),
    ('i', &["cluster-id"], Nothing),
    ('q', &["quorum"], Nothing),
    ('N', &["name-for-id"], Value),
    ('Q', &["quiet"], Nothing),
];

pub fn run(args: &[String], cluster: &Cluster) -> Answer {
    let args = Arguments::parse(args, OPTIONS)?;
    let numbered = || (1..).zip(&cluster.nodes);
    match args.last_of(&["name", "list", "partition", "cluster-id", "quorum", "name-for-id"]) {
        Some("name") => Ok(format!("{}\n", cluster.nodes[0])),
        Some("list") => Ok(numbered().map(|(id, node): (u32, _)| format!("{id} {node} member\n")).collect()),
        Some("partition") => Ok(cluster.nodes.join(" ") + " \n"),
        Some("name-for-id") => match numbered().find(|(id, _)| args.value("name-for-id") == Some(&id.to_string())) {
            Some((_, node)) => Ok(format!("{node}\n")),
            None => Err(Refusal::Error(68, "Node is not known to cluster".into())),
        },
        Some(_) => Ok("1\n".into()),
        None => Err(Refusal::usage("no command given")),
    }
}
