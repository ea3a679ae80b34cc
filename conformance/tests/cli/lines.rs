//! Following a script: the line that a result came from, `run --lines`, and coverage.

use serde_json::{Value, json};

use crate::support::*;

const METADATA: &str = r#"<resource-agent name="a"><version>1.1</version><parameters/><actions><action name="start" timeout="20s"/><action name="stop" timeout="20s"/><action name="monitor" timeout="20s" interval="10s"/><action name="meta-data" timeout="5s"/></actions></resource-agent>"#;

fn shell_agent(shell: &str) -> String {
    format!(
        r#"#!/bin/{shell}
. /usr/lib/ocf/lib/heartbeat/ocf-shellfuncs
state=/run/state
running() {{ [ -e $state ]; }}
stop() {{
    running ||
        return $OCF_ERR_GENERIC
    rm $state
}}
case $1 in
    meta-data) echo '{METADATA}' ;;
    usage) echo help ;;
    start) touch $state ;;
    stop) stop ;;
    monitor) running || exit 7 ;;
    interpreter) echo "is ${{BASH_VERSION:+not }}dash" ;;
    fork) while :; do running; done >/dev/null 2>&1 &
        false ;;
    hang) sleep 600 ;;
esac
rc=$?
ocf_log debug "$1: $rc"
exit $rc
"#
    )
}

fn python_agent() -> String {
    format!(
        r#"#!/usr/bin/env python3
import os, sys
def stop(state):
    """Removes it."""
    try:
        os.remove(
            state)
    except KeyError:
        print("never")
action = sys.argv[1]
if action == "meta-data":
    print('{METADATA}')
elif action == "start":
    with open("/run/state", "w"):
        print(os.environ.get("PYTHONPATH"), "/ocfkit/lines" in sys.path)
elif action == "stop":
    stop("/run/state")
elif action == "monitor":
    sys.exit(0 if os.path.exists("/run/state") else 7)
"#
    )
}

/// Runs ocfkit in the scratch directory.
fn ocfkit_in(scratch: &Scratch, arguments: &str) -> CommandOutput {
    shell(scratch.dir(), &format!("$OCFKIT {arguments}"))
}

fn read_json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str(&scratch.read(name)).unwrap()
}

#[test]
fn a_finding_names_the_line_that_the_result_came_from() {
    for (text, line, excerpt) in [
        (shell_agent("dash"), 7, "return $OCF_ERR_GENERIC"),
        (shell_agent("bash"), 7, "return $OCF_ERR_GENERIC"),
        (python_agent(), 6, "os.remove("),
    ] {
        let scratch = Scratch::new();
        scratch.executable("agent", &text);
        ocfkit_in(
            &scratch,
            "check ./agent --only stop-when-stopped --report r.sarif",
        )
        .exits(1)
        .says(&format!("at agent:{line}:9 {line} | {excerpt}"))
        .says("^ stop ended here");
        let sarif = read_json(&scratch, "r.sarif");
        let location = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(location["artifactLocation"]["uri"], "agent");
        assert_eq!(location["region"]["startLine"], line);
        ocfkit_in(
            &scratch,
            "check ./agent --only stop-when-stopped --no-lines",
        )
        .exits(1)
        .never_says("here");
        assert_eq!(scratch.read("agent"), text);
    }
}

#[test]
fn a_python_result_is_traced_to_where_it_arose() {
    let cases = [
        (
            "def f():\n    return 7\nrc = f()\nprint(rc)\nsys.exit(rc)",
            ", at line 4",
        ),
        (
            "def f():\n    try:\n        return 1\n    finally:\n        print()\nsys.exit(f())",
            ", at line 5",
        ),
        ("print()\nwith open('/absent'):\n    print()", ", at line 4"),
        ("for i in range(10**6):\n    j = i\nsys.exit(1)", " ms\n"),
    ];
    for (body, ending) in cases {
        let scratch = Scratch::new();
        let agent = scratch.executable("agent", &format!("#!/usr/bin/python3\nimport sys\n{body}"));
        let output = ocfkit(&["run", &agent, "start"]).out;
        let result_line = output.split_inclusive('\n').nth(1).unwrap();
        assert!(result_line.contains(ending), "{body}: {output}");
    }
}

