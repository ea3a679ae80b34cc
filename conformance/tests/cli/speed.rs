//! Trials, the fast clock, steady results, progress and interruption.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::*;

fn check(changes: &str, options: &str) -> Value {
    let scratch = Scratch::new();
    let agent = scratch.variant(changes);
    let mut args = vec!["check", &agent];
    args.extend(PIDFILE);
    args.extend(options.split(' '));
    subject(&args)
}

/// A stop that runs the command if it finds that the service has died.
fn after_crash(command: &str) -> String {
    format!(r#"stop() {{ if [ -e "$pidfile" ] && ! running; then {command}; fi; sound_stop; }}"#)
}

#[test]
fn a_wait_passes_quickly_and_every_clock_agrees_that_it_has() {
    let waits = [
        "sleep 200",
        "until [ $(date +%s) -ge $((began + 200)) ]; do sleep 20; done",
        "env -i bash -c 'while ((SECONDS < 200)); do sleep 20; done'",
        "su nobody -s /bin/sh -c 'sleep 200'",
        "perl -e 'select undef, undef, undef, 200'",
        "/usr/bin/python3 -c 'import select; select.poll().poll(200_000)'",
        "/usr/bin/python3 -c 'import select; select.epoll().poll(200)'",
        // A semaphore and a condition variable, after the clock has got ahead.
        "/usr/bin/python3 -c 'import time, threading; time.sleep(100); threading.Event().wait(100)'",
        "perl -Mthreads -Mthreads::shared -e 'sleep 100; my $v :shared; lock $v; cond_timedwait($v, time + 101)'",
    ];
    in_parallel(waits.into(), |wait| {
        let measured = format!(
            "began=$(date +%s); {wait}; took=$(($(date +%s) - began)); \
             [ $took -ge 200 ] && [ $took -lt 280 ] || exit 1"
        );
        let options = "--plain --only stop-after-crash --timeout 300s --max-wait 300s";
        let subject = check(&after_crash(&measured), options);
        assert_eq!(subject["verdict"], "conformant", "{wait}: {subject}");
        assert!(subject["seconds"].as_f64().unwrap() < 200.0, "{wait}");
    });
}

#[test]
fn no_time_is_skipped_past_a_timer_of_the_kernel() {
    // If time ran on to the monitor's own timeout, that would pass.
    let timers = ["timeout 1 sleep 500", "perl -e 'alarm 1; sleep 500'"];
    in_parallel(timers.into(), |timer| {
        let changes = format!(
            r#"monitor() {{
                if running && grep -q stopped /proc/$pid/status; then {timer}; return 7; fi
                sound_monitor
            }}"#
        );
        let subject = check(&changes, "--plain --only monitor-when-frozen --timeout 20s");
        assert_eq!(
            failed_rules(&subject, &["must"]),
            ["monitor-when-frozen"],
            "{timer}"
        );
    });
}

#[test]
fn no_failure_rests_on_a_shortcut() {
    let only_on_trial = [
        "! grep -qs clock /etc/ld.so.preload || exit 1",
        "! grep -q '_ocf[k]it' $0 || exit 1",
        "! grep -qs clock /etc/ld.so.preload || no-such-command",
        // A file keeps the kernel's time, so on trial it never looks fresh.
        "until sleep 3; touch $pidfile.fresh; [ $(($(date +%s) - $(stat -c %Y $pidfile.fresh))) -lt 2 ]; do :; done",
    ];
    in_parallel(only_on_trial.into(), |command| {
        let scratch = Scratch::new();
        let options = format!(
            "--plain --only stop-after-crash,interpreter-errors --timeout 60s --report {}",
            scratch.path("lines.lcov")
        );
        let subject = check(&after_crash(command), &options);
        assert_eq!(subject["verdict"], "conformant", "{command}: {subject}");
    });
}

