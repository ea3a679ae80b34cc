//! crm_mon: the cluster's status as a document.

use std::fmt::Write;

use super::arguments::{Answer, Arguments, Refusal, Spec, Takes::*};
use super::state::{Attributes, Cluster, Scope};
use crate::driver::Mode;
use crate::xml::Element;

const OPTIONS: &[Spec] = &[
    ('1', &["one-shot"], Nothing),
    ('X', &["as-xml"], Nothing),
    (' ', &["output-as"], Value),
    ('r', &["inactive"], Nothing),
    ('n', &["group-by-node"], Nothing),
    ('A', &["show-node-attributes"], Nothing),
    ('f', &["failcounts"], Nothing),
];

pub fn run(args: &[String], cluster: &Cluster, attributes: &Attributes) -> Answer {
    let args = Arguments::parse(args, OPTIONS)?;
    // An agent may pipe a CIB in; it is the one that cibadmin gave it.
    if std::env::var("CIB_file").is_ok_and(|file| file == "/dev/stdin") {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    }
    match args.value("output-as") {
        _ if args.has("as-xml") => {
            let root = Element::named("crm_mon").with("version", "2.1.5");
            Ok(root.holding(status_xml(cluster, attributes, args.has("inactive"))).to_xml())
        }
        Some("xml") => {
            let root = Element::named("pacemaker-result").with("api-version", "2.25").with("request", "crm_mon");
            let status = Element::named("status").with("code", 0).with("message", "OK");
            Ok(root.holding(status_xml(cluster, attributes, true)).holding([status]).to_xml())
        }
        None | Some("text") if args.has("one-shot") && !args.has("group-by-node") => {
            Ok(status_text(cluster, attributes, &args))
        }
        _ => Err(Refusal::Unsupported("this form of output".into())),
    }
}

fn node_attributes<'a>(attributes: &'a Attributes, node: &'a str) -> std::collections::BTreeMap<&'a str, &'a str> {
    let all = attributes.of(Scope::Forever, node).chain(attributes.of(Scope::Reboot, node));
    all.filter(|(attribute, _)| !attribute.name.starts_with('#'))
        .map(|(attribute, value)| (attribute.name.as_str(), value))
        .collect()
}

fn flags(names: &str, value: bool) -> impl Iterator<Item = (&str, bool)> {
    names.split(' ').map(move |name| (name, value))
}

fn status_xml(cluster: &Cluster, attributes: &Attributes, inactive: bool) -> [Element; 4] {
    let (new, ours, role) = (Element::named, &*cluster.nodes[0], cluster.role());
    let controller = [("present", "true"), ("version", "2.1.5"), ("name", ours), ("id", "1"), ("with_quorum", "true")];
    let summary = new("summary").holding([
        new("stack").with("type", "corosync"),
        new("current_dc").with_all(controller),
        new("nodes_configured").with("number", cluster.nodes.len()),
    ]);
    let nodes = (1..).zip(&cluster.nodes).map(|(number, name)| {
        let node = new("node").with("name", name).with("id", number).with("online", true);
        let node = node.with_all(flags("standby standby_onfail maintenance pending unclean shutdown", false));
        let running = u8::from(number == 1 && role != "Stopped");
        node.with("expected_up", true)
            .with("is_dc", number == 1)
            .with("resources_running", running)
            .with("type", "member")
    });
    let healthy = [("managed", true), ("failed", false), ("failure_ignored", false)];
    let resource = |role: &str| {
        let (active, agent) = (role != "Stopped", format!("ocf:{}:{}", cluster.provider, cluster.kind));
        let it = new("resource").with("id", &cluster.resource).with("resource_agent", agent).with("role", role);
        let it = it.with("active", active).with_all(flags("orphaned blocked", false)).with_all(healthy);
        let place = active.then(|| new("node").with("name", ours).with("id", 1).with("cached", true));
        (active || inactive).then(|| it.with("nodes_running_on", u8::from(active)).holding(place))
    };
    let resources = cluster.clone_id().map_or(resource(role), |id| {
        let clone = new("clone").with("id", id).with("multi_state", cluster.mode == Mode::Promotable);
        let clone = clone.with("unique", false).with("disabled", false).with_all(healthy);
        Some(clone.holding(resource(role)).holding(resource("Stopped")))
    });
    let settings = cluster.nodes.iter().map(|node| {
        let pair = |(name, value)| new("attribute").with("name", name).with("value", value);
        new("node").with("name", node).holding(node_attributes(attributes, node).into_iter().map(pair))
    });
    let settings = new("node_attributes").holding(settings.filter(|node| !node.children.is_empty()));
    [summary, new("nodes").holding(nodes), new("resources").holding(resources), settings]
}

fn status_text(cluster: &Cluster, attributes: &Attributes, args: &Arguments) -> String {
    let (ours, id, role) = (&cluster.nodes[0], &cluster.resource, cluster.role());
    let resources = match cluster.clone_id() {
        _ if role == "Stopped" => "No active resources".into(),
        None => format!("{id}\t(ocf:{}:{}):\t Started {ours}", cluster.provider, cluster.kind),
        Some(clone) => format!(
            "Clone Set: {clone} [{id}]{}:\n    * {role}: [ {ours} ]",
            if cluster.mode == Mode::Promotable { " (promotable)" } else { "" }
        ),
    };
    let mut text = format!(
        "Cluster Summary:\n  * Stack: corosync\n  * Current DC: {ours} (version 2.1.5) - partition with quorum\n  * \
         {} nodes configured\n\nNode List:\n  * Online: [ {} ]\n\nActive Resources:\n  * {resources}\n",
        cluster.nodes.len(),
        cluster.nodes.join(" ")
    );
    if args.has("show-node-attributes") {
        text += "\nNode Attributes:\n";
        for node in &cluster.nodes {
            let lines: String = node_attributes(attributes, node)
                .iter()
                .map(|(name, value)| format!("    * {name:<32}\t: {value:<10}\n"))
                .collect();
            if !lines.is_empty() {
                let _ = write!(text, "  * Node: {node}:\n{lines}");
            }
        }
    }
    text
}
