//! attrd_updater.

use super::arguments::{Answer, Arguments, Refusal, Spec, Takes::*};
use super::state::{Attributes, Cluster, Scope};

const OPTIONS: &[Spec] = &[
    ('n', &["name"], Value),
    ('N', &["node"], Value),
    ('U', &["update"], Value),
    ('v', &["update"], Value),
    ('B', &["update", "update-both"], Value),
    ('Y', &["update-delay"], Nothing),
    ('Q', &["query"], Nothing),
    ('D', &["delete"], Nothing),
    ('R', &["refresh"], Nothing),
    ('A', &["all"], Nothing),
    ('p', &["private"], Nothing),
    ('d', &["delay"], Value),
    ('s', &["set"], Value),
    ('S', &["lifetime", "section"], Value),
    ('l', &["lifetime"], Value),
    ('q', &["quiet"], Nothing),
];

pub fn run(args: &[String], cluster: &Cluster, attributes: &mut Attributes) -> Answer {
    let args = Arguments::parse(args, OPTIONS)?;
    let command = args.last_of(&["update", "update-delay", "query", "delete", "refresh"]).unwrap_or("query");
    if command == "refresh" {
        return Ok(String::new());
    }
    let name = args.value("name").ok_or_else(|| Refusal::usage("Command requires --name argument"))?;
    // The first write decides whether an attribute is private.
    let namesakes = attributes.0.iter().filter(|known| known.name == name);
    let known = namesakes.map(|known| known.scope).find(|scope| matches!(scope, Scope::Reboot | Scope::Private));
    let scope = known.unwrap_or(if args.has("private") { Scope::Private } else { Scope::Reboot });
    let node = cluster.node(args.value("node")).unwrap_or(args.value("node").unwrap_or_default());
    match command {
        "query" if known.is_none() => {
            Err(Refusal::Error(78, format!("Could not query value of {name}: attribute does not exist")))
        }
        "query" => {
            let value = |node: &str| attributes.get(scope, node, name).unwrap_or_default();
            let show = |node: &str| format!("name=\"{name}\" host=\"{node}\" value=\"{}\"\n", value(node));
            let in_agent = std::env::var_os("OCF_RESKEY_CRM_meta_on_node").is_some();
            if args.has("all") || !(args.has("node") || in_agent) {
                let everywhere = attributes.0.iter().filter(|known| known.name == name && known.scope == scope);
                Ok(everywhere.map(|known| show(&known.node)).collect())
            } else {
                Ok(show(node))
            }
        }
        "update-delay" => Ok(String::new()),
        _ => {
            attributes.put(scope, node, name, args.value("set"), args.value("update").filter(|_| command == "update"));
            Ok(String::new())
        }
    }
}
