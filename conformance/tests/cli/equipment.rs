//! Scratch disks, systemd and virtual machines.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::*;

/// An agent whose start, stop and monitor are these commands, and which has the parameter `device`.
fn device_agent(scratch: &Scratch, start: &str, stop: &str, monitor: &str) -> String {
    // No test here is about time, and an emulated guest on a busy host needs much of it.
    let actions = ["start", "stop", "monitor", "meta-data"]
        .map(|action| format!("<action name=\"{action}\" timeout=\"60s\"/>"));
    let metadata = format!(
        r#"<resource-agent name="a"><version>1.1</version><parameters><parameter name="device">
        <longdesc lang="en">A</longdesc><shortdesc lang="en">A</shortdesc><content type="string"/></parameter></parameters>
        <actions>{}</actions></resource-agent>"#,
        actions.concat()
    );
    let body = format!(
        "device=$OCF_RESKEY_device\nruns() {{ {monitor}; }}\ncase $1 in\nmeta-data) echo '{metadata}' ;;\n\
         start) runs || {{ {start}; }} ;;\nstop) ! runs || {{ {stop}; }} ;;\nmonitor) runs || exit 7 ;;\n*) exit 3 ;;\nesac"
    );
    scratch.agent("agent", &body)
}

#[test]
fn every_case_finds_the_disk_as_the_set_up_left_it() {
    let scratch = Scratch::new();
    // A mark on the disk that /run lacks would be another case's.
    let start = "mount $device /mnt && [ -e /mnt/prepared ] && [ ! -e /mnt/mark -o -e /run/mark ] && touch /mnt/mark /run/mark";
    let agent = device_agent(&scratch, start, "umount /mnt", "mountpoint -q /mnt");
    let setup = "mkdir {dir}/tree; touch {dir}/tree/prepared; mkfs.ext4 -q -d {dir}/tree {disk1}";
    let rules = "start-when-*,stop-when-running,monitor-sees-crash";
    ocfkit(&[
        "check",
        &agent,
        "--only",
        rules,
        "--disk",
        "8M",
        "-o",
        "device={disk1}",
        "--setup",
        setup,
    ])
    .exits(0)
    .says("had 1 disk")
    .says("4 passed");
}

#[test]
fn only_the_scratch_disks_are_in_sight_and_each_fault_is_real() {
    let steps = [
        "sh:echo seen $(find /dev -type b | wc -l) $(lsblk -dno SIZE | sort) $(ls /sys/block | wc -l) $(wc -l </proc/partitions)",
        "fault:disk1-read-only",
        "sh:echo read-only $(blockdev --getro {disk1}); ! dd if=/dev/zero of={disk1} count=1 oflag=direct",
        "fault:disk2-failing",
        "sh:! dd if={disk2} of=/dev/null count=1; ! dd if=/dev/zero of={disk2} count=1 oflag=direct",
        "fault:disk1-absent",
        "sh:echo left $(ls /dev/disk/by-id)",
        "fault:disk3-absent",
    ];
    let agent = test_agent("sound/shell");
    let mut args = vec!["run", &agent, "--disk", "4M", "--disk", "1G"];
    args.extend(steps);
    ocfkit(&args)
        .exits(2)
        .says("seen 2 1G 4M 2 4")
        .says("read-only 1")
        .says("error reading '/dev/disk/by-id/ocfkit-disk2': Input/output error")
        .says("writing to '/dev/disk/by-id/ocfkit-disk2': Input/output error")
        .says("| left ocfkit-disk2")
        .says("there is no disk 3");
}

#[test]
fn a_check_disturbs_the_disk() {
    let scratch = Scratch::new();
    let agent = device_agent(
        &scratch,
        "mount $device /mnt || exit 6",
        "umount /mnt",
        "mountpoint -q /mnt",
    );
    ocfkit(&[
        "check",
        &agent,
        "--only",
        "local-fault-stays-local",
        "--verbose",
        "--disk",
        "8M",
        "-o",
        "device={disk1}",
        "--setup",
        "mkfs.ext4 -q {disk1}",
    ])
    .says("local-fault-stays-local:disk1:lacking:start")
    .says("local-fault-stays-local:disk1:failing:start")
    .says("tried disk1:read-only-later")
    .says("--disk 8M fault:disk1-failing");
}

