//! Fakes, pipes, secret files, final errors and the hook after start.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use ocf_sdk::testing::{Answer, Harness};
use ocf_sdk::{Agent, Context, Daemon, Definition, Reach, Result, State};

use crate::support::{Lamp, lamp, set_states};

fn verbs(lamp: &Harness<Lamp>) -> Vec<String> {
    let calls = lamp.commands("switch");
    calls.into_iter().map(|call| call.args[0].clone()).collect()
}

#[test]
fn the_hook_runs_once_the_start_shows_and_only_then() -> Result {
    let lamp = lamp();
    set_states(&lamp, &["off", "warming up", "on"]);
    lamp.run("start")?;
    lamp.run("start")?;
    assert_eq!(
        verbs(&lamp),
        ["state", "on", "state", "state", "announce", "state"]
    );

    set_states(&lamp, &["off", "on"]);
    lamp.fake("switch announce", Answer::failure(1, "nobody listens"));
    let error = lamp.run("start").unwrap_err();
    assert_eq!(error.to_string(), "switch failed: nobody listens");
    set_states(&lamp, &["off"]);
    Ok(())
}

#[test]
fn a_final_error_ends_the_wait_of_a_start_but_not_that_of_a_stop() -> Result {
    let lamp = lamp();
    set_states(&lamp, &["off", "burnt", "on"]);
    let error = lamp.run("start").unwrap_err();
    assert_eq!(
        (error.reach(), error.to_string()),
        (Reach::Host, "the bulb is burnt".into())
    );

    set_states(&lamp, &["on", "burnt", "off"]);
    lamp.run("stop")
}

#[test]
fn a_faked_command_can_time_out_or_be_missing() {
    let lamp = lamp();
    lamp.fake("switch", Answer::Timeout);
    assert_eq!(
        lamp.run("start").unwrap_err().to_string(),
        "timed out waiting for switch"
    );
    assert!(lamp.context().command("/opt/switch").check().is_ok());

    lamp.fake("switch", Answer::NotInstalled);
    assert_eq!(lamp.monitor().unwrap_err().reach(), Reach::Host);
    assert!(lamp.context().command("/opt/switch").check().is_err());
}

#[test]
fn beside_a_fake_no_command_runs_unless_it_is_allowed() -> Result {
    let lamp = lamp();
    let file = lamp.dir().join("made");
    let touch = || lamp.context().command("touch").arg(&file).run();
    assert!(
        touch()
            .unwrap_err()
            .to_string()
            .contains("no fake for: touch /")
    );
    assert!(!file.exists());

    lamp.fake("touch", Answer::Real);
    touch()?;
    assert!(file.exists());
    Ok(())
}

#[test]
fn a_test_sees_how_a_command_was_to_run() -> Result {
    let lamp = lamp();
    let command = lamp
        .context()
        .command("/opt/switch")
        .option("--room", "a b");
    command
        .env("TOKEN", "hunter2")
        .user("lamp")
        .input("now")
        .run()?;
    let call = &lamp.commands("switch")[0];
    assert_eq!(
        (&call.args[..], &call.input[..]),
        (&["--room=a b".to_owned()][..], "now")
    );
    assert_eq!(
        (&call.env["TOKEN"][..], call.user.as_deref()),
        ("hunter2", Some("lamp"))
    );
    Ok(())
}

#[test]
fn a_state_directory_that_cannot_be_made_fails_only_the_start() -> Result {
    /// Runs a daemon.
    #[derive(ocf_sdk::Parameters)]
    struct Sleeper {
        /// For how long.
        #[ocf(default = "60")]
        seconds: String,
    }

    impl Sleeper {
        fn daemon(&self, cx: &Context) -> Result<Daemon<'_>> {
            let command = cx.command("sleep").arg(&self.seconds);
            Ok(Daemon::new(command, cx.state_dir()?.join("pid")))
        }
    }

    impl Agent for Sleeper {
        fn observe(&self, cx: &Context) -> Result<State> {
            self.daemon(cx)?.observe()
        }

        fn start(&self, cx: &Context) -> Result {
            self.daemon(cx)?.start()
        }

        fn stop(&self, cx: &Context) -> Result {
            self.daemon(cx)?.stop()
        }
    }

    let sleeper =
        Harness::new(Definition::<Sleeper>::new("sleeper")).variable("HA_RSCTMP", "/proc/none");
    assert_eq!(sleeper.run("start").unwrap_err().reach(), Reach::Host);
    assert_eq!(sleeper.probe()?, State::Stopped);
    sleeper.run("stop")
}

#[test]
fn a_pipe_carries_more_than_an_output_may_and_fails_at_either_end() -> Result {
    let harness = Harness::new(Definition::<Lamp>::new("lamp"));
    let cx = harness.context();
    let sh = |script| cx.command("sh").args(["-c", script]);
    let count = sh("head -c 20000000 /dev/zero").pipe_to(sh("wc -c"))?;
    assert_eq!(count.trim(), "20000000");

    let error = sh("echo half; echo broken >&2; exit 1").pipe_to(sh("cat"));
    assert_eq!(error.unwrap_err().to_string(), "sh failed: broken");
    let error = sh("exec yes").pipe_to(sh("echo refused >&2; exit 1"));
    assert!(
        error
            .unwrap_err()
            .to_string()
            .ends_with("sh failed: refused")
    );

    let short = cx.within(Duration::from_millis(50));
    let sleep = short.command("sleep").arg("60");
    assert!(sleep.pipe_to(short.command("cat")).is_err());
    Ok(())
}

#[test]
fn a_secret_file_is_private_and_lasts_only_while_the_resource_is_active() -> Result {
    let lamp = lamp().parameter("token", "hunter2");
    set_states(&lamp, &["off"]);
    assert_eq!(lamp.probe()?, State::Stopped);
    let path = lamp.commands("switch state")[0].args[1].clone();
    assert!(!fs::exists(&path)?);

    set_states(&lamp, &["off", "on"]);
    lamp.run("start")?;
    assert_eq!(fs::read_to_string(&path)?, "hunter2");
    assert_eq!(fs::metadata(&path)?.permissions().mode() & 0o777, 0o400);

    set_states(&lamp, &["on", "off"]);
    lamp.run("stop")?;
    assert!(!fs::exists(&path)?);
    assert!(lamp.context().secret_file("../token", "", None).is_err());
    Ok(())
}
