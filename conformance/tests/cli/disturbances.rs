//! The witness, the disturbances and the invariants, on agents whose resources are not processes.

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

fn agent(scratch: &Scratch, body: &str) -> String {
    scratch.agent(
        "subject",
        &format!(". {}\n{body}\nmain", fixture("plain.sh")),
    )
}

fn failures(subject: &Value) -> Vec<&Value> {
    assert!(subject["obstacle"].is_null(), "{subject}");
    subject["results"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["outcome"] == "fail")
        .collect()
}

fn labels(subject: &Value) -> Vec<String> {
    failures(subject)
        .iter()
        .map(|it| {
            format!(
                "{} {}",
                it["level"].as_str().unwrap(),
                it["id"].as_str().unwrap()
            )
        })
        .collect()
}

#[track_caller]
fn finds(subject: &Value, wanted: &[&str]) {
    let found = labels(subject);
    assert!(
        wanted
            .iter()
            .all(|it| found.iter().any(|label| label == it)),
        "{wanted:#?} are not all in {found:#?}"
    );
}

/// Runs the command of the failure with this id.
fn repeat(subject: &Value, id: &str) -> Ran {
    let failure = failures(subject)
        .into_iter()
        .find(|it| it["id"] == id)
        .unwrap();
    shell(
        ".".as_ref(),
        &failure["repeat"]
            .as_str()
            .unwrap()
            .replacen("ocfkit", "$OCFKIT", 1),
    )
}

#[test]
fn a_careful_agent_trips_over_no_disturbance() {
    let scratch = Scratch::new();
    let subject = subject(
        &[
            &["check", &agent(&scratch, CAREFUL_ADDRESS)],
            &ADDRESS[..],
            &INVARIANTS,
        ]
        .concat(),
    );
    assert_eq!(labels(&subject), [""; 0]);
    assert!(
        subject["notes"]
            .to_string()
            .contains("disturbances tried; --deep adds"),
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
    let subject = subject(
        &[
            &["check", &agent(&scratch, careless)],
            &ADDRESS[..],
            &INVARIANTS,
        ]
        .concat(),
    );
    finds(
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
            .any(|it| it.contains("interpreter-errors:not-found:anounce")),
        "{subject}"
    );
    let like = |id: &str| {
        failures(&subject)
            .into_iter()
            .find(|it| it["id"] == id)
            .unwrap()["like"]
            .clone()
    };
    assert_eq!(
        like("stopped-means-gone:ip:upper-case:stop"),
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
    let subject = subject(
        &[
            &["check", &agent(&scratch, careless)],
            &BIND[..],
            &INVARIANTS,
        ]
        .concat(),
    );
    let wanted = ["to:symlink:stop", "to:trailing-slash:stop"]
        .map(|id| format!("should stopped-means-gone:{id}"));
    finds(
        &subject,
        &[
            &wanted[0],
            &wanted[1],
            "should harms-nothing-else:busy:working:beside-to",
        ],
    );
    assert!(
        labels(&subject).iter().all(|it| !it.contains(":from:")),
        "{subject}"
    );
    repeat(&subject, "harms-nothing-else:busy:working:beside-to")
        .says("bystander beside-to` has ended");
}

#[test]
fn what_is_only_in_the_kernel_is_seen_and_broken_without_a_crash_command() {
    let things = [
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
    for (add, remove, name) in things {
        let scratch = Scratch::new();
        let check = |stop: &str, rule: &str| {
            let body = format!(
                "monitor() {{ [ -e /run/on ] || return 7; }}\nstart() {{ {add} && : >/run/on; }}\nstop() {{ {stop}; rm -f /run/on; }}"
            );
            ocfkit(&["check", &agent(&scratch, &body), "--only", rule])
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
        &agent(&scratch, body),
        "--setup",
        "useradd service",
        "--only",
        "*-means-*",
    ]);
    finds(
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
    let agent = agent(&scratch, "start() { iptables -C INPUT -j ACCEPT; }");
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
    let agent = agent(&scratch, body);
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
    let hang = "should started-means-there:tool up:hang-in-start:start";
    let usual = subject(&[&given[..], &INVARIANTS].concat());
    finds(
        &usual,
        &[
            "should gone-means-stopped:config:junk:probe",
            "should local-fault-stays-local:config:cut-later:monitor",
        ],
    );
    assert!(!labels(&usual).contains(&hang.into()));
    let deep = subject(&[&given[..], &["--only", "started-means-there", "--deep"]].concat());
    finds(&deep, &[hang]);
    assert!(
        deep["notes"]
            .to_string()
            .contains(&format!("which found {}", &hang[7..])),
        "{deep}"
    );
    repeat(&deep, &hang[7..])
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
        labels(&subject(
            &[&["check", &agent(&scratch, &body)], &INVARIANTS[..]].concat(),
        ))
    };
    assert_eq!(
        check("fail 5 'no nft'"),
        ["advice harmless-changes:nft:spare:stop"]
    );
    assert_eq!(
        check("return 0"),
        ["advice stopped-means-gone:nft:spare:stop"]
    );
    assert_eq!(check("echo 'no nft'"), [""; 0]);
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
        labels(&subject(
            &[&["check", &agent(&scratch, &body)], &options[..], more].concat(),
        ))
    };
    assert_eq!(
        check("rm -f /run/on; sleep 2", &[]),
        ["should no-idle-wait:stop"]
    );
    assert_eq!(
        check("rm -f /run/on; sleep $OCF_RESKEY_delay", &["-o", "delay=1"]),
        [""; 0]
    );
    assert_eq!(
        check("rm -f /run/on; for _ in $(seq 10); do sleep 0.3; done", &[]),
        ["should no-idle-wait:stop"]
    );
    // A watchdog that is not needed sleeps on by itself.
    assert_eq!(
        check("sleep 15 >/dev/null 2>&1 & rm -f /run/on", &[]),
        [""; 0]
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
        repeat(&subject, failures(&subject)[0]["id"].as_str().unwrap()).says("unexpected operator");
        (labels(&subject), failures(&subject)[0]["place"].clone())
    };
    let (ids, place) = found("");
    let (later_ids, later_place) = found("\n\n");
    assert_eq!(
        (&place["line"], &later_place["line"]),
        (&4.into(), &6.into())
    );
    assert_eq!(place["excerpt"], "    [ $retries -gt 0 ]");
    assert_eq!((ids.len(), &ids), (1, &later_ids));
}
