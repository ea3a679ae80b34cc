//! crm_attribute.

use ocfkit_ocf::ReleaseChange;
use ocfkit_source::xml::Element;

use crate::arguments::Takes::*;
use crate::arguments::{Arguments, Syntax};
use crate::attributes::{Attribute, Attributes, Scope, Selector};
use crate::reply::{Answer, Refusal, Reply, quoted};
use crate::state::SimulatedCluster;

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_attribute",
    options: &[
        ('n', "name", Value),
        ('P', "pattern", Value),
        ('p', "promotion", MaybeValue),
        ('N', "node", Value),
        ('l', "lifetime", Value),
        ('z', "utilization", Nothing),
        ('s', "set-name", Value),
        ('i', "id", Value),
        ('v', "update", Value),
        ('G', "query", Nothing),
        ('D', "delete", Nothing),
        ('q', "quiet", Nothing),
        ('d', "default", Value),
        ('W', "wait", Value),
        (' ', "score", Nothing),
        ('!', "inhibit-policy-engine", Nothing),
        ('Q', "quiet", Nothing),
        ('t', "type", Like("lifetime")),
        ('U', "node-uname", Like("node")),
        (' ', "attr-name", Like("name")),
        (' ', "attr-id", Like("id")),
        (' ', "attr-value", Like("update")),
        (' ', "get-value", Like("query")),
        // It wants a value, which it ignores.
        (' ', "delete-attr", Value),
    ],
    others: "all/a list-options/L",
    valued: "NPUdilnpstv",
};

fn section(scope: Scope) -> &'static str {
    match scope {
        Scope::Config => "crm_config",
        Scope::Forever | Scope::Capacity => "nodes",
        _ => "status",
    }
}

fn scope(args: &Arguments, is_score: bool) -> Result<Scope, Refusal> {
    match args
        .value("lifetime")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        _ if args.last_of(&["lifetime", "utilization"]) == Some("utilization") => {
            Ok(Scope::Capacity)
        }
        Some("forever" | "nodes") if args.has("utilization") => Ok(Scope::Capacity),
        Some(_) if args.has("utilization") => Err(Refusal::Unsupported(
            "utilization that is not permanent".into(),
        )),
        Some("reboot" | "status") => Ok(Scope::Reboot),
        Some("forever" | "nodes") => Ok(Scope::Forever),
        Some("crm_config") => Ok(Scope::Config),
        Some(other) => Err(Refusal::Unsupported(format!("the section {other}"))),
        None if is_score => Ok(Scope::Reboot),
        None if args.has("node") => Ok(Scope::Forever),
        None => Ok(Scope::Config),
    }
}

pub fn run(args: &Arguments, cluster: &SimulatedCluster, attributes: &mut Attributes) -> Answer {
    args.check_wait()?;
    let is_score = args.last_of(&["name", "promotion"]) == Some("promotion");
    let resource = args
        .value("promotion")
        .map(String::from)
        .or(std::env::var("OCF_RESOURCE_INSTANCE").ok());
    let name = match resource
        .filter(|it| !it.is_empty() || !cluster.pacemaker.has(ReleaseChange::ScoreNeedsResource))
    {
        _ if !is_score => args.value("name").map(String::from),
        Some(resource) => Some(format!("master-{resource}")),
        None => {
            let message = "-p/--promotion must be called from an OCF resource agent or with a resource ID specified";
            return Err(Refusal::usage(message));
        }
    };
    let scope = scope(args, is_score)?;
    let pattern = args.pattern()?;
    let node = if scope == Scope::Config {
        ""
    } else {
        cluster.node(args.value("node"))?
    };
    let selector = Selector {
        scope,
        node,
        name: name.as_deref(),
        set: args.value("set-name"),
        id: args.value("id"),
    };
    let command = args
        .last_of(&["query", "update", "delete", "delete-attr"])
        .unwrap_or("query")
        .trim_end_matches("-attr");
    let value = args.value("update").filter(|_| command == "update");
    let has = |change| cluster.pacemaker.has(change);
    match (command, &name, &pattern) {
        ("update", None, None) if !has(ReleaseChange::UpdateNeedsName) => {
            Err(Refusal::Unsupported("an update with no name".into()))
        }
        ("update" | "delete", None, None) => Err(Refusal::usage(format!(
            "Error: must specify attribute name or pattern to {command}"
        ))),
        (_, Some(_), Some(_)) if has(ReleaseChange::PermanentPatterns) => Err(Refusal::usage(
            "Error: --name and --pattern cannot be used at the same time",
        )),
        ("query", ..) => query(args, cluster, attributes, selector, pattern.as_ref()),
        (_, _, Some(_))
            if !has(ReleaseChange::PermanentPatterns)
                && value.is_some_and(|it| it.starts_with("value+")) =>
        {
            Err(Refusal::Unsupported("an increment by pattern".into()))
        }
        (_, _, Some(pattern)) if scope == Scope::Reboot => {
            attributes.tell_daemon_of_all(cluster, node, pattern, value);
            Ok(Reply::default())
        }
        (_, _, Some(_)) if !has(ReleaseChange::PermanentPatterns) => Err(Refusal::usage(
            "Error: pattern can only be used with query, or with till-reboot update or delete",
        )),
        (_, _, Some(pattern)) => {
            let all = Vec::from_iter(attributes.find(selector).map(|(it, _)| it.name.clone()));
            if all.is_empty() && value.is_some() {
                return Err(missing());
            }
            // The real tool overlooks an attribute that is alone in its section.
            let names = all
                .iter()
                .filter(|name| all.len() > 1 && pattern.is_match(name));
            names
                .map(|name| {
                    change(
                        cluster,
                        attributes,
                        Selector {
                            name: Some(name),
                            ..selector
                        },
                        value,
                    )
                })
                .collect()
        }
        _ if scope == Scope::Reboot => {
            attributes.tell_daemon(cluster, selector, value);
            Ok(Reply::default())
        }
        _ => change(cluster, attributes, selector, value),
    }
    .map(|reply| {
        if command != "query" && args.has("quiet") {
            Reply::default()
        } else {
            reply
        }
    })
}

