//! crm_resource: the questions that agents ask about their own resource.

use super::arguments::{Answer, Arguments, Refusal, Spec, Takes::*};
use super::state::Cluster;

const OPTIONS: &[Spec] = &[
    ('r', &["resource"], Value),
    ('N', &["node", "host-uname"], Value),
    ('H', &["node"], Value),
    ('W', &["locate"], Nothing),
    ('g', &["get-parameter"], Value),
    ('m', &["meta"], Nothing),
    ('Q', &["quiet"], Nothing),
];

pub fn run(args: &[String], cluster: &Cluster) -> Answer {
    let args = Arguments::parse(args, OPTIONS)?;
    let command =
        args.last_of(&["locate", "get-parameter"]).ok_or_else(|| Refusal::Unsupported("listing resources".into()))?;
    let asked = args.value("resource").ok_or_else(|| Refusal::usage("Must supply a resource id with -r"))?;
    if asked.split(':').next() != Some(&cluster.resource) && Some(asked) != cluster.clone_id().as_deref() {
        return Err(Refusal::no_such_object(format!("Resource '{asked}' not found")));
    }
    let node = &cluster.nodes[0];
    if command == "locate" {
        return Ok(match cluster.role() {
            "Stopped" => {
                eprintln!("resource {asked} is NOT running");
                String::new()
            }
            _ if args.has("quiet") => format!("{node}\n"),
            "Promoted" => format!("resource {asked} is running on: {node} Promoted\n"),
            _ => format!("resource {asked} is running on: {node}\n"),
        });
    }
    let name = args.value("get-parameter").unwrap_or_default();
    let value = match args.has("meta") {
        true => cluster.clone_meta().into_iter().find(|(known, _)| *known == name).map(|(_, value)| value),
        false => cluster.parameters.get(name).map(String::as_str),
    };
    if value.is_none() {
        eprintln!("Attribute '{name}' not found for '{asked}'");
    }
    Ok(value.map(|value| format!("{value}\n")).unwrap_or_default())
}
