//! What the sandbox keeps from the host, and that it ends with ocfkit.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::*;

#[test]
fn host_files_are_visible_and_writes_are_discarded() {
    let scratch = Scratch::new();
    let file = scratch.file("precious", "kept");
    confined(&format!(
        "cat {file}; echo lost >{file}; touch {file}.new /etc/ocfkit-test; cat {file}; rm {file}"
    ))
    .exits(0)
    .says("keptlost");
    assert_eq!(scratch.read("precious"), "kept");
    assert!(!Path::new("/etc/ocfkit-test").exists());
    assert!(!scratch.dir().join("precious.new").exists());
}

#[test]
fn nothing_dangerous_is_in_reach() {
    confined(
        r#"
        [ -z "$(find /dev -type b -o -name 'watchdog*')" ]
        [ "$(ip -o link | wc -l)" = 1 ]
        [ "$(hostname)" = n1 ]
        [ "$(pgrep -c cargo)" = 0 ]
        for file in /proc/sysrq-trigger /proc/sys/kernel/panic /proc/sys/vm/swappiness /sys/power/state; do [ ! -w $file ] || exit 1; done
        if setpriv --dump | grep '^Capability bounding' | grep -E 'sys_boot|mknod|sys_module'; then exit 1; fi
        runuser -u nobody -- id -un"#,
    )
    .exits(0)
    .says("nobody");
}

#[test]
fn devices_work_and_the_hosts_cannot_be_changed() {
    // The host here is a namespace whose /dev/null is a node made for the purpose.
    let scratch = Scratch::new();
    let agent = scratch.variant(
        "start() { chown 1:1 /dev/null; chmod 600 /dev/null; echo >/dev/null && head -c 3 /dev/zero | wc -c; }",
    );
    for wrapper in ["", "unshare --user --map-root-user"] {
        let script = format!(
            "mkdir -p dev; mount -t tmpfs tmpfs dev; mknod -m 666 dev/null c 1 3; mount --bind dev/null /dev/null
            {wrapper} $OCFKIT run {agent} start; stat -c 'host has %a %u' /dev/null"
        );
        scratch.file("script", &script);
        shell(scratch.dir(), "unshare --mount bash -eu script")
            .exits(0)
            .says("| 3")
            .says("host has 666 0");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_of_another_architecture_is_not_taken_for_a_command() {
    // 59 is execve in the 64-bit table, and an old uname in the one that `int 0x80` uses.
    let scratch = Scratch::new();
    scratch.file(
        "foreign.c",
        r#"static char *words[] = {"ghost", 0};
        int main(void) { long call = 59; __asm__ volatile("int $0x80" : "+a"(call) : "b"(0), "c"(words)); }"#,
    );
    shell(scratch.dir(), "cc -no-pie -o foreign foreign.c").exits(0);
    let agent = scratch.variant(&format!("start() {{ {}; }}", scratch.path("foreign")));
    ocfkit(&["run", &agent, "--trace", "start"])
        .exits(0)
        .says("foreign")
        .never_says("ghost");
}

#[test]
fn nothing_survives_a_signal_to_ocfkit() {
    for (signal, seconds) in [("INT", 70_001), ("KILL", 70_002)] {
        let scratch = Scratch::new();
        let agent = scratch.variant(&format!(
            "start() {{ setsid sleep {seconds} & sleep 100; }}"
        ));
        let mut child = Command::new(OCFKIT)
            .args(["run", &agent, "start", "--timeout", "100"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let daemon = format!("sleep {seconds}");
        eventually("the daemon runs", || is_running(&daemon));
        program("kill", &["-s", signal, &child.id().to_string()]).exits(0);
        child.wait().unwrap();
        eventually("the daemon is gone", || !is_running(&daemon));
    }
}

#[test]
fn a_check_outlives_the_replacement_of_ocfkit() {
    let scratch = Scratch::new();
    // The build step runs after ocfkit has started, and before any sandbox has.
    let suite = format!(
        "version = 1\nbuild = 'rm ocfkit; touch ocfkit'\n[[agent]]\nagent = '{}'",
        test_agent("sound/shell")
    );
    scratch.file("ocfkit.toml", &suite);
    shell(
        scratch.dir(),
        "install $OCFKIT .; ./ocfkit check -o 'pidfile={dir}/pid' --only '*score*'",
    )
    .exits(0)
    .says("conformant");
}

#[test]
fn the_demo_runs_without_root() {
    let scratch = Scratch::new();
    shell(
        scratch.dir(),
        "install $OCFKIT .; setpriv --reuid 65534 --regid 65534 --clear-groups ./ocfkit check --demo --deny advice",
    )
    .exits(0)
    .says("run without root");
}

#[test]
fn where_namespaces_are_refused_it_says_so_and_can_do_without() {
    // A user namespace that may have no namespaces of its own stands for a locked-down container.
    let scratch = Scratch::new();
    let agent = scratch.variant("launch() { setsid sleep 70003 >/dev/null 2>&1 & setsid \"$program\" \"$lifetime\" >/dev/null 2>&1 & record $!; }");
    let run_locked_down = |command: &str| {
        let script = format!(
            "for kind in user mnt; do echo 0 >/proc/sys/user/max_${{kind}}_namespaces; done; {command}; code=$?; pgrep sleep && echo LEFT; ls $TMPDIR | grep ocfkit- && echo LEFT; exit $code"
        );
        let mut unshare = assert_cmd::Command::new("unshare");
        unshare
            .args(["-Urnmpf", "--mount-proc", "sh", "-c", &script])
            .env("TMPDIR", scratch.dir());
        CommandOutput::capture(&mut unshare).never_says("LEFT")
    };
    run_locked_down(&format!("{OCFKIT} check {agent}"))
        .exits(2)
        .says("refuses the namespaces")
        .says("--no-sandbox");
    run_locked_down(&format!("{OCFKIT} check --demo"))
        .exits(0)
        .says("run without a sandbox");
    run_locked_down(&format!(
        "{OCFKIT} check {agent} -o pidfile={{dir}}/pid --no-sandbox --only stop-leaves-nothing"
    ))
    .exits(1)
    .says("sleep 70003");
}
