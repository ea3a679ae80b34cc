mod mistakes;
mod pasted;
mod understood;

use serde_json::Value;

use crate::support::*;

fn cib(nodes: usize, resources: &str, constraints: &str) -> String {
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

fn primitive(id: &str, agent: &str, parameters: &str, operations: &[&str]) -> String {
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

const MONITOR: &str = "name='monitor' interval='10s'";

fn dummies(ids: &str) -> String {
    ids.split(' ')
        .map(|id| primitive(id, "pacemaker:Dummy", "", &[MONITOR]))
        .collect()
}

fn with(a: &str, b: &str, sign: &str) -> String {
    format!("<rsc_colocation id='{a}{sign}{b}' rsc='{a}' with-rsc='{b}' score='{sign}INFINITY'/>\n")
}

fn ban(id: &str, node: usize) -> String {
    format!("<rsc_location id='{id}-not-n{node}' rsc='{id}' node='n{node}' score='-INFINITY'/>\n")
}

fn order(first: &str, then: &str) -> String {
    format!("<rsc_order id='{first}-then-{then}' first='{first}' then='{then}'/>\n")
}

fn promotable(inner: &str) -> String {
    format!(
        "<clone id='c'>{inner}<meta_attributes id='cm'><nvpair id='cp' name='promotable' value='true'/></meta_attributes></clone>"
    )
}

/// Gives the first resource a meta-attribute.
fn with_meta(resource: &str, setting: &str) -> String {
    let (name, value) = setting.split_once('=').unwrap();
    resource.replacen(
        '>',
        &format!(
            "><meta_attributes id='m-{name}'><nvpair id='n-{name}' name='{name}' value='{value}'/></meta_attributes>"
        ),
        1,
    )
}

fn with_role(role: &str) -> String {
    with("a", "b", "").replace("/>", &format!(" with-rsc-role='{role}'/>"))
}

fn with_fencing(cib: &str) -> String {
    cib.replace(
        "name='stonith-enabled' value='false'",
        "name='stonith-enabled' value='true'",
    )
}

/// The cluster's status once the real scheduler has done what it can.
fn simulate(text: &str) -> String {
    let scratch = Scratch::new();
    let simulated = program(
        "crm_simulate",
        &["--simulate", "--xml-file", &scratch.file("cib.xml", text)],
    );
    simulated
        .out
        .split_once("Revised Cluster Status")
        .expect(&simulated.out)
        .1
        .into()
}

fn verify(text: &str) -> Value {
    subject(&["verify", &Scratch::new().file("cib.xml", text)])
}

#[test]
fn every_rule_has_a_configuration_that_trips_it_alone() {
    let one = |agent: &str, parameters: &str, operations: &[&str]| {
        cib(2, &primitive("a", agent, parameters, operations), "")
    };
    let device = |parameters: &str| {
        with_fencing(&cib(
            3,
            &primitive("a", "fence_ipmilan", parameters, &[]),
            "",
        ))
    };
    let dummy =
        |operations: &[&str]| one("pacemaker:Dummy", "", &[&[MONITOR], operations].concat());
    let address = |id: &str| primitive(id, "heartbeat:IPaddr2", "ip=192.0.2.1", &[MONITOR]);
    let fenced = |nodes: usize, targets: &str, constraints: &str| {
        cib(
            nodes,
            &(address("ip")
                + &primitive(
                    "f",
                    "fence_ipmilan",
                    &format!("ip=192.0.2.1 pcmk_host_list={targets}"),
                    &[],
                )),
            constraints,
        )
        .replace("value='false'", "value='true'")
    };
    let roles = [MONITOR, "name='monitor' interval='9s' role='Promoted'"];
    let cases = [
        (
            "references-resolve",
            cib(2, &dummies("web"), &ban("wbe", 1)),
            "there is no resource wbe",
        ),
        (
            "agent-installed",
            one("pacemaker:Dumy", "", &[MONITOR]),
            "did you mean \"Dummy\"?",
        ),
        (
            "agent-installed",
            dummy(&[]).replace("'ocf'", "'OCF'"),
            "no class that Pacemaker knows",
        ),
        (
            "parameter-known",
            one("pacemaker:Dummy", "stat=x", &[MONITOR]),
            "did you mean \"state\"?",
        ),
        (
            "parameter-required",
            one("heartbeat:IPaddr2", "", &[MONITOR]),
            "lacks the required parameter ip",
        ),
        (
            "parameter-type",
            one(
                "heartbeat:IPaddr2",
                "ip=192.0.2.1 arp_count=many",
                &[MONITOR],
            ),
            "must be an integer",
        ),
        ("parameter-current", device("ipaddr=192.0.2.9"), "use ip"),
        (
            "parameter-unique",
            cib(2, &(address("a") + &address("b")), ""),
            "b has the same ip as a",
        ),
        (
            "operation-values",
            dummy(&["name='stop' interval='0' timeout='1day'"]),
            "cannot read",
        ),
        (
            "operation-supported",
            dummy(&["name='monitr' interval='5s'"]),
            "did you mean \"monitor\"?",
        ),
        (
            "operation-timeout",
            dummy(&["name='stop' interval='0' timeout='5s'"]),
            "gives stop 5s, and its agent advises 20s",
        ),
        (
            "operations-distinct",
            dummy(&["name='monitor' interval='PT10S'"]),
            "two monitor operations",
        ),
        (
            "roles-monitored",
            cib(
                2,
                &promotable(&primitive("a", "pacemaker:Stateful", "", &[MONITOR])),
                "",
            ),
            "the promoted role",
        ),
        (
            "promotable-supported",
            cib(
                2,
                &promotable(&primitive("a", "pacemaker:Dummy", "", &roles)),
                "",
            ),
            "cannot promote",
        ),
        (
            "on-fail",
            one(
                "pacemaker:Dummy",
                "",
                &[
                    "name='start' interval='0' on-fail='ignore'",
                    "name='monitor' interval='5s' on-fail='ignore'",
                ],
            ),
            "never was",
        ),
        (
            "placement-feasible",
            cib(
                3,
                &dummies("a b c"),
                &(with("a", "b", "") + &with("b", "c", "") + &with("a", "c", "-") + &ban("a", 1)),
            ),
            "a and c must be both together and apart, because of a-c, ab and bc",
        ),
        (
            "placement-feasible",
            cib(
                2,
                &dummies("a b c"),
                &(with("a", "b", "-") + &with("b", "c", "-") + &with("a", "c", "-")),
            ),
            "takes more than 2 nodes",
        ),
        (
            "placement-feasible",
            cib(
                2,
                &format!("<group id='g'>{}</group>", dummies("a b")),
                &(ban("a", 1) + &ban("b", 2)),
            ),
            "g may run on no node",
        ),
        (
            "placement-feasible",
            cib(
                2,
                &dummies("a b"),
                &(with("a", "b", "") + &ban("a", 1) + &ban("b", 2)),
            ),
            "no node in common",
        ),
        (
            "survives-node-loss",
            cib(2, &dummies("a b"), &with("a", "b", "-")),
            "if any node is lost",
        ),
        (
            "order-acyclic",
            cib(
                2,
                &format!("<group id='g'>{}</group>{}", dummies("a b"), dummies("c")),
                &(order("b", "c") + &order("c", "a")),
            ),
            "b-then-c and c-then-a",
        ),
        (
            "order-actions",
            cib(
                2,
                &dummies("a b"),
                &order("a", "b").replace("/>", " then-action='fence'/>"),
            ),
            "Pacemaker rejects",
        ),
        (
            "failback",
            cib(2, &dummies("a"), &ban("a", 1).replace("-INFINITY", "50")),
            "a will fail back to n1",
        ),
        (
            "options-valid",
            cib(2, &with_meta(&dummies("a"), "target-role=Stoped"), ""),
            "must be one of Stopped, Started",
        ),
        (
            "options-valid",
            cib(2, &with_meta(&dummies("a"), "resource-stickyness=9"), ""),
            "did you mean \"resource-stickiness\"?",
        ),
        (
            "options-valid",
            device("ip=192.0.2.9 pcmk_hostlist=n1"),
            "did you mean \"pcmk_host_list\"?",
        ),
        (
            "references-resolve",
            cib(2, &dummies("a b"), &with_role("Promotd")),
            "has no role Promotd",
        ),
        (
            "references-resolve",
            cib(
                2,
                &dummies("a b"),
                &order("a", "b").replace("/>", " firstaction='stop'/>"),
            ),
            "did you mean \"first-action\"?",
        ),
        (
            "references-resolve",
            cib(
                2,
                &dummies("a b"),
                &order("a", "b").replace("rsc_order", "rsc_ordre"),
            ),
            "is no constraint",
        ),
        (
            "release-supports",
            cib(2, &dummies("a"), "").replace(
                "</cluster_p",
                "\n\n<nvpair id='t' name='fencing-timeout' value='9'/></cluster_p",
            ),
            "came only with Pacemaker 3.0.2",
        ),
        (
            "constraint-roles",
            cib(2, &dummies("a b"), &with_role("Promoted")),
            "takes b for a promotable clone",
        ),
        (
            "nothing-held-back",
            cib(
                2,
                &(dummies("a") + &with_meta(&dummies("b"), "target-role=Stopped")),
                &with("a", "b", ""),
            ),
            "a cannot start: ab makes it need b, which is disabled",
        ),
        (
            "nodes-fenceable",
            fenced(2, "n1,n3", "").replacen("192.0.2.1", "192.0.2.2", 1),
            "no fence device can target n2, and f lists n3",
        ),
        (
            "fence-self-dependent",
            fenced(1, "n1", ""),
            "f can target n1",
        ),
        (
            "fence-deadlock",
            fenced(5, "n5", &ban("ip", 5)).replace(
                "</resources>",
                &(primitive(
                    "rest",
                    "fence_ipmilan",
                    "ip=192.0.2.9 pcmk_host_list=n1,n2,n3,n4",
                    &[],
                ) + "</resources>"),
            ),
            "if n5 dies together with any of n1, n2, n3 and n4",
        ),
    ];
    let mut covered: std::collections::BTreeSet<String> =
        cases.iter().map(|case| case.0.to_owned()).collect();
    covered.extend(
        mistakes::all()
            .iter()
            .map(|mistake| mistake.rule.to_owned()),
    );
    // It never fails, and has tests of its own.
    covered.insert("input-understood".into());
    assert_eq!(covered, crate::rules::rules_of(&["Configurations"]));
    for (rule, text, message) in cases {
        let subject = verify(&text);
        assert_eq!(failed(&subject, ANY), [rule], "{subject}");
        assert!(
            result(&subject, rule)["message"]
                .as_str()
                .unwrap()
                .contains(message)
                && result(&subject, rule)["place"]["line"].as_u64() > Some(3),
            "{}",
            result(&subject, rule)
        );
    }
}

#[test]
fn templates_references_tags_sets_and_rules_are_followed() {
    let resources = "<template id='t' class='ocf' provider='pacemaker' type='Dummy'><instance_attributes id='shared'><nvpair id='x' name='fkae' value='1'/></instance_attributes>\
        <operations><op id='m' name='monitor' interval='5s'/></operations></template><primitive id='a' template='t'/><primitive id='b' template='t'/>\
        <bundle id='box'><podman image='x'/><primitive id='c' class='ocf' provider='pacemaker' type='Dummy'><instance_attributes id-ref='shared'/></primitive></bundle>";
    let constraints = "<rsc_location id='rack' rsc='both'><rule id='r' score='-INFINITY'><expression id='e' attribute='rack' operation='ne' value='1'/></rule></rsc_location>\
        <rsc_location id='ping' rsc-pattern='^a'><rule id='q' score='-INFINITY'><expression id='f' attribute='pingd' operation='lt' value='1'/></rule></rsc_location>\
        <rsc_colocation id='spread' score='-INFINITY'><resource_set id='set'><resource_ref id='a'/><resource_ref id='b'/></resource_set></rsc_colocation>";
    let text = cib(3, resources, constraints).replace(
        "</configuration>",
        "<tags><tag id='both'><obj_ref id='a'/><obj_ref id='b'/></tag></tags></configuration>",
    );
    let scratch = Scratch::new();
    scratch.file("cib.xml", &text.replace("uname='n1'/>", "uname='n1'><instance_attributes id='n'><nvpair id='o' name='rack' value='1'/></instance_attributes></node>"));
    shell(scratch.dir(), "bzip2 <cib.xml | $OCFKIT verify -")
        .exits(1)
        .says("c sets fkae")
        .says("because of rack and spread")
        .says("ping depends on the attribute pingd");
}

#[test]
fn what_is_infeasible_leaves_a_resource_stopped_in_the_real_scheduler() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut infeasible = 0;
    let ids = ["a", "b", "c", "d", "g", "k"];
    let resources = format!(
        "{}<group id='g'>{}</group><clone id='k'>{}</clone>",
        dummies("a b"),
        dummies("c d"),
        dummies("e")
    );
    for _ in 0..60 {
        let nodes = random.usize(2..=3);
        let constraint = |_| match (
            ids[random.usize(..6)],
            ids[random.usize(..6)],
            random.u8(..4),
        ) {
            // Where colocations depend on each other in a loop, Pacemaker breaks one of them instead.
            (a, b, kind @ (0 | 1)) if a != b && !(a.max(b) == "g" && a.min(b) >= "c") => {
                with(a.max(b), a.min(b), ["", "-"][usize::from(kind)])
            }
            (a, b, 2) if a != b && a != "g" && b != "g" => order(a, b),
            (a, ..) => ban(a, random.usize(1..=nodes)),
        };
        let constraints: std::collections::BTreeSet<String> = (0..6).map(constraint).collect();
        let text = cib(
            nodes,
            &resources,
            &constraints.into_iter().collect::<String>(),
        );
        if failed(&verify(&text), &["must"]).is_empty() {
            continue;
        }
        infeasible += 1;
        let after = simulate(&text);
        let clone_is_stopped = !after.contains("Started: [");
        assert!(
            after.contains("Dummy):\t Stopped") || clone_is_stopped,
            "{text}\n{after}"
        );
    }
    assert!(infeasible >= 15, "{infeasible}");
}

#[test]
fn a_resource_is_called_held_back_just_where_the_real_scheduler_leaves_it_stopped() {
    let a = dummies("a");
    let disabled = with_meta(&dummies("b"), "target-role=Stopped");
    let clone =
        |setting: &str| with_meta(&format!("<clone id='b'>{}</clone>", dummies("e")), setting);
    let roles = [MONITOR, "name='monitor' interval='9s' role='Promoted'"];
    let unpromoted = with_meta(
        &promotable(&primitive("b", "pacemaker:Stateful", "", &roles)),
        "target-role=Unpromoted",
    );
    let shunned = |node: usize| ban("a", node).replace("-INFINITY", "-5");
    let after_promotion =
        order("b", "a").replace("/>", " first-action='promote' then-action='start'/>");
    let loose = with_meta(
        &format!("<group id='g'>{}</group>", dummies("a b")),
        "collocated=false",
    );
    let promoted_ban = |node: usize| ban("c", node).replace("/>", " role='Promoted'/>");
    let cases = [
        (true, a.clone() + &disabled, with("a", "b", "")),
        (false, a.clone() + &disabled, with("a", "b", "-")),
        (true, a.clone() + &disabled, order("b", "a")),
        (false, a.clone() + &disabled, order("a", "b")),
        (
            true,
            format!("<group id='g'>{disabled}{a}</group>"),
            String::new(),
        ),
        (
            false,
            format!("<group id='g'>{a}{disabled}</group>"),
            String::new(),
        ),
        (true, a.clone() + &clone("clone-max=3"), with("a", "b", "-")),
        (
            false,
            a.clone() + &clone("clone-max=2"),
            with("a", "b", "-"),
        ),
        (
            false,
            a.clone() + &clone("clone-max=3"),
            with("a", "b", "-") + &ban("b", 1),
        ),
        (true, a.clone() + &clone("clone-min=4"), order("b", "a")),
        (false, a.clone() + &clone("clone-min=3"), order("b", "a")),
        (
            true,
            a.clone() + &unpromoted,
            with_role("Promoted").replace("'b'", "'c'"),
        ),
        (
            false,
            a.clone() + &unpromoted,
            (1..=3).map(promoted_ban).collect(),
        ),
        (true, a.clone(), (1..=3).map(shunned).collect()),
        (false, a.clone(), (1..=2).map(shunned).collect()),
        (true, dummies("a b"), after_promotion),
        (
            false,
            dummies("a b"),
            with_role("Promoted") + &ban("a", 1) + &ban("b", 2) + &ban("b", 3),
        ),
        (false, loose, with("a", "b", "-")),
        (
            false,
            format!("<group id='g'>{}</group>", dummies("a b")),
            order("g", "a").replace("/>", " symmetrical='false'/>"),
        ),
    ];
    for (is_stopped, resources, constraints) in cases {
        let text = cib(3, &resources, &constraints);
        assert_eq!(
            simulate(&text).contains("* a\t(ocf:pacemaker:Dummy):\t Stopped"),
            is_stopped,
            "{text}"
        );
        let subject = verify(&text);
        let is_reported = failed(&subject, ANY).contains(&"nothing-held-back".into())
            || !failed(&subject, &["must"]).is_empty();
        assert_eq!(is_reported, is_stopped, "{text}\n{subject}");
    }
}

#[test]
fn the_nodes_of_a_bundle_can_be_named() {
    let level = "<fencing-topology><fencing-level id='l' index='1' target='box-0' devices='f'/></fencing-topology></configuration>";
    let resources = "<bundle id='box'><podman image='x'/></bundle>".to_owned()
        + &primitive("f", "fence_ipmilan", "ip=192.0.2.9", &[]);
    let text = with_fencing(&cib(3, &resources, "")).replace("</configuration>", level);
    assert_eq!(failed(&verify(&text), ANY), [""; 0]);
    assert_eq!(
        failed(&verify(&text.replace("box-0", "bux-0")), ANY),
        ["references-resolve"]
    );
}

#[test]
fn many_separated_resources_are_explained_without_a_search() {
    let ids: Vec<String> = (0..33).map(|n| format!("r{n}")).collect();
    let constraints: String = (0..33)
        .flat_map(|a| (0..a).map(move |b| (a, b)))
        .map(|(a, b)| with(&ids[a], &ids[b], "-"))
        .collect();
    let message = result(
        &verify(&cib(32, &dummies(&ids.join(" ")), &constraints)),
        "placement-feasible",
    )["message"]
        .to_string();
    assert!(
        message.contains("takes more than 32 nodes, because"),
        "{message}"
    );
}

#[test]
fn with_a_baseline_only_what_the_change_introduces_fails() {
    let scratch = Scratch::new();
    let old = with("a", "b", "") + &with("a", "b", "-");
    let before = scratch.file("before.xml", &cib(3, &dummies("a b c"), &old));
    let after = |constraints: &str| {
        ocfkit(&[
            "verify",
            &scratch.file("after.xml", &cib(3, &dummies("c b a"), constraints)),
            "--baseline",
            &before,
        ])
    };
    after(&(with("c", "a", "") + &old))
        .exits(0)
        .says("1 in the baseline");
    after(&(old.clone() + &with("c", "a", "") + &with("c", "b", "-")))
        .exits(1)
        .says("because of ab, c-b and ca");
    after(&with("a", "b", ""))
        .exits(0)
        .says("fixed placement-feasible");
}

#[test]
fn the_configurations_of_the_postgresql_guide_pass_clean() {
    confined(&format!(
        r#"
        for tool in crm_resource cibadmin crm_mon crm_attribute; do ln -sf {tools}/$tool /usr/sbin/; done
        install -D {agent} /usr/lib/ocf/resource.d/ocfkit/postgresql
        block() {{ sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/p" $REPO/docs/postgresql.md | sed '/^```/d'; }}
        # The guide is for a cluster that already has fencing.
        cibadmin --empty >pcs.xml; pcs -f pcs.xml stonith create power fence_ipmilan ip=192.0.2.9; cp pcs.xml crm.xml
        block pcs | sed 's/^pcs/pcs -f pcs.xml/' | sh -e
        block crm >script; CIB_file=$PWD/crm.xml crm --force configure load update script
        for file in pcs.xml crm.xml; do grep -q postgresql $file; $OCFKIT verify $file --node a,b,c --deny advice --no-sandbox; done"#,
        tools = real_tools(),
        agent = sdk_agent("postgresql")
    ))
    .exits(0);
}

#[test]
fn the_deadlock_scenario_is_flagged_and_its_remedies_are_not() {
    let warnings = |name: &str| {
        ocfkit(&[
            "scenario",
            "--dry-run",
            &repo(&format!("scenarios/{name}.toml")),
        ])
        .exits(0)
    };
    warnings("fence-deadlock").says("[fence-deadlock]");
    warnings("fence-deadlock-avoided").never_says("deadlock");
    warnings("fence-deadlock-second-level").never_says("deadlock");
}

#[test]
fn what_is_no_configuration_is_refused_with_its_place() {
    let scratch = Scratch::new();
    let refused = |text: &str| ocfkit(&["verify", &scratch.file("input", text)]).exits(2);
    refused("<cib>\n<configuration></cib>").says("input:2:16");
    refused("<html/>").says("is not a <cib>");
    refused("{\n\"resources\": [}").says("input:2:15");
    refused("Dear list, my cluster is down").says("neither a CIB in XML nor a Puppet catalog");
}

#[test]
fn a_search_that_runs_out_of_time_is_not_green() {
    let ids: Vec<String> = (0..1500).map(|number| format!("r{number}")).collect();
    let constraints: String = ids
        .windows(2)
        .map(|pair| with(&pair[0], &pair[1], "-"))
        .collect();
    let scratch = Scratch::new();
    let file = scratch.file("cib.xml", &cib(30, &dummies(&ids.join(" ")), &constraints));
    for rule in ["placement-feasible", "survives-node-loss"] {
        ocfkit(&["verify", &file, "--time-limit", "1ms", "--only", rule])
            .exits(2)
            .says("--time-limit ended the search");
    }
}

#[test]
fn a_pattern_names_exactly_the_resources_that_it_matches() {
    let ids = "db db1 db12 web-db web1 a-very-long-name-with-more-than-thirty-two-letters-1 DB2";
    let long = "very-long-name-with-more-than-thirty-two-letters-";
    let cases = [
        ("db", "db db1 db12 web-db"),
        ("^db1?$", "db db1"),
        ("^(web1|db12)$", "db12 web1"),
        ("(web-)?db$", "db web-db"),
        ("b[0-9]+$|^x", "db1 db12 web1"),
        (
            "!b",
            "DB2 a-very-long-name-with-more-than-thirty-two-letters-1",
        ),
        (
            &format!("{long}1"),
            "a-very-long-name-with-more-than-thirty-two-letters-1",
        ),
        (&format!("{long}2"), ""),
    ];
    let scratch = Scratch::new();
    for (pattern, wanted) in cases {
        let preference =
            format!("<rsc_location id='l' rsc-pattern='{pattern}' node='n1' score='5'/>");
        let subject = subject(&[
            "verify",
            &scratch.file("cib.xml", &cib(2, &dummies(ids), &preference)),
        ]);
        let ids = subject["results"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it["id"].as_str()?.strip_prefix("failback:"));
        assert_eq!(
            Vec::from_iter(std::collections::BTreeSet::from_iter(ids)).join(" "),
            wanted,
            "{pattern}"
        );
    }
}
