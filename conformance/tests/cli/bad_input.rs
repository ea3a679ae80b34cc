use crate::support::*;

#[test]
fn mistakes_on_the_command_line_are_named() {
    let scratch = Scratch::new();
    let sound = test_agent("sound/shell");
    ocfkit(&["check", "/no/such/agent"])
        .exits(2)
        .says("cannot find the agent /no/such/agent");
    ocfkit(&["check", &scratch.file("plain", "exit 0")])
        .exits(2)
        .says("chmod +x");
    ocfkit(&["check", "ocf:heartbeat:Dumy"])
        .exits(2)
        .says("did you mean \"Dummy\"?");
    ocfkit(&["check", &sound, "-o", "pidfiel=x"])
        .exits(2)
        .says("did you mean \"pidfile\"?");
    ocfkit(&["check", &sound, "--only", "stop-when-stoped"])
        .exits(2)
        .says("did you mean \"stop-when-stopped\"?");
    ocfkit(&["check", &sound, "--setup", "echo no disk; exit 4"])
        .exits(2)
        .says("exited with 4 no disk");
    ocfkit(&["check", &sound, "--report", "/no/dir/r.json"])
        .exits(2)
        .says("cannot write /no/dir/r.json");
}

#[test]
fn an_agent_that_cannot_start_is_explained_once() {
    let ran = ocfkit(&["check", &test_agent("sound/shell")])
        .exits(2)
        .says("it requires -o for pidfile")
        .says("incomplete");
    assert_eq!(
        ran.out.matches("pidfile is required").count(),
        1,
        "{}",
        ran.out
    );
}

#[test]
fn what_is_no_agent_gives_one_finding() {
    let scratch = Scratch::new();
    let cases = [
        (
            "#!/bin/sh\nhead -c 9999 /dev/urandom; printf '\\033[2J'",
            "cannot be read",
        ),
        ("#!/bin/sh\nexec yes", "wrote without end"),
        ("#!/bin/sh\nsleep 500", "no answer within 3s"),
        ("#!/bin/sh\r\nexit 0\r\n", "CRLF"),
    ];
    for (text, message) in cases {
        let ran = ocfkit(&[
            "check",
            &scratch.executable("agent", text),
            "--timeout",
            "3s",
        ])
        .exits(1)
        .says(message)
        .never_says("\x1b");
        assert_eq!(ran.out.matches("must [").count(), 1);
    }
}

#[test]
fn a_hang_is_waited_for_once() {
    let scratch = Scratch::new();
    let agent = scratch.variant("start() { sleep 500; }");
    let mut args = vec!["check", &agent, "--timeout", "start=1s"];
    args.extend(PIDFILE);
    let subject = subject(&args);
    assert_eq!(failed_rules(&subject, ALL_LEVELS), ["within-timeout"]);
    assert!(subject["calls"].as_u64().unwrap() < 10);
}

#[test]
fn hundreds_of_children_are_reported_and_ended() {
    let scratch = Scratch::new();
    let agent = scratch
        .variant("mark() { for n in $(seq 300); do setsid sleep 70004 >/dev/null 2>&1 & done; }");
    let mut args = vec!["check", &agent, "--only", "stop-leaves-nothing"];
    args.extend(["--timeout", "60s"]);
    args.extend(PIDFILE);
    ocfkit(&args).exits(1).says("and 297 more");
    assert!(!is_running("sleep 70004"));
}
