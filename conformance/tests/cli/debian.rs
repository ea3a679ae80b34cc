//! Debian's own agents, with real services and the settings of examples/debian.toml.

use serde_json::Value;

use crate::support::*;

fn check(agent: &str, more: &[&str]) -> Value {
    let example = std::fs::read_to_string(repo("examples/debian.toml")).unwrap();
    let entry = example
        .split("[[agent]]")
        .find(|entry| entry.contains(&format!("agent = \"ocf:{agent}\"")))
        .unwrap();
    let entry = entry
        .split("[[agent.waiver]]")
        .next()
        .unwrap()
        .split("[[waiver]]")
        .next()
        .unwrap();
    let scratch = Scratch::new();
    let subject = subject(
        &[
            &[
                "check",
                "--suite",
                &scratch.file("suite.toml", &format!("version = 1\n[[agent]]{entry}")),
            ],
            more,
        ]
        .concat(),
    );
    assert!(subject["obstacle"].is_null(), "{subject}");
    subject
}

#[track_caller]
fn expect_musts(agent: &str, more: &[&str], rules: &[&str]) -> Value {
    let subject = check(agent, more);
    assert_eq!(failed(&subject, &["must"]), rules, "{subject}");
    assert_eq!(result(&subject, "start-when-stopped")["outcome"], "pass");
    subject
}

#[track_caller]
fn expect_most_lines(subject: Value) {
    let lines = &subject["coverage"]["lines"];
    let unreached = &subject["coverage"]["unreached"];
    assert!(
        5 * unreached.as_array().unwrap().len() < lines.as_u64().unwrap() as usize,
        "{unreached} of {lines}"
    );
}

#[test]
fn the_dummies_have_no_must_failure() {
    expect_most_lines(expect_musts("heartbeat:Dummy", &[], &[]));
    expect_musts("pacemaker:Dummy", &[], &[]);
}

#[test]
fn both_statefuls_fail_stop_while_promoted() {
    expect_most_lines(expect_musts(
        "heartbeat:Stateful",
        &[],
        &["stop-when-promoted"],
    ));
    expect_most_lines(expect_musts(
        "pacemaker:Stateful",
        &[],
        &["stop-when-promoted"],
    ));
    expect_musts("heartbeat:Stateful", &["--plain", "--quick"], &[]);
}

#[test]
fn delay_gives_the_wrong_code_for_unknown_actions() {
    expect_musts("heartbeat:Delay", &["--quick"], &["unknown-action"]);
}

#[test]
fn symlink_and_ipaddr2_validate_in_stop() {
    expect_musts("heartbeat:symlink", &[], &["stop-with-bad-parameters"]);
    expect_musts(
        "heartbeat:IPaddr2",
        &["--only", "start-*,stop-*"],
        &["stop-with-bad-parameters"],
    );
}

#[test]
fn filesystem_is_not_blamed_for_its_watchdog() {
    expect_musts(
        "heartbeat:Filesystem",
        &[
            "--only",
            "start-when-stopped,stop-leaves-nothing,monitor-sees-crash",
        ],
        &[],
    );
}

#[test]
fn route_needs_one_of_two_optional_parameters() {
    assert_eq!(
        failed(
            &check("heartbeat:Route", &["--only", "optional-is-optional"]),
            ANY
        ),
        [""; 0]
    );
}

#[test]
fn portblock_leaves_its_rule_and_harms_no_other() {
    let subject = check(
        "heartbeat:portblock",
        &["--only", "stopped-means-gone,harms-nothing-else"],
    );
    assert_eq!(failed(&subject, ANY), ["stopped-means-gone"], "{subject}");
}

#[test]
fn anything_kills_a_stranger() {
    expect_musts("heartbeat:anything", &["--quick"], &[]);
    assert_eq!(
        failed(
            &check("heartbeat:anything", &["--only", "recycled-pid"]),
            ANY
        ),
        ["recycled-pid"]
    );
}

#[test]
fn nginx_and_pgsql_claim_a_stop_that_they_did_not_make() {
    // The newer pgsql admits that it could not stop.
    for (agent, level) in [
        ("heartbeat:nginx", "must"),
        ("heartbeat:pgsql", by_debian("must", "advice")),
    ] {
        expect_musts(agent, &["--quick"], &[]);
        assert_eq!(
            failed(
                &check(agent, &["--only", "stop-when-validation-fails"]),
                &[level]
            ),
            ["stop-when-validation-fails"]
        );
    }
}

#[test]
fn redis_goes_through_its_roles() {
    expect_musts(
        "heartbeat:redis",
        &[
            "--only",
            "start-when-stopped,promote-when-running,demote-when-*,stop-when-p*,score-set",
        ],
        &[],
    );
}

#[test]
fn paf_starts_a_standby_on_demote_and_cannot_stop_after_a_crash() {
    let subject = check(
        "heartbeat:pgsqlms",
        &[
            "--only",
            "promote-when-running,demote-when-*,stop-after-crash",
        ],
    );
    assert_eq!(failed(&subject, ANY), ["stop-after-crash"]);
    assert!(
        result(&subject, "demote-when-stopped")["message"]
            .as_str()
            .unwrap()
            .contains("starts it unpromoted")
    );
}