#[test]
fn an_agent_that_does_not_parse_or_start_is_shown_at_its_line() {
    let scratch = Scratch::new();
    let check = |text: String| {
        let agent = scratch.executable("agent", &text);
        ocfkit_in(&scratch, &format!("check {agent} --quick"))
    };
    check(shell_agent("sh").replace("state=/run/state", "if then"))
        .exits(1)
        .says("at agent:3:1");
    check(python_agent().replace("import os, sys", "if then"))
        .exits(1)
        .says("at agent:2:1");
    check(shell_agent("sh").replace("touch $state", "false"))
        .says("cannot be started")
        .says("at agent:13:5")
        .says("start ended here");
    check(python_agent().replace("env python3", "python3 -I"))
        .says("with -I, Python loads no hook");
}

#[test]
fn run_shows_one_calls_lines_under_the_real_interpreter() {
    let scratch = Scratch::new();
    let run = |text: &str, steps: &str| {
        scratch.executable("agent", text);
        ocfkit_in(&scratch, &format!("run ./agent {steps}"))
    };
    let steps = "interpreter start stop fork hang --timeout hang=1s --lines stop";
    let lines_of_stop = "
        14 stop) stop ;;
        6 running ||
        4 running() { [ -e $state ]; } # $state=/run/state
        > 8 rm $state";
    for (shell, name) in [("dash", "is dash"), ("bash", "is not dash")] {
        run(&shell_agent(shell), steps)
            .says(name)
            .says(lines_of_stop)
            .says("at line 18")
            .says("at line 19")
            .never_says("touch")
            .never_says("ocf_set_defaults");
    }
    run(&python_agent(), "start stop --lines stop")
        .says("| None False")
        .says("at line 15")
        .says("17 stop(\"/run/state\") > 6 os.remove(")
        .exits(0);
    run(
        "#!/bin/bash\nf() { :; }; declare -f f",
        "start --lines start",
    )
    .exits(2)
    .says("could change what `declare -f` does");
    run("#!/bin/bash\nf() { :; }; declare -f f", "start")
        .exits(0)
        .never_says("_ocfkit");
    run("#!/usr/bin/perl", "start --lines start")
        .exits(2)
        .says("no shell or Python script");
}

#[test]
fn coverage_leaves_out_help_and_metadata_and_genhtml_reads_it() {
    for (text, summary, unreached) in [
        (
            shell_agent("sh"),
            "13 of 17 lines reached (76%)",
            vec![16, 17, 18, 19],
        ),
        (python_agent(), "11 of 12 lines reached (91%)", vec![9]),
    ] {
        let scratch = Scratch::new();
        scratch.executable("agent", &text);
        let script = "$OCFKIT check ./agent --quick --report r.lcov --report r.html --report r.json || genhtml -o pages r.lcov";
        let (counts, _) = summary.split_once(" lines").unwrap();
        shell(scratch.dir(), script)
            .exits(0)
            .says(summary)
            .says(&format!("({counts} lines)"));
        let report = read_json(&scratch, "r.json");
        assert_eq!(
            report["subjects"][0]["coverage"]["unreached"],
            json!(unreached)
        );
        let page = scratch.read("r.html");
        assert_eq!(
            page.matches("<tr class=\"unreached\">").count(),
            unreached.len()
        );
        assert!(page.contains("&lt;resource-agent"));
        assert!(page.contains(&format!("unreached\"><td>{}<", unreached[0])));
    }
}

#[test]
fn markers_have_no_say_in_a_verdict() {
    let scratch = Scratch::new();
    // In a library, the search for what would notice markers does not see it.
    let library = scratch.file(
        "library",
        "is_as_written() { ! grep -q '_ocf[k]it' \"$0\"; }",
    );
    let check = |stop: &str| {
        let text = shell_agent("sh").replace(
            "stop) stop ;;",
            &format!("stop) . {library}; rm -f $state; {stop} ;;"),
        );
        scratch.executable("agent", &text);
        ocfkit_in(
            &scratch,
            "check ./agent --only stop-when-stopped --report r.lcov",
        )
    };
    check("is_as_written").exits(0).says("lines reached");
    check("! is_as_written").exits(1).never_says("ended here");
    ocfkit_in(&scratch, "run ./agent stop")
        .exits(1)
        .never_says("at line");
}

#[test]
fn a_failure_that_run_cannot_repeat_gets_its_line_too() {
    let scratch = Scratch::new();
    let text = shell_agent("sh").replace(
        "    start) touch",
        "    start) [ -z \"$LOCPATH\" ] || exit 1\n        touch",
    );
    scratch.executable("agent", &text);
    ocfkit_in(&scratch, "check ./agent --only other-locale --deny should")
        .exits(1)
        .says("at agent:13:5");
}
