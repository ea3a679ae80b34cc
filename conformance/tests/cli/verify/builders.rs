//! Small CIBs and their parts, as XML text.

use serde_json::Value;

use crate::support::*;

pub const MONITOR: &str = "name='monitor' interval='10s'";
pub const PROMOTED_MONITOR: &str = "name='monitor' interval='9s' role='Promoted'";
pub const ROLE_MONITORS: [&str; 2] = [
    "name='monitor' interval='10s' role='Unpromoted'",
    PROMOTED_MONITOR,
];
/// Starts `a` after the promotion of `c`.
pub const AFTER_PROMOTION: &str =
    "<rsc_order id='o' first='c' first-action='promote' then='a' then-action='start'/>";
/// Keeps `a` with the promoted instance of `c`.
pub const WITH_PROMOTED: &str =
    "<rsc_colocation id='l' rsc='a' with-rsc='c' with-rsc-role='Promoted' score='INFINITY'/>";

/// A running cluster of the nodes `n1`, `n2` and so on, with fencing off.
pub fn cib(nodes: usize, resources: &str, constraints: &str) -> String {
    let states: String = (1..=nodes)
        .map(|n| {
            format!("<node_state id='{n}' uname='n{n}' in_ccm='true' crmd='online' join='member' expected='member'/>")
        })
        .collect();
    let nodes: String = (1..=nodes)
        .map(|n| format!("<node id='{n}' uname='n{n}'/>"))
        .collect();
    format!(
        "<cib validate-with='pacemaker-3.9' epoch='1' num_updates='0' admin_epoch='0' have-quorum='1' dc-uuid='1'><configuration>\n<crm_config><cluster_property_set id='p'>\
         <nvpair id='fencing' name='stonith-enabled' value='false'/></cluster_property_set></crm_config><nodes>{nodes}</nodes>\n<resources>\n{resources}</resources>\n\
         <constraints>\n{constraints}</constraints></configuration><status>{states}</status></cib>"
    )
}

/// `agent` is `provider:type` or the name of a fence agent. `parameters` are `name=value` words.
pub fn primitive(id: &str, agent: &str, parameters: &str, operations: &[&str]) -> String {
    let pairs: String = parameters
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| format!("<nvpair id='{id}-{name}' name='{name}' value='{value}'/>"))
        .collect();
    let operations: String = (0..)
        .zip(operations)
        .map(|(number, op)| format!("<op id='{id}-op{number}' {op}/>"))
        .collect();
    let agent = match agent.split_once(':') {
        Some((provider, kind)) => format!("class='ocf' provider='{provider}' type='{kind}'"),
        None => format!("class='stonith' type='{agent}'"),
    };
    format!(
        "<primitive id='{id}' {agent}><instance_attributes id='{id}-i'>{pairs}</instance_attributes><operations>{operations}</operations></primitive>\n"
    )
}

/// A Dummy resource for each word.
pub fn dummies(ids: &str) -> String {
    ids.split(' ')
        .map(|id| primitive(id, "pacemaker:Dummy", "", &[MONITOR]))
        .collect()
}

/// Its id is the two ids, such as `ab`.
pub fn together(dependent: &str, primary: &str) -> String {
    colocation(dependent, primary, "")
}

/// Its id is the two ids with a hyphen, such as `a-b`.
pub fn apart(dependent: &str, primary: &str) -> String {
    colocation(dependent, primary, "-")
}

fn colocation(dependent: &str, primary: &str, sign: &str) -> String {
    format!(
        "<rsc_colocation id='{dependent}{sign}{primary}' rsc='{dependent}' with-rsc='{primary}' \
         score='{sign}INFINITY'/>\n"
    )
}

pub fn group(id: &str, members: &str) -> String {
    format!("<group id='{id}'>{members}</group>")
}

/// Adds attributes to an element that has no children.
pub fn with_attributes(element: &str, attributes: &str) -> String {
    element.replace("/>", &format!(" {attributes}/>"))
}

pub fn address(id: &str) -> String {
    primitive(id, "heartbeat:IPaddr2", "ip=192.0.2.1", &[MONITOR])
}

pub fn ban(id: &str, node: usize) -> String {
    format!("<rsc_location id='{id}-not-n{node}' rsc='{id}' node='n{node}' score='-INFINITY'/>\n")
}

pub fn order(first: &str, then: &str) -> String {
    format!("<rsc_order id='{first}-then-{then}' first='{first}' then='{then}'/>\n")
}

/// The promotable clone `c`.
pub fn promotable(inner: &str) -> String {
    format!(
        "<clone id='c'>{inner}<meta_attributes id='cm'><nvpair id='cp' name='promotable' value='true'/></meta_attributes></clone>"
    )
}

/// Gives the first resource a meta-attribute.
pub fn with_meta(resource: &str, setting: &str) -> String {
    let (name, value) = setting.split_once('=').unwrap();
    resource.replacen(
        '>',
        &format!(
            "><meta_attributes id='m-{name}'><nvpair id='n-{name}' name='{name}' value='{value}'/></meta_attributes>"
        ),
        1,
    )
}

/// Keeps `a` with this role of `b`.
pub fn colocation_with_role(role: &str) -> String {
    together("a", "b").replace("/>", &format!(" with-rsc-role='{role}'/>"))
}

pub fn with_fencing(cib: &str) -> String {
    cib.replace(
        "name='stonith-enabled' value='false'",
        "name='stonith-enabled' value='true'",
    )
}

pub fn stateful() -> String {
    primitive("s", "pacemaker:Stateful", "", &ROLE_MONITORS)
}

pub fn clone(id: &str, inner: &str) -> String {
    format!("<clone id='{id}'>{inner}</clone>")
}

pub fn attribute_set(tag: &str, id: &str, setting: &str) -> String {
    let (name, value) = setting.split_once('=').unwrap();
    format!("<{tag} id='{id}'><nvpair id='{id}-value' name='{name}' value='{value}'/></{tag}>")
}

pub fn with_property(cib: &str, setting: &str) -> String {
    cib.replace(
        "</crm_config>",
        &(attribute_set("cluster_property_set", "more", setting) + "</crm_config>"),
    )
}

pub fn with_node_content(cib: &str, node: usize, content: &str) -> String {
    cib.replace(
        &format!("uname='n{node}'/>"),
        &format!("uname='n{node}'>{content}</node>"),
    )
}

/// Two nodes, on which `s` can be promoted, and best on the second.
pub fn with_promotion_scores(resources: &str, constraints: &str) -> String {
    let mut text = cib(2, resources, constraints);
    for node in [1, 2] {
        let id = format!("score{node}");
        let score = attribute_set("instance_attributes", &id, &format!("master-s={node}0"));
        text = with_node_content(&text, node, &score);
    }
    text
}

/// The promotable clone `c` and the plain resource `a`.
pub fn database(constraints: &str) -> String {
    with_promotion_scores(&(promotable(&stateful()) + &dummies("a")), constraints)
}

/// The fence device `f`.
pub fn fence_device(parameters: &str) -> String {
    primitive(
        "f",
        "fence_ipmilan",
        &format!("ip=192.0.2.9 {parameters}"),
        &[],
    )
}

/// The subject in the JSON report on a configuration.
pub fn verify(text: &str) -> Value {
    subject(&["verify", &Scratch::new().file("cib.xml", text)])
}
