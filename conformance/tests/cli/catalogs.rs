//! `verify` on Puppet catalogs.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_catalog_from_the_real_puppet_is_read() {
    // Debian has puppet-corosync. Defined types stand in for puppet-pacemaker's, and compile to the same resources.
    let declare = |name: &str, parameters: &str| {
        format!(
            "define {name}({}) {{}}\n",
            parameters
                .split(' ')
                .map(|name| format!("${name} = undef"))
                .collect::<Vec<_>>()
                .join(", ")
        )
    };
    let scratch = Scratch::new();
    let manifest = [
        declare("pacemaker_resource", "ensure primitive_class primitive_provider primitive_type parameters operations metadata complex_type complex_metadata"),
        declare("pacemaker_colocation", "first second score"),
        ocfkit(&["snippet", "ocf:pacemaker:Stateful", "--for", "puppet", "-n", "db"]).out,
        r#"['a', 'b'].each |$name| {
            pacemaker_resource { $name: primitive_class => 'ocf', primitive_provider => 'heartbeat', primitive_type => 'IPaddr2',
                parameters => { 'ip' => '192.0.2.1', 'cidr_netmsk' => 24 }, operations => { 'monitor' => { 'interval' => '10', 'timeout' => 5 } } }
        }
        pacemaker_resource { 'gone': ensure => absent, primitive_type => 'Nothing' }
        cs_primitive { 'c': primitive_class => 'ocf', provided_by => 'pacemaker', primitive_type => 'Dummy', promotable => true,
            operations => [{ 'monitor' => { 'interval' => '10' } }, { 'monitor' => { 'interval' => '9', 'role' => 'Master' } }] }
        pacemaker_colocation { 'together': first => 'a', second => 'b', score => 'INFINITY' }
        cs_colocation { 'apart': primitives => ['a', 'b'], score => '-INFINITY' }
        cs_order { 'one': first => 'db-clone:promote', second => 'a:start' }
        cs_order { 'two': first => 'a', second => 'db-clone' }"#
            .into(),
    ];
    let site = scratch.file("site.pp", &manifest.concat());
    let ran = confined(&format!("puppet catalog compile --manifest {site} --render-as json >catalog.json; $OCFKIT verify catalog.json --no-sandbox")).never_says("agent-installed").never_says("db sets");
    let expected = [
        "did you mean \"cidr_netmask\"?",
        "b has the same ip as a",
        "gives monitor 5s",
        "cannot promote",
        "because of apart and together",
        "wait for each other in a cycle, because of one",
        "catalog.json:",
    ];
    expected.into_iter().fold(ran, Ran::says);
}

#[test]
fn a_catalog_is_read_with_the_shapes_and_defaults_of_its_module() {
    let check = |more: &[(&str, &str, Value)]| {
        let dummy = || json!({ "primitive_provider": "pacemaker", "primitive_type": "Dummy" });
        let nodes = json!({ "nodes": { "1": { "name": "x" }, "2": { "name": "y" } } });
        let common = [
            ("Pacemaker_nodes", "all", nodes),
            ("Pacemaker_resource", "a", dummy()),
            ("Pacemaker_resource", "b", dummy()),
        ];
        let resources = common
            .iter()
            .chain(more)
            .map(|(kind, title, parameters)| json!({ "type": kind, "title": title, "parameters": parameters }));
        let scratch = Scratch::new();
        let catalog = json!({ "resources": resources.collect::<Vec<_>>() }).to_string();
        ocfkit(&["verify", &scratch.file("catalog.json", &catalog)])
    };
    let is = |node: &str| json!({ "attribute": "#uname", "operation": "eq", "value": node });
    let ban = |key: &str, nodes: &[&str]| json!({ "score": "-inf", key: nodes.iter().map(|node| is(node)).collect::<Vec<_>>() });
    let location = |kind: &str, rules: Value| {
        check(&[(kind, "ban", json!({ "primitive": "a", "rules": [rules] }))])
    };
    // One expression is enough for puppet-pacemaker, and puppet-corosync needs all.
    location("Pacemaker_location", ban("expressions", &["x", "y"]))
        .exits(1)
        .says("[placement-feasible]");
    location(
        "Cs_location",
        json!({ "both": ban("expression", &["x", "y"]) }),
    )
    .exits(0);
    location(
        "Cs_location",
        json!({ "one": ban("expression", &["x"]), "two": ban("expression", &["y"]) }),
    )
    .exits(1)
    .says("[placement-feasible]");

    let colocation = |score: &str, sets: Value| json!({ "score": score, "primitives": sets });
    let apart = || {
        (
            "Cs_colocation",
            "apart",
            colocation("-INFINITY", json!(["a", "b"])),
        )
    };
    let with = |set: Value| {
        (
            "Cs_colocation",
            "with",
            colocation("INFINITY", json!([set])),
        )
    };
    check(&[apart(), with(json!(["a", "b"]))])
        .exits(1)
        .says("together and apart");
    check(&[apart(), with(json!({ "primitives": ["a", "b"] }))])
        .exits(1)
        .says("together and apart");
    check(&[apart(), with(json!(["a", "b", "sequential=false"]))]).exits(0);

    check(&[("Pcmk_resource", "web", json!({}))])
        .exits(2)
        .says("web is a pcmk_resource");
}
