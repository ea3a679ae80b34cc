//! Answers for several releases of Pacemaker.

use serde_json::{Value, json};

use crate::support::*;

const CORE_RULES: &str = "start-when-stopped,stop-when-running,cluster-tool-usage,known-exit-codes";

/// Checks a variant of the sound agent against a few rules.
fn check(changes: &str, releases: &str) -> Value {
    let scratch = Scratch::new();
    let agent = scratch.variant(changes);
    let args = [
        "check",
        &agent,
        "--pacemaker",
        releases,
        "--only",
        CORE_RULES,
    ];
    subject(&[&args, &PIDFILE[..]].concat())
}

fn installed_release() -> String {
    let banner = program("pacemakerd", &["--version"]).out;
    banner.split_whitespace().nth(1).unwrap().into()
}

fn findings(subject: &Value) -> impl Iterator<Item = &Value> {
    subject["results"].as_array().unwrap().iter()
}

fn failed_findings(subject: &Value) -> impl Iterator<Item = &Value> {
    findings(subject).filter(|finding| finding["outcome"] == "fail")
}

#[test]
fn an_agent_that_reads_membership_as_words_breaks_where_that_changed() {
    let start = "start() { cibadmin -Q --xpath \"//node_state[@crmd='online']\" >/dev/null || return 1; sound_start; }";
    let subject = check(start, "2.1.5,3.0.0");
    assert_eq!(subject["pacemaker"], json!(["2.1.5", "3.0.0"]));
    let obstacle = subject["obstacle"]["message"].as_str().unwrap();
    assert!(
        obstacle.contains("on 3.0.0, not on 2.1.5; that changed in Pacemaker 2.1.7"),
        "{obstacle}"
    );
    assert_eq!(check(start, "2.1.6")["verdict"], "conformant");
}

#[test]
fn a_finding_names_the_release_that_changed_it_and_repeats_there() {
    let scratch = Scratch::new();
    let agent =
        scratch.variant("stop() { sound_stop && crm_attribute -l reboot -n left --attr-value 1; }");
    let args = [
        &[
            "check",
            &agent,
            "--pacemaker",
            "2.1,3.0",
            "--only",
            CORE_RULES,
        ],
        &PIDFILE[..],
    ]
    .concat();
    let subject = subject(&args);
    let stop = result(&subject, "stop-when-running");
    assert_eq!(
        stop["pacemaker"],
        json!({ "on": ["3.0.2"], "not_on": ["2.1.11"], "changed_in": ["3.0.2"] })
    );
    let repeat = stop["repeat"]
        .as_str()
        .unwrap()
        .replacen("ocfkit", "$OCFKIT", 1);
    shell(scratch.dir(), &repeat)
        .exits(1)
        .says("As Pacemaker 3.0.2")
        .says("--attr-value was dropped in Pacemaker 3.0.2");
    ocfkit(&args)
        .exits(1)
        .says("fails on 3.0.2, not on 2.1.11; that changed in Pacemaker 3.0.2")
        .says("When running, stop gave 0 on 2.1.11; 64 on 3.0.2.")
        .says("For Pacemaker 2.1.11 and 3.0.2");
}

#[test]
fn a_modern_agent_passes_where_its_options_exist() {
    let modern =
        "score() { crm_attribute --promotion --wait=cluster --score \"$@\" --node localhost --output-as=xml >/dev/null
        attrd_updater --pattern ^none --delete; crm_attribute -n floor --update -INFINITY; }";
    let subject = check(modern, "2.1.5,2.1.8,3.0");
    assert_eq!(
        result(&subject, "cluster-tool-usage")["pacemaker"]["changed_in"],
        json!(["2.1.8"]),
        "{subject}"
    );
    let obstacle = subject["obstacle"]["message"].as_str().unwrap();
    assert!(obstacle.contains("changed in Pacemaker 2.1.6"), "{subject}");
    assert_eq!(check(modern, "2.1.8,3.0")["verdict"], "conformant");
}

