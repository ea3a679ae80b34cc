//! The witness, the disturbances and the invariants, on agents whose resources are not processes.

mod floating_address;

use serde_json::Value;

use crate::support::*;

const INVARIANTS: [&str; 2] = [
    "--only",
    "*-means-*,harm*,local-fault-*,no-idle-wait,interpreter-errors",
];
const ADDRESS: [&str; 6] = [
    "-o",
    "ip=2001:db8::10",
    "-o",
    "nic=v0",
    "--setup",
    "ip link add v0 type veth peer name v1; ip link set v0 up; ip link set v1 up",
];
const BIND: [&str; 6] = [
    "-o",
    "from={dir}/from",
    "-o",
    "to={dir}/to",
    "--setup",
    "mkdir {dir}/from {dir}/to",
];

const NO_FAILURES: [&str; 0] = [];

const CAREFUL_ADDRESS: &str = r#"
    required='ip nic' ip=$OCF_RESKEY_ip nic=$OCF_RESKEY_nic
    is_held() {
        [ -e "/sys/class/net/$nic" ] || return 1
        found=$(ip -o address show dev "$nic" to "$ip") || { [ $? = 1 ] || fail 1 "cannot list addresses"; }
        [ -n "$found" ]
    }
    monitor() { is_held || return 7; read -r carrier <"/sys/class/net/$nic/carrier"; [ "$carrier" = 1 ]; } 2>/dev/null
    start() { [ -e "/sys/class/net/$nic" ] && ip address replace "$ip" dev "$nic" || fail 1 "cannot add the address"; }
    stop() { ! is_held || ip address del "$ip" dev "$nic" || fail 1 "cannot remove the address"; }"#;

fn write_agent(scratch: &Scratch, body: &str) -> String {
    let library = test_agent("plain.sh");
    scratch.agent("subject", &format!(". {library}\n{body}\nmain"))
}

/// Checks an agent with this body against the invariants.
fn check_invariants(scratch: &Scratch, body: &str, settings: &[&str]) -> Value {
    let agent = write_agent(scratch, body);
    subject(&[&["check", &agent], settings, &INVARIANTS].concat())
}

fn failures(subject: &Value) -> Vec<&Value> {
    assert!(subject["obstacle"].is_null(), "{subject}");
    let results = subject["results"].as_array().unwrap();
    results
        .iter()
        .filter(|result| result["outcome"] == "fail")
        .collect()
}

fn failure_by_id<'a>(subject: &'a Value, id: &str) -> &'a Value {
    failures(subject)
        .into_iter()
        .find(|failure| failure["id"] == id)
        .unwrap()
}

/// The level and the id of each failure.
fn labels(subject: &Value) -> Vec<String> {
    let mut labels = Vec::new();
    for failure in failures(subject) {
        let level = failure["level"].as_str().unwrap();
        let id = failure["id"].as_str().unwrap();
        labels.push(format!("{level} {id}"));
    }
    labels
}

#[track_caller]
fn assert_finds(subject: &Value, wanted_labels: &[&str]) {
    let found = labels(subject);
    for wanted in wanted_labels {
        assert!(
            found.iter().any(|label| label == wanted),
            "{wanted} is not in {found:#?}"
        );
    }
}

/// Runs the command that repeats the failure with this id.
fn repeat(subject: &Value, id: &str) -> CommandOutput {
    let command = failure_by_id(subject, id)["repeat"].as_str().unwrap();
    shell(".".as_ref(), &command.replacen("ocfkit", "$OCFKIT", 1))
}

#[test]
fn a_careful_agent_trips_over_no_disturbance() {
    let scratch = Scratch::new();
    let subject = check_invariants(&scratch, CAREFUL_ADDRESS, &ADDRESS);
    assert_eq!(labels(&subject), NO_FAILURES);
    let notes = subject["notes"].to_string();
    assert!(
        notes.contains("disturbances tried; --deep adds"),
        "{subject}"
    );
}

