//! A run passes only if its rules were judged, and a rule that was not names the cause.

use serde_json::Value;

use crate::lint::sound_metadata;
use crate::support::*;

fn check(changes: &str, more: &[&str]) -> CommandOutput {
    let scratch = Scratch::new();
    let agent = scratch.variant(changes);
    let mut args = vec!["check", &agent];
    args.extend(PIDFILE);
    args.extend(more);
    ocfkit(&args)
}

/// Checks a variant that must come out incomplete and without a failure, and returns its subject.
#[track_caller]
fn check_incomplete(changes: &str, more: &[&str]) -> Value {
    let options = [more, &["--format", "json"]].concat();
    let mut report = check(changes, &options).exits(2).json();
    let subject = report["subjects"][0].take();
    assert_eq!(subject["verdict"], "incomplete", "{subject}");
    assert!(failed_rules(&subject, ALL_LEVELS).is_empty(), "{subject}");
    subject
}

#[track_caller]
fn assert_obstacle(subject: &Value, text: &str) {
    let message = subject["obstacle"]["message"].as_str().unwrap();
    assert!(message.contains(text), "{subject}");
}

#[test]
fn a_command_of_the_users_that_does_not_work_judges_nothing() {
    let subject = check_incomplete(
        "",
        &[
            "--crash",
            "nosuchcmd",
            "--only",
            "monitor-sees-crash,stop-when-stopped",
        ],
    );
    assert_obstacle(&subject, "the --crash command `nosuchcmd` exited with 127");
    assert_eq!(
        result(&subject, "monitor-sees-crash")["unjudged"],
        "settings"
    );
    assert_eq!(result(&subject, "stop-when-stopped")["outcome"], "pass");
    assert_obstacle(
        &check_incomplete("", &["--serves", "nosuchcmd"]),
        "the --serves command `nosuchcmd` exited with 127",
    );
    assert_obstacle(
        &check_incomplete("", &["--serves", "if true", "--quick"]),
        "Syntax error",
    );
    assert_obstacle(
        &check_incomplete("", &["--serves", "false", "--only", "stop-when-running"]),
        "start does not leave",
    );
}

#[test]
fn a_selection_that_leaves_nothing_to_judge_is_not_green() {
    check("", &["--only", "order-acyclic"])
        .exits(2)
        .says("it is one of `ocfkit verify`");
    check("", &["--only", "cluster-crash,stop-*"])
        .exits(2)
        .says("it is one of `ocfkit check --cluster`");
    ocfkit(&["lint", &test_agent("sound/shell"), "--only", "stop-*"])
        .exits(2)
        .says("it is one of `ocfkit check`");
    assert_obstacle(
        &check_incomplete("", &["--skip", "*"]),
        "every rule was left out",
    );
    assert_obstacle(
        &check_incomplete("", &["--quick", "--only", "recycled-pid"]),
        "every rule was left out",
    );
    ocfkit(&["lint", &test_agent("sound/shell"), "--skip", "*"]).exits(2);
    check("", &["--plain", "--only", "demote-*"])
        .exits(0)
        .says("3 not applicable");
}

#[test]
fn a_rule_that_is_blocked_is_green_only_beside_the_failure_that_blocks_it() {
    let idle = "start() { return 0; }";
    let subject = check_incomplete(idle, &["--only", "stop-*"]);
    assert_eq!(result(&subject, "stop-when-running")["unjudged"], "subject");
    check(idle, &["--only", "stop-*,start-when-stopped"])
        .exits(1)
        .says("must [start-when")
        .never_says("not judged");
    let no_metadata = "meta_data() { exit 1; }";
    assert_obstacle(
        &check_incomplete(no_metadata, &["--skip", "metadata-well-formed"]),
        "meta-data gave 1",
    );
    let scratch = Scratch::new();
    ocfkit(&[
        "lint",
        &scratch.variant(no_metadata),
        "--only",
        "metadata-schema",
    ])
    .exits(2)
    .says("meta-data gave 1");
}

#[test]
fn a_timeout_for_no_action_is_refused() {
    check("", &["--timeout", "strat=5s"])
        .exits(2)
        .says("did you mean \"start\"?");
    let scratch = Scratch::new();
    let suite = format!(
        "version = 1\n[[agent]]\nagent = '{}'\ntimeouts.strat = 5",
        test_agent("sound/shell")
    );
    ocfkit(&["check", "--suite", &scratch.file("suite.toml", &suite)])
        .exits(2)
        .says("\"strat\"");
}