#[test]
fn the_feature_set_the_environment_and_degraded_codes_follow_the_release() {
    let cases = [
        (
            "[ $OCF_RESKEY_crm_feature_set != 3.19.6 ]",
            ["2.1.8", "2.1.11"],
            "2.1.9",
        ),
        (
            "[ -n \"${HA_quorum_type:-}\" ]",
            ["2.1.5", "3.0.2"],
            "3.0.0",
        ),
        ("return 190", ["2.1.5", "3.0.2"], "2.1.6"),
    ];
    for (ending, releases, changed) in cases {
        let subject = check(
            &format!("stop() {{ sound_stop; {ending}; }}"),
            &releases.join(","),
        );
        assert_eq!(
            result(&subject, "stop-when-running")["pacemaker"]["changed_in"],
            json!([changed]),
            "{subject}"
        );
    }
}

#[test]
fn a_failure_on_every_release_is_one_finding_that_names_none() {
    let subject = check("stop() { sound_stop; return 7; }", "2.1.5,3.0");
    let failures: Vec<&Value> = failed_findings(&subject).collect();
    assert!(
        failures.len() == 1 && failures[0]["pacemaker"].is_null(),
        "{subject}"
    );
}

#[test]
fn a_call_that_no_stand_in_supports_is_never_the_agents_fault() {
    let cases = [
        "start() { crm_resource --why || return 1; sound_start; }",
        "stop() { crm_failcount --query || exit 200; sound_stop; }",
        "monitor() { running && ! is_probe && [ -e $pidfile.promoted ] && { crm_mon -1 --brief || nonsense; }; sound_monitor; }",
    ];
    in_parallel(cases.into(), |changes| {
        let scratch = Scratch::new();
        let args = ["check", &scratch.variant(changes), "--quick"];
        let subject = subject(&[&args, &PIDFILE[..]].concat());
        assert_eq!(failed_rules(&subject, ALL_LEVELS), [""; 0], "{subject}");
        assert_eq!(subject["verdict"], "incomplete", "{subject}");
        let blames_checker = findings(&subject).any(|finding| finding["unjudged"] == "checker");
        assert!(blames_checker, "{subject}");
    });
    let scratch = Scratch::new();
    let agent = scratch.variant(cases[0]);
    ocfkit(&[&["run", &agent, "start"], &PIDFILE[..]].concat())
        .exits(2)
        .says("the stand-in lacks the option --why");
    let suite = "version = 1\n[[agent]]\nagent = 'variant'\nparameters.pidfile = '{dir}/pid'\nmock = [{ command = 'crm_resource', args = '--why' }]";
    ocfkit(&[
        "check",
        "--suite",
        &scratch.file("suite.toml", suite),
        "--only",
        CORE_RULES,
    ])
    .exits(0);
}

#[test]
fn the_installed_release_is_the_default_and_else_the_newest() {
    let agent = test_agent("sound/shell");
    ocfkit(&["lint", &agent]).exits(0).says(&format!(
        "For Pacemaker {}, as installed.",
        installed_release()
    ));
    let lint = format!("$OCFKIT lint --no-sandbox {agent}");
    confined(&format!(
        "rm /usr/sbin/pacemakerd /usr/sbin/crm_error; {lint}; ! {lint} --pacemaker installed"
    ))
    .exits(0)
    .says("For Pacemaker 3.0.2; none is installed.")
    .says("no Pacemaker is installed");
    confined(&format!("rm /usr/sbin/pacemakerd; echo 'echo Pacemaker 2.1.2-4.el9' | sed '1i#!/bin/sh' | install /dev/stdin /usr/sbin/pacemakerd; {lint}"))
        .says("For Pacemaker 2.1.5; 2.1.2 is installed.");
}