#[test]
fn no_disk_or_control_group_survives_sigkill() {
    let command = "mkfs.ext4 -q {disk1}; mount {disk1} /mnt; blockdev --setro {disk1}; systemd-run -qu outlasting sleep 70004; \
                   upper=/sys/block/$(basename $(realpath {disk1})); lower=$(basename $(cat $upper/loop/backing_file)); \
                   stat -Lc %i $upper /sys/devices/virtual/block/$lower /sys/fs/cgroup | xargs";
    let mut child = Command::new(OCFKIT)
        .args([
            "run",
            &test_agent("sound/shell"),
            "--disk",
            "8M",
            "--systemd",
            &format!("sh:{command}"),
            "sh:sleep 500",
        ])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let inodes = lines
        .find_map(|line| Some(line.unwrap().strip_prefix("  | ")?.to_owned()))
        .unwrap();
    // Their names may be another test's by then, but not their inodes.
    // Version 1 hierarchies lie beside the one of version 2 on some hosts, and each has the same
    // inodes anew.
    let cgroup_root = shell("/".as_ref(), "findmnt -n -o TARGET -t cgroup2 --first-only")
        .exits(0)
        .out;
    let trees = [
        "/sys/devices/virtual/block",
        "/sys/devices/virtual/block",
        cgroup_root.trim(),
    ];
    let exists =
        |(tree, inode): &(&str, &str)| !program("find", &[tree, "-inum", inode]).out.is_empty();
    let count_left = || {
        trees
            .into_iter()
            .zip(inodes.split(' '))
            .filter(exists)
            .count()
    };
    eventually("the unit runs", || is_running("/usr/bin/sleep 70004"));
    let before = count_left();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(before, 3, "{inodes}");
    eventually("both loop devices and the group are gone", || {
        count_left() == 0
    });
    eventually("the unit is gone", || !is_running("/usr/bin/sleep 70004"));
}

#[test]
fn no_fault_is_done_to_a_disk_that_would_halt_the_host() {
    // Nothing is written, so this is harmless even where the guard fails.
    let inject_fault = |mkfs_options: &str, mount_options: &str| {
        let mount = format!(
            "sh:mkfs.ext4 -q {mkfs_options} {{disk1}}; mount -o {mount_options} {{disk1}} /mnt"
        );
        ocfkit(&[
            "run",
            &test_agent("sound/shell"),
            "--disk",
            "8M",
            &mount,
            "fault:disk1-read-only",
        ])
    };
    inject_fault("", "ro,errors=panic")
        .exits(2)
        .says("would halt this host; use --vm");
    inject_fault("-e panic", "ro")
        .exits(2)
        .says("would halt this host");
    inject_fault("-e panic", "ro,errors=continue").exits(0);
}

#[test]
fn what_a_unit_runs_is_the_agents() {
    let scratch = Scratch::new();
    let start = "mkdir -p /run/systemd/system/web.service.d; printf '[Service]\\nExecStart=sleep 600\\n' >/run/systemd/system/web.service.d/a.conf; \
                 systemctl daemon-reload; systemctl start web";
    let setup = "echo '[Service]' >/etc/systemd/system/web.service; [ $(hostname) = n1 ]";
    let check = |stop: &str, monitor: &str, rules: &str| {
        ocfkit(&[
            "check",
            &device_agent(&scratch, start, stop, monitor),
            "--systemd",
            "--setup",
            setup,
            "--only",
            rules,
        ])
    };
    check(
        "systemctl stop web",
        "systemctl -q is-active web",
        "monitor-sees-crash,start-after-reboot,stop-leaves-nothing",
    )
    .exits(0)
    .says("had systemd")
    .never_says("not judged");
    check(
        "rm -r /run/systemd/system/web.service.d",
        "test -e /run/systemd/system/web.service.d",
        "stop-leaves-nothing",
    )
    .exits(1)
    .says("sleep 600");
}