#[test]
fn a_process_that_lasts_only_on_the_fast_clock_is_no_service() {
    // The uptime keeps the kernel's clock, so in real time this ends after two or three seconds.
    let helper = r#"perl -e 'sub up { open my $f, "/proc/uptime"; (split " ", <$f>)[0] } $end = up() + 2; sleep 1 while up() < $end'"#;
    let changes = format!("start() {{ sound_start; {helper} & }}");
    let subject = check(&changes, "--plain --only pipes-released,start-when-stopped");
    assert_eq!(subject["verdict"], "conformant", "{subject}");
}

#[test]
fn a_timeout_is_waited_out_in_real_time_and_only_once() {
    let options = "--plain --only stop-after-crash --timeout stop=8s";
    let scratch = Scratch::new();
    let agent = scratch.variant(&after_crash("sleep 500"));
    let mut args = vec!["check", &agent, "--debug", "--format", "json"];
    args.extend(PIDFILE);
    args.extend(options.split(' '));
    let output = ocfkit(&args).exits(1).never_says("runs again");
    assert!(output.json()["subjects"][0]["seconds"].as_f64().unwrap() > 8.0);
}

#[test]
fn a_sandbox_serves_several_rules_and_a_fault_stays_with_its_own() {
    // With one job, each rule finds the sandbox that the one before has left.
    let scratch = Scratch::new();
    let agent = scratch.variant("");
    let args = [
        "check",
        &agent,
        "--quick",
        "--no-lines",
        "--debug",
        "--jobs",
        "1",
    ];
    let log = ocfkit(&[&args[..], &PIDFILE].concat()).exits(0).err;
    let cases = log.matches(": opens for").count();
    let sandboxes = log.matches("made sandbox").count();
    assert!(sandboxes < cases, "{sandboxes} sandboxes for {cases} cases");

    let second_start_spoils_stop = r#"
        start() { ! running || : >"$pidfile.twice"; sound_start; }
        stop() { [ ! -e "$pidfile.twice" ] && sound_stop; }"#;
    let subject = check(second_start_spoils_stop, "--quick --jobs 1");
    assert_eq!(result(&subject, "stop-when-running")["outcome"], "pass");
}

#[test]
fn a_reading_that_changes_by_itself_is_no_guess() {
    let reporter = |value: &str| {
        format!(
            r#"report() {{ attrd_updater -n reading -U "{value}"; }}
            start() {{ : >"$pidfile"; report; }}
            monitor() {{ [ -e "$pidfile" ] || return 7; report; }}
            stop() {{ rm -f "$pidfile"; attrd_updater -n reading -D; }}"#
        )
    };
    let options = "--plain --only started-means-there";
    let is_blamed = |value| {
        check(&reporter(value), options)
            .to_string()
            .contains("nothing had changed")
    };
    assert!(!is_blamed("$(nproc >/dev/null; echo 1$$)"));
    assert!(is_blamed("$(nproc || echo 0)"));
}

#[test]
fn a_passing_helper_does_not_change_what_is_tried() {
    // The helper is still there at the stop, unless the calls before that are slow.
    let tried = |monitor_delay: &str| {
        let changes = format!(
            r#"start() {{ : >"$pidfile"; (: >"$pidfile.helper"; sleep 1; rm "$pidfile.helper") >/dev/null 2>&1 & }}
            monitor() {{ sleep {monitor_delay}; [ -e "$pidfile" ] || return 7; }}
            stop() {{ [ ! -e "$pidfile.helper" ] || nproc; rm -f "$pidfile"; }}"#
        );
        let subject = check(&changes, "--plain --only stopped-means-gone");
        let names = subject["disturbances"].as_array().unwrap().iter();
        names.map(Value::to_string).collect::<BTreeSet<_>>()
    };
    assert_eq!(tried("0"), tried("1.1"));
}

#[test]
fn commands_are_disturbed_in_the_order_of_the_script_and_not_of_their_start() {
    let changes = "stop() { { sleep 0.2; nproc; } | arch >/dev/null; sound_stop; }";
    let subject = check(changes, "--plain --only stopped-means-gone");
    let tried = subject["disturbances"].as_array().unwrap();
    let position = |name: &str| {
        tried
            .iter()
            .position(|tried| tried == name)
            .unwrap_or_else(|| panic!("no {name} in {tried:?}"))
    };
    assert!(position("nproc:fail-in-stop") < position("arch:fail-in-stop"));
}

