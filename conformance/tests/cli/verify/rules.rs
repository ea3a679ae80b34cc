//! Each rule, with a configuration that trips only that rule.

use std::collections::BTreeSet;

use super::builders::*;
use super::mistakes;
use crate::support::*;

struct Case {
    rule: &'static str,
    cib: String,
    /// A part of the finding's message.
    message: &'static str,
}

impl Case {
    fn new(rule: &'static str, cib: String, message: &'static str) -> Self {
        Self { rule, cib, message }
    }
}

fn one_resource(agent: &str, parameters: &str, operations: &[&str]) -> String {
    cib(2, &primitive("a", agent, parameters, operations), "")
}

fn one_device(parameters: &str) -> String {
    let device = primitive("a", "fence_ipmilan", parameters, &[]);
    with_fencing(&cib(3, &device, ""))
}

/// A Dummy with a monitor and these other operations.
fn one_dummy(operations: &[&str]) -> String {
    one_resource("pacemaker:Dummy", "", &[&[MONITOR], operations].concat())
}

/// The device `f`, which is reached at the address that the resource `ip` brings up.
fn with_dependent_device(nodes: usize, targets: &str, constraints: &str) -> String {
    let parameters = format!("ip=192.0.2.1 pcmk_host_list={targets}");
    let resources = address("ip") + &primitive("f", "fence_ipmilan", &parameters, &[]);
    with_fencing(&cib(nodes, &resources, constraints))
}

fn in_agents_and_parameters() -> Vec<Case> {
    vec![
        Case::new(
            "agent-installed",
            one_resource("pacemaker:Dumy", "", &[MONITOR]),
            "did you mean \"Dummy\"?",
        ),
        Case::new(
            "agent-installed",
            one_dummy(&[]).replace("'ocf'", "'OCF'"),
            "no class that Pacemaker knows",
        ),
        Case::new(
            "parameter-known",
            one_resource("pacemaker:Dummy", "stat=x", &[MONITOR]),
            "did you mean \"state\"?",
        ),
        Case::new(
            "parameter-required",
            one_resource("heartbeat:IPaddr2", "", &[MONITOR]),
            "lacks the required parameter ip",
        ),
        Case::new(
            "parameter-type",
            one_resource(
                "heartbeat:IPaddr2",
                "ip=192.0.2.1 arp_count=many",
                &[MONITOR],
            ),
            "must be an integer",
        ),
        Case::new(
            "parameter-current",
            one_device("ipaddr=192.0.2.9"),
            "use ip",
        ),
        Case::new(
            "parameter-unique",
            cib(2, &(address("a") + &address("b")), ""),
            "b has the same ip as a",
        ),
    ]
}

fn in_operations() -> Vec<Case> {
    vec![
        Case::new(
            "operation-values",
            one_dummy(&["name='stop' interval='0' timeout='1day'"]),
            "cannot read",
        ),
        Case::new(
            "operation-supported",
            one_dummy(&["name='monitr' interval='5s'"]),
            "did you mean \"monitor\"?",
        ),
        Case::new(
            "operation-timeout",
            one_dummy(&["name='stop' interval='0' timeout='5s'"]),
            "gives stop 5s, and its agent advises 20s",
        ),
        Case::new(
            "operations-distinct",
            one_dummy(&["name='monitor' interval='PT10S'"]),
            "two monitor operations",
        ),
        Case::new(
            "roles-monitored",
            cib(
                2,
                &promotable(&primitive("a", "pacemaker:Stateful", "", &[MONITOR])),
                "",
            ),
            "the promoted role",
        ),
        Case::new(
            "promotable-supported",
            cib(
                2,
                &promotable(&primitive(
                    "a",
                    "pacemaker:Dummy",
                    "",
                    &[MONITOR, PROMOTED_MONITOR],
                )),
                "",
            ),
            "cannot promote",
        ),
        Case::new(
            "on-fail",
            one_resource(
                "pacemaker:Dummy",
                "",
                &[
                    "name='start' interval='0' on-fail='ignore'",
                    "name='monitor' interval='5s' on-fail='ignore'",
                ],
            ),
            "never was",
        ),
    ]
}

