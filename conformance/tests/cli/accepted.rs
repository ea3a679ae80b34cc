//! A waiver or a baseline covers the failure that it names, and no other.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::own_tests::{project, test};
use crate::support::*;

/// A line of shell that breaks the test agent, and the id of the failure that it causes.
#[derive(Clone, Copy)]
struct SeededBug {
    code: &'static str,
    id: &'static str,
}

/// The bugs do not depend on each other, though several of their rules do.
const BUGS: [SeededBug; 7] = [
    SeededBug {
        code: "is_probe && ! running && fail 1 'no pid file'",
        id: "probe-when-stopped",
    },
    SeededBug {
        code: "[ $action = stop ] && ! running && fail 7 'not running'",
        id: "stop-when-stopped",
    },
    SeededBug {
        code: "[ $action = start ] && running && fail 1 'runs already'",
        id: "start-when-running",
    },
    SeededBug {
        code: "[ $action = validate-all ] && ! running && fail 1 'not up'",
        id: "validate-accepts-good:stopped",
    },
    SeededBug {
        code: "[ $action = validate-all ] && running && fail 1 'not down'",
        id: "validate-accepts-good:running",
    },
    SeededBug {
        code: "[ $action${OCF_CHECK_LEVEL:-} = monitor10 ] && running && exit 7",
        id: "monitor-depths:running",
    },
    SeededBug {
        code: "[ $action = reload-agent ] && fail 1 'cannot reload'",
        id: "reload-keeps-state:reload-agent",
    },
];

fn check(scratch: &Scratch, options: &str) -> CommandOutput {
    shell(
        scratch.dir(),
        &format!("$OCFKIT check --no-lines {options}"),
    )
}

/// The ids of the failures that count.
fn counted_ids(report: &Value) -> BTreeSet<String> {
    let counts = |result: &&Value| {
        result["outcome"] == "fail" && result["known"] != true && result["rule"] != "stale-waiver"
    };
    let results = report["subjects"][0]["results"].as_array().unwrap();
    results.iter().filter(counts).map(id_of).collect()
}

fn id_of(result: &Value) -> String {
    result["id"].as_str().unwrap().to_owned()
}

fn waiver(id: &str) -> String {
    format!("[[agent.waiver]]\nid = '{id}'\nreason = 'known'\n")
}

#[test]
fn accepting_one_fault_never_hides_another() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut pairs = vec![(BUGS[0], BUGS[1]), (BUGS[3], BUGS[4])];
    for _ in 0..4 {
        let chosen = random.choose_multiple(BUGS, 2);
        pairs.push((chosen[1], chosen[0]));
    }
    in_parallel(pairs, |(old_bug, new_bug)| {
        let failures = |scratch: &Scratch, options: &str| {
            let options = format!("--quick --plain --format json {options}");
            counted_ids(&check(scratch, &options).json())
        };
        let old_project = project(old_bug.code, "");
        let accepted = failures(&old_project, "--report base.json");
        assert!(accepted.contains(old_bug.id), "{accepted:?}");

        let both = format!("{}\n{}", old_bug.code, new_bug.code);
        let all = failures(&project(&both, ""), "");
        let others: BTreeSet<String> = all.difference(&accepted).cloned().collect();
        assert!(
            others.contains(new_bug.id),
            "{} beside {}: {all:?}",
            new_bug.id,
            old_bug.id
        );

        let waivers: String = accepted.iter().map(|id| waiver(id)).collect();
        assert_eq!(failures(&project(&both, &waivers), ""), others);
        let baseline = format!("--baseline {}", old_project.path("base.json"));
        assert_eq!(failures(&project(&both, ""), &baseline), others);
    });
}

#[test]
fn a_waiver_covers_what_is_shown_to_repeat_its_failure() {
    let bug = BUGS[0];
    check(&project(bug.code, &waiver(bug.id)), "--quick")
        .exits(0)
        .says("its failure follows from that of probe-when-stopped");
}

#[test]
fn a_failure_at_another_step_of_the_same_rule_is_new_and_the_old_one_is_not_fixed() {
    let scratch = project("[ $action = stop ] && running && fail 1 'cannot stop'", "");
    check(&scratch, "--only stop-when-running --report base.json").exits(1);
    scratch.variant("stop() { :; }");
    check(&scratch, "--only stop-when-running --baseline base.json")
        .exits(1)
        .never_says("fixed");

    scratch.variant(BUGS[0].code);
    check(&scratch, "--only probe-when-stopped --report base.json").exits(1);
    scratch.variant("[ $action = monitor ] && ! running && fail 1 'no pid file'");
    check(&scratch, "--only probe-when-stopped --baseline base.json")
        .exits(1)
        .says("monitor on a stopped resource");
}