#[test]
fn a_guest_gives_real_root_and_serves_each_case_as_new() {
    let scratch = Scratch::new();
    let start = "su nobody -s /bin/true && echo 7 >/proc/sys/vm/swappiness && ip link add v0 type veth && \
                 dmsetup create x --table \"0 8 linear $device 0\"";
    let agent = device_agent(&scratch, start, "true", "test -b /dev/mapper/x");
    let test = |name: &str| {
        format!(
            "[[agent.test]]\nname = '{name}'\nsteps = [{{ call = 'start' }}, {{ run = 'echo >{agent}' }}]"
        )
    };
    let suite = format!(
        "version = 1\n[[agent]]\nagent = '{agent}'\nvm = true\ndisks = '4M'\nparameters.device = '{{disk1}}'\n\
         setup-each = '[ $(ls /sys/class/net) = lo -a $(cat /proc/sys/vm/swappiness) != 7 -a ! -e /sys/module/dm_mod ]'\n{}\n{}\n{}",
        test("first"),
        test("second"),
        test("third"),
    );
    scratch.file("ocfkit.toml", &suite);
    // Counts the guests.
    scratch.agent(
        "bin/qemu-system-x86_64",
        &format!(
            "echo >>{}; exec /usr/bin/qemu-system-x86_64 \"$@\"",
            scratch.path("boots")
        ),
    );
    let nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    shell(scratch.dir(), &format!("install $OCFKIT .; install -m 666 /dev/null boots; PATH=$PWD/bin:$PATH {nobody} ./ocfkit check -j 1 --test '*'"))
        .exits(0)
        .says("passed own-test: third")
        .says("virtual machine");
    // Where KVM is offered, a second guest is booted to try it.
    let kvm_test = program(
        "setpriv",
        &[
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "test",
            "-w",
            "/dev/kvm",
        ],
    );
    let expected_boots = if kvm_test.code == 0 { 2 } else { 1 };
    assert_eq!(scratch.read("boots").len(), expected_boots);
    assert!(scratch.read("agent").starts_with("#!"));
}

#[test]
fn a_guest_witnesses_devices_and_dies_with_ocfkit() {
    let scratch = Scratch::new();
    let agent = device_agent(
        &scratch,
        "dmsetup create x --table '0 8 zero'",
        "true",
        "test -b /dev/mapper/x",
    );
    let mut child = Command::new(OCFKIT)
        .args(["run", &agent, "--vm", "start", "sh:sleep 500"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(
        lines.find(|line| line.contains("holding")).unwrap(),
        "  holding: the device /dev/mapper/x"
    );
    let qemu_pid = program("pgrep", &["-P", &child.id().to_string(), "qemu"])
        .exits(0)
        .out;
    child.kill().unwrap();
    child.wait().unwrap();
    let cmdline = Path::new("/proc").join(qemu_pid.trim()).join("cmdline");
    let has_ended = || std::fs::read(&cmdline).unwrap_or_default().is_empty();
    eventually("QEMU has ended", has_ended);
}

#[test]
fn what_is_missing_is_named() {
    let scratch = Scratch::new();
    let agent = test_agent("sound/shell");
    shell(
        scratch.dir(),
        &format!("OCFKIT_KERNEL=$PWD $OCFKIT check {agent} --vm"),
    )
    .exits(2)
    .says("--vm needs the package linux-image-amd64");
    confined(&format!(
        "rm /usr/bin/qemu-system-x86_64 /bin/busybox; $OCFKIT check {agent} --vm"
    ))
    .says("the packages qemu-system-x86 and busybox-static");
    program(
        "unshare",
        &["--user", OCFKIT, "check", &agent, "--disk", "4M"],
    )
    .exits(2)
    .says("--disk needs root, or --vm");
    ocfkit(&["check", &agent, "--disk", "4"])
        .exits(2)
        .says("such as 64M");
    ocfkit(&["check", &agent, "--disk", "4M", "-o", "pidfile={disk2}"])
        .exits(2)
        .says("names {disk2}, with 1 disk given");
}