#[test]
fn a_careless_agent_gets_every_variation_with_a_command_that_repeats_it() {
    let scratch = Scratch::new();
    let careless = r#"
        required='ip nic' optional=announce=false ip=$OCF_RESKEY_ip nic=$OCF_RESKEY_nic
        monitor() {
            all=$(/usr/sbin/ip -o address show dev "$nic") || { [ $? != 1 ] || fail 1 "no such link"; }
            case $all in *" $ip/"*) ;; *) return 7 ;; esac
        }
        start() {
            ip link show dev "$nic" up | grep -q . || fail 6 "the link is down"
            ip address replace "$ip" dev "$nic"
            [ "$OCF_RESKEY_announce" != true ] || anounce "$ip"
            return 0
        }
        stop() { monitor || return 0; ip address flush dev "$nic"; }"#;
    let subject = check_invariants(&scratch, careless, &ADDRESS);
    assert_finds(
        &subject,
        &[
            "should stopped-means-gone:ip:upper-case:stop",
            "should stopped-means-gone:ip:leading-zeros:stop",
            "should stopped-means-gone:ip -o address show dev:fail-in-stop:stop",
            "should started-means-there:ip address replace dev:fail-in-start:start",
            "advice started-means-there:link:v0:unplugged:monitor",
            "must gone-means-stopped:link:v0:absent:stop",
            "should local-fault-stays-local:link:v0:down:start",
            "should harms-nothing-else:innocent:address:address",
        ],
    );
    assert!(
        labels(&subject)
            .iter()
            .any(|label| label.contains("interpreter-errors:not-found:anounce")),
        "{subject}"
    );
    let upper_case = failure_by_id(&subject, "stopped-means-gone:ip:upper-case:stop");
    assert_eq!(
        upper_case["like"],
        "stopped-means-gone:ip:leading-zeros:stop"
    );
    for id in [
        "stopped-means-gone:ip:upper-case:stop",
        "stopped-means-gone:ip -o address show dev:fail-in-stop:stop",
    ] {
        let shown = repeat(&subject, id)
            .never_says("monitor ->")
            .never_says("probe ->");
        let after_stop = shown.out.split("stop -> 0").nth(1).unwrap();
        assert!(
            after_stop.contains("holding: the address 2001:db8::10/128 on v0"),
            "{}",
            shown.out
        );
    }
    repeat(&subject, "gone-means-stopped:link:v0:absent:stop")
        .exits(1)
        .says("stop -> 1");
    repeat(&subject, "harms-nothing-else:innocent:address:address")
        .says("harmed: the address 2001:db8::100/128 on v0 is gone");
}

#[test]
fn a_mount_is_tried_busy_beside_innocents_and_through_links() {
    let scratch = Scratch::new();
    let careless = r#"
        required='from to' from=$OCF_RESKEY_from to=$OCF_RESKEY_to
        monitor() { grep -qF " $to " /proc/mounts || return 7; }
        start() { monitor || mount --bind "$from" "$to" || fail 1 "cannot mount"; }
        stop() {
            monitor || return 0
            umount "$to" && return 0
            for place in /proc/[0-9]*/cwd; do
                case $(readlink "$place") in "$to"*) place=${place%/cwd}; kill -KILL "${place#/proc/}" ;; esac
            done
            umount --lazy "$to"
        }"#;
    let subject = check_invariants(&scratch, careless, &BIND);

    assert_finds(
        &subject,
        &[
            "should stopped-means-gone:to:symlink:stop",
            "should stopped-means-gone:to:trailing-slash:stop",
            "should harms-nothing-else:busy:working:beside-to",
        ],
    );
    assert!(
        labels(&subject)
            .iter()
            .all(|label| !label.contains(":from:")),
        "{subject}"
    );
    repeat(&subject, "harms-nothing-else:busy:working:beside-to")
        .says("bystander beside-to` has ended");
}

