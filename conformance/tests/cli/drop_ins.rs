//! `ocfkit tester` and `ocfkit ocft`.
//!
//! The originals and the ocf-tester drop-in act on their host, so that host is a sandbox.

use crate::support::*;

#[test]
fn the_tester_says_what_the_original_says() {
    let scratch = Scratch::new();
    let broken = [
        "stop() { return 7; }",
        "monitor() { return 0; }",
        "notify() { return 1; }",
        "promote() { return 3; }",
        "start() { echo no luck; return 1; }",
        "validate() { return 3; }",
        "meta_data() { echo '<a'; }",
    ];
    // The original knows only OCF 1.0.
    let as_ocf_1_0 = "edit='1a<!DOCTYPE resource-agent SYSTEM \"ra-api-1.dtd\">\n/reload-agent/d; s/>1.1</>1.0</; s/unique-group=\"pidfile\"//; s/reloadable=\"1\"//'";
    let base = test_agent("base.sh");
    let mut calls = Vec::new();
    for (number, change) in broken.iter().enumerate() {
        let body = format!(". {base}\n{as_ocf_1_0}\n{change}\nmain");
        let agent = scratch.agent(&format!("agent{number}"), &body);
        calls.push(format!("-n t -o pidfile=$PWD/pid {agent}"));
    }
    for (flags, agent) in [
        ("", "Dummy"),
        ("-q", "Stateful"),
        ("-v", "Stateful"),
        ("-o startdelay=0 -o stopdelay=0 -o mondelay=0", "Delay"),
        ("", "symlink"),
    ] {
        calls.push(format!(
            "{flags} -n t /usr/lib/ocf/resource.d/heartbeat/{agent}"
        ));
    }
    let compare = |call: &String| {
        format!(
            "said ocf-tester {call} >theirs; said ./ocf-tester {call} >ours; diff theirs ours; grep -q exit ours\n"
        )
    };
    confined(&format!(
        "ln -s $OCFKIT ocf-tester
        said() {{ rm -f pid* /run/resource-agents/*; {{ \"$@\" 2>errors && echo exit 0 || echo exit $?; }} | grep -v '^... .. ..:..:..'; grep '^Tests failed' errors || true; }}
        {}",
        calls.iter().map(compare).collect::<String>()
    ))
    .exits(0);
}

#[test]
fn the_tester_takes_ocf_1_1_any_value_and_a_daemon_that_keeps_its_pipes() {
    confined(&format!(
        r#"$OCFKIT tester -n t /usr/lib/ocf/resource.d/pacemaker/Dummy
        $OCFKIT tester -n t -o "pidfile=$PWD/it's \$a pid" {}
        $OCFKIT tester -z | grep -q Usage
        if $OCFKIT tester --bad 2>/dev/null; then exit 1; fi"#,
        test_agent("broken/pipes-released")
    ))
    .exits(0);
    let scratch = Scratch::new();
    let hanging = scratch.variant("edit='/\"start\"/s/5s/200ms/'; start() { sleep 500; }");
    confined(&format!(
        "$OCFKIT tester -n t -o pidfile=/run/pid -o CRM_meta_timeout=500 {hanging}"
    ))
    .says("start was killed")
    .says("Aborting tests");
}

#[test]
fn a_signal_to_the_tester_ends_its_action_too() {
    let scratch = Scratch::new();
    let agent = scratch.variant("start() { sleep 500 & wait; }");
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        confined(&format!(
            "env --default-signal $OCFKIT tester -n t -o pidfile=/run/pid {agent} & tester=$!
            timeout 60 sh -c 'until pgrep -xf \"sleep 500\"; do sleep 0.02; done'
            kill -{signal} $tester; wait $tester || echo ended with $?
            timeout 10 sh -c 'while pgrep -xf \"sleep 500\"; do sleep 0.02; done'"
        ))
        .exits(0)
        .says(&format!("ended with {code}"));
    }
}

/// The beginning of a configuration for a sound agent.
fn config_section() -> String {
    format!("CONFIG\n Agent shell\n AgentRoot {}\n", test_agent("sound"))
}

fn ocft(state: &Scratch, args: &str) -> CommandOutput {
    shell(
        state.dir(),
        &format!("XDG_STATE_HOME=$PWD $OCFKIT ocft {args}"),
    )
}

#[test]
fn every_installed_ocft_configuration_parses() {
    let made = ocft(&Scratch::new(), "make").exits(0);
    assert_eq!(made.out.lines().count(), by_debian(372, 370));
}

#[test]
fn ocft_passes_real_agents() {
    let case_counts = vec![("IPaddr2", 20), ("IPaddr2v4", 22), ("pgsql", 11)];
    in_parallel(case_counts, |(name, cases)| {
        let output = ocft(&Scratch::new(), &format!("test {name}")).exits(0);
        assert_eq!(output.out.matches(" - OK.").count(), cases);
    });
}

#[test]
fn ocft_follows_the_original_in_corners_and_says_what_it_left_out() {
    let scratch = Scratch::new();
    let test = |text: &str| {
        scratch.file("mine", &(config_section() + text));
        ocft(&scratch, "test ./mine")
    };
    test("CASE-BLOCK b\n Env A=1\nCASE-BLOCK b\n Env B=2\nCASE x\n Include b\n Bash [ $A$B = 12 ]")
        .exits(0);
    test("VARIABLE\n -x A=1\nCASE x\n Bash printenv A").exits(0);
    test("CASE x\n Bash set -e\n AgentRun monitor OCF_NOT_RUNNING").exits(0);
    test("CASE x\n Bash exit 2\nCASE y\n Bash true")
        .exits(1)
        .says("with 1 case not run");
    test("CLEANUP-AGENT\n exit 1\nCASE x\n Bash true")
        .exits(0)
        .says("CLEANUP failed");
    test(" Agent absent\nCASE x\n AgentRun monitor")
        .exits(1)
        .says("there is no agent");
    test("# Saved on an old Mac\rCASE x\r Bash false")
        .exits(1)
        .says("x - FAILED");
    test("").exits(0).says("has no CASE");
}

#[test]
fn ocft_shows_output_and_refuses_what_it_must_not_do() {
    let scratch = Scratch::new();
    let head = config_section();
    let cases = "CASE \"good\"\n Env OCF_RESKEY_pidfile=/run/pid # comment\n BashAtExit touch /run/seen\n AgentRun start\n AgentRun monitor OCF_SUCCESS\n\
        CASE \"bad\"\n Bash test -e /run/seen\n AgentRun start OCF_SUCCESS\nCASE \"far\"\n AgentRun@other stop\n";
    scratch.file(
        "configs/mine",
        &format!("{head}{cases}").replace('\n', "\r\n"),
    );
    scratch.file(
        "configs/needy",
        &format!("{head} InstallPackage no-such-package\n{cases}"),
    );
    scratch.file("wrong/typo", "CASE x\n AgnetRun stop\n");
    ocft(&scratch, "make -d configs").exits(0);
    ocft(&scratch, "test mine")
        .exits(1)
        .says("good - OK.")
        .says("pidfile is required")
        .says("runs nothing on other hosts");
    ocft(&scratch, "test -i mine").exits(1).never_says("good");
    ocft(&scratch, "test needy")
        .exits(1)
        .says("not installed: no-such-package");
    ocft(&scratch, "make -d wrong")
        .exits(1)
        .says("wrong/typo:2: AgnetRun is no statement; did you mean \"AgentRun\"?");
}
