//! Placement, compared with the real scheduler and at a large scale.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::builders::*;
use super::scheduler::final_status;
use crate::support::*;

/// A constraint among the primitives `a` and `b`, the group `g` of `c` and `d`, and the clone `k`.
fn random_constraint(random: &mut Rng, nodes: usize) -> String {
    let ids = ["a", "b", "c", "d", "g", "k"];
    let first = ids[random.usize(..ids.len())];
    let second = ids[random.usize(..ids.len())];
    // Where colocations depend on each other in a loop, Pacemaker breaks one of them instead. So a
    // later id always depends on an earlier one, and the group never on its members.
    let dependent = first.max(second);
    let primary = first.min(second);
    let can_colocate = first != second && !(dependent == "g" && primary >= "c");
    let can_order = first != second && first != "g" && second != "g";
    match random.u8(..4) {
        0 if can_colocate => together(dependent, primary),
        1 if can_colocate => apart(dependent, primary),
        2 if can_order => order(first, second),
        _ => ban(first, random.usize(1..=nodes)),
    }
}

#[test]
fn what_is_infeasible_leaves_a_resource_stopped_in_the_real_scheduler() {
    let mut random = Rng::with_seed(1);
    let mut infeasible = 0;
    let resources = dummies("a b") + &group("g", &dummies("c d")) + &clone("k", &dummies("e"));
    for _ in 0..60 {
        let nodes = random.usize(2..=3);
        let distinct: BTreeSet<String> = (0..6)
            .map(|_| random_constraint(&mut random, nodes))
            .collect();
        let constraints: String = distinct.into_iter().collect();
        let text = cib(nodes, &resources, &constraints);
        if failed_rules(&verify(&text), &["must"]).is_empty() {
            continue;
        }
        infeasible += 1;
        let status = final_status(&text);
        let clone_is_stopped = !status.contains("Started: [");
        assert!(
            status.contains("Dummy):\t Stopped") || clone_is_stopped,
            "{text}\n{status}"
        );
    }
    assert!(infeasible >= 15, "{infeasible}");
}

#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Stopped,
    Started,
}

/// Requires the real scheduler and ocfkit to agree on what becomes of the resource `a`.
fn assert_a_is(expected: Expected, resources: &str, constraints: &str) {
    let is_stopped = expected == Expected::Stopped;
    let text = cib(3, resources, constraints);
    let stays_stopped = final_status(&text).contains("* a\t(ocf:pacemaker:Dummy):\t Stopped");
    assert_eq!(stays_stopped, is_stopped, "{text}");
    let subject = verify(&text);
    let is_reported = failed_rules(&subject, ALL_LEVELS).contains(&"nothing-held-back".into())
        || !failed_rules(&subject, &["must"]).is_empty();
    assert_eq!(is_reported, is_stopped, "{text}\n{subject}");
}

#[test]
fn a_resource_is_called_held_back_just_where_the_real_scheduler_leaves_it_stopped() {
    use Expected::{Started, Stopped};

    let a = dummies("a");
    let disabled = with_meta(&dummies("b"), "target-role=Stopped");
    let with_disabled = a.clone() + &disabled;
    assert_a_is(Stopped, &with_disabled, &together("a", "b"));
    assert_a_is(Started, &with_disabled, &apart("a", "b"));
    assert_a_is(Stopped, &with_disabled, &order("b", "a"));
    assert_a_is(Started, &with_disabled, &order("a", "b"));
    assert_a_is(Stopped, &group("g", &(disabled + &a)), "");
    assert_a_is(Started, &group("g", &with_disabled), "");

    let with_clone = |setting: &str| a.clone() + &with_meta(&clone("b", &dummies("e")), setting);
    let one_node_free = apart("a", "b") + &ban("b", 1);
    assert_a_is(Stopped, &with_clone("clone-max=3"), &apart("a", "b"));
    assert_a_is(Started, &with_clone("clone-max=2"), &apart("a", "b"));
    assert_a_is(Started, &with_clone("clone-max=3"), &one_node_free);
    assert_a_is(Stopped, &with_clone("clone-min=4"), &order("b", "a"));
    assert_a_is(Started, &with_clone("clone-min=3"), &order("b", "a"));

    let stateful = primitive("b", "pacemaker:Stateful", "", &[MONITOR, PROMOTED_MONITOR]);
    let with_unpromoted = a.clone() + &with_meta(&promotable(&stateful), "target-role=Unpromoted");
    let with_promoted_clone = colocation_with_role("Promoted").replace("'b'", "'c'");
    let promoted_bans: String = (1..=3)
        .map(|node| with_attributes(&ban("c", node), "role='Promoted'"))
        .collect();
    assert_a_is(Stopped, &with_unpromoted, &with_promoted_clone);
    assert_a_is(Started, &with_unpromoted, &promoted_bans);

    let negative_scores = |nodes: usize| -> String {
        (1..=nodes)
            .map(|node| ban("a", node).replace("-INFINITY", "-5"))
            .collect()
    };
    assert_a_is(Stopped, &a, &negative_scores(3));
    assert_a_is(Started, &a, &negative_scores(2));

    let both = dummies("a b");
    let after_promotion = with_attributes(
        &order("b", "a"),
        "first-action='promote' then-action='start'",
    );
    let no_common_node = ban("a", 1) + &ban("b", 2) + &ban("b", 3);
    assert_a_is(Stopped, &both, &after_promotion);
    assert_a_is(
        Started,
        &both,
        &(colocation_with_role("Promoted") + &no_common_node),
    );

    let loose_group = with_meta(&group("g", &both), "collocated=false");
    let after_own_group = with_attributes(&order("g", "a"), "symmetrical='false'");
    assert_a_is(Started, &loose_group, &apart("a", "b"));
    assert_a_is(Started, &group("g", &both), &after_own_group);
}

#[test]
fn many_separated_resources_are_explained_without_a_search() {
    let ids: Vec<String> = (0..33).map(|number| format!("r{number}")).collect();
    let mut constraints = String::new();
    for (position, later) in ids.iter().enumerate() {
        for earlier in &ids[..position] {
            constraints += &apart(later, earlier);
        }
    }
    let subject = verify(&cib(32, &dummies(&ids.join(" ")), &constraints));
    let message = result(&subject, "placement-feasible")["message"].to_string();
    assert!(
        message.contains("takes more than 32 nodes, because"),
        "{message}"
    );
}

#[test]
fn a_search_that_runs_out_of_time_is_not_green() {
    let ids: Vec<String> = (0..1500).map(|number| format!("r{number}")).collect();
    let constraints: String = ids
        .windows(2)
        .map(|pair| apart(&pair[0], &pair[1]))
        .collect();
    let scratch = Scratch::new();
    let file = scratch.file("cib.xml", &cib(30, &dummies(&ids.join(" ")), &constraints));
    for rule in ["placement-feasible", "survives-node-loss"] {
        ocfkit(&["verify", &file, "--time-limit", "1ms", "--only", rule])
            .exits(2)
            .says("--time-limit ended the search");
    }
}