fn in_placement() -> Vec<Case> {
    vec![
        Case::new(
            "placement-feasible",
            cib(
                3,
                &dummies("a b c"),
                &(together("a", "b") + &together("b", "c") + &apart("a", "c") + &ban("a", 1)),
            ),
            "a and c must be both together and apart, because of a-c, ab and bc",
        ),
        Case::new(
            "placement-feasible",
            cib(
                2,
                &dummies("a b c"),
                &(apart("a", "b") + &apart("b", "c") + &apart("a", "c")),
            ),
            "takes more than 2 nodes",
        ),
        Case::new(
            "placement-feasible",
            cib(
                2,
                &group("g", &dummies("a b")),
                &(ban("a", 1) + &ban("b", 2)),
            ),
            "g may run on no node",
        ),
        Case::new(
            "placement-feasible",
            cib(
                2,
                &dummies("a b"),
                &(together("a", "b") + &ban("a", 1) + &ban("b", 2)),
            ),
            "no node in common",
        ),
        Case::new(
            "survives-node-loss",
            cib(2, &dummies("a b"), &apart("a", "b")),
            "if any node is lost",
        ),
        Case::new(
            "failback",
            cib(2, &dummies("a"), &ban("a", 1).replace("-INFINITY", "50")),
            "a will fail back to n1",
        ),
        Case::new(
            "nothing-held-back",
            cib(
                2,
                &(dummies("a") + &with_meta(&dummies("b"), "target-role=Stopped")),
                &together("a", "b"),
            ),
            "a cannot start: ab makes it need b, which is disabled",
        ),
    ]
}

fn in_other_constraints() -> Vec<Case> {
    vec![
        Case::new(
            "references-resolve",
            cib(2, &dummies("web"), &ban("wbe", 1)),
            "there is no resource wbe",
        ),
        Case::new(
            "order-acyclic",
            cib(
                2,
                &format!("<group id='g'>{}</group>{}", dummies("a b"), dummies("c")),
                &(order("b", "c") + &order("c", "a")),
            ),
            "b-then-c and c-then-a",
        ),
        Case::new(
            "order-actions",
            cib(
                2,
                &dummies("a b"),
                &with_attributes(&order("a", "b"), "then-action='fence'"),
            ),
            "Pacemaker rejects",
        ),
        Case::new(
            "references-resolve",
            cib(2, &dummies("a b"), &colocation_with_role("Promotd")),
            "has no role Promotd",
        ),
        Case::new(
            "references-resolve",
            cib(
                2,
                &dummies("a b"),
                &with_attributes(&order("a", "b"), "firstaction='stop'"),
            ),
            "did you mean \"first-action\"?",
        ),
        Case::new(
            "references-resolve",
            cib(
                2,
                &dummies("a b"),
                &order("a", "b").replace("rsc_order", "rsc_ordre"),
            ),
            "is no constraint",
        ),
        Case::new(
            "constraint-roles",
            cib(2, &dummies("a b"), &colocation_with_role("Promoted")),
            "takes b for a promotable clone",
        ),
    ]
}

fn in_options() -> Vec<Case> {
    vec![
        Case::new(
            "options-valid",
            cib(2, &with_meta(&dummies("a"), "target-role=Stoped"), ""),
            "must be one of Stopped, Started",
        ),
        Case::new(
            "options-valid",
            cib(2, &with_meta(&dummies("a"), "resource-stickyness=9"), ""),
            "did you mean \"resource-stickiness\"?",
        ),
        Case::new(
            "options-valid",
            one_device("ip=192.0.2.9 pcmk_hostlist=n1"),
            "did you mean \"pcmk_host_list\"?",
        ),
        Case::new(
            "release-supports",
            cib(2, &dummies("a"), "").replace(
                "</cluster_p",
                "\n\n<nvpair id='t' name='fencing-timeout' value='9'/></cluster_p",
            ),
            "came only with Pacemaker 3.0.2",
        ),
    ]
}

fn in_fencing() -> Vec<Case> {
    vec![
        Case::new(
            "nodes-fenceable",
            with_dependent_device(2, "n1,n3", "").replacen("192.0.2.1", "192.0.2.2", 1),
            "no fence device can target n2, and f lists n3",
        ),
        Case::new(
            "fence-self-dependent",
            with_dependent_device(1, "n1", ""),
            "f can target n1",
        ),
        Case::new(
            "fence-deadlock",
            with_dependent_device(5, "n5", &ban("ip", 5)).replace(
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
    ]
}

#[test]
fn every_rule_has_a_configuration_that_trips_it_alone() {
    let tables = [
        in_agents_and_parameters(),
        in_operations(),
        in_placement(),
        in_other_constraints(),
        in_options(),
        in_fencing(),
    ];
    let cases: Vec<Case> = tables.into_iter().flatten().collect();
    let mut covered: BTreeSet<String> = cases.iter().map(|case| case.rule.to_owned()).collect();
    covered.extend(
        mistakes::all()
            .iter()
            .map(|mistake| mistake.rule.to_owned()),
    );
    // It never fails, and has tests of its own.
    covered.insert("input-understood".into());
    assert_eq!(covered, crate::rules::rules_of(&["Configurations"]));

    for case in cases {
        let subject = verify(&case.cib);
        assert_eq!(failed_rules(&subject, ALL_LEVELS), [case.rule], "{subject}");
        let finding = result(&subject, case.rule);
        let message = finding["message"].as_str().unwrap();
        assert!(message.contains(case.message), "{finding}");
        assert!(finding["place"]["line"].as_u64() > Some(3), "{finding}");
    }
}
