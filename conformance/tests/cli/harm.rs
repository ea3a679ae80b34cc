//! What an agent does to the rest of its node.

use crate::support::*;

const SET_UP: &str = "mkdir -p /srv/other/deep /srv/data {dir}/beside; for file in /srv/other/a /srv/other/deep/b \
    /srv/data/table /srv/old.log {dir}/beside/c; do echo precious >$file; done";

/// The files that are reported in an undisturbed life, for an agent whose stop also runs
/// `commands`.
fn harmed_files(commands: &str, set_up_option: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.file("of-the-host", "precious");
    let body = format!(
        ". {}\nrequired='state data'\nstart() {{ : >$OCF_RESKEY_state; }}\nmonitor() {{ [ -e \"$OCF_RESKEY_state\" ] || return 7; }}
        stop() {{ ! monitor || {{ {commands}; }}; rm -f \"$OCF_RESKEY_state\"; }}\nmain",
        test_agent("plain.sh")
    );
    let agent = scratch.agent("agent", &body);
    let subject = subject(&[
        "check",
        &agent,
        "--only",
        "harms-nothing-else",
        "-o",
        "state={dir}/state",
        "-o",
        "data=/srv/data",
        set_up_option,
        SET_UP,
        "--no-lines",
    ]);
    assert!(subject["obstacle"].is_null(), "{subject}");
    let mut files = Vec::new();
    for finding in subject["results"].as_array().unwrap() {
        if finding["outcome"] == "fail"
            && finding["id"]
                .as_str()
                .unwrap()
                .starts_with("harms-nothing-else:file")
        {
            let path = finding["site"].as_str().unwrap();
            files.push(path.replace(&scratch.path(""), ""));
        }
    }
    files
}

#[test]
fn a_change_to_any_file_of_others_is_seen() {
    let commands = "rm -r /srv/other/deep; echo PRECIOUS >/srv/other/a; rm -f ${0%/*}/of-the-host; echo >>/etc/passwd; \
                 chmod 600 /ocfkit/dir/beside/c";
    let expected = [
        "/etc/passwd",
        "/ocfkit/dir/beside/c",
        "/srv/other/a",
        "/srv/other/deep",
        "of-the-host",
    ];
    for set_up_option in ["--setup", "--setup-each"] {
        let mut found = harmed_files(commands, set_up_option);
        found.sort();
        assert_eq!(found, expected, "{set_up_option}");
    }
    assert_eq!(
        harmed_files(
            "rm -rf /srv/other; umask 022; mkdir -p /srv/other/deep",
            "--setup"
        ),
        ["/srv/other/a", "/srv/other/deep/b"]
    );
}

#[test]
fn its_own_files_logs_and_what_is_put_back_are_no_harm() {
    let commands = "rm -f /srv/data/table; echo stopped >>/srv/old.log; sed -i s/x/y/ /srv/other/a; \
                 mv /srv/other/deep/b /srv/b; mv /srv/b /srv/other/deep/b";
    assert_eq!(harmed_files(commands, "--setup"), [""; 0]);
}

#[test]
fn a_process_that_writes_for_a_while_after_stop_is_seen() {
    let check = |after_stop: &str| {
        let scratch = Scratch::new();
        // It is there before stop returns, and writes only afterwards.
        let agent = scratch.variant(&format!(
            "stop() {{ sound_stop; (while identity $$; do sleep 0.05; done; sleep 1; {after_stop}) >/dev/null 2>&1 & }}"
        ));
        let mut args = vec![
            "check",
            &agent,
            "--plain",
            "--no-lines",
            "--only",
            "stop-leaves-nothing",
        ];
        args.extend(PIDFILE);
        ocfkit(&args)
    };
    check("echo saved >>$pidfile.data")
        .exits(1)
        .says("went on writing to /ocfkit/dir/pid.data");
    check("for n in 1 2 3; do echo $n >>$pidfile.log; sleep 1; done")
        .exits(1)
        .says("pid.log");
    // A hundred short-lived processes, each of which starts the next.
    check("hop() { sleep 0.02; if [ $1 = 100 ]; then echo saved >>$pidfile.data; else hop $(($1 + 1)) & fi; }; hop 1")
.exits(1).says("went on writing to /ocfkit/dir/pid.data");
    check("echo goodbye >$pidfile.log").exits(0);
}

#[test]
fn swap_is_refused_outside_a_virtual_machine() {
    // The disk is blank, so the kernel would turn it down as invalid (22) even if the call came
    // through.
    let call = "import ctypes; c = ctypes.CDLL(None, use_errno=True); c.swapon(b'{disk1}', 0); print('errno', ctypes.get_errno())";
    ocfkit(&[
        "run",
        &test_agent("sound/shell"),
        "--disk",
        "4M",
        &format!("sh:python3 -c \"{call}\""),
    ])
    .says("| errno 1");
}

#[test]
fn what_follows_from_a_failing_command_counts_but_for_the_files_of_login_scripts() {
    let scratch = Scratch::new();
    let agent =
        scratch.variant("stop() { nproc || rm -f /srv/other/a /root/.shims/a; sound_stop; }");
    let set_up = "mkdir -p /srv/other /root/.shims; touch /srv/other/a /root/.shims/a";
    let test = crate::own_tests::test("a", "{ rule = 'harms-nothing-else:nproc:fail-in-stop' }");
    let suite = format!(
        "version = 1\n[[agent]]\nagent = '{agent}'\nparameters.pidfile = '{{dir}}/pid'\nsetup = '{set_up}'\n{test}"
    );
    // Failures are found in the order of their paths, and a test shows the first.
    ocfkit(&[
        "check",
        "--suite",
        &scratch.file("suite.toml", &suite),
        "--test",
        "a",
    ])
    .exits(1)
    .says("/srv/other/a is gone");
}

#[test]
fn the_records_of_a_tool_that_stores_the_resource_are_no_harm() {
    let scratch = Scratch::new();
    let check = |also_in_stop: &str| {
        let body = format!(
            ". {}\nrequired=''\nbox=/var/lib/engine/boxes/one
            start() {{ mkdir -p $box; : >$box/up; echo one >/var/lib/engine/index; }}
            monitor() {{ [ -e $box/up ] || return 7; }}
            stop() {{ monitor || return 0; rm -rf $box; echo none >/var/lib/engine/index; {also_in_stop}; }}\nmain",
            test_agent("plain.sh")
        );
        let set_up = "mkdir -p /var/lib/engine /var/lib/other; cd /var/lib; \
                      for file in engine/index engine/image other/index other/index.lock; do echo old >$file; done";
        let agent = scratch.agent("agent", &body);
        let only = [
            "--only",
            "harms-nothing-else",
            "--no-lines",
            "--deny",
            "should",
        ];
        ocfkit(&[&["check", &agent, "--setup", set_up], &only[..]].concat())
    };
    check("echo $$ >/var/lib/other/index.lock").exits(0);
    check("rm -f /var/lib/engine/image; echo new >/var/lib/other/index")
        .exits(1)
        .says("/var/lib/engine/image")
        .says("/var/lib/other/index has other content");
}

#[test]
fn a_reboot_takes_away_the_mounts_of_a_process() {
    let scratch = Scratch::new();
    let agent = scratch.variant(
        "start() { monitor && return; ! mountpoint -q /mnt && mount -t tmpfs none /mnt && sound_start; }
        stop() { sound_stop; ! mountpoint -q /mnt || umount /mnt; }",
    );
    let only = ["--only", "start-after-reboot", "--deny", "should"];
    ocfkit(&[&["check", &agent], &PIDFILE[..], &only].concat())
        .exits(0)
        .says("1 passed");
}
