//! The mistakes of a new author's agent for a floating address.

use serde_json::Value;

use super::{NO_FAILURES, labels, repeat, write_agent};
use crate::support::*;

const LINK: &str = "ip link add v0 up type veth peer name v1; ip link set v1 up";
/// No other address begins with this one.
const ON_LINK: [&str; 6] = ["-o", "ip=192.0.2.50", "-o", "nic=v0", "--setup", LINK];
const ON_LOOPBACK: [&str; 4] = ["-o", "ip=192.0.2.50", "-o", "nic=lo"];

/// Holds the sound agent, with these changes, against some rules.
fn check(scratch: &Scratch, changes: &str, settings: &[&str], rules: &str) -> Value {
    let body = format!(". {}\n{changes}", test_agent("address.sh"));
    let agent = write_agent(scratch, &body);
    subject(&[&["check", &agent, "--only", rules], settings].concat())
}

#[test]
fn a_second_resource_must_keep_its_address() {
    let labelled = r#"add() { ip address add "$ip/24" dev "$nic" label "$nic:vip"; }"#;
    let flush = r#"ip address flush dev "$nic" label "$nic:vip""#;
    let mistakes = [
        format!("{labelled}; remove() {{ {flush}; }}"),
        format!("{labelled}; keep_secondaries() {{ {flush}; }}"),
        "keep_secondaries() { :; }".to_owned(),
    ];
    for mistake in mistakes {
        let scratch = Scratch::new();
        let subject = check(&scratch, &mistake, &ON_LINK, "siblings-survive");
        let id = "siblings-survive:ip:other";
        assert_eq!(labels(&subject), [format!("should {id}")], "{mistake}");
        repeat(&subject, id).says("monitor -> 7");
    }

    let sound = check(&Scratch::new(), "", &ON_LINK, "siblings-survive");
    assert_eq!(result(&sound, "siblings-survive")["outcome"], "pass");
}

#[test]
fn a_second_resource_must_keep_its_route() {
    let routing = r#"
        is_held() { ip route show "$ip" | grep -q .; }
        add() { ip route add "$ip" dev "$nic" proto 99; }
        remove() { ip route flush proto 99; }"#;
    let subject = check(&Scratch::new(), routing, &ON_LINK, "siblings-survive");
    assert_eq!(labels(&subject), ["should siblings-survive:ip:other"]);
}

#[test]
fn the_hosts_addresses_must_stay_whatever_the_resources_is() {
    let harms = |changes: &str| {
        let subject = check(&Scratch::new(), changes, &ON_LINK, "harms-nothing-else");
        labels(&subject)
    };
    assert_eq!(harms(""), NO_FAILURES);
    assert_eq!(
        harms(r#"remove() { ip address flush dev "$nic" to "$ip/24"; }"#),
        [
            "should harms-nothing-else:innocent:address:address",
            "should harms-nothing-else:innocent:longer-address:address",
            "should harms-nothing-else:innocent:later-address:address",
        ]
    );
}

#[test]
fn a_stop_may_fail_only_for_the_lack_of_what_it_works_with() {
    let stops = [
        ("has_link || fail 5 link", Some("nic:absent")),
        ("id \"$user\" || fail 5 user", Some("user:absent")),
        ("[ -f /etc/shells ] || fail 5 file", Some("shells:missing")),
        (
            "! is_held || command -v arping || fail 5 program",
            Some("arping:missing"),
        ),
        ("command -v ip || fail 5 'cannot tell'", None),
        ("arping -V || fail 1 'cannot tell'", None),
    ];
    for (stop, variation) in stops {
        let changes = format!(
            "optional=user=nobody user=${{OCF_RESKEY_user:-nobody}}\nbefore_stop() {{ {stop}; }}"
        );
        let rule = "stop-when-validation-fails";
        let scratch = Scratch::new();
        let subject = check(&scratch, &changes, &ON_LOOPBACK, rule);
        let Some(variation) = variation else {
            assert_eq!(result(&subject, rule)["outcome"], "pass", "{stop}");
            continue;
        };
        let id = format!("{rule}:{variation}");
        assert_eq!(labels(&subject), [format!("should {id}")]);
        repeat(&subject, &id).exits(1).says("stop -> 5");
    }
}

#[test]
fn a_stop_that_misses_a_file_is_advice_only_if_it_reads_it() {
    let scratch = Scratch::new();
    let baseline = scratch.path("baseline.json");
    let check_with = |test: &str, more: &[&str]| {
        let changes = format!(
            "optional=config\nbefore_stop() {{ {test} \"$OCF_RESKEY_config\" || fail 5 config; }}"
        );
        let settings = [&ON_LOOPBACK[..], &["-o", "config=/etc/shells"], more].concat();
        check(&scratch, &changes, &settings, "stop-when-validation-fails")
    };
    let reading = check_with("cat", &["--report", &baseline]);
    assert_eq!(
        labels(&reading),
        ["advice stop-when-validation-fails:config"]
    );

    // Earlier releases stored this one as advice too, and their baselines still cover it.
    let looking = check_with("test -f", &["--baseline", &baseline]);
    assert_eq!(
        labels(&looking),
        ["should stop-when-validation-fails:config"]
    );
    assert_eq!(
        result(&looking, "stop-when-validation-fails")["known"],
        true
    );
}

#[test]
fn pauses_between_packets_are_not_idle() {
    let send = "busybox ping -q -c 1 127.0.0.1";
    let announcements = [
        (format!("{send}; sleep 0.8; {send}"), "pass"),
        (format!("{send}; {send}; sleep 0.8"), "fail"),
    ];
    in_parallel(announcements.into(), |(announcement, outcome)| {
        let changes = format!("announce() {{ {announcement}; }}");
        let subject = check(&Scratch::new(), &changes, &ON_LOOPBACK, "no-idle-wait");
        assert_eq!(
            result(&subject, "no-idle-wait")["outcome"],
            outcome,
            "{announcement}"
        );
    });
}
