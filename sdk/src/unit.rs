//! A service that systemd runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::backend::CommandBackend;
use crate::process::{self, Process};
use crate::readiness::Readiness;
use crate::run_files::{self, Leftover};
use crate::{Command, Context, Error, Explain, Result, State, files};

/// It exists only while systemd is the init system.
const RUNTIME_UNIT_DIR: &str = "/run/systemd/system";
const PROPERTIES: &str =
    "--property=Id,LoadState,UnitFileState,ActiveState,SubState,Result,Job,MainPID,ControlGroup";
const MAX_NAME_BYTES: usize = 255;

const DROP_IN_NAME: &str = "50-ocf-sdk.conf";
/// At a shutdown Pacemaker must be the one that stops it, and after a crash the one that recovers
/// it.
const DROP_IN: &str = "\
# The cluster runs this unit. Its resource agent removes this file when it stops the unit.
[Unit]
Before=pacemaker.service pacemaker_remote.service
";
const DROP_IN_FOR_SERVICES: &str = "[Service]\nRestart=no\n";

/// A systemd unit that the cluster controls.
///
/// While the resource is active, a drop-in below `/run` keeps systemd from restarting the unit, and
/// from stopping it before Pacemaker at a shutdown. Do not enable the unit, nor a socket or a timer
/// that starts it: it would then run on every node.
///
/// ```no_run
/// # use ocf_sdk::*;
/// # fn example(cx: &Context) -> Result<State> {
/// let health = HealthCheck::http("127.0.0.1", 80, "/");
/// Unit::new(cx, "nginx.service").ready_when(|| health.run(cx)).observe()
/// # }
/// ```
///
/// For tests, see [`Harness::fake_systemd`](crate::testing::Harness::fake_systemd).
#[must_use]
pub struct Unit<'a> {
    cx: Context,
    name: String,
    grace: Duration,
    readiness: Readiness<'a>,
}

/// What `systemctl show` has printed.
struct Properties(String);

impl Properties {
    fn get(&self, name: &str) -> &str {
        let mut values = self.0.lines().filter_map(|line| line.split_once('='));
        let found = values.find(|(key, _)| *key == name);
        found.map_or("", |(_, value)| value)
    }

    fn is_active(&self) -> bool {
        matches!(
            self.get("ActiveState"),
            "active" | "reloading" | "refreshing"
        )
    }

    /// Whether systemd neither runs it nor is about to.
    fn is_at_rest(&self) -> bool {
        matches!(self.get("ActiveState"), "inactive" | "failed") && self.get("Job").is_empty()
    }

    /// With `KillMode=process` and the like, they outlive the unit.
    fn has_processes(&self) -> bool {
        let group = Path::new(self.get("ControlGroup"));
        group.is_absolute()
            && process::list_others()
                .iter()
                .any(|process| process.is_in_control_group(group))
    }

    fn is_stopped(&self) -> bool {
        self.is_at_rest() && !self.has_processes()
    }

    fn is_suspended(&self) -> bool {
        let main_process = self.get("MainPID").parse().ok().and_then(Process::find);
        main_process.is_some_and(|process| process.is_suspended)
    }
}

impl<'a> Unit<'a> {
    /// The unit of this name. Without a suffix it is a service, as for `systemctl`.
    pub fn new(cx: &Context, name: &str) -> Self {
        Self {
            cx: cx.clone(),
            name: name.into(),
            grace: Duration::MAX,
            readiness: Readiness::default(),
        }
    }

    /// The longest wait before SIGKILL. It never exceeds three quarters of the time left, which is
    /// the default.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// A test that passes only while it really serves. Until then it is failed, so start keeps
    /// waiting, unless the error is [final](Error::into_final).
    pub fn ready_when(self, test: impl Fn() -> Result + 'a) -> Self {
        Self {
            readiness: Readiness::new(test),
            ..self
        }
    }

    /// Checks that this host has systemd and the unit, for
    /// [`Agent::check_host`](crate::Agent::check_host). It warns if the unit is enabled.
    pub fn check(&self) -> Result {
        let name = &self.name;
        let properties = self.show()?;
        if properties.get("UnitFileState") == "enabled" {
            self.cx.warn(format_args!(
                "{name} is enabled, so it starts at boot whatever the cluster says"
            ));
        }
        match properties.get("LoadState") {
            "loaded" => Ok(()),
            "not-found" => Err(Error::host(format!("there is no unit {name}"))),
            state => Err(Error::host(format!("{name} cannot be loaded: {state}"))),
        }
    }

    /// Running if it is active and ready. Stopped if it is inactive or failed, has no job waiting
    /// and has left no process. Otherwise failed, or an error if systemd does not answer.
    pub fn observe(&self) -> Result<State> {
        let name = &self.name;
        if !self.has_valid_name() {
            return Ok(State::Stopped);
        }
        let properties = self.show()?;
        Ok(if properties.is_stopped() {
            State::Stopped
        } else if properties.is_at_rest() {
            State::Failed(format!("{name} has ended and left processes"))
        } else if !properties.is_active() {
            let state = properties.get("ActiveState");
            let detail = properties.get("SubState");
            State::Failed(format!("{name} is {state} ({detail})"))
        } else if properties.is_suspended() {
            State::Failed(format!("{name} is suspended"))
        } else {
            self.readiness.observe(name)
        })
    }

