//! What `verify` reads and refuses, its baseline, and the configurations that ocfkit itself ships.

use std::collections::BTreeSet;

use super::builders::*;
use crate::support::*;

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
    let rack = attribute_set("instance_attributes", "n", "rack=1");
    scratch.file("cib.xml", &with_node_content(&text, 1, &rack));
    shell(scratch.dir(), "bzip2 <cib.xml | $OCFKIT verify -")
        .exits(1)
        .says("c sets fkae")
        .says("because of rack and spread")
        .says("ping depends on the attribute pingd");
}

#[test]
fn the_nodes_of_a_bundle_can_be_named() {
    let level = "<fencing-topology><fencing-level id='l' index='1' target='box-0' devices='f'/></fencing-topology></configuration>";
    let resources = "<bundle id='box'><podman image='x'/></bundle>".to_owned() + &fence_device("");
    let text = with_fencing(&cib(3, &resources, "")).replace("</configuration>", level);
    assert_eq!(failed_rules(&verify(&text), ALL_LEVELS), [""; 0]);
    assert_eq!(
        failed_rules(&verify(&text.replace("box-0", "bux-0")), ALL_LEVELS),
        ["references-resolve"]
    );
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
    for (pattern, wanted) in cases {
        let preference =
            format!("<rsc_location id='l' rsc-pattern='{pattern}' node='n1' score='5'/>");
        let subject = verify(&cib(2, &dummies(ids), &preference));
        // Each resource that the pattern matches prefers n1, and so fails back.
        let findings = subject["results"].as_array().unwrap();
        let matched: BTreeSet<&str> = findings
            .iter()
            .filter_map(|finding| finding["id"].as_str()?.strip_prefix("failback:"))
            .collect();
        let matched: Vec<&str> = matched.into_iter().collect();
        assert_eq!(matched.join(" "), wanted, "{pattern}");
    }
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
fn with_a_baseline_only_what_the_change_introduces_fails() {
    let scratch = Scratch::new();
    let old = together("a", "b") + &apart("a", "b");
    let before = scratch.file("before.xml", &cib(3, &dummies("a b c"), &old));
    let after = |constraints: &str| {
        ocfkit(&[
            "verify",
            &scratch.file("after.xml", &cib(3, &dummies("c b a"), constraints)),
            "--baseline",
            &before,
        ])
    };
    after(&(together("c", "a") + &old))
        .exits(0)
        .says("1 in the baseline");
    after(&(old.clone() + &together("c", "a") + &apart("c", "b")))
        .exits(1)
        .says("because of ab, c-b and ca");
    after(&together("a", "b"))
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