#[test]
fn a_waiver_does_not_cover_the_rules_that_its_failure_keeps_from_running() {
    let scratch = project("promote() { return 1; }", &waiver("promote-when-running"));
    check(&scratch, "--only promote-when-running,demote-when-promoted")
        .exits(2)
        .says("the resource cannot be promoted, and the waiver of promote-when-running does not cover that");
    check(&scratch, "--only promote-when-running").exits(0);

    let without_metadata = project("meta_data() { exit 1; }", &waiver("metadata-well-formed"));
    check(&without_metadata, "")
        .exits(2)
        .says("the waiver of metadata-well-formed does not cover that");
    shell(without_metadata.dir(), "$OCFKIT lint").exits(0);
}

#[test]
fn a_known_failure_does_not_hide_a_variation_that_was_not_judged() {
    let slow = "stop() { [ -n \"$pidfile\" ] || return 6; [ $lifetime = 86400 ] || sleep 600; sound_stop; }";
    let scratch = project(slow, &waiver("stop-with-bad-parameters:pidfile:omitted"));
    check(
        &scratch,
        "--only stop-with-bad-parameters --timeout stop=1h --max-wait 2s",
    )
    .exits(2)
    .says("waited 2s");
}

/// It mounts its directory, and misses the mount if the path has a doubled slash.
fn careless_mounter(optional: &str) -> String {
    format!(
        r#". {}
        required=dir optional="{optional}"
        spelt() {{ case $1 in *//*) echo "$1" ;; *) readlink -f "$1" ;; esac; }}
        monitor() {{ [ -n "$OCF_RESKEY_dir" ] && grep -q " $(spelt "$OCF_RESKEY_dir") " /proc/mounts || return 7; }}
        start() {{ monitor || {{ mkdir -p "$OCF_RESKEY_dir" && mount -t tmpfs none "$OCF_RESKEY_dir"; }}; }}
        stop() {{ ! monitor || umount "$OCF_RESKEY_dir"; }}
        main"#,
        test_agent("plain.sh")
    )
}

#[test]
fn what_is_named_is_tried_past_the_budget() {
    let scratch = Scratch::new();
    let id = "stopped-means-gone:dir:double-slash:stop";
    let run = |more: &str| {
        check(
            &scratch,
            &format!("./agent -o 'dir={{dir}}/mnt' --only stopped-means-gone {more}"),
        )
    };
    scratch.agent("agent", &careless_mounter(""));
    run("--report base.json").says(id);
    scratch.agent("agent", &careless_mounter("$(seq -f flag%g=false 64)"));
    run("--baseline base.json")
        .exits(0)
        .says("known stopped-means-gone: with dir holding a doubled slash")
        .never_says("fixed");
    scratch.file(
        "waived.toml",
        &format!("version = 1\n[[waiver]]\nid = '{id}'\nreason = 'known'"),
    );
    run("--suite waived.toml")
        .says("waived stopped-means-gone: with dir holding a doubled slash")
        .never_says("stale");
}

#[test]
fn only_what_was_tried_again_is_fixed() {
    let careless = "stop() { [ $lifetime = 86400 ] || return 6; sound_stop; }";
    let tests = test("a", "{ call = 'promote' }") + &test("b", "{ call = 'start' }");
    let scratch = project(careless, &tests);
    check(
        &scratch,
        "--only stop-with-bad-parameters,own-test --report base.json",
    )
    .exits(1);
    let fixed_ids = |changes: &str, options: &str| -> Vec<String> {
        scratch.variant(changes);
        let options = format!("--baseline base.json --format json {options}");
        let report = check(&scratch, &options).json();
        match report["subjects"][0]["fixed"].as_array() {
            Some(fixed) => fixed.iter().map(id_of).collect(),
            None => Vec::new(),
        }
    };
    let nothing: [&str; 0] = [];
    assert_eq!(
        fixed_ids("", "--only stop-with-bad-parameters"),
        ["stop-with-bad-parameters:lifetime:nonsense"]
    );
    let retyped = format!("{careless}; edit=s/integer/string/");
    assert_eq!(
        fixed_ids(&retyped, "--only stop-with-bad-parameters"),
        nothing
    );
    assert_eq!(
        fixed_ids("", "--only stop-with-bad-parameters --pacemaker 3.0.2"),
        nothing
    );
    assert_eq!(fixed_ids("", "--test b"), nothing);
}