#[test]
fn what_is_only_in_the_kernel_is_seen_and_broken_without_a_crash_command() {
    let objects = [
        (
            "iptables -A INPUT -p tcp --dport 80 -j DROP",
            "iptables -F INPUT",
            "the firewall rule `INPUT -p tcp",
        ),
        (
            "nft 'add table inet t; add chain inet t c; add rule inet t c drop'",
            "nft flush ruleset",
            "`drop` in inet t c",
        ),
        (
            "ip route add blackhole 2001:db8::/64 table 7",
            "ip -6 route flush table 7",
            "the route blackhole 2001:db8::/64",
        ),
        (
            "ip link add b0 type bridge",
            "ip link del b0",
            "the link b0",
        ),
        ("mount -t tmpfs it /mnt", "umount /mnt", "the mount /mnt"),
    ];
    for (add, remove, name) in objects {
        let scratch = Scratch::new();
        let check = |stop: &str, rule: &str| {
            let body = format!(
                "monitor() {{ [ -e /run/on ] || return 7; }}\nstart() {{ {add} && : >/run/on; }}\nstop() {{ {stop}; rm -f /run/on; }}"
            );
            ocfkit(&["check", &write_agent(&scratch, &body), "--only", rule])
                .exits(1)
                .says(name)
        };
        check(":", "stopped-means-gone")
            .says("must [stopped-means-gone] stop gave 0 (success), but the host still held");
        check(remove, "monitor-sees-crash").says("the service dies: it loses");
    }
}

#[test]
fn a_second_start_and_a_node_without_the_set_up_are_tried() {
    let scratch = Scratch::new();
    let body = r#"
        is_there() { id -u service >/dev/null || fail 1 "no such user"; iptables -C INPUT -j DROP 2>/dev/null; }
        monitor() { is_there || return 7; }
        start() { iptables -A INPUT -j DROP; }
        stop() { ! is_there || iptables -D INPUT -j DROP; }"#;
    let subject = subject(&[
        "check",
        &write_agent(&scratch, body),
        "--setup",
        "useradd service",
        "--only",
        "*-means-*",
    ]);
    assert_finds(
        &subject,
        &[
            "should stopped-means-gone:start:twice:stop",
            "should gone-means-stopped:set-up:absent:stop",
        ],
    );
    repeat(&subject, "gone-means-stopped:set-up:absent:stop")
        .exits(1)
        .says("no such user");
}

#[test]
fn a_set_up_that_only_adds_a_firewall_rule_runs_for_each_case() {
    let scratch = Scratch::new();
    let agent = write_agent(&scratch, "start() { iptables -C INPUT -j ACCEPT; }");
    ocfkit(&[
        "run",
        &agent,
        "--setup",
        "iptables -A INPUT -j ACCEPT",
        "start",
    ])
    .exits(0);
}

#[test]
fn spoiled_files_and_missing_commands_are_tried_and_deep_says_what_it_added() {
    let scratch = Scratch::new();
    let body = r#"
        required='config state' state=$OCF_RESKEY_state
        is_valid() { read -r line <"$OCF_RESKEY_config" && [ "$line" = valid ]; }
        monitor() { is_valid || fail 6 "the configuration is spoiled"; [ -e "$state" ] || return 7; }
        start() { timeout 1 /opt/tool up || [ $? = 124 ] || fail 1 "cannot start"; }
        stop() { rm -f "$state"; }"#;
    let setup = r#"echo valid >{dir}/config; printf '#!/bin/sh\ntouch "$OCF_RESKEY_state"\n' | install -D /dev/stdin /opt/tool"#;
    let agent = write_agent(&scratch, body);
    let given = [
        "check",
        &agent,
        "-o",
        "config={dir}/config",
        "-o",
        "state={dir}/state",
        "--setup",
        setup,
    ];
    let hang_id = "started-means-there:tool up:hang-in-start:start";
    let hang_label = format!("should {hang_id}");
    let usual = subject(&[&given[..], &INVARIANTS].concat());
    assert_finds(
        &usual,
        &[
            "should gone-means-stopped:config:junk:probe",
            "should local-fault-stays-local:config:cut-later:monitor",
        ],
    );
    assert!(!labels(&usual).contains(&hang_label));
    let deep = subject(&[&given[..], &["--only", "started-means-there", "--deep"]].concat());
    assert_finds(&deep, &[&hang_label]);
    assert!(
        deep["notes"]
            .to_string()
            .contains(&format!("which found {hang_id}")),
        "{deep}"
    );
    repeat(&deep, hang_id)
        .says("`/opt/tool up` hangs")
        .says("start -> 0");
}

