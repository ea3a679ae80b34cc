//! crm_mon and cibadmin: the whole cluster as a document.

use std::fmt::Write;

use sxd_document::dom::Element;
use sxd_xpath::nodeset::Node;

use super::arguments::{Arguments, Spec, Takes::*};
use super::state::{Attributes, Cluster, Scope};
use super::{Answer, Refusal};
use crate::driver::Mode;
use crate::driver::environment::FEATURE_SET;
use crate::xml::escape;

const MON_OPTIONS: &[Spec] = &[
    ('1', &["one-shot"], Nothing),
    ('X', &["as-xml"], Nothing),
    (' ', &["output-as"], Value),
    ('r', &["inactive"], Nothing),
    ('n', &["group-by-node"], Nothing),
    ('A', &["show-node-attributes"], Nothing),
    ('f', &["failcounts"], Nothing),
];

const CIB_OPTIONS: &[Spec] = &[
    ('Q', &["query"], Nothing),
    ('A', &["xpath"], Value),
    ('o', &["scope"], Value),
    ('l', &["local"], Nothing),
    ('t', &["timeout"], Value),
];

pub fn crm_mon(args: &[String], cluster: &Cluster, attributes: &Attributes) -> Answer {
    let args = Arguments::parse(args, MON_OPTIONS)?;
    // An agent may pipe a CIB in; it is the one that cibadmin gave it.
    if std::env::var("CIB_file").is_ok_and(|file| file == "/dev/stdin") {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    }
    match args.value("output-as") {
        _ if args.has("as-xml") => Ok(format!(
            "<crm_mon version=\"2.1.5\">\n{}</crm_mon>\n",
            status_xml(cluster, attributes, args.has("inactive"))
        )),
        Some("xml") => Ok(format!(
            "<pacemaker-result api-version=\"2.25\" request=\"crm_mon\">\n{}  <status code=\"0\" \
             message=\"OK\"/>\n</pacemaker-result>\n",
            status_xml(cluster, attributes, true)
        )),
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

fn status_xml(cluster: &Cluster, attributes: &Attributes, inactive: bool) -> String {
    let (ours, id, role) = (escape(&cluster.nodes[0]), escape(&cluster.resource), cluster.role());
    let active = role != "Stopped";
    let mut xml = format!(
        "  <summary>\n    <stack type=\"corosync\"/>\n    <current_dc present=\"true\" version=\"2.1.5\" \
         name=\"{ours}\" id=\"1\" with_quorum=\"true\"/>\n    <nodes_configured number=\"{}\"/>\n  </summary>\n  \
         <nodes>\n",
        cluster.nodes.len()
    );
    for (number, node) in (1..).zip(&cluster.nodes) {
        let _ = writeln!(
            xml,
            "    <node name=\"{}\" id=\"{number}\" online=\"true\" standby=\"false\" standby_onfail=\"false\" \
             maintenance=\"false\" pending=\"false\" unclean=\"false\" shutdown=\"false\" expected_up=\"true\" \
             is_dc=\"{}\" resources_running=\"{}\" type=\"member\"/>",
            escape(node),
            number == 1,
            u8::from(number == 1 && active)
        );
    }
    let resource = |role: &str, indent: &str| {
        let active = role != "Stopped";
        let open = format!(
            "{indent}<resource id=\"{id}\" resource_agent=\"ocf:{}:{}\" role=\"{role}\" active=\"{active}\" \
             orphaned=\"false\" blocked=\"false\" managed=\"true\" failed=\"false\" failure_ignored=\"false\" \
             nodes_running_on=\"{}\"",
            escape(&cluster.provider),
            escape(&cluster.kind),
            u8::from(active)
        );
        match (active, inactive) {
            (true, _) => {
                format!("{open}>\n{indent}  <node name=\"{ours}\" id=\"1\" cached=\"true\"/>\n{indent}</resource>\n")
            }
            (false, true) => format!("{open}/>\n"),
            (false, false) => String::new(),
        }
    };
    let resources = match cluster.clone_id() {
        None => resource(role, "    "),
        Some(clone) => format!(
            "    <clone id=\"{}\" multi_state=\"{}\" unique=\"false\" managed=\"true\" disabled=\"false\" \
             failed=\"false\" failure_ignored=\"false\">\n{}{}    </clone>\n",
            escape(&clone),
            cluster.mode == Mode::Promotable,
            resource(role, "      "),
            resource("Stopped", "      ")
        ),
    };
    let _ = write!(xml, "  </nodes>\n  <resources>\n{resources}  </resources>\n  <node_attributes>\n");
    for node in &cluster.nodes {
        let line = |(name, value): (&str, &str)| {
            format!("      <attribute name=\"{}\" value=\"{}\"/>\n", escape(name), escape(value))
        };
        let lines: String = node_attributes(attributes, node).into_iter().map(line).collect();
        if !lines.is_empty() {
            let _ = write!(xml, "    <node name=\"{}\">\n{lines}    </node>\n", escape(node));
        }
    }
    xml + "  </node_attributes>\n"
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

pub fn cibadmin(args: &[String], cluster: &Cluster, attributes: &Attributes) -> Answer {
    let args = Arguments::parse(args, CIB_OPTIONS)?;
    if !args.has("query") {
        return Err(Refusal::usage("no command given"));
    }
    let path =
        args.value("xpath").map(String::from).unwrap_or_else(|| format!("//{}", args.value("scope").unwrap_or("cib")));
    let invalid = |_| Refusal::Error(65, "Call cib_query failed: invalid XPath".into());
    let package = sxd_document::parser::parse(&cib(cluster, attributes))
        .map_err(|_| Refusal::Unsupported("these attribute values".into()))?;
    let document = package.as_document();
    let nodes = match sxd_xpath::evaluate_xpath(&document, &path).map_err(invalid)? {
        sxd_xpath::Value::Nodeset(nodes) => nodes.document_order(),
        _ => Vec::new(),
    };
    let elements: Vec<Element> =
        nodes.iter().filter_map(|node| node.element().or_else(|| node.parent().and_then(Node::element))).collect();
    match elements[..] {
        [] => Err(Refusal::no_such_object("Call cib_query failed: No such device or address")),
        [only] => Ok(show(only, 0)),
        _ => Ok(format!(
            "<xpath-query>\n{}</xpath-query>\n",
            elements.iter().map(|&element| show(element, 1)).collect::<String>()
        )),
    }
}

fn show(element: Element, depth: usize) -> String {
    let (indent, name) = ("  ".repeat(depth), element.name().local_part());
    let attributes: String = element
        .attributes()
        .iter()
        .map(|found| format!(" {}=\"{}\"", found.name().local_part(), escape(found.value())))
        .collect();
    let children: String =
        element.children().iter().filter_map(|child| child.element()).map(|child| show(child, depth + 1)).collect();
    if children.is_empty() {
        format!("{indent}<{name}{attributes}/>\n")
    } else {
        format!("{indent}<{name}{attributes}>\n{children}{indent}</{name}>\n")
    }
}

fn cib(cluster: &Cluster, attributes: &Attributes) -> String {
    let set = |tag: &str, id: &str, pairs: Vec<(&str, &str)>| {
        let id = escape(id);
        let pair = |(name, value): &(&str, &str)| {
            format!("<nvpair id=\"{id}-{0}\" name=\"{0}\" value=\"{1}\"/>", escape(name), escape(value))
        };
        if pairs.is_empty() {
            String::new()
        } else {
            format!("<{tag} id=\"{id}\">{}</{tag}>", pairs.iter().map(pair).collect::<String>())
        }
    };
    let stored = |scope: Scope, node| {
        attributes.of(scope, node).map(|(attribute, value)| (attribute.name.as_str(), value)).collect()
    };
    let (mut nodes, mut states) = (String::new(), String::new());
    for (id, node) in (1..).zip(&cluster.nodes) {
        let name = escape(node);
        let _ = write!(
            nodes,
            "<node id=\"{id}\" uname=\"{name}\">{}</node>",
            set("instance_attributes", &format!("nodes-{id}"), stored(Scope::Forever, node))
        );
        let _ = write!(
            states,
            "<node_state id=\"{id}\" uname=\"{name}\" in_ccm=\"true\" crmd=\"online\" join=\"member\" \
             expected=\"member\"><transient_attributes id=\"{id}\">{}</transient_attributes></node_state>",
            set("instance_attributes", &format!("status-{id}"), stored(Scope::Reboot, node))
        );
    }
    let parameters = cluster.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let mut resource = format!(
        "<primitive id=\"{}\" class=\"ocf\" provider=\"{}\" type=\"{}\">{}</primitive>",
        escape(&cluster.resource),
        escape(&cluster.provider),
        escape(&cluster.kind),
        set("instance_attributes", &format!("{}-instance_attributes", cluster.resource), parameters)
    );
    if let Some(clone) = cluster.clone_id() {
        resource = format!(
            "<clone id=\"{}\">{resource}{}</clone>",
            escape(&clone),
            set("meta_attributes", &format!("{clone}-meta_attributes"), cluster.clone_meta())
        );
    }
    format!(
        "<cib crm_feature_set=\"{FEATURE_SET}\" validate-with=\"pacemaker-3.9\" epoch=\"1\" num_updates=\"0\" \
         admin_epoch=\"0\" have-quorum=\"1\" dc-uuid=\"1\">\
         <configuration><crm_config>{}</crm_config><nodes>{nodes}</nodes><resources>{resource}</resources>\
         <constraints/></configuration><status>{states}</status></cib>",
        set("cluster_property_set", "cib-bootstrap-options", stored(Scope::Config, ""))
    )
}
