//! crm_resource: what agents ask about their own resource, its utilization, and bans.

use ocfkit_ocf::{CloneMode, ReleaseChange};
use ocfkit_source::xml::Element;

use crate::arguments::Takes::*;
use crate::arguments::{Arguments, Syntax};
use crate::attributes::{Attribute, Attributes, Scope, Selector};
use crate::reply::{Answer, Refusal, Reply};
use crate::state::SimulatedCluster;

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_resource",
    options: &[
        ('r', "resource", Value),
        ('N', "node", Value),
        ('H', "host-uname", Like("node")),
        ('W', "locate", Nothing),
        ('g', "get-parameter", Value),
        ('p', "set-parameter", Value),
        ('v', "parameter-value", Value),
        ('d', "delete-parameter", Value),
        ('B', "ban", Nothing),
        ('O', "list-operations", Nothing),
        ('m', "meta", Nothing),
        ('z', "utilization", Nothing),
        ('Q', "quiet", Nothing),
    ],
    others: "agent all class cleanup/C clear/U constraints/a delete/D digests element expired/e fail/F force-check \
             force-demote force-promote force-start force-stop force/f get-property/G interval/I lifetime/u list-agents \
             list-all-operations/o list-cts/c list-ocf-alternatives list-ocf-providers list-options list-raw/l \
             list-standards list/L master move/M nvpair/i operation/n option promoted provider query-xml-raw/w \
             query-xml/q recursive refresh/R resource-type/t restart set-name/s set-property/S show-metadata stack/A \
             timeout/T validate wait why/Y xml-file/x",
    valued: "GHINSTdginpstuvx",
};

pub fn run(args: &Arguments, cluster: &SimulatedCluster, attributes: &mut Attributes) -> Answer {
    let commands = [
        "locate",
        "get-parameter",
        "set-parameter",
        "delete-parameter",
        "ban",
        "list-operations",
    ];
    let command = args
        .last_of(&commands)
        .ok_or_else(|| Refusal::Unsupported("listing resources".into()))?;
    if !args.strays.is_empty() {
        return Err(Refusal::usage("non-option ARGV-elements:"));
    } else if command == "list-operations" {
        return operations(args, cluster);
    }
    let asked = args
        .value("resource")
        .ok_or_else(|| Refusal::usage("Must supply a resource id with -r"))?;
    let is_clone = Some(asked) == cluster.clone_id().as_deref();
    if asked.split(':').next() != Some(&cluster.resource) && !is_clone {
        return Err(Refusal::no_such_object(format!(
            "Resource '{asked}' not found\nError performing operation: No such object"
        )));
    }
    let is_demand = args.last_of(&["meta", "utilization"]) == Some("utilization");
    let demand = Selector::new(Scope::Demand, "", args.value(command));
    match (command, args.value("parameter-value")) {
        ("locate", _) => Ok(locate(args, cluster, asked)),
        ("get-parameter", _) => Ok(parameter(args, cluster, attributes, is_clone)),
        ("ban", _) if args.has("node") && args.has("quiet") => {
            let node = cluster
                .node(args.value("node"))
                .map_err(|_| Refusal::Unsupported("banning from a stranger".into()))?;
            attributes
                .configure(
                    cluster,
                    Selector::new(Scope::Ban, node, Some(asked)),
                    "-INFINITY",
                )
                .map(|()| Reply::default())
        }
        // Pacemaker would put a clone's utilization where the schema allows none.
        _ if !is_demand || cluster.mode != CloneMode::Plain || args.wants_xml() => {
            Err(Refusal::Unsupported(format!("this use of --{command}")))
        }
        ("set-parameter", None | Some("")) => Err(Refusal::usage(
            "You need to supply a value with the -v option",
        )),
        ("set-parameter", Some(value)) => {
            let is_new = attributes.find(demand).next().is_none();
            attributes.configure(cluster, demand, value)?;
            let set = |(it, _): (&Attribute, _)| {
                let set = if is_new {
                    format!(" set={}", it.set)
                } else {
                    String::new()
                };
                format!(
                    "Set '{asked}' option: id={}{set} name={} value={value}\n",
                    it.id, it.name
                )
            };
            Ok(Reply::text(String::from_iter(
                attributes
                    .find(demand)
                    .map(set)
                    .filter(|_| !args.has("quiet")),
            )))
        }
        _ => match attributes.remove(demand)? {
            None if cluster.pacemaker.has(ReleaseChange::DeleteNeedsParameter) => Err(
                Refusal::no_such_object("Error performing operation: No such object"),
            ),
            Some(it) if !args.has("quiet") => Ok(Reply::text(format!(
                "Deleted '{asked}' option: id={} name={}\n",
                it.id, it.name
            ))),
            _ => Ok(Reply::default()),
        },
    }
}

