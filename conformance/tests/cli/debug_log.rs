//! `--debug`.

use regex_lite::Regex;

use crate::support::*;

const PASSWORD: &str = "correct-horse-battery";

fn check_with_password(global_flags: &[&str]) -> CommandOutput {
    let scratch = Scratch::new();
    let agent = scratch.executable(
        "agent",
        &format!(
            r#"#!/bin/sh
if [ "$1" = meta-data ]; then
    {sound} meta-data | sed 's/name="lifetime"/name="password"/; s/type="integer"/type="string"/'
else
    /bin/echo "logging in with $OCF_RESKEY_password" >&2
    exec {sound} "$@"
fi
"#,
            sound = test_agent("sound/shell")
        ),
    );
    let parameter = format!("password={PASSWORD}");
    let setup = format!("echo {PASSWORD}");
    let mut args = global_flags.to_vec();
    args.extend(["check", &agent, "--only", "start-when-stopped"]);
    args.extend(["-o", &parameter, "--setup", &setup]);
    args.extend(PIDFILE);
    ocfkit(&args).exits(0)
}

#[test]
fn the_log_has_timed_lines_of_our_crates_and_no_password() {
    let log = check_with_password(&["--debug"]).never_says(PASSWORD).err;
    let format = Regex::new(r"^\[ *\d+\.\d{3} \w+\] \S").unwrap();
    assert!(log.lines().all(|line| format.is_match(line)), "{log}");
    let is_start_call = |line: &str| line.contains(" driver] ") && line.contains("start");
    assert!(log.lines().any(is_start_call), "{log}");
}

#[test]
fn nothing_is_logged_without_the_flag() {
    assert_eq!(check_with_password(&[]).err, "");
}