    /// Starts it, and waits until it is ready. If it ends meanwhile, the error says how.
    pub fn start(&self) -> Result {
        // A drop-in needs the name with its suffix.
        let full_name = self.show()?.get("Id").to_owned();
        write_drop_in(&self.cx, &full_name)?;
        // Earlier failures would count towards the limit of starts.
        self.systemctl(&["reset-failed"]).output()?;
        let started = self.systemctl(&["start"]).output()?;
        if !started.success() {
            self.ensure_alive()?;
            started.into_stdout()?;
        }
        self.readiness
            .wait(&self.cx, &self.name, || self.ensure_alive())
    }

    /// Has it read its configuration again, for [`Definition::reload`](crate::Definition::reload).
    pub fn reload(&self) -> Result {
        self.ensure_valid_name()?;
        self.systemctl(&["reload"]).run()?;
        Ok(())
    }

    /// Has systemd stop it, and kills what is left after the grace period.
    pub fn stop(&self) -> Result {
        let name = &self.name;
        if !self.has_valid_name() {
            return Ok(());
        }
        self.systemctl(&["stop", "--no-block"]).run()?;
        let grace = self.grace.min(self.cx.remaining() * 3 / 4);
        let ended = self
            .cx
            .within(grace)
            .wait_until(name, || Ok(self.show()?.is_at_rest()));
        if ended.is_err() {
            self.cx
                .warn(format_args!("{name} did not end in time, so it is killed"));
        }
        self.cx.wait_until(&format!("{name} to die"), || {
            if self.show()?.is_stopped() {
                return Ok(true);
            }
            self.systemctl(&["kill", "--signal=SIGKILL"]).output()?;
            Ok(false)
        })
    }

    fn ensure_alive(&self) -> Result {
        let properties = self.show()?;
        if !properties.is_at_rest() {
            return Ok(());
        }
        let name = &self.name;
        let result = properties.get("Result");
        Err(Error::attempt(format!(
            "{name} ended at once ({result}); see journalctl -u {name}"
        )))
    }

    fn show(&self) -> Result<Properties> {
        self.ensure_valid_name()?;
        let output = self.systemctl(&["show", PROPERTIES]).output()?;
        let properties = Properties(output.stdout().into());
        if output.success() && !properties.get("ActiveState").is_empty() {
            return Ok(properties);
        }
        if !unit_dir(&self.cx).is_dir() {
            return Err(Error::host("systemd does not run on this host"));
        }
        output.into_stdout()?;
        Err(Error::attempt(format!(
            "systemctl shows no state of {}",
            self.name
        )))
    }

    fn systemctl(&self, args: &[&str]) -> Command {
        let command = self.cx.command("systemctl").args(args);
        command.args(["--", &self.name])
    }

    /// systemctl would take a name with `*` for a pattern, and one with `/` for a path.
    fn has_valid_name(&self) -> bool {
        let fits = |byte: u8| byte.is_ascii_alphanumeric() || b":-_.\\@".contains(&byte);
        (1..=MAX_NAME_BYTES).contains(&self.name.len()) && self.name.bytes().all(fits)
    }

    fn ensure_valid_name(&self) -> Result {
        if self.has_valid_name() {
            return Ok(());
        }
        Err(Error::everywhere(format!(
            "{:?} cannot name a unit",
            self.name
        )))
    }
}

/// A test that fakes commands leaves the host's systemd alone.
fn unit_dir(cx: &Context) -> PathBuf {
    match cx.command_backend() {
        CommandBackend::Test { fakes, .. } if fakes.lock().has_program("systemctl").is_some() => {
            fakes.lock().unit_dir.clone()
        }
        _ => RUNTIME_UNIT_DIR.into(),
    }
}

fn drop_in_dir(cx: &Context, full_name: &str) -> PathBuf {
    unit_dir(cx).join(format!("{full_name}.d"))
}

fn write_drop_in(cx: &Context, full_name: &str) -> Result {
    let mut text = DROP_IN.to_owned();
    if full_name.ends_with(".service") {
        text.push_str(DROP_IN_FOR_SERVICES);
    }
    run_files::note_leftover(cx, &Leftover::Unit(full_name.into()))?;
    let path = drop_in_dir(cx, full_name).join(DROP_IN_NAME);
    files::replace(&path, &text, 0o644).explain(format_args!("cannot write {}", path.display()))?;
    cx.command("systemctl").arg("daemon-reload").run()?;
    Ok(())
}

/// Gives a stopped unit back to systemd as it was.
pub fn release(cx: &Context, full_name: &str) -> Result {
    let dir = drop_in_dir(cx, full_name);
    let _ = fs::remove_file(dir.join(DROP_IN_NAME));
    let _ = fs::remove_dir(dir);
    let unit = Unit::new(cx, full_name);
    unit.systemctl(&["reset-failed"]).output()?;
    cx.command("systemctl").arg("daemon-reload").run()?;
    Ok(())
}
