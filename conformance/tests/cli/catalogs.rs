//! `verify` on Puppet catalogs.

use serde_json::{Value, json};

use crate::support::*;

/// A defined type that stands in for one of puppet-pacemaker, which Debian lacks. It compiles to
/// the same resources.
fn define_type(name: &str, parameters: &str) -> String {
    let parameters: Vec<String> = parameters
        .split(' ')
        .map(|name| format!("${name} = undef"))
        .collect();
    format!("define {name}({}) {{}}\n", parameters.join(", "))
}

#[test]
fn a_catalog_from_the_real_puppet_is_read() {
    let scratch = Scratch::new();
    let resource_parameters = "ensure primitive_class primitive_provider primitive_type parameters \
                               operations metadata complex_type complex_metadata";
    let snippet = ocfkit(&[
        "snippet",
        "ocf:pacemaker:Stateful",
        "--for",
        "puppet",
        "-n",
        "db",
    ]);
    let manifest = [
        define_type("pacemaker_resource", resource_parameters),
        define_type("pacemaker_colocation", "first second score"),
        snippet.out,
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
    let script = format!(
        "puppet catalog compile --manifest {site} --render-as json >catalog.json
        $OCFKIT verify catalog.json --no-sandbox"
    );
    confined(&script)
        .never_says("agent-installed")
        .never_says("db sets")
        .says("did you mean \"cidr_netmask\"?")
        .says("b has the same ip as a")
        .says("gives monitor 5s")
        .says("cannot promote")
        .says("because of apart and together")
        .says("wait for each other in a cycle, because of one")
        .says("catalog.json:");
}

fn declare(type_name: &str, title: &str, parameters: Value) -> Value {
    json!({ "type": type_name, "title": title, "parameters": parameters })
}

/// Verifies a catalog with the nodes `x` and `y`, the resources `a` and `b`, and more.
fn verify_catalog(more: &[Value]) -> CommandOutput {
    let dummy = json!({ "primitive_provider": "pacemaker", "primitive_type": "Dummy" });
    let nodes = json!({ "nodes": { "1": { "name": "x" }, "2": { "name": "y" } } });
    let mut resources = vec![
        declare("Pacemaker_nodes", "all", nodes),
        declare("Pacemaker_resource", "a", dummy.clone()),
        declare("Pacemaker_resource", "b", dummy),
    ];
    resources.extend_from_slice(more);
    let scratch = Scratch::new();
    let catalog = json!({ "resources": resources }).to_string();
    ocfkit(&["verify", &scratch.file("catalog.json", &catalog)])
}

/// A rule that bans from nodes, with an expression for each under `key`.
fn ban_rule(key: &str, nodes: &[&str]) -> Value {
    let is_node = |node: &&str| json!({ "attribute": "#uname", "operation": "eq", "value": node });
    let expressions: Vec<Value> = nodes.iter().map(is_node).collect();
    json!({ "score": "-inf", key: expressions })
}

#[test]
fn the_rules_of_a_location_have_the_shape_and_defaults_of_its_module() {
    let verify_location = |type_name: &str, rules: Value| {
        let parameters = json!({ "primitive": "a", "rules": [rules] });
        verify_catalog(&[declare(type_name, "ban", parameters)])
    };
    // One expression is enough for puppet-pacemaker, and puppet-corosync needs all.
    verify_location("Pacemaker_location", ban_rule("expressions", &["x", "y"]))
        .exits(1)
        .says("[placement-feasible]");
    let one_rule = json!({ "both": ban_rule("expression", &["x", "y"]) });
    verify_location("Cs_location", one_rule).exits(0);
    let two_rules = json!({
        "one": ban_rule("expression", &["x"]),
        "two": ban_rule("expression", &["y"]),
    });
    verify_location("Cs_location", two_rules)
        .exits(1)
        .says("[placement-feasible]");
}

#[test]
fn the_sets_of_a_colocation_are_read_in_each_shape() {
    let verify_set = |set: Value| {
        let apart = json!({ "score": "-INFINITY", "primitives": ["a", "b"] });
        let together = json!({ "score": "INFINITY", "primitives": [set] });
        verify_catalog(&[
            declare("Cs_colocation", "apart", apart),
            declare("Cs_colocation", "with", together),
        ])
    };
    verify_set(json!(["a", "b"]))
        .exits(1)
        .says("together and apart");
    verify_set(json!({ "primitives": ["a", "b"] }))
        .exits(1)
        .says("together and apart");
    verify_set(json!(["a", "b", "sequential=false"])).exits(0);
}

#[test]
fn a_type_that_is_not_read_is_named() {
    verify_catalog(&[declare("Pcmk_resource", "web", json!({}))])
        .exits(2)
        .says("web is a pcmk_resource");
}
