//! How a call is made: its process, its timeout, the stand-ins around it, and what is shown of it.

use crate::support::*;

/// Runs a subcommand on an agent that takes a pid file.
fn ocfkit_with_pidfile(subcommand: &str, agent: &str, args: &[&str]) -> CommandOutput {
    ocfkit(&[&[subcommand, agent], &PIDFILE[..], args].concat())
}

/// `ocfkit run` on the sound test agent, with some of its functions replaced.
fn run_variant(changes: &str, args: &[&str]) -> CommandOutput {
    let scratch = Scratch::new();
    ocfkit_with_pidfile("run", &scratch.variant(changes), args)
}

#[test]
fn the_process_is_set_up_as_pacemaker_does() {
    let changes = "monitor() {
        echo $(umask) $(pwd) $(($(ps -o pgid= $$) - $$)) \
            ${OCF_RESKEY_CRM_meta_interval-none} ${OCF_RESKEY_lifetime-none}
    }";
    run_variant(changes, &["probe"]).says("0026 /var/lib/pacemaker/cores 0 none none");
}

#[test]
fn a_timeout_kills_the_whole_group_without_warning() {
    let changes = "
        start() { trap 'echo warned' TERM; sleep 500 & wait; }
        stop() { echo left $(pgrep -c sleep); }";
    run_variant(changes, &["--timeout", "start=300ms", "start", "stop"])
        .exits(1)
        .says("no answer within 300ms")
        .says("left 0")
        .never_says("warned");
}

#[test]
fn a_call_ends_when_the_agent_exits_not_when_its_pipes_close() {
    run_variant("start() { sleep 500 & }", &["start"])
        .exits(0)
        .says("still holds the output pipes: sleep 500");
}

#[test]
fn results_are_explained() {
    run_variant("stop() { fail 7 'already gone'; }", &["stop"])
        .exits(1)
        .says("exit reason: already gone")
        .says("Pacemaker fences the node");
    let args = ["--trace", "start", "promote", "fault:crash", "monitor"];
    run_variant("", &args)
        .exits(1)
        .says("promotion score: 10")
        .says("ran: setsid /bin/sleep 86400")
        .says("demotes, stops and starts");
}

#[test]
fn a_stop_behind_the_clusters_back_keeps_the_score_and_fails_the_monitor() {
    run_variant("", &["start", "fault:stop", "monitor"])
        .exits(1)
        .says("monitor -> 7")
        .never_says("promotion score: none");
}

#[test]
fn an_action_of_ones_own_is_no_role() {
    let changes = "
        edit='/promote/d'
        unknown() { echo max=${OCF_RESKEY_CRM_meta_promoted_max-none}; }";
    run_variant(changes, &["remote"]).says("max=none");
}

#[test]
fn cibadmin_answers_xpath() {
    let query = |xpath: &str| {
        let changes = format!("monitor() {{ score -v 7; cibadmin -Q --xpath \"{xpath}\"; }}");
        run_variant(&changes, &["probe"])
    };
    query("//node_state[@uname='n1']//nvpair[starts-with(@name, 'master-')]/@value")
        .says("name=\"master-test\" value=\"7\"/>");
    query("//nodes/node").says("<xpath-query> | <node id=\"1\" uname=\"n1\"/> | <node id=\"2\"");
    query("//node[3]").says("No such device");
    query("//[").says("does not support this XPath");
}

#[test]
fn stand_ins_are_reached_by_every_path_and_admit_their_limits() {
    let ends_with_unsupported_call = "start() {
        crm_attribute -N n1 -n a -v 1
        /usr/sbin/crm_attribute -N n1 -n a -G
        crm_resource --cleanup
    }";
    run_variant(ends_with_unsupported_call, &["start"])
        .exits(2)
        .says("scope=nodes name=a value=1")
        .says("the stand-in lacks the option --cleanup");

    let ignores_unsupported_call = "start() { crm_resource --cleanup; sound_start; }";
    run_variant(ignores_unsupported_call, &["start"])
        .exits(0)
        .says("the stand-in lacks");

    let negative_value = "start() { crm_attribute --promotion --update -INFINITY; }";
    run_variant(negative_value, &["start", "--pacemaker", "2.1.5"])
        .exits(1)
        .says("taken for options");
    run_variant(negative_value, &["start", "--pacemaker", "2.1.6"])
        .exits(0)
        .says("promotion score: -INFINITY");
}

/// What a case finds in /run/stamp after this set-up.
fn stamp_after(setup: &str) -> String {
    let scratch = Scratch::new();
    let agent = scratch.variant("start() { sound_start; cat /run/stamp; return 1; }");
    let options = ["--setup", setup, "--only", "start-when-stopped"];
    let subject = subject(&[&["check", &agent], &options[..], &PIDFILE[..]].concat());
    let failed_start = &subject["obstacle"]["calls"][1];
    failed_start["output"].as_str().unwrap().to_owned()
}

#[test]
fn set_up_runs_once_unless_it_leaves_more_than_files() {
    let leaves_files =
        "ln -s /proc/$$/comm /run/stamp; echo once >/run/once; ln -sf /run/once /run/stamp";
    assert_eq!(stamp_after(leaves_files), "once");
    // The link leads somewhere only if the set-up ran in the case's own sandbox.
    let leaves_process = "sleep 500 >/dev/null 2>&1 & ln -s /proc/$!/comm /run/stamp";
    assert_eq!(stamp_after(leaves_process), "sleep");

    // This agent starts only in a sandbox that booted later than that of the set-up.
    let scratch = Scratch::new();
    let agent = scratch.variant(
        "start() { [ $(cat /run/uptime) -lt $(cut -d' ' -f22 /proc/1/stat) ] && sound_start; }",
    );
    let notes_boot_time = "cut -d' ' -f22 /proc/1/stat >/run/uptime; sleep 0.1";
    ocfkit_with_pidfile("check", &agent, &["--quick", "--setup", notes_boot_time]).exits(0);
}

#[test]
fn passwords_are_masked_in_every_format() {
    let scratch = Scratch::new();
    let agent = scratch
        .variant("stop() { echo \"pw $OCF_RESKEY_password\"; fail 1 \"$OCF_RESKEY_password\"; }");
    for format in ["text", "json", "junit", "sarif", "markdown", "html"] {
        let args = [
            "-o",
            "password=hunter<2>'s",
            "--only",
            "stop-when-stopped,secrets-kept",
            "--format",
            format,
        ];
        ocfkit_with_pidfile("check", &agent, &args)
            .exits(1)
            .never_says("hunter");
    }
    ocfkit(&["run", &agent, "-o", "password=hunter22", "--trace", "stop"])
        .says("pw ********")
        .never_says("hunter");
}

#[test]
fn colour_is_for_terminals_only() {
    let on_terminal = |env: &str| {
        let script =
            format!("{env} TERM=xterm script -qec \"$OCFKIT explain stop-when-stopped\" /dev/null");
        shell(".".as_ref(), &script)
    };
    on_terminal("env -u NO_COLOR").says("\x1b[1m");
    on_terminal("NO_COLOR=1").never_says("\x1b");
    ocfkit(&["explain"]).exits(0).never_says("\x1b");
}
