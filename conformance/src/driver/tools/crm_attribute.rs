//! crm_attribute, and its wrapper crm_master.

use super::arguments::{Answer, Arguments, Refusal, Spec, Takes::*};
use super::state::{Attributes, Cluster, Scope};

const OPTIONS: &[Spec] = &[
    ('n', &["name", "attr-name"], Value),
    ('N', &["node"], Value),
    ('U', &["node", "node-uname", "uname"], Value),
    ('l', &["lifetime"], Value),
    ('t', &["lifetime", "type"], Value),
    ('v', &["update", "attr-value"], Value),
    ('G', &["query", "get-value"], Nothing),
    ('D', &["delete", "delete-attr"], Nothing),
    ('q', &["quiet"], Nothing),
    ('Q', &["quiet"], Nothing),
    ('d', &["default"], Value),
    ('s', &["set-name"], Value),
    ('i', &["id", "attr-id"], Value),
    ('p', &["promotion"], MaybeValue),
    ('r', &["resource"], Value),
    ('z', &["utilization"], Nothing),
];

pub fn run(as_crm_master: bool, args: &[String], cluster: &Cluster, attributes: &mut Attributes) -> Answer {
    let args = Arguments::parse(args, OPTIONS)?;
    let instance = std::env::var("OCF_RESOURCE_INSTANCE").ok();
    let resource = args.value(if as_crm_master { "resource" } else { "promotion" }).or(instance.as_deref());
    let is_score = as_crm_master || args.has("promotion");
    let name = match resource {
        Some(resource) if is_score => Some(format!("master-{resource}")),
        None if as_crm_master => {
            let message = "This program should normally only be invoked from inside an OCF resource agent";
            return Err(Refusal::Error(1, message.into()));
        }
        None if is_score => {
            let message = "-p/--promotion must be called from an OCF resource agent or with a resource ID specified";
            return Err(Refusal::usage(message));
        }
        // Utilization has a set of its own, so its names cannot collide with others.
        _ => args
            .value("name")
            .map(|name| if args.has("utilization") { format!("#utilization-{name}") } else { name.into() }),
    };
    let scope = match args.value("lifetime").map(str::to_ascii_lowercase).as_deref() {
        Some("reboot" | "status") => Scope::Reboot,
        Some("forever" | "nodes") => Scope::Forever,
        Some("crm_config") => Scope::Config,
        Some(other) => return Err(Refusal::Unsupported(format!("the section {other}"))),
        None if args.has("promotion") => Scope::Reboot,
        None if as_crm_master || args.has("node") => Scope::Forever,
        None => Scope::Config,
    };
    let node = if scope == Scope::Config { "" } else { cluster.node(args.value("node"))? };
    let section = match scope {
        Scope::Config => "crm_config",
        Scope::Forever => "nodes",
        _ => "status",
    };
    let show = |name: &str, value: &str| match args.has("quiet") {
        true => format!("{value}\n"),
        false => format!("scope={section}  name={} value={value}\n", name.trim_start_matches("#utilization-")),
    };
    let missing = || Refusal::no_such_object("Error performing operation: No such device or address");
    match (args.last_of(&["query", "update", "delete"]).unwrap_or("query"), name) {
        ("query", Some(name)) => attributes
            .get(scope, node, &name)
            .or(args.value("default"))
            .map(|value| show(&name, value))
            .ok_or_else(missing),
        ("query", None) => {
            Some(attributes.of(scope, node).map(|(attribute, value)| show(&attribute.name, value)).collect())
                .filter(|all: &String| !all.is_empty())
                .ok_or_else(missing)
        }
        (_, None) => Err(Refusal::usage("Error: must specify attribute name or pattern")),
        ("update", Some(name)) => {
            attributes.put(scope, node, &name, args.value("set-name"), args.value("update"));
            Ok(String::new())
        }
        (_, Some(name)) => {
            let old = attributes
                .of(scope, node)
                .find(|(attribute, _)| attribute.name == name)
                .map(|(attribute, _)| attribute.set.clone());
            attributes.put(scope, node, &name, None, None);
            Ok(match (old, cluster.node_id(node)) {
                (Some(set), None) => format!(
                    "Deleted crm_config option: id={}-{name} name={name}\n",
                    set.as_deref().unwrap_or("cib-bootstrap-options")
                ),
                (Some(_), Some(id)) if scope == Scope::Forever => {
                    format!("Deleted nodes attribute: id=nodes-{id}-{name} name={name}\n")
                }
                _ => String::new(),
            })
        }
    }
}