#[test]
fn a_wait_that_was_cut_short_judges_nothing() {
    let patient = "edit='s/5s/30m/'\nend_service() { kill \"$pid\"; await_end 100000; }";
    let subject = check_incomplete(
        patient,
        &[
            "--max-wait",
            "2s",
            "--only",
            "stop-when-frozen,within-timeout",
        ],
    );
    assert_obstacle(&subject, "waited 2s of the 1800s");
    assert_eq!(result(&subject, "stop-when-frozen")["unjudged"], "time");
    assert_obstacle(
        &check_incomplete("sleep 5", &["--max-wait", "300ms"]),
        "of the 20s that meta-data may take",
    );
}

#[test]
fn a_slow_call_counts_only_if_it_comes_again() {
    // Start is slow while a file exists. Sandboxes see the host's files, so the test can remove it
    // as soon as it has seen one slow call.
    let scratch = Scratch::new();
    let marker = scratch.file("slow", "");
    let agent = scratch.variant(&format!(
        "start() {{ [ ! -e {marker} ] || sleep 70011; sound_start; }}"
    ));
    let mut args = vec![
        "check",
        &agent,
        "--timeout",
        "start=3s",
        "--quick",
        "--deny",
        "advice",
    ];
    args.extend(PIDFILE);
    std::thread::scope(|scope| {
        let run = scope.spawn(|| ocfkit(&args));
        eventually("start is slow", || is_running("sleep 70011"));
        std::fs::remove_file(&marker).unwrap();
        run.join()
            .unwrap()
            .exits(0)
            .says("this host may be busy")
            .never_says("timeout");
    });
}

#[test]
fn a_call_that_gets_no_processor_is_the_hosts_trouble() {
    let crowded = "start() { taskset -cp 0 $$; for n in 1 2 3 4; do while :; do :; done & done; while :; do :; done; }";
    let subject = check_incomplete(
        crowded,
        &[
            "--timeout",
            "start=500ms",
            "--only",
            "within-timeout,start-when-stopped",
        ],
    );
    assert_obstacle(&subject, "this host is overloaded");
    assert_eq!(result(&subject, "start-when-stopped")["unjudged"], "host");
}

#[test]
fn a_script_whose_short_commands_get_no_processor_is_the_hosts_trouble() {
    let counting = "start() {
        taskset -cp 0 $$
        while :; do sh -c 'n=0; while [ $n -lt 10000 ]; do n=$((n + 1)); done'; done
    }";
    let options = [
        "--timeout",
        "start=2s",
        "--only",
        "within-timeout,start-when-stopped",
    ];
    // In sessions of their own, since the kernel may share the processor out by session.
    let spin = ["taskset", "-c", "0", "sh", "-c", "while :; do :; done"];
    let rival = || {
        std::process::Command::new("setsid")
            .args(spin)
            .spawn()
            .unwrap()
    };
    let rivals: Vec<_> = (0..5).map(|_| rival()).collect();
    let subject = std::panic::catch_unwind(|| check_incomplete(counting, &options));
    for mut rival in rivals {
        rival.kill().unwrap();
        rival.wait().unwrap();
    }
    assert_obstacle(&subject.unwrap(), "this host is overloaded");
}

#[test]
fn a_call_that_was_short_of_a_processor_gets_the_time_back() {
    // Five processes share one processor for the whole limit, so each waits for four fifths of it.
    let crowd = "taskset -cp 0 $$; rivals=; for n in 1 2 3 4; do while :; do :; done & rivals=\"$rivals $!\"; done
        sleep 0.5 & timer=$!; while identity $timer >/dev/null; do :; done; kill $rivals";
    let hanging = format!("start() {{ {crowd}; sleep 500; }}");
    check(
        &hanging,
        &["--timeout", "start=500ms", "--only", "within-timeout"],
    )
    .exits(1)
    .says("within 500ms");
}

