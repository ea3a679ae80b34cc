//! `ocfkit check --since`.

use crate::support::*;

const AGENT: &str = r#"#!/bin/sh
. "${0%/*}/plain.sh"
required=state state=$OCF_RESKEY_state
monitor() { [ -e "$state" ] || return 7; }
start() { : >"$state"; }
stop() { rm "$state"; }
main
"#;
const CHECK: &str = "$OCFKIT check -o 'state={dir}/state' --only 'st*-when-*,stopped-means-gone'";

/// A repository with two agents whose stop fails on a stopped resource.
fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.executable("agents/first", AGENT);
    scratch.executable("agents/second", AGENT);
    let script = format!(
        "cp {} agents; git init -q; git add .; git -c user.name=Test -c user.email=test@example.org commit -qm Begin",
        test_agent("plain.sh")
    );
    shell(scratch.dir(), &script).exits(0);
    scratch
}

fn edit(scratch: &Scratch, old: &str, new: &str) {
    scratch.executable("agents/first", &AGENT.replace(old, new));
}

#[test]
fn only_what_is_new_or_fixed_is_reported() {
    let scratch = repository();
    let check = || shell(scratch.dir(), &format!("{CHECK} agents/first --since HEAD"));
    check()
        .exits(0)
        .says("nonconformant, with no new cause")
        .never_says("stop-when-stopped");

    edit(
        &scratch,
        r#"start() { : >"#,
        r#"start() { [ ! -e "$state" ] && : >"#,
    );
    check()
        .exits(1)
        .says("must [start-when-running]")
        .never_says("was conformant")
        .never_says("stop-when-stopped");

    edit(&scratch, "rm ", "rm -f ");
    check()
        .exits(0)
        .says("fixed stop-when-stopped")
        .never_says("ocfkit-since");
    assert_eq!(
        shell(scratch.dir(), "git status --short agents").out,
        " M agents/first\n"
    );
}

#[test]
fn of_a_directory_only_the_changed_and_the_new_agents_are_checked() {
    let scratch = repository();
    let check = || shell(scratch.dir(), &format!("{CHECK} agents --since HEAD"));
    scratch.executable(
        "agents/first",
        &format!("{AGENT}# <resource-agent meta-data) start) stop) monitor)\n"),
    );
    check()
        .exits(0)
        .says("agents/first")
        .never_says("agents/second");

    scratch.executable("agents/third", &scratch.read("agents/first"));
    check().exits(1).says("HEAD does not have it");
}

#[test]
fn a_changed_line_brings_in_what_the_default_budget_leaves_out() {
    let scratch = repository();
    edit(&scratch, r#"rm "$state";"#, r#"rm -f "$state" || :;"#);
    let tried = |options: &str| {
        let report = shell(
            scratch.dir(),
            &format!("{CHECK} agents/first --format json {options}"),
        )
        .json();
        report["subjects"][0]["disturbances"].to_string()
    };
    assert!(!tried("").contains("rm:fail-in-stop"));
    assert!(tried("--since HEAD").contains("rm:fail-in-stop"));
}

#[test]
fn what_cannot_be_compared_is_refused_with_the_cause() {
    let scratch = repository();
    let check = |arguments: &str| shell(scratch.dir(), &format!("{CHECK} {arguments}")).exits(2);
    check("agents/first --since nowhere").says("has no commit \"nowhere\"");
    check("agents/first --since=--all").says("has no commit");
    check("ocf:heartbeat:Dummy --since HEAD").says("--since needs a git checkout");
    scratch.file(".gitignore", "built\n");
    scratch.executable("agents/built", AGENT);
    check("agents/built --since HEAD").says("git does not have it");
}
