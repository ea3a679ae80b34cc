//! crm_node.

use ocfkit_ocf::ReleaseChange;
use ocfkit_source::xml::Element;

use crate::arguments::Takes::*;
use crate::arguments::{Arguments, Syntax};
use crate::attributes::Attributes;
use crate::reply::{Answer, Refusal, Reply};
use crate::state::SimulatedCluster;

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_node",
    options: &[
        ('n', "name", Nothing),
        ('l', "list", Nothing),
        ('p', "partition", Nothing),
        ('i', "cluster-id", Nothing),
        ('q', "quorum", Nothing),
        ('N', "name-for-id", Value),
        ('Q', "quiet", Nothing),
        ('C', "corosync", Nothing),
        ('f', "force", Nothing),
    ],
    others: "remove/R",
    valued: "NR",
};

pub fn run(args: &Arguments, cluster: &SimulatedCluster, _: &mut Attributes) -> Answer {
    let new = Element::named;
    let numbered = || (1..).zip(&cluster.nodes);
    let member = |(id, name): (u32, &String)| {
        new("node")
            .with("id", id)
            .with("name", name)
            .with("state", "member")
    };
    let members = new("nodes").holding(numbered().map(member));
    let name = |name: &String| {
        Reply::new(
            format!("{name}\n"),
            [new("node-info").with("nodeid", 0).with("uname", name)],
        )
    };
    let ending = if cluster.pacemaker.has(ReleaseChange::TrimmedPartition) {
        "\n"
    } else {
        " \n"
    };
    match args.last_of(&[
        "name",
        "list",
        "partition",
        "cluster-id",
        "quorum",
        "name-for-id",
    ]) {
        Some("name") => Ok(name(&cluster.nodes[0])),
        Some("list") => Ok(Reply::new(
            String::from_iter(numbered().map(|(id, node)| format!("{id} {node} member\n"))),
            [members],
        )),
        Some("partition") => Ok(Reply::new(cluster.nodes.join(" ") + ending, [members])),
        Some("name-for-id") => {
            match numbered().find(|(id, _)| args.value("name-for-id") == Some(&id.to_string())) {
                Some((_, node)) => Ok(name(node)),
                None => Err(Refusal::Bare(68, "Node is not known to cluster".into())),
            }
        }
        Some("quorum") => Ok(Reply::new(
            "1\n",
            [new("cluster-info").with("quorum", true)],
        )),
        Some(_) => Ok(Reply::new("1\n", [new("node-info").with("nodeid", 1)])),
        None => Err(Refusal::usage("no command given")),
    }
}
