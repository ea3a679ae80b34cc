//! An input of which a part was not read is never conformant.

use serde_json::{Value, json};

use super::builders::*;
use crate::support::*;

fn verify_text(text: &str, options: &[&str]) -> CommandOutput {
    let scratch = Scratch::new();
    ocfkit(&[&["verify", &scratch.file("input", text)], options].concat())
}

/// A catalog of resources, each given by its type, title and parameters.
fn catalog(resources: &[(&str, &str, Value)]) -> String {
    let mut declared = Vec::new();
    for (type_name, title, parameters) in resources {
        declared.push(json!({ "type": type_name, "title": title, "parameters": parameters }));
    }
    json!({ "resources": declared }).to_string()
}

/// A catalog with one sound resource, and one more entry.
fn catalog_with(type_name: &str, title: &str, parameters: Value) -> String {
    let sound = json!({ "primitive_class": "systemd", "primitive_type": "web" });
    catalog(&[
        ("Pacemaker_resource", "web", sound),
        (type_name, title, parameters),
    ])
}

#[test]
fn an_input_without_resources_is_incomplete() {
    let inputs = [
        cib(2, "", ""),
        cib(2, "<group id='empty'/>", ""),
        "<resources/>".into(),
        catalog(&[]),
        catalog(&[("File", "/etc/motd", json!({}))]),
        catalog(&[(
            "Pcmk_resource",
            "address",
            json!({ "resource_type": "ocf:heartbeat:Absent" }),
        )]),
    ];
    for input in inputs {
        verify_text(&input, &[])
            .exits(2)
            .says("no cluster resource was found")
            .says("must 0 passed")
            .says(": incomplete");
    }
}

#[test]
fn each_part_that_was_not_read_is_named() {
    let sound = cib(2, &dummies("a"), "");
    let pattern = "<rsc_location id='l' rsc-pattern='(a' node='n1' score='5'/>";
    let cases = [
        (
            sound.replace("</resources>", "<primitve id='b'/></resources>"),
            "input:5:1: <primitve> b was not read",
        ),
        (
            sound.replace("constraints>", "constraint>"),
            "did you mean \"constraints\"?",
        ),
        (
            sound.replace("operations>", "operation>"),
            "cannot be in <primitive>",
        ),
        (
            sound.replace("</configuration>", "</configuration><resources/>"),
            "cannot be in <cib>",
        ),
        (
            sound.replace("</crm_config>", "</crm_config><crm_config/>"),
            "a second <crm_config>",
        ),
        (cib(2, &dummies("a"), pattern), "cannot read the pattern (a"),
        (
            catalog_with("Pcmk_constraint", "near", json!({})),
            "near is a pcmk_constraint",
        ),
        (
            catalog_with("Cs_ticket", "site", json!({})),
            "site is a cs_ticket",
        ),
        (
            catalog_with(
                "Exec",
                "add ip",
                json!({ "command": "/usr/sbin/pcs resource create ip IPaddr2" }),
            ),
            "\"add ip\"",
        ),
        (
            catalog_with(
                "Cs_primitive",
                "b",
                json!({ "primitive_class": "lsb", "metadata": "a=1" }),
            ),
            "metadata as a text",
        ),
    ];
    for (input, named) in cases {
        verify_text(&input, &[])
            .exits(2)
            .says(named)
            .says(": incomplete");
    }
}

#[test]
fn what_does_not_configure_the_cluster_leaves_no_gap() {
    let inputs = [
        catalog_with("Pacemaker_online", "wait", json!({})),
        catalog_with(
            "Exec",
            "wait",
            json!({ "command": "pcs status | grep quorum" }),
        ),
        catalog_with("Pcmk_resource", "old", json!({ "ensure": "absent" })),
    ];
    for input in inputs {
        verify_text(&input, &[]).exits(0).says(": conformant");
    }
}

#[test]
fn a_gap_counts_whatever_rules_are_chosen_until_it_is_skipped_by_name() {
    let input = catalog_with(
        "Exec",
        "pcs stonith create f fence_ipmilan password=hunter22",
        json!({}),
    );
    verify_text(&input, &["--only", "placement-feasible"])
        .exits(2)
        .says("an exec configures")
        .never_says("hunter22");
    verify_text(&input, &["--skip", "input-understood"]).exits(0);
    verify_text(&catalog(&[]), &["--skip", "input-understood"]).exits(2);
}
