//! attrd_updater.

use ocfkit_ocf::{NameScope, ReleaseChange};
use ocfkit_source::xml::Element;

use crate::arguments::Takes::*;
use crate::arguments::{Arguments, Syntax};
use crate::attributes::{Attributes, Scope, Selector};
use crate::reply::{Answer, Refusal, Reply, quoted};
use crate::state::{SimulatedCluster, is_in_agent};

pub const SYNTAX: Syntax = Syntax {
    tool: "attrd_updater",
    options: &[
        ('n', "name", Value),
        ('P', "pattern", Value),
        ('N', "node", Value),
        ('U', "update", Value),
        ('v', "update", Value),
        ('B', "update-both", Value),
        ('Y', "update-delay", Nothing),
        ('Q', "query", Nothing),
        ('D', "delete", Nothing),
        ('R', "refresh", Nothing),
        ('A', "all", Nothing),
        ('p', "private", Nothing),
        ('d', "delay", Value),
        ('s', "set", Value),
        ('l', "lifetime", Value),
        ('S', "section", Like("lifetime")),
        ('q', "quiet", Nothing),
        ('W', "wait", Value),
    ],
    others: "utilization/z",
    valued: "dlnsvBNUS",
};

pub fn run(args: &Arguments, cluster: &SimulatedCluster, attributes: &mut Attributes) -> Answer {
    args.choice(
        "lifetime",
        &["nodes", "forever", "status", "reboot"],
        |it| format!("Unknown value for --lifetime: {it}"),
    )?;
    args.check_wait()?;
    let commands = [
        "update",
        "update-both",
        "update-delay",
        "query",
        "delete",
        "refresh",
    ];
    let command = args.last_of(&commands).unwrap_or("query");
    let name = args.value("name");
    let pattern = args.pattern()?;
    let node = cluster
        .node(args.value("node"))
        .unwrap_or(args.value("node").unwrap_or_default());
    let has_patterns = cluster
        .pacemaker
        .knows(NameScope::Options(SYNTAX.tool), "--pattern");
    match (command, name, &pattern) {
        (_, Some(_), Some(_)) => {
            return Err(Refusal::usage(
                "Error: --name and --pattern cannot be used at the same time",
            ));
        }
        ("query" | "refresh", _, Some(_)) => {
            return Err(Refusal::usage(
                "Error: pattern can only be used with delete or update",
            ));
        }
        ("refresh", ..) => return Ok(Reply::default()),
        (_, None, None) if has_patterns => {
            return Err(Refusal::usage(
                "Command requires --name or --pattern argument",
            ));
        }
        (_, None, None) => return Err(Refusal::usage("Command requires --name argument")),
        ("query", Some(name), _) => return query(args, cluster, attributes, name, node),
        ("update-both" | "update-delay", ..) if !args.has("delay") => {
            let letter = if command == "update-both" { 'B' } else { 'Y' };
            return Ok(Reply::text(format!(
                "Warning: '{letter}' command given without required --delay\n"
            )));
        }
        _ => {}
    }
    let scope = if args.has("private") {
        Scope::Private
    } else {
        Scope::Reboot
    };
    let value = args.value(command);
    match &pattern {
        _ if command == "update-delay" => {}
        Some(pattern) => attributes.tell_daemon_of_all(cluster, node, pattern, value),
        None => attributes.tell_daemon(
            cluster,
            Selector {
                set: args.value("set"),
                ..Selector::new(scope, node, name)
            },
            value,
        ),
    }
    Ok(Reply::default())
}

fn query(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &Attributes,
    name: &str,
    node: &str,
) -> Answer {
    let known = Vec::from_iter(attributes.transient().filter(|it| it.name == name));
    if known.is_empty() {
        return Err(Refusal::Error(
            78,
            format!("Could not query value of {name}: attribute does not exist"),
        ));
    }
    let show = |node: &str| {
        let value = known
            .iter()
            .find(|it| it.node == node)
            .and_then(|it| it.value.as_deref())
            .unwrap_or_default();
        let text = format!(
            "name=\"{name}\" host=\"{node}\" value=\"{}\"\n",
            quoted(value, cluster.pacemaker)
        );
        Reply::new(
            text,
            [Element::named("attribute").with_all([
                ("name", name),
                ("value", value),
                ("host", node),
            ])],
        )
    };
    let is_local =
        args.has("node") || is_in_agent() || cluster.pacemaker.has(ReleaseChange::LocalQuery);
    let is_overridden = is_in_agent() && !cluster.pacemaker.has(ReleaseChange::QueryOfAll);
    match args.has("all") {
        true if is_overridden => Ok(show(&cluster.nodes[0])),
        false if is_local => Ok(show(node)),
        _ => Ok(known.iter().map(|it| show(&it.node)).collect()),
    }
}
