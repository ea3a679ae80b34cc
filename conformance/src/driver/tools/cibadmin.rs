//! cibadmin: queries of the CIB that the cluster would have.

use super::arguments::{Answer, Arguments, Refusal, Spec, Takes::*};
use super::state::{Attributes, Cluster, Scope};
use super::xpath;
use crate::driver::environment::FEATURE_SET;
use crate::xml::Element;

const OPTIONS: &[Spec] = &[
    ('Q', &["query"], Nothing),
    ('A', &["xpath"], Value),
    ('o', &["scope"], Value),
    ('l', &["local"], Nothing),
    ('t', &["timeout"], Value),
];

pub fn run(args: &[String], cluster: &Cluster, attributes: &Attributes) -> Answer {
    let args = Arguments::parse(args, OPTIONS)?;
    if !args.has("query") {
        return Err(Refusal::usage("no command given"));
    }
    let path =
        args.value("xpath").map(String::from).unwrap_or_else(|| format!("//{}", args.value("scope").unwrap_or("cib")));
    match xpath::select(&cib(cluster, attributes), &path).as_deref() {
        None => Err(Refusal::Error(65, "Call cib_query failed: invalid XPath".into())),
        Some([]) => Err(Refusal::no_such_object("Call cib_query failed: No such device or address")),
        Some([only]) => Ok(only.to_xml()),
        Some(several) => Ok(Element::named("xpath-query").holding(several.to_vec()).to_xml()),
    }
}

fn set<'a>(tag: &str, id: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Element> {
    let pair = |(name, value): (&str, &str)| {
        Element::named("nvpair").with("id", format!("{id}-{name}")).with("name", name).with("value", value)
    };
    Some(Element::named(tag).with("id", id).holding(pairs.into_iter().map(pair))).filter(|set| !set.children.is_empty())
}

fn cib(cluster: &Cluster, attributes: &Attributes) -> Element {
    let new = Element::named;
    let stored = |scope: Scope, node| attributes.of(scope, node).map(|(attribute, value)| (&*attribute.name, value));
    let (mut nodes, mut status) = (new("nodes"), new("status"));
    for (id, name) in (1..).zip(&cluster.nodes) {
        let node = |tag: &str| Element::named(tag).with("id", id).with("uname", name);
        let set = |kind: &str, scope| set("instance_attributes", &format!("{kind}-{id}"), stored(scope, name));
        nodes.children.push(node("node").holding(set("nodes", Scope::Forever)));
        let member = [("in_ccm", "true"), ("crmd", "online"), ("join", "member"), ("expected", "member")];
        let transient = new("transient_attributes").with("id", id).holding(set("status", Scope::Reboot));
        status.children.push(node("node_state").with_all(member).holding([transient]));
    }
    let (id, parameters) = (&*cluster.resource, cluster.parameters.iter().map(|(name, value)| (&**name, &**value)));
    let mut resource = new("primitive")
        .with_all([("id", id), ("class", "ocf"), ("provider", &cluster.provider), ("type", &cluster.kind)])
        .holding(set("instance_attributes", &format!("{id}-instance_attributes"), parameters));
    if let Some(id) = cluster.clone_id() {
        let meta = set("meta_attributes", &format!("{id}-meta_attributes"), cluster.clone_meta());
        resource = new("clone").with("id", id).holding([resource]).holding(meta);
    }
    let options =
        new("crm_config").holding(set("cluster_property_set", "cib-bootstrap-options", stored(Scope::Config, "")));
    let configuration =
        new("configuration").holding([options, nodes, new("resources").holding([resource]), new("constraints")]);
    new("cib")
        .with_all([("crm_feature_set", FEATURE_SET), ("validate-with", "pacemaker-3.9")])
        .with_all([("epoch", 1), ("num_updates", 0), ("admin_epoch", 0), ("have-quorum", 1), ("dc-uuid", 1)])
        .holding([configuration, status])
}
