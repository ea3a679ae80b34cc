use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use ocf_sdk::testing::Harness;
use ocf_sdk::*;

/// A shell script as a daemon.
#[derive(Parameters)]
struct Script {
    /// Its directory.
    dir: PathBuf,
    /// Its text.
    text: String,
    /// Whether it goes into the background.
    forks: bool,
}

impl Script {
    fn daemon(&self, cx: &Context) -> Daemon<'_> {
        let daemon = Daemon::new(
            cx.command("sh").args(["-c", &self.text]).dir(&self.dir),
            self.dir.join("pid"),
        );
        let daemon = if self.forks { daemon.forking() } else { daemon };
        daemon
            .log(self.dir.join("log"))
            .grace(Duration::from_millis(200))
            .ready_when(|| Ok(fs::metadata(self.dir.join("ready")).map(drop)?))
    }
}

impl Agent for Script {
    fn observe(&self, cx: &Context) -> Result<State> {
        self.daemon(cx).observe()
    }
    fn start(&self, cx: &Context) -> Result {
        self.daemon(cx).start()
    }
    fn stop(&self, cx: &Context) -> Result {
        self.daemon(cx).stop()
    }
}

fn script(text: &str) -> Harness<Script> {
    Harness::new(Definition::new("script"))
        .parameter("dir", "{dir}")
        .parameter("text", text)
}

/// Nothing tells whose an orphan with an empty environment is, so the tests that make one take
/// turns.
static ORPHAN_LOCK: Mutex<()> = Mutex::new(());

/// A long sleep that no other test runs, and that no interrupted run can have left behind.
fn own_sleep(number: u32) -> String {
    format!("sleep {}.{}", 600 + number, std::process::id())
}

fn is_running(command: &str) -> bool {
    std::process::Command::new("pgrep")
        .args(["-xf", command])
        .output()
        .unwrap()
        .status
        .success()
}

#[test]
fn stop_ends_the_whole_tree_by_force() {
    let _guard = ORPHAN_LOCK.lock();
    let sleep = own_sleep(1);
    let script = script(&format!(
        "trap '' TERM; (setsid {sleep} &); (env -i {sleep} &); touch ready; exec {sleep}"
    ));
    script.run("start").unwrap();
    script.run("stop").unwrap();
    assert!(!is_running(&sleep));
}

#[test]
fn a_daemon_without_its_record_and_its_environment_is_found_by_its_pid_file() {
    let sleep = own_sleep(40);
    let script = script(&format!("exec env -i sh -c ': >ready; {sleep}; :'"));
    script.run("start").unwrap();
    fs::remove_file(script.dir().join("pid.id")).unwrap();
    assert_eq!(script.monitor().unwrap(), State::Running);
    script.run("stop").unwrap();
    assert!(!is_running(&sleep));
}

#[test]
fn a_daemon_that_dies_at_once_is_quoted() {
    assert_eq!(
        script("echo bad option >&2; exit 2")
            .run("start")
            .unwrap_err()
            .to_string(),
        "sh ended at once (exit status: 2): bad option"
    );
}

#[test]
fn a_daemon_that_never_serves_fails_to_start_and_can_be_stopped() {
    let sleep = own_sleep(2);
    let script = script(&format!("exec {sleep}")).timeout(Duration::from_secs(1));
    assert!(
        script
            .run("start")
            .unwrap_err()
            .to_string()
            .contains("sh did not serve in time")
    );
    script.run("stop").unwrap();
    assert!(!is_running(&sleep));
}

#[test]
fn a_process_with_the_recorded_pid_but_another_start_time_is_a_stranger() {
    let script = script("true");
    let mut stranger = std::process::Command::new("sleep")
        .arg("100")
        .spawn()
        .unwrap();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let stat = fs::read_to_string(format!("/proc/{}/stat", stranger.id())).unwrap();
    let record = |started: &str| {
        fs::write(
            script.dir().join("pid.id"),
            format!("1 {} {} {started}\n", boot.trim(), stranger.id()),
        )
        .unwrap()
    };
    fs::write(script.dir().join("ready"), "").unwrap();
    record(stat.split(' ').nth(21).unwrap());
    assert_eq!(script.monitor().unwrap(), State::Running);
    record("1");
    assert_eq!(script.monitor().unwrap(), State::Stopped);
    script.run("stop").unwrap();
    assert!(stranger.try_wait().unwrap().is_none());
    stranger.kill().unwrap();
    stranger.wait().unwrap();
}

#[test]
fn a_forking_daemon_that_hides_is_found_in_a_test_as_in_a_cluster() {
    let _guard = ORPHAN_LOCK.lock();
    let neighbours_sleep = own_sleep(3);
    let hidden_sleep = own_sleep(4);
    let neighbour = script(&format!("touch ready; exec {neighbours_sleep}"));
    let hiding = script(&format!("setsid env -i {hidden_sleep} &"))
        .parameter("forks", true)
        .timeout(Duration::from_secs(1));
    std::thread::scope(|scope| {
        scope.spawn(|| neighbour.run("start").unwrap());
        assert!(hiding.run("start").is_err());
    });
    assert!(is_running(&hidden_sleep));
    hiding.run("stop").unwrap();
    assert!(!is_running(&hidden_sleep) && is_running(&neighbours_sleep));
    let vanishing = script("true").parameter("forks", true);
    assert!(
        vanishing
            .run("start")
            .unwrap_err()
            .to_string()
            .contains("ended at once")
    );
}

#[test]
fn commands_are_bounded_and_say_what_went_wrong() {
    let harness = script("");
    let sh = |cx: Context, text: &str| {
        cx.command("sh")
            .args(["-c", text])
            .input("given")
            .run()
            .map_err(|error| error.to_string())
    };
    assert_eq!(sh(harness.context(), "cat; sleep 3 &"), Ok("given".into()));
    assert_eq!(
        sh(harness.context(), "echo first; echo last >&2; exit 1"),
        Err("sh failed: last".into())
    );
    assert_eq!(
        sh(harness.context(), "yes"),
        Err("sh wrote more than 16 MiB".into())
    );
    let sleep = own_sleep(5);
    assert_eq!(
        sh(
            harness.context().within(Duration::from_millis(300)),
            &format!("{sleep}; true")
        ),
        Err("timed out waiting for sh".into())
    );
    harness
        .context()
        .wait_until("its child to die", || Ok(!is_running(&sleep)))
        .unwrap();
}

#[test]
fn a_program_is_checked_where_running_it_would_look() {
    let harness = script("");
    let sh = |program: &str| harness.context().command(program).args(["-c", "true"]);
    for command in [
        sh("./sh").dir("/bin"),
        sh("bin/sh"),
        sh("sh").env("PATH", "/bin"),
    ] {
        command.check().unwrap();
        command.run().unwrap();
    }
    assert!(sh("sh").env("PATH", "/nowhere").check().is_err());
    assert_eq!(
        harness
            .context()
            .command("/no/such/program")
            .run()
            .unwrap_err()
            .reach(),
        Reach::Host
    );
}
