//! Mistakes in the cluster's properties, its nodes and its fencing.

use super::mistake::Mistake;
use crate::verify::builders::*;
use crate::verify::scheduler::*;

pub fn all() -> Vec<Mistake> {
    let mut mistakes = in_what_may_run();
    mistakes.extend(in_quorum_and_fencing());
    mistakes.extend(in_fence_devices());
    mistakes
}

fn plain(nodes: usize) -> String {
    cib(nodes, &dummies("a"), "")
}

fn fenced(nodes: usize, devices: &str, constraints: &str) -> String {
    with_fencing(&cib(nodes, &(dummies("a") + devices), constraints))
}

fn in_what_may_run() -> Vec<Mistake> {
    let needing = |cpus: usize| {
        let demand = attribute_set("utilization", "demand", &format!("cpu={cpus}"));
        let offer = attribute_set("utilization", "offer", "cpu=4");
        let resource = dummies("a").replace("</primitive>", &(demand + "</primitive>"));
        with_node_content(&cib(2, &resource, ""), 2, &offer)
    };
    let balanced = |cpus: usize| with_property(&needing(cpus), "placement-strategy=balanced");
    let standby = |cib: &str, node: usize| {
        let attributes = attribute_set("instance_attributes", &format!("rest{node}"), "standby=on");
        with_node_content(cib, node, &attributes)
    };
    vec![
        Mistake {
            rule: "nothing-held-back",
            level: "should",
            message: "fencing is on, and there is no fence device",
            broken: plain(3).replace("name='stonith-enabled'", "name='maintenance-mode'"),
            repaired: fenced(3, &fence_device(""), ""),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "cluster-active",
            level: "advice",
            message: "maintenance-mode is on",
            broken: with_property(&plain(2), "maintenance-mode=true"),
            repaired: with_property(&plain(2), "maintenance-mode=false"),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "cluster-active",
            level: "advice",
            message: "every node is in standby",
            broken: standby(&standby(&plain(2), 1), 2),
            repaired: standby(&plain(2), 1),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "utilization-effective",
            level: "should",
            message: "a needs 5 of cpu, and no node offers more than 4",
            broken: balanced(5),
            repaired: balanced(4),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "utilization-effective",
            level: "advice",
            message: "placement-strategy is not set",
            broken: needing(4),
            repaired: balanced(4),
            consequence: Some(|cib| cold_start(cib).contains("a start on n1")),
        },
    ]
}

fn in_quorum_and_fencing() -> Vec<Mistake> {
    vec![
        Mistake {
            rule: "quorum-respected",
            level: "should",
            message: "ignore in a cluster of 3 nodes",
            broken: with_property(&fenced(3, &fence_device(""), ""), "no-quorum-policy=ignore"),
            repaired: fenced(3, &fence_device(""), ""),
            consequence: Some(|cib| {
                after_changes(cib, &["-f", "n2", "-f", "n3", "-q", "0"]).contains("Fencing n3")
            }),
        },
        Mistake {
            rule: "fencing-on",
            level: "advice",
            message: "the fence device f is never used",
            broken: cib(3, &(dummies("a") + &fence_device("")), ""),
            repaired: fenced(3, &fence_device(""), ""),
            consequence: Some(|cib| !after_changes(cib, &["-f", "n1"]).contains("Fencing n1")),
        },
        Mistake {
            rule: "fencing-on",
            level: "should",
            message: "no-quorum-policy=suicide needs fencing",
            broken: with_property(&plain(3), "no-quorum-policy=suicide"),
            repaired: with_property(
                &fenced(3, &fence_device(""), ""),
                "no-quorum-policy=suicide",
            ),
            consequence: Some(|cib| crm_verify(cib).contains("because fencing is disabled")),
        },
        Mistake {
            rule: "fencing-on",
            level: "should",
            message: "a requires fencing, but fencing is off",
            broken: cib(3, &with_meta(&dummies("a"), "requires=fencing"), ""),
            repaired: with_fencing(&cib(
                3,
                &(with_meta(&dummies("a"), "requires=fencing") + &fence_device("")),
                "",
            )),
            consequence: Some(|cib| !after_changes(cib, &["-f", "n1"]).contains("Fencing n1")),
        },
    ]
}

/// The fencer chooses devices and delays, so the scheduler shows no consequence of these.
fn in_fence_devices() -> Vec<Mistake> {
    let others = primitive(
        "g",
        "fence_ipmilan",
        "ip=192.0.2.8 pcmk_host_list=n2,n3",
        &[],
    );
    let per_node = fence_device("pcmk_host_list=n1") + &others;
    let level = |device: &str| {
        let topology = format!(
            "<fencing-topology><fencing-level id='t' index='1' target='n1' devices='{device}'/></fencing-topology>"
        );
        fenced(3, &per_node, "").replace("</configuration>", &(topology + "</configuration>"))
    };
    vec![
        Mistake {
            rule: "fence-race",
            level: "advice",
            message: "no fence device has a delay",
            broken: fenced(2, &fence_device("pcmk_delay_max=0"), ""),
            repaired: fenced(2, &fence_device("pcmk_delay_base=n1:5s"), ""),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "f is disabled, and no other device can fence n1",
            broken: fenced(3, &with_meta(&per_node, "target-role=Stopped"), ""),
            repaired: fenced(
                3,
                &with_meta(
                    &per_node.replace("n2,n3", "n1,n2,n3"),
                    "target-role=Stopped",
                ),
                "",
            ),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "f fences n1, and may run only there",
            broken: fenced(3, &per_node, &(ban("f", 2) + &ban("f", 3))),
            repaired: fenced(3, &per_node, &ban("f", 1)),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "static-list, but lists no node",
            broken: fenced(3, &fence_device("pcmk_host_check=static-list"), ""),
            repaired: fenced(
                3,
                &fence_device("pcmk_host_check=static-list pcmk_host_map=n1:1;n2:2;n3:3"),
                "",
            ),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "names a, which is no fence device",
            broken: level("a"),
            repaired: level("f"),
            consequence: None,
        },
    ]
}