#[test]
fn a_suite_chooses_releases_and_the_command_line_overrides_it() {
    let scratch = Scratch::new();
    let entry = |more: &str| {
        format!(
            "[[agent]]\nagent = '{}'\nparameters.pidfile = '{{dir}}/pid'\n{more}\n",
            test_agent("sound/shell")
        )
    };
    let suite = format!(
        "version = 1\npacemaker = ['2.1.9', '3']\n{}{}",
        entry(""),
        entry("name = 'own'\npacemaker = '2.1.6'")
    );
    let releases = |suite: &str, more: &[&str]| {
        let args = [
            "check",
            "--suite",
            &scratch.file("suite.toml", suite),
            "--only",
            "unknown-action",
            "--format",
            "json",
        ];
        let report = ocfkit(&[&args, more].concat()).exits(0).json();
        let subjects = report["subjects"].as_array().unwrap().iter();
        subjects
            .map(|subject| subject["pacemaker"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        releases(&suite, &[]),
        json!([["2.1.9", "3.0.2"], ["2.1.6"]])
    );
    assert_eq!(
        releases(&suite, &["--pacemaker", "3.0.0"]),
        json!([["3.0.0"], ["3.0.0"]])
    );
    ocfkit(&[
        "check",
        "--suite",
        &scratch.file("suite.toml", &suite.replace("2.1.6", "2.0.5")),
    ])
    .exits(2)
    .says("suite.toml:11:13: there is no Pacemaker \"2.0.5\" among 2.1.5 to 3.0.2");
}

#[test]
fn a_saved_test_keeps_the_release_that_it_fails_on() {
    let scratch = Scratch::new();
    scratch.variant("stop() { sound_stop && crm_attribute -l reboot -n left --attr-value 1; }");
    shell(
        scratch.dir(),
        "$OCFKIT check ./variant -o 'pidfile={dir}/pid' --pacemaker 3.0.2 --save stop-when-running",
    )
    .exits(0);
    assert!(
        scratch
            .read("ocfkit.toml")
            .contains("pacemaker = [\"3.0.2\"]")
    );
    shell(
        scratch.dir(),
        "! $OCFKIT check --test stop-when-running; $OCFKIT check --test stop-when-running --pacemaker 3.0.1",
    )
    .exits(0);
}

#[test]
fn lint_follows_metadata_that_asks_for_the_release() {
    let scratch = Scratch::new();
    let agent = scratch.variant("pacemakerd --version | grep -q 'Pacemaker 2' || echo too new >&2");
    let subject = subject(&["lint", &agent, "--pacemaker", "all"]);
    assert_eq!(
        result(&subject, "metadata-quiet")["pacemaker"]["changed_in"],
        json!(["3.0.0"])
    );
    ocfkit(&["explain", "2.1.7"])
        .exits(0)
        .says("`in_ccm` and `crmd`")
        .never_says("2.1.8");
}

#[test]
fn our_agents_live_on_every_release_and_attributes_read_as_written() {
    let only = [
        "--pacemaker",
        "all",
        "--deny",
        "should",
        "--only",
        "start-when-stopped,stop-when-*,promote-when-running,score-*,cluster-tool-usage",
    ];
    let agents: [(&str, &[&str]); 3] = [
        (
            "examples/notes",
            &["--skip", "stop-when-fr*,stop-when-val*"],
        ),
        ("stateful", &["-o", "state={dir}/state"]),
        (
            "daemon",
            &[
                "-o",
                "binfile=/bin/sleep",
                "-o",
                "cmdline_options=600",
                "--quick",
            ],
        ),
    ];
    in_parallel(agents.into(), |(name, more)| {
        ocfkit(&[&["check", &sdk_agent(name)], &only[..], more].concat())
            .exits(0)
            .says("For Pacemaker 2.1.5 to 3.0.2");
    });
}

/// Verifies a CIB of two nodes. `properties` has `NAME=VALUE` pairs with spaces between.
fn verify(schema: &str, properties: &str, resources: &str, releases: &str) -> Value {
    let properties: String = properties
        .split_whitespace()
        .filter_map(|property| property.split_once('='))
        .map(|(name, value)| format!("<nvpair id='{name}' name='{name}' value='{value}'/>"))
        .collect();
    let cib = format!(
        "<cib validate-with='pacemaker-{schema}'><configuration><crm_config><cluster_property_set id='p'>{properties}\
         </cluster_property_set></crm_config><nodes><node id='1' uname='n1'/><node id='2' uname='n2'/></nodes>\
         <resources>{resources}</resources><constraints/></configuration></cib>"
    );
    subject(&[
        "verify",
        &Scratch::new().file("cib.xml", &cib),
        "--pacemaker",
        releases,
    ])
}

/// Each as `LEVEL ID`.
fn failures(subject: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        let level = finding["level"].as_str().unwrap();
        let id = finding["id"].as_str().unwrap();
        format!("{level} {id}")
    };
    failed_findings(subject).map(describe).collect()
}

fn dummy(inside: &str) -> String {
    format!(
        "<primitive id='d' class='ocf' provider='pacemaker' type='Dummy'>{inside}<operations><op id='m' name='monitor' interval='10s'/></operations></primitive>"
    )
}

const FENCE_DEVICE: &str = "<primitive id='f' class='stonith' type='fence_dummy'><instance_attributes id='i'>\
    <nvpair id='h' name='pcmk_host_list' value='n1'/></instance_attributes></primitive>";

#[test]
fn the_new_names_of_fencing_count_from_their_release() {
    let subject = verify("4.0", "fencing-enabled=false", FENCE_DEVICE, "3.0.2");
    assert_eq!(
        result(&subject, "nodes-fenceable")["message"],
        "fencing is off"
    );
    let subject = verify("4.0", "fencing-enabled=false", FENCE_DEVICE, "2.1.5,3.0.2");
    assert_eq!(result(&subject, "nodes-fenceable")["outcome"], "fail");
    let ignored = result(&subject, "release-supports");
    assert_eq!(ignored["level"], "must");
    assert_eq!(ignored["expected"], "stonith-enabled");
    assert_eq!(ignored["pacemaker"]["changed_in"], json!(["3.0.2"]));
    let note = subject["notes"][0].as_str().unwrap();
    assert!(note.contains("2.1.5 cannot read the schema"));

    let both_off = "fencing-enabled=false stonith-enabled=no";
    let subject = verify("3.9", both_off, &dummy(""), "all");
    assert_eq!(failures(&subject), [""; 0]);
    let subject = verify(
        "4.0",
        "fencing-enabled=false stonith-enabled=true",
        &dummy(""),
        "3.0.2",
    );
    assert_eq!(
        failures(&subject),
        ["should release-supports:cluster:fencing-enabled"]
    );
    let subject = verify(
        "4.0",
        "stonith-enabled=false fencing-action=off fencing-timeout=banana fencing-max-attempts=many",
        &dummy(""),
        "3.0.2",
    );
    assert_eq!(
        failures(&subject),
        [
            "must options-valid:cluster:fencing-max-attempts",
            "must options-valid:cluster:fencing-timeout"
        ]
    );
}

#[test]
fn a_watchdog_timeout_of_zero_is_no_watchdog() {
    for (time, outcome) in [
        ("0", "fail"),
        ("0s", "fail"),
        ("10", "skip"),
        ("-1", "skip"),
    ] {
        let subject = verify(
            "3.9",
            &format!("stonith-watchdog-timeout={time}"),
            FENCE_DEVICE,
            "2.1.5,3.0",
        );
        assert_eq!(
            result(&subject, "nodes-fenceable")["outcome"],
            outcome,
            "{time}"
        );
        assert_eq!(
            result(&subject, "options-valid")["outcome"],
            "pass",
            "{time}"
        );
    }
}

#[test]
fn what_pacemaker_3_dropped_is_converted_discarded_or_refused() {
    let master = "<master id='ms'><primitive id='s' class='systemd' type='s'/></master>";
    let dropped = |schema, properties, resources: &str, release| {
        let mut failures = failures(&verify(schema, properties, resources, release));
        failures.retain(|failure| failure.contains("release-supports"));
        failures
    };
    assert_eq!(dropped("3.9", "", master, "2.1"), [""; 0]);
    assert_eq!(
        dropped("3.9", "", master, "3.0"),
        ["advice release-supports:ms:master"]
    );
    assert_eq!(
        dropped("4.0", "", master, "3.0"),
        ["must release-supports:ms:master"]
    );
    let old = "<primitive id='u' class='upstart' type='u'/>";
    assert_eq!(
        dropped("3.9", "", old, "3.0"),
        ["must release-supports:u:class=upstart"]
    );
    let setting = |set: &str| {
        dummy(&format!(
            "<{set} id='s'><nvpair id='r' name='restart-type' value='restart'/></{set}>"
        ))
    };
    assert_eq!(
        dropped("3.9", "", &setting("meta_attributes"), "3.0").len(),
        1
    );
    assert_eq!(
        dropped("3.9", "", &setting("instance_attributes"), "3.0"),
        [""; 0]
    );
    assert_eq!(
        dropped("3.9", "no-quorum-policy=fence", "", "2.1.8"),
        ["must release-supports:cluster:no-quorum-policy=fence"]
    );
    assert_eq!(
        dropped("3.9", "no-quorum-policy=fence", "", "2.1.9"),
        [""; 0]
    );
    let two_per_node = "<clone id='c'><primitive id='s' class='systemd' type='s'/><meta_attributes id='m'><nvpair id='n' name='clone-node-max' value='2'/></meta_attributes></clone>";
    assert_eq!(dropped("3.9", "", two_per_node, "2.1").len(), 1);
    assert_eq!(dropped("3.9", "", two_per_node, "3.0").len(), 0);
}

#[test]
fn a_negative_threshold_means_one_and_then_nothing() {
    let resource = dummy(
        "<meta_attributes id='a'><nvpair id='t' name='migration-threshold' value='-1'/></meta_attributes>",
    );
    let verify_for = |releases| verify("3.9", "stonith-enabled=false", &resource, releases);
    assert_eq!(
        failures(&verify_for("2.1")),
        ["should options-valid:d:migration-threshold"]
    );
    assert_eq!(
        failures(&verify_for("2.1.5,3.0")),
        ["must options-valid:d:migration-threshold"]
    );
    assert_eq!(
        result(&verify_for("2.1.5,3.0"), "options-valid")["pacemaker"]["changed_in"],
        json!(["3.0.0"])
    );
}

#[test]
fn an_apostrophe_in_the_cib_counts_only_for_an_upgrade_over_2_1_8() {
    let cib = r#"<cib><configuration><resources><primitive id="s" class="systemd" type="s" description="Bob's"/></resources>
        </configuration><status><lrm_rsc_op id="last" exit-reason="couldn&apos;t"/></status></cib>"#;
    let scratch = Scratch::new();
    let found = |releases| {
        let subject = subject(&[
            "verify",
            &scratch.file("cib.xml", cib),
            "--pacemaker",
            releases,
        ]);
        failed_findings(&subject)
            .filter(|finding| finding["rule"] == "release-supports")
            .map(|finding| json!([finding["id"], finding["pacemaker"]["changed_in"][0]]))
            .collect::<Value>()
    };
    let both = [
        "release-supports:s:description:apostrophe",
        "release-supports:last:exit-reason:apostrophe",
    ];
    assert_eq!(found("2.1.5,3.0"), json!(both.map(|id| [id, "2.1.8"])));
    assert_eq!(found("2.1.5,2.1.7"), json!([]));
    assert_eq!(found("2.1.8,3.0"), json!([]));
}

#[test]
fn the_sdk_gives_old_releases_only_exit_reasons_that_new_ones_read_alike() {
    let run = |release| {
        let steps = [
            "start",
            "-o",
            "state=/proc/it's/<é>'s",
            "--pacemaker",
            release,
        ];
        ocfkit(&[&["run", &sdk_agent("dummy")], &steps[..]].concat())
    };
    run("2.1.7").says("exit reason: cannot write /proc/it`s/<é`'s");
    run("2.1.8").says("exit reason: cannot write /proc/it's/<é>'s");
}