fn locate(args: &Arguments, cluster: &SimulatedCluster, asked: &str) -> Reply {
    let node = &cluster.nodes[0];
    let is_promoted = cluster.role() == "Promoted";
    let nodes = Element::named("nodes").with("resource", asked);
    let text = match cluster.role() {
        "Stopped" => {
            return Reply {
                remark: format!("resource {asked} is NOT running\n"),
                ..Reply::default()
            };
        }
        _ if args.has("quiet") => format!("{node}\n"),
        _ => format!(
            "resource {asked} is running on: {node}{}\n",
            if is_promoted { " Promoted" } else { "" }
        ),
    };
    Reply::new(
        text,
        [nodes.holding([Element::named("node")
            .with_all(is_promoted.then_some(("state", "promoted")))
            .saying(node)])],
    )
}

fn parameter(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &Attributes,
    is_clone: bool,
) -> Reply {
    let name = args.value("get-parameter").unwrap_or_default();
    let value = match args.last_of(&["meta", "utilization"]) {
        Some("meta") => cluster
            .clone_meta()
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value),
        _ if is_clone => None,
        Some(_) => attributes.get(Scope::Demand, "", name),
        None => cluster.parameters.get(name).map(String::as_str),
    };
    let Some(value) = value else {
        let instance = format!(
            "{}{}",
            cluster.resource,
            if cluster.mode == CloneMode::Plain {
                ""
            } else {
                ":0"
            }
        );
        let owner = cluster.clone_id().filter(|_| is_clone).unwrap_or(instance);
        return Reply {
            remark: format!("Attribute '{name}' not found for '{owner}'\n"),
            ..Reply::default()
        };
    };
    let item = Element::named("item").with("name", name).saying(value);
    Reply::new(
        format!("{value}\n"),
        [Element::named("list")
            .with("name", "attributes")
            .with("count", 1)
            .holding([item])],
    )
}

/// The last operation on each node, and the monitor that follows it.
fn operations(args: &Arguments, cluster: &SimulatedCluster) -> Answer {
    if args.wants_xml() || args.has("resource") {
        return Err(Refusal::Unsupported("this use of --list-operations".into()));
    }
    let id = &cluster.resource;
    let role = cluster.role();
    let agent = cluster.agent();
    let ours: &[(&str, u8)] = match role {
        "Stopped" => &[("monitor_0", 7)],
        "Promoted" => &[("promote_0", 0), ("monitor_10000", 8)],
        _ => &[("start_0", 0), ("monitor_10000", 0)],
    };
    let all = ours
        .iter()
        .map(|it| (&cluster.nodes[0], *it))
        .chain(cluster.nodes[1..].iter().map(|it| (it, ("monitor_0", 7))));
    let state = if cluster.pacemaker.has(ReleaseChange::OperationDone) {
        "Done"
    } else {
        "complete"
    };
    let line = |(call, (node, (key, code))): (usize, (&String, (&str, u8)))| {
        let details = format!(
            "node={node}, call={call}, rc={code}, last-rc-change='{}', exec=1ms",
            super::status::SOME_TIME
        );
        format!("{id}\t({agent}):\t {role}: {id}_{key} ({details}): {state}\n")
    };
    let wanted = all.filter(|(node, _)| {
        args.value("node")
            .is_none_or(|asked| asked.eq_ignore_ascii_case(node))
    });
    Ok(Reply::text(String::from_iter((1..).zip(wanted).map(line))))
}
