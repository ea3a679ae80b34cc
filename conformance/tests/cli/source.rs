//! The rules that read a script: what each takes for a mistake, and what it lets pass.

use crate::support::*;

const RULES: &str =
    "*-exist,library-usage,status-is-fresh,codes-fit-actions,*-match-code,shellcheck";

/// An agent with OCF's library and the parameters `path` and `level`, which has these lines in a
/// function.
fn agent_with(lines: &str) -> String {
    format!(
        r#"#!/bin/sh
. "$OCF_ROOT/lib/heartbeat/ocf-shellfuncs"
OCF_RESKEY_level_default=low
: ${{OCF_RESKEY_level=$OCF_RESKEY_level_default}}
subject_meta_data() {{
    cat <<END
<resource-agent name="subject"><version>1.1</version><parameters>
<parameter name="path"><content type="string"/></parameter>
<parameter name="level"><content type="string" default="$OCF_RESKEY_level_default"/></parameter>
</parameters><actions/></resource-agent>
END
}}
subject_stop() {{
    echo "$OCF_RESKEY_path $OCF_RESKEY_level"
{lines}
}}
case $1 in meta-data) subject_meta_data ;; stop) subject_stop ;; esac
"#
    )
}

/// Lints one agent for each text, and returns the rules that each fails at `should`.
fn lint_each(scripts: &[String]) -> Vec<Vec<String>> {
    let scratch = Scratch::new();
    let paths: Vec<String> = scripts
        .iter()
        .enumerate()
        .map(|(index, script)| scratch.executable(&format!("agent{index}"), script))
        .collect();
    let mut arguments = vec!["lint", "--format", "json", "--only", RULES];
    arguments.extend(paths.iter().map(String::as_str));
    let report = ocfkit(&arguments).json();
    let subjects = report["subjects"].as_array().unwrap();
    assert_eq!(subjects.len(), scripts.len());
    subjects
        .iter()
        .map(|subject| failed_rules(subject, &["should"]))
        .collect()
}

#[test]
fn each_mistake_is_found_by_its_rule() {
    let mistakes = [
        ("exit $OCF_ERR_GENRIC", "variables-exist"),
        ("pid=1; kill $pdi", "variables-exist"),
        ("x=`cat $nowhere`", "variables-exist"),
        ("ocf_exit_resaon gone", "functions-exist"),
        ("subject_usage", "functions-exist"),
        ("retrun 1", "functions-exist"),
        ("ocf_log 'it is gone'", "library-usage"),
        ("ocf_exit_reason err 'it is gone'", "library-usage"),
        ("ocf_is_true OCF_RESKEY_level", "library-usage"),
        ("exit OCF_ERR_GENERIC", "library-usage"),
        ("local x=$(false)\nrc=$?", "status-is-fresh"),
        ("false\nocf_log err failed\nreturn $?", "status-is-fresh"),
        (
            "x=$(false | awk '{print $1}')\nif [ $? != 0 ]; then :; fi",
            "status-is-fresh",
        ),
        (
            "false\nif [ $? = 7 ]; then\n:\nelif [ $? = 1 ]; then\n:\nfi",
            "status-is-fresh",
        ),
        ("return $OCF_NOT_RUNNING", "codes-fit-actions"),
        ("cat $OCF_RESKEY_pathname", "parameters-match-code"),
        ("true &>/dev/null", "shellcheck"),
        ("echo | grep [0-9]", "shellcheck"),
    ];
    let found = lint_each(&mistakes.map(|(lines, _)| agent_with(lines)));
    for ((lines, rule), found) in mistakes.iter().zip(found) {
        assert_eq!(found, [*rule], "{lines}");
    }
}

#[test]
fn what_only_looks_like_a_mistake_passes() {
    let sound = [
        "exit $OCF_ERR_GENERIC",
        "read -r first rest; for word in $rest; do echo $first $word; done",
        "awk '{print $field}' </dev/null # $gone",
        "echo ${from_outside:-}; [ -n \"$DEBUG_HOOK\" ] && echo $DEBUG_HOOK",
        "eval $(lvs --nameprefixes); echo $LVM2_LV_NAME",
        "some_vendor_tool --stop; check_binary subject_ctl; subject_ctl",
        "ocf_exit_reason 'cannot stop %s' \"$1\"; ocf_log $1",
        "local x\nx=$(false)\nrc=$?",
        "echo | grep -q x\nrc=$?",
        "echo | awk '{exit 1}'\nrc=$?",
        "false || ocf_log err failed\nrc=$?",
        "OCF_RESKEY_path=${OCF_RESKEY_path:-$OCF_RESKEY_former_name}",
        "echo $OCF_RESKEY_CRM_meta_timeout",
        "local quiet=1; echo $quiet | grep '[0-9]'",
    ];
    for (lines, found) in sound.iter().zip(lint_each(&sound.map(agent_with))) {
        assert_eq!(found, [""; 0], "{lines}");
    }
}

#[test]
fn the_metadata_is_held_against_the_code() {
    let changes = [
        ("$OCF_RESKEY_path ", "", "parameters-match-code"),
        (
            "level=$OCF_RESKEY_level_default",
            "level=high",
            "defaults-match-code",
        ),
        (
            ": ${OCF_RESKEY_level=$OCF_RESKEY_level_default}",
            "",
            "defaults-match-code",
        ),
    ];
    let found = lint_each(&changes.map(|(old, new, _)| agent_with("").replace(old, new)));
    for ((old, _, rule), found) in changes.iter().zip(found) {
        assert_eq!(found, [*rule], "{old}");
    }
}

#[test]
fn an_error_in_a_sourced_function_is_shown_in_its_own_file() {
    for mistake in ["[ $1 -gt 0 ]", "echo $(($1 + ))", "echo ${1/a}"] {
        let scratch = Scratch::new();
        scratch.file(
            "library.sh",
            &format!("# A library.\n\ncount() {{ {mistake}; }}\n"),
        );
        let body = format!(
            ". {}\n\n. \"${{0%/*}}/library.sh\"\nnotify() {{ (count many); :; }}\nmain",
            test_agent("base.sh")
        );
        let agent = scratch.agent("subject", &body);
        let arguments = ["check", &agent, "--only", "interpreter-errors"];
        let subject = subject(&[&arguments, &PIDFILE[..]].concat());
        let place = &result(&subject, "interpreter-errors")["place"];
        assert_eq!(place["file"], scratch.path("library.sh"), "{subject}");
        assert_eq!(place["line"], 3);
    }
}

#[test]
fn debians_agents_show_mistakes_that_no_run_reaches() {
    let lint = |name: &str| ocfkit(&["lint", &format!("ocf:heartbeat:{name}"), "--only", RULES]);
    lint("LinuxSCSI").says("there is no function ocf_exit_resaon");
    lint("kamailio").says("nothing sets the variable OCF_NOT_INSTALLED");
    lint("varnish").says("no line reads the parameter threads_pools");
    lint("symlink").says("ocf:heartbeat:symlink: conformant");
}

#[test]
fn lint_runs_other_programs_only_when_asked_and_says_which_is_missing() {
    let agent = test_agent("broken/shellcheck");
    ocfkit(&["lint", &agent, "--deny", "should"]).exits(0);
    ocfkit(&["lint", &agent, "--deny", "should", "--deep"])
        .exits(1)
        .says("SC2070");
    shell(
        ".".as_ref(),
        &format!("PATH=/nowhere $OCFKIT lint {agent} --deep"),
    )
    .exits(0)
    .says("shellcheck is not installed");
}
