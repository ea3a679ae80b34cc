//! cibadmin: queries of the CIB that the cluster would have.

use ocfkit_ocf::ReleaseChange;
use ocfkit_source::xml::Element;

use crate::arguments::Arguments;
use crate::attributes::{Attribute, Attributes, NO_NODE, Scope};
use crate::cluster::SimulatedCluster;
use crate::output::{ToolError, ToolOutput, ToolResult, exit_code};
use crate::syntax::{Syntax, flag, with_value};
use crate::xpath;

pub const SYNTAX: Syntax = Syntax {
    tool: "cibadmin",
    options: &[
        flag('Q', "query"),
        with_value('A', "xpath"),
        with_value('o', "scope"),
        flag('l', "local"),
        flag('s', "sync-call"),
        with_value('t', "timeout"),
    ],
    unsupported_options: "allow-create/c bump/B create/C delete-all/d delete/D empty/a erase/E \
        extended-version/! force/f host/h md5-sum/5 md5-sum-versioned/6 modify/M \
        no-bcast/b no-children/n node-path/e node/N patch/P replace/R score \
        show-access/S upgrade/u user/U xml-file/x xml-pipe/p xml-text/X",
    letters_with_value: "ANSUXhotx",
};

const SECTIONS: [&str; 6] = [
    "configuration",
    "crm_config",
    "nodes",
    "resources",
    "constraints",
    "status",
];
/// When the nodes joined, in seconds since 1970.
const JOINED_AT: &str = "1700000000";

pub fn run(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
) -> ToolResult {
    let pacemaker = cluster.pacemaker;
    let is_query = args.has("query") || pacemaker.has(ReleaseChange::QueryByDefault);
    if !is_query || !args.positionals.is_empty() {
        return Err(ToolError::usage("Must specify a command option"));
    }
    if args.wants_xml() {
        return Err(ToolError::unsupported("this form of output"));
    }
    let path = query_path(args)?;
    let selected = xpath::select(&build_cib(cluster, attributes), &path)
        .ok_or_else(|| ToolError::unsupported("this XPath"))?;
    let xml = match selected.as_slice() {
        [] => {
            let prefix = if pacemaker.has(ReleaseChange::CibErrorLine) {
                "cibadmin: CIB API call failed"
            } else {
                "Call cib_query failed"
            };
            let message = format!("{prefix}: No such device or address");
            return Err(ToolError::Unprefixed(exit_code::NO_SUCH_OBJECT, message));
        }
        [only] => only.to_xml(),
        _ => Element::from_name("xpath-query")
            .with_children(selected)
            .to_xml(),
    };
    Ok(ToolOutput::from_text(xml))
}

fn query_path(args: &Arguments) -> Result<String, ToolError> {
    if args.last_of(&["xpath", "scope"]) == Some("xpath") {
        return Ok(args.value("xpath").unwrap_or_default().into());
    }
    match args.value("scope") {
        Some(section) if SECTIONS.contains(&section) => Ok(format!("//{section}")),
        Some(section) => Err(ToolError::unsupported(format!("the section {section}"))),
        None => Ok("/cib".into()),
    }
}

fn build_cib(cluster: &SimulatedCluster, attributes: &Attributes) -> Element {
    let mut nodes = Element::from_name("nodes");
    let mut status = Element::from_name("status");
    let mut constraints = Element::from_name("constraints");
    for (id, name) in cluster.numbered_nodes() {
        nodes.children.push(node(id, name, attributes));
        let state = node_state(id, name, cluster, attributes);
        status.children.push(state);
        for (ban, score) in attributes.in_scope(Scope::Ban, name) {
            constraints.children.push(ban_constraint(ban, score));
        }
    }
    let properties = attributes.in_scope(Scope::ClusterProperty, NO_NODE);
    let configuration = Element::from_name("configuration").with_children([
        Element::from_name("crm_config")
            .with_children(group_into_sets("cluster_property_set", properties)),
        nodes,
        Element::from_name("resources").with_children([resource(cluster, attributes)]),
        constraints,
    ]);
    let release = cluster.pacemaker.release();
    Element::from_name("cib")
        .with_attribute("crm_feature_set", release.feature_set)
        .with_attribute("validate-with", format!("pacemaker-{}", release.schema))
        .with_attribute("epoch", 1)
        .with_attribute("num_updates", 0)
        .with_attribute("admin_epoch", 0)
        .with_attribute("have-quorum", 1)
        .with_attribute("dc-uuid", 1)
        .with_children([configuration, status])
}

