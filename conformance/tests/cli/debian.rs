//! Debian's own agents, with real services and the settings of examples/debian.toml.

use serde_json::Value;

use crate::support::*;

/// The agent's table in the example suite, without the waivers that follow it.
fn example_entry(agent: &str) -> String {
    let example = std::fs::read_to_string(repo("examples/debian.toml")).unwrap();
    let mut entry = example
        .split("[[agent]]")
        .find(|entry| entry.contains(&format!("agent = \"ocf:{agent}\"")))
        .unwrap();
    for waiver in ["[[agent.waiver]]", "[[waiver]]"] {
        entry = entry.split(waiver).next().unwrap();
    }
    format!("[[agent]]{entry}")
}

fn check(agent: &str, more: &[&str]) -> Value {
    let scratch = Scratch::new();
    let suite = format!("version = 1\n{}", example_entry(agent));
    let suite = scratch.file("suite.toml", &suite);
    let subject = subject(&[&["check", "--suite", &suite], more].concat());
    assert!(subject["obstacle"].is_null(), "{subject}");
    subject
}

#[track_caller]
fn assert_must_failures(agent: &str, more: &[&str], rules: &[&str]) -> Value {
    let subject = check(agent, more);
    assert_eq!(failed_rules(&subject, &["must"]), rules, "{subject}");
    assert_eq!(result(&subject, "start-when-stopped")["outcome"], "pass");
    subject
}

#[track_caller]
fn assert_most_lines_covered(subject: Value) {
    let lines = &subject["coverage"]["lines"];
    let unreached = &subject["coverage"]["unreached"];
    assert!(
        5 * unreached.as_array().unwrap().len() < lines.as_u64().unwrap() as usize,
        "{unreached} of {lines}"
    );
}

#[test]
fn the_dummies_have_no_must_failure() {
    assert_most_lines_covered(assert_must_failures("heartbeat:Dummy", &[], &[]));
    assert_must_failures("pacemaker:Dummy", &[], &[]);
}

#[test]
fn both_statefuls_fail_stop_while_promoted() {
    for agent in ["heartbeat:Stateful", "pacemaker:Stateful"] {
        assert_most_lines_covered(assert_must_failures(agent, &[], &["stop-when-promoted"]));
    }
    assert_must_failures("heartbeat:Stateful", &["--plain", "--quick"], &[]);
}

#[test]
fn delay_gives_the_wrong_code_for_unknown_actions() {
    assert_must_failures("heartbeat:Delay", &["--quick"], &["unknown-action"]);
}

#[test]
fn symlink_and_ipaddr2_validate_in_stop() {
    assert_must_failures("heartbeat:symlink", &[], &["stop-with-bad-parameters"]);
    assert_must_failures(
        "heartbeat:IPaddr2",
        &["--only", "start-*,stop-*"],
        &["stop-with-bad-parameters"],
    );
}

#[test]
fn filesystem_is_not_blamed_for_its_watchdog() {
    assert_must_failures(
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
    let subject = check("heartbeat:Route", &["--only", "optional-is-optional"]);
    assert_eq!(failed_rules(&subject, ALL_LEVELS), [""; 0]);
}

#[test]
fn portblock_leaves_its_rule_and_harms_no_other() {
    let subject = check(
        "heartbeat:portblock",
        &["--only", "stopped-means-gone,harms-nothing-else"],
    );
    assert_eq!(
        failed_rules(&subject, ALL_LEVELS),
        ["stopped-means-gone"],
        "{subject}"
    );
}

#[test]
fn anything_kills_a_stranger() {
    assert_must_failures("heartbeat:anything", &["--quick"], &[]);
    let subject = check("heartbeat:anything", &["--only", "recycled-pid"]);
    assert_eq!(failed_rules(&subject, ALL_LEVELS), ["recycled-pid"]);
}

#[test]
fn nginx_and_pgsql_claim_a_stop_that_they_did_not_make() {
    // The newer pgsql admits that it could not stop.
    let false_success: &[&str] = &["must"];
    for (agent, levels) in [
        ("heartbeat:nginx", false_success),
        (
            "heartbeat:pgsql",
            by_debian(false_success, &["should", "advice"]),
        ),
    ] {
        assert_must_failures(agent, &["--quick"], &[]);
        let subject = check(agent, &["--only", "stop-when-validation-fails"]);
        assert_eq!(
            failed_rules(&subject, levels),
            ["stop-when-validation-fails"]
        );
    }
}

#[test]
fn redis_goes_through_its_roles() {
    assert_must_failures(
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
    assert_eq!(failed_rules(&subject, ALL_LEVELS), ["stop-after-crash"]);
    let message = &result(&subject, "demote-when-stopped")["message"];
    assert!(message.as_str().unwrap().contains("starts it unpromoted"));
}