#[test]
fn a_host_with_low_limits_is_named_or_goes_slower() {
    let scratch = Scratch::new();
    let limited = |limit: &str, user: u32| {
        let run = format!(
            "setpriv --reuid {user} --regid {user} --clear-groups ./ocfkit check --demo --quick"
        );
        shell(
            scratch.dir(),
            &format!("install $OCFKIT .; ulimit {limit}; {run}"),
        )
        .never_says("panicked")
    };
    limited("-n 14", 0)
        .exits(2)
        .says("this host allows only 14 open files (ulimit -n)");
    limited("-u 50", 61_001)
        .exits(2)
        .says("more processes (ulimit -u)");
    limited("-n 64", 0).exits(0);
    limited("-u 70", 61_002).exits(0);
}

#[test]
fn a_link_that_leads_nowhere_is_a_subject() {
    let scratch = Scratch::new();
    scratch.variant("");
    std::os::unix::fs::symlink("moved", scratch.path("lost")).unwrap();
    ocfkit(&["lint", &scratch.path("")])
        .exits(2)
        .says("cannot find the agent")
        .says("1 conformant, 1 incomplete");
}

#[test]
fn a_subject_of_the_baseline_that_is_gone_is_reported() {
    let scratch = Scratch::new();
    for name in ["agents/a.xml", "agents/b.xml"] {
        scratch.file(name, &sound_metadata());
    }
    let lint = |args: &str| shell(scratch.dir(), &format!("$OCFKIT lint {args}"));
    lint("agents --report base.json").exits(0);
    lint("agents/a.xml --baseline base.json").exits(0);
    std::fs::remove_file(scratch.path("agents/b.xml")).unwrap();
    lint("agents/a.xml --baseline base.json").exits(2);
    lint("agents --baseline base.json --report next.json")
        .exits(2)
        .says("agents/b.xml")
        .says("it is gone");
    lint("agents --baseline next.json").exits(0);
}

#[test]
fn ids_say_what_was_varied_and_are_what_baselines_and_waivers_match() {
    let scratch = Scratch::new();
    let run = |refused: &str, waiver: &str, more: &str| {
        scratch.variant(&format!("stop() {{ {refused} sound_stop; }}"));
        let suite = "version = 1\n[[agent]]\nagent = 'variant'\nparameters.pidfile = '{dir}/pid'\n";
        scratch.file("ocfkit.toml", &format!("{suite}{waiver}"));
        shell(
            scratch.dir(),
            &format!("$OCFKIT check --only stop-with-bad-parameters {more}"),
        )
    };
    let needs_number = "[ $lifetime = 86400 ] || return";
    let needs_path = "[ -n \"$pidfile\" ] || return 6;";
    run(&format!("{needs_number} 6;"), "", "--report base.json")
        .exits(1)
        .says("id stop-with-bad-parameters:lifetime:nonsense");
    run(&format!("{needs_number} 1;"), "", "--baseline base.json").exits(0);
    run(needs_path, "", "--baseline base.json")
        .exits(1)
        .says("stop-with-bad-parameters:pidfile:omitted");
    let waiver = "[[waiver]]\nid = 'stop-with-bad-parameters:lifetime:*'\nreason = 'known'";
    run(&format!("{needs_number} 6;"), waiver, "")
        .exits(0)
        .says("waived");
    run(needs_path, waiver, "")
        .exits(1)
        .says("no longer applies");
}

#[test]
fn a_reworded_flaw_keeps_its_id() {
    let scratch = Scratch::new();
    let lint = |default: &str, more: &str| {
        scratch.file("agent.xml", &sound_metadata().replace("86400", default));
        shell(
            scratch.dir(),
            &format!("$OCFKIT lint agent.xml --deny should --skip metadata-compatible {more}"),
        )
    };
    lint("1d", "--report base.json")
        .exits(1)
        .says("id default-fits-type:lifetime");
    lint("2d", "--baseline base.json").exits(0);
}

#[test]
fn a_cell_with_several_results_is_explained() {
    let forgetful = "monitor() { [ ${OCF_CHECK_LEVEL:-0} = 0 ] || ! running || promoted || return 190; sound_monitor; }";
    check(forgetful, &["--only", "monitor-depths"])
        .exits(0)
        .says("0/190")
        .says("190 (degraded)")
        .says("When running, monitor gave 0 in the first life cycle, and 190 in monitor-depths.");
}

#[test]
fn a_setting_is_not_taken_for_a_pid() {
    let agent = "edit='s/86400/20005/'; lifetime=${OCF_RESKEY_lifetime:-25000}";
    check(agent, &["--only", "defaults-in-use", "--deny", "should"])
        .exits(1)
        .says("passing lifetime=20005");
}