fn missing() -> Refusal {
    Refusal::no_such_object("Error performing operation: No such device or address")
}

fn change(
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
    selector: Selector,
    value: Option<&str>,
) -> Answer {
    if let Some(value) = value {
        return attributes
            .configure(cluster, selector, value)
            .map(|()| Reply::default());
    }
    let Some(Attribute {
        scope, id, name, ..
    }) = attributes.remove(selector)?
    else {
        return Ok(Reply::default());
    };
    let kind = if scope == Scope::Config {
        "option"
    } else {
        "attribute"
    };
    let set = selector
        .set
        .map(|set| format!(" set={set}"))
        .unwrap_or_default();
    Ok(Reply::text(format!(
        "Deleted {} {kind}: id={id}{set} name={name}\n",
        section(scope)
    )))
}

fn query(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &Attributes,
    selector: Selector,
    pattern: Option<&regex_lite::Regex>,
) -> Answer {
    let section = section(selector.scope);
    let pacemaker = cluster.pacemaker;
    let show = |name: &str, value: &str| {
        let gap = if pacemaker.has(ReleaseChange::EscapedAnswers) {
            ""
        } else {
            " "
        };
        let id = selector.id.map_or(gap.into(), |id| format!("id={id} "));
        let text = match args.has("quiet") {
            true => format!("{value}\n"),
            false => format!(
                "scope={section} {id}name={name} value={}\n",
                quoted(value, pacemaker)
            ),
        };
        let element = Element::named("attribute").with_all([
            ("name", name),
            ("value", value),
            ("scope", section),
        ]);
        Reply::new(text, [element.with_all(selector.id.map(|id| ("id", id)))])
    };
    let selector = if pattern.is_some() {
        Selector {
            name: None,
            id: None,
            ..selector
        }
    } else {
        selector
    };
    let mut found = Vec::from_iter(
        attributes
            .find(selector)
            .map(|(it, value)| (&*it.name, value)),
    );
    if let Some(default) = args.value("default").filter(|_| found.is_empty()) {
        let Reply { text, xml, .. } = show(
            args.value("pattern").or(selector.name).unwrap_or_default(),
            default,
        );
        let node = Some(selector.node)
            .filter(|it| !it.is_empty())
            .or(args.value("node"));
        let host = node
            .filter(|_| !pacemaker.has(ReleaseChange::EscapedAnswers))
            .map(|node| ("host", node));
        return Ok(Reply::new(
            text,
            xml.into_iter().map(|it| it.with_all(host)),
        ));
    }
    let is_lone = found.len() == 1;
    found.retain(|(name, _)| pattern.is_none_or(|pattern| pattern.is_match(name)));
    if found.is_empty() && !is_lone {
        Err(missing())
    } else {
        Ok(found
            .iter()
            .map(|(name, value)| show(name, value))
            .collect())
    }
}