fn node(id: u32, name: &str, attributes: &Attributes) -> Element {
    let permanent = attributes.in_scope(Scope::Forever, name);
    let utilization = attributes.in_scope(Scope::NodeUtilization, name);
    Element::from_name("node")
        .with_attribute("id", id)
        .with_attribute("uname", name)
        .with_children(group_into_sets("instance_attributes", permanent))
        .with_children(group_into_sets("utilization", utilization))
}

fn node_state(id: u32, name: &str, cluster: &SimulatedCluster, attributes: &Attributes) -> Element {
    let membership = if cluster.pacemaker.has(ReleaseChange::MembershipTimes) {
        [("in_ccm", JOINED_AT), ("crmd", JOINED_AT)]
    } else {
        [("in_ccm", "true"), ("crmd", "online")]
    };
    let transient = attributes.in_scope(Scope::Reboot, name);
    let transient = Element::from_name("transient_attributes")
        .with_attribute("id", id)
        .with_children(group_into_sets("instance_attributes", transient));
    Element::from_name("node_state")
        .with_attribute("id", id)
        .with_attribute("uname", name)
        .with_attributes(membership)
        .with_attribute("join", "member")
        .with_attribute("expected", "member")
        .with_children([transient])
}

fn ban_constraint(ban: &Attribute, score: &str) -> Element {
    Element::from_name("rsc_location")
        .with_attribute("id", format!("cli-ban-{}-on-{}", ban.name, ban.node))
        .with_attribute("rsc", &ban.name)
        .with_attribute("role", "Started")
        .with_attribute("node", &ban.node)
        .with_attribute("score", score)
}

/// The primitive, inside its clone if it has one.
fn resource(cluster: &SimulatedCluster, attributes: &Attributes) -> Element {
    let id = &cluster.resource;
    let parameters = cluster
        .parameters
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()));
    let utilization = attributes.in_scope(Scope::ResourceUtilization, NO_NODE);
    let primitive = Element::from_name("primitive")
        .with_attribute("id", id)
        .with_attribute("class", "ocf")
        .with_attribute("provider", &cluster.provider)
        .with_attribute("type", &cluster.agent_type)
        .with_children(nvpair_set("instance_attributes", id, parameters))
        .with_children(group_into_sets("utilization", utilization));
    let Some(clone_id) = cluster.clone_id() else {
        return primitive;
    };
    let meta = nvpair_set("meta_attributes", &clone_id, cluster.clone_meta());
    Element::from_name("clone")
        .with_attribute("id", clone_id)
        .with_children([primitive])
        .with_children(meta)
}

fn nvpair(id: &str, name: &str, value: &str) -> Element {
    Element::from_name("nvpair").with_attributes([("id", id), ("name", name), ("value", value)])
}

/// `None` if there are no pairs.
fn nvpair_set<'a>(
    tag: &str,
    owner_id: &str,
    pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Option<Element> {
    let id = format!("{owner_id}-{tag}");
    let mut set = Element::from_name(tag).with_attribute("id", &id);
    for (name, value) in pairs {
        let pair = nvpair(&format!("{id}-{name}"), name, value);
        set.children.push(pair);
    }
    (!set.children.is_empty()).then_some(set)
}

/// One `tag` element for each set that the attributes belong to.
fn group_into_sets<'a>(
    tag: &str,
    attributes: impl Iterator<Item = (&'a Attribute, &'a str)>,
) -> Vec<Element> {
    let mut sets: Vec<Element> = Vec::new();
    for (attribute, value) in attributes {
        let pair = nvpair(&attribute.id, &attribute.name, value);
        let set_id = attribute.set.as_str();
        match sets.iter_mut().find(|set| set.get("id") == Some(set_id)) {
            Some(set) => set.children.push(pair),
            None => sets.push(
                Element::from_name(tag)
                    .with_attribute("id", set_id)
                    .with_children([pair]),
            ),
        }
    }
    sets
}