#[test]
fn a_log_gets_progress_lines_and_a_signal_gets_a_partial_report() {
    in_parallel(
        vec![("INT", 70021), ("TERM", 70022)],
        |(signal, seconds)| {
            let scratch = Scratch::new();
            let agent = scratch.variant(&format!(
                "{}\nunknown() {{ return 1; }}",
                after_crash(&format!("sleep {seconds}"))
            ));
            // A job that a script has put in the background ignores SIGINT.
            let mut child = Command::new("env")
                .args(["--default-signal", OCFKIT, "check", &agent])
                .args(PIDFILE)
                .args([
                    "--only",
                    "unknown-action,probe-when-stopped,stop-after-crash",
                ])
                .args(["--timeout", "10min", "--max-wait", "10min"])
                .args(["--report", &scratch.path("report.json")])
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap();
            let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
            assert!(log.any(|line| line.unwrap().ends_with("2/3 rules, at stop-after-crash")));

            program("kill", &["-s", signal, &child.id().to_string()]).exits(0);
            assert_eq!(child.wait().unwrap().code(), Some(1));
            let report: Value = serde_json::from_str(&scratch.read("report.json")).unwrap();
            let subject = &report["subjects"][0];
            assert_eq!(subject["verdict"], "incomplete");
            assert_eq!(result(subject, "probe-when-stopped")["outcome"], "pass");
            assert_eq!(result(subject, "unknown-action")["outcome"], "fail");
            assert_eq!(
                result(subject, "stop-after-crash")["unjudged"],
                "interrupted"
            );
            eventually("the agent has ended", || {
                !is_running(&format!("sleep {seconds}"))
            });
        },
    );
}

#[test]
fn with_a_baseline_what_failed_comes_first_and_shows_at_once() {
    let scratch = Scratch::new();
    let agent = scratch.variant("unknown() { return 1; }");
    let baseline = scratch.path("baseline.json");
    let run = |more: &[&str]| {
        ocfkit(
            &[
                &["check", &agent, "--quick", "--jobs", "1"],
                &PIDFILE[..],
                more,
            ]
            .concat(),
        )
    };
    run(&["--report", &baseline])
        .exits(1)
        .never_says("found must");

    let log = run(&["--baseline", &baseline, "--debug"]).exits(0).err;
    let position = |text: &str| {
        log.find(text)
            .unwrap_or_else(|| panic!("no {text:?} in {log}"))
    };
    for other in ["probe-when-stopped", "start-when-running"] {
        assert!(position("rule unknown-action begins") < position(&format!("rule {other} begins")));
    }
    assert!(position("found must unknown-action") < position("rule within-timeout begins"));
}

#[test]
fn every_sleep_counts_unless_it_waits_for_a_process() {
    let stops = [
        ("for n in $(seq 200); do sleep 0.01; done", true),
        ("for n in $(seq 100); do sleep 0.01; done", false),
        ("perl -e 'select undef, undef, undef, 1'", true),
        (
            "timeout 2 tail -f /dev/null & while kill -0 $! 2>/dev/null; do sleep 0.1; done",
            false,
        ),
        ("sleep 1 & timeout 2 tail -f /dev/null", false),
    ];
    in_parallel(stops.into(), |(wait, is_idle)| {
        let changes = format!(
            r#"start() {{ : >"$pidfile"; }}
            monitor() {{ [ -e "$pidfile" ] || return 7; }}
            stop() {{ {wait}; rm -f "$pidfile"; }}"#
        );
        let subject = check(&changes, "--plain --only no-idle-wait --timeout 60s");
        let expected = if is_idle { "fail" } else { "pass" };
        assert_eq!(
            result(&subject, "no-idle-wait")["outcome"],
            expected,
            "{wait}"
        );
    });
}