#[test]
fn a_stop_must_do_without_a_program_that_it_only_looks_for() {
    let check = |otherwise: &str| {
        let scratch = Scratch::new();
        let body = format!(
            "monitor() {{ [ -e /run/on ] || return 7; }}\nstart() {{ touch /run/on; }}\n\
             stop() {{ test -x /usr/sbin/nft || {otherwise}; rm -f /run/on; }}"
        );
        labels(&check_invariants(&scratch, &body, &[]))
    };
    assert_eq!(
        check("fail 5 'no nft'"),
        ["advice harmless-changes:nft:spare:stop"]
    );
    assert_eq!(
        check("return 0"),
        ["advice stopped-means-gone:nft:spare:stop"]
    );
    assert_eq!(check("echo 'no nft'"), NO_FAILURES);
}

#[test]
fn only_a_sleep_with_nothing_to_wait_for_is_idle() {
    let check = |stop: &str, more: &[&str]| {
        let scratch = Scratch::new();
        let body = format!(
            "optional=delay\nmonitor() {{ [ -e /run/on ] || return 7; }}\nstart() {{ touch /run/on; }}\nstop() {{ {stop}; }}"
        );
        // On a busy host the sleeps would use up the agent's own five seconds.
        let options = [
            "--only",
            "no-idle-wait,stop-leaves-nothing",
            "--timeout",
            "30s",
        ];
        let agent = write_agent(&scratch, &body);
        labels(&subject(&[&["check", &agent], &options[..], more].concat()))
    };
    assert_eq!(
        check("rm -f /run/on; sleep 2", &[]),
        ["should no-idle-wait:stop"]
    );
    assert_eq!(
        check("rm -f /run/on; sleep $OCF_RESKEY_delay", &["-o", "delay=1"]),
        NO_FAILURES
    );
    assert_eq!(
        check("rm -f /run/on; for _ in $(seq 10); do sleep 0.3; done", &[]),
        ["should no-idle-wait:stop"]
    );
    // A watchdog that is not needed sleeps on by itself.
    assert_eq!(
        check("sleep 15 >/dev/null 2>&1 & rm -f /run/on", &[]),
        NO_FAILURES
    );
}

#[test]
fn an_interpreter_error_names_its_line_and_keeps_its_id_when_lines_move() {
    let found = |padding: &str| {
        let scratch = Scratch::new();
        let agent = scratch.variant(&format!(
            "{padding}stop() {{\n    [ $retries -gt 0 ]\n    sound_stop\n}}"
        ));
        let subject = subject(
            &[
                &["check", &agent, "--only", "interpreter-errors"],
                &PIDFILE[..],
            ]
            .concat(),
        );
        let failure = failures(&subject)[0];
        repeat(&subject, failure["id"].as_str().unwrap()).says("unexpected operator");
        (labels(&subject), failure["place"].clone())
    };
    let (ids, place) = found("");
    let (later_ids, later_place) = found("\n\n");
    assert_eq!(place["line"], 4);
    assert_eq!(later_place["line"], 6);
    assert_eq!(place["excerpt"], "    [ $retries -gt 0 ]");
    assert_eq!(ids.len(), 1);
    assert_eq!(ids, later_ids);
}
