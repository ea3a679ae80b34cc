//! cibadmin: queries of the CIB that the cluster would have.

use ocfkit_ocf::ReleaseChange;
use ocfkit_source::xml::Element;

use crate::arguments::Takes::*;
use crate::arguments::{Arguments, Syntax};
use crate::attributes::{Attribute, Attributes, Scope};
use crate::reply::{Answer, Refusal, Reply};
use crate::state::SimulatedCluster;
use crate::xpath;

pub const SYNTAX: Syntax = Syntax {
    tool: "cibadmin",
    options: &[
        ('Q', "query", Nothing),
        ('A', "xpath", Value),
        ('o', "scope", Value),
        ('l', "local", Nothing),
        ('s', "sync-call", Nothing),
        ('t', "timeout", Value),
    ],
    others: "allow-create/c bump/B create/C delete-all/d delete/D empty/a erase/E extended-version/! force/f host/h \
             md5-sum/5 md5-sum-versioned/6 modify/M no-bcast/b no-children/n node-path/e node/N patch/P replace/R score \
             show-access/S upgrade/u user/U xml-file/x xml-pipe/p xml-text/X",
    valued: "ANSUXhotx",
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
const JOINED: &str = "1700000000";

pub fn run(args: &Arguments, cluster: &SimulatedCluster, attributes: &mut Attributes) -> Answer {
    let has = |change| cluster.pacemaker.has(change);
    if !(args.has("query") || has(ReleaseChange::QueryByDefault)) || !args.strays.is_empty() {
        return Err(Refusal::usage("Must specify a command option"));
    } else if args.wants_xml() {
        return Err(Refusal::Unsupported("this form of output".into()));
    }
    let path = match (args.last_of(&["xpath", "scope"]), args.value("scope")) {
        (Some("xpath"), _) => args.value("xpath").unwrap_or_default().into(),
        (_, Some(section)) if SECTIONS.contains(&section) => format!("//{section}"),
        (_, Some(section)) => return Err(Refusal::Unsupported(format!("the section {section}"))),
        _ => "/cib".to_owned(),
    };
    let failed = if has(ReleaseChange::CibErrorLine) {
        "cibadmin: CIB API call failed"
    } else {
        "Call cib_query failed"
    };
    match xpath::select(&cib(cluster, attributes), &path).as_deref() {
        None => Err(Refusal::Unsupported("this XPath".into())),
        Some([]) => Err(Refusal::Bare(
            105,
            format!("{failed}: No such device or address"),
        )),
        Some([only]) => Ok(Reply::text(only.to_xml())),
        Some(several) => Ok(Reply::text(
            Element::named("xpath-query")
                .holding(several.to_vec())
                .to_xml(),
        )),
    }
}

fn pair(id: &str, name: &str, value: &str) -> Element {
    Element::named("nvpair").with_all([("id", id), ("name", name), ("value", value)])
}

fn set<'a>(
    tag: &str,
    id: &str,
    pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Option<Element> {
    let pairs = pairs
        .into_iter()
        .map(|(name, value)| pair(&format!("{id}-{name}"), name, value));
    Some(Element::named(tag).with("id", id).holding(pairs)).filter(|set| !set.children.is_empty())
}

fn sets<'a>(tag: &str, stored: impl Iterator<Item = (&'a Attribute, &'a str)>) -> Vec<Element> {
    let mut sets: Vec<Element> = Vec::new();
    for (it, value) in stored {
        let place = sets
            .iter()
            .position(|set| set.get("id") == Some(&it.set))
            .unwrap_or(sets.len());
        sets.extend((place == sets.len()).then(|| Element::named(tag).with("id", &it.set)));
        sets[place].children.push(pair(&it.id, &it.name, value));
    }
    sets
}

fn cib(cluster: &SimulatedCluster, attributes: &Attributes) -> Element {
    let new = Element::named;
    let release = cluster.pacemaker.release();
    let stored = |tag: &str, scope: Scope, node: &str| sets(tag, attributes.of(scope, node));
    let mut nodes = new("nodes");
    let mut status = new("status");
    let mut constraints = new("constraints");
    let [in_ccm, crmd] = if cluster.pacemaker.has(ReleaseChange::MembershipTimes) {
        [JOINED; 2]
    } else {
        ["true", "online"]
    };
    for (id, name) in (1..).zip(&cluster.nodes) {
        let node = |tag: &str| Element::named(tag).with("id", id).with("uname", name);
        let permanent = node("node").holding(stored("instance_attributes", Scope::Forever, name));
        nodes
            .children
            .push(permanent.holding(stored("utilization", Scope::Capacity, name)));
        let member = [
            ("in_ccm", in_ccm),
            ("crmd", crmd),
            ("join", "member"),
            ("expected", "member"),
        ];
        let transient = new("transient_attributes").with("id", id).holding(stored(
            "instance_attributes",
            Scope::Reboot,
            name,
        ));
        status
            .children
            .push(node("node_state").with_all(member).holding([transient]));
        constraints
            .children
            .extend(attributes.of(Scope::Ban, name).map(|(ban, score)| {
                let location =
                    new("rsc_location").with("id", format!("cli-ban-{}-on-{name}", ban.name));
                location.with_all([
                    ("rsc", &*ban.name),
                    ("role", "Started"),
                    ("node", name),
                    ("score", score),
                ])
            }));
    }
    let id = &*cluster.resource;
    let parameters = cluster
        .parameters
        .iter()
        .map(|(name, value)| (&**name, &**value));
    let mut resource = new("primitive")
        .with_all([
            ("id", id),
            ("class", "ocf"),
            ("provider", &cluster.provider),
            ("type", &cluster.kind),
        ])
        .holding(set(
            "instance_attributes",
            &format!("{id}-instance_attributes"),
            parameters,
        ))
        .holding(stored("utilization", Scope::Demand, ""));
    if let Some(id) = cluster.clone_id() {
        let meta = set(
            "meta_attributes",
            &format!("{id}-meta_attributes"),
            cluster.clone_meta(),
        );
        resource = new("clone")
            .with("id", id)
            .holding([resource])
            .holding(meta);
    }
    let options = new("crm_config").holding(stored("cluster_property_set", Scope::Config, ""));
    let configuration = new("configuration").holding([
        options,
        nodes,
        new("resources").holding([resource]),
        constraints,
    ]);
    new("cib")
        .with_all([
            ("crm_feature_set", release.feature_set),
            ("validate-with", &format!("pacemaker-{}", release.schema)),
        ])
        .with_all([
            ("epoch", 1),
            ("num_updates", 0),
            ("admin_epoch", 0),
            ("have-quorum", 1),
            ("dc-uuid", 1),
        ])
        .holding([configuration, status])
}
