//! A container that podman runs.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::Signal;

use crate::process::{self, Process};
use crate::readiness::Readiness;
use crate::run_files::{self, Leftover};
use crate::{Command, Context, Error, Result, State, start_record};

/// The state comes last, since some versions describe it in several words.
const LISTING_FORMAT: &str = "--format={{.Names}} {{.ID}} {{.Pid}} {{.ExitCode}} {{.State}}";
/// What `podman image exists` gives if it does not.
const EXIT_ABSENT: i32 = 1;

/// A podman container that the cluster controls.
///
/// Each start makes it anew from its image, and stop removes it, so keep data in volumes. The image
/// must be on each node beforehand, since a failover should not depend on a registry.
///
/// ```no_run
/// # use ocf_sdk::*;
/// # fn example(cx: &Context) -> Result<State> {
/// let health = HealthCheck::http("127.0.0.1", 8080, "/");
/// let container = Container::new(cx, "web", "docker.io/library/nginx:1.27")
///     .options(["--publish", "8080:80", "--volume", "/srv/www:/usr/share/nginx/html:ro"])
///     .ready_when(|| health.run(cx));
/// container.observe()
/// # }
/// ```
///
/// For tests, see [`Harness::fake_podman`](crate::testing::Harness::fake_podman).
#[must_use]
pub struct Container<'a> {
    cx: Context,
    name: String,
    image: String,
    options: Vec<OsString>,
    env: Vec<String>,
    args: Vec<OsString>,
    grace: Duration,
    readiness: Readiness<'a>,
}

/// A container as `podman ps` lists it.
struct Listing {
    id: String,
    /// 0 if it does not run.
    pid: i32,
    exit_code: String,
    state: String,
}

impl Listing {
    /// `None` if the line is not in the format that was asked for.
    fn parse(line: &str) -> Option<(&str, Self)> {
        let mut words = line.splitn(5, ' ');
        let name = words.next()?;
        let listing = Self {
            id: words.next()?.into(),
            pid: words.next()?.parse().ok()?,
            exit_code: words.next()?.into(),
            state: words.next()?.to_lowercase(),
        };
        Some((name, listing))
    }

    fn is_alive(&self) -> bool {
        self.pid > 0
    }

    fn is_suspended(&self) -> bool {
        self.state.contains("paused")
            || Process::find(self.pid).is_some_and(|process| process.is_suspended)
    }

    /// podman cannot stop it while its first process or its monitor is suspended.
    fn resume(&self) {
        if let Some(process) = Process::find(self.pid) {
            process.signal(Signal::CONT);
            if let Some(monitor) = Process::find(process.parent) {
                monitor.signal(Signal::CONT);
            }
        }
    }
}

impl<'a> Container<'a> {
    /// The container of this name, to be made from the image.
    pub fn new(cx: &Context, name: &str, image: &str) -> Self {
        Self {
            cx: cx.clone(),
            name: name.into(),
            image: image.into(),
            options: Vec::new(),
            env: Vec::new(),
            args: Vec::new(),
            grace: Duration::MAX,
            readiness: Readiness::default(),
        }
    }

    /// Adds options of `podman run`, such as `--publish` and `--volume`.
    pub fn options(mut self, options: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.options
            .extend(options.into_iter().map(|option| option.as_ref().into()));
        self
    }

    /// Sets a variable in the container. The value is in no command line, so it may be a secret.
    ///
    /// It must be one line. For more, mount a [private file](Context::secret_file).
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push(format!("{name}={value}"));
        self
    }

    /// Adds to the command that it runs, in place of the image's.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// The longest wait before SIGKILL. It never exceeds half of the time left, which is the
    /// default.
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

    /// Checks that this host has podman and the image, for
    /// [`Agent::check_host`](crate::Agent::check_host).
    pub fn check(&self) -> Result {
        let image = &self.image;
        self.ensure_valid_name()?;
        let output = self.podman(&["image", "exists", "--", image]).output()?;
        if output.code() == Some(EXIT_ABSENT) && output.stderr().is_empty() {
            return Err(Error::host(format!(
                "the image {image} is not on this host"
            )));
        }
        output.into_stdout()?;
        Ok(())
    }

    /// Running if it is alive and ready, and stopped if podman says that it is absent or has ended.
    /// Otherwise failed.
    ///
    /// If podman does not answer, that is an error, unless the resource has not been active here
    /// since its last stop and no monitor of such a container runs.
    pub fn observe(&self) -> Result<State> {
        let name = &self.name;
        let listing = match self.find() {
            Ok(listing) => listing,
            Err(error) if self.has_monitor() => {
                return Err(Error::attempt(format!(
                    "{name} may be running, but {error}"
                )));
            }
            Err(error) if start_record::exists(&self.cx) || !error.is_answer() => {
                return Err(error);
            }
            Err(_) => None,
        };
        Ok(match listing {
            Some(listing) if listing.is_suspended() => {
                State::Failed(format!("{name} is suspended"))
            }
            Some(listing) if listing.is_alive() => self.readiness.observe(name),
            _ => State::Stopped,
        })
    }

    /// Runs it, and waits until it is ready. If it ends meanwhile, the error quotes its log.
    pub fn start(&self) -> Result {
        self.ensure_valid_name()?;
        // A power loss leaves the last one behind.
        remove_ended(&self.cx, &self.name)?;
        run_files::note_leftover(&self.cx, &Leftover::Container(self.name.clone()))?;
        let mut run = self.podman(&["run", "--detach", "--pull=never", "--name", &self.name]);
        if !self.env.is_empty() {
            run = run.arg("--env-file").arg(self.write_env_file()?);
        }
        run.args(&self.options)
            .args(["--", &self.image])
            .args(&self.args)
            .run()?;
        self.readiness
            .wait(&self.cx, &self.name, || self.ensure_alive())
    }

    /// Asks it to end, kills it after the grace period, and removes it.
    pub fn stop(&self) -> Result {
        let Some(listing) = self.find()? else {
            return Ok(());
        };
        if listing.is_alive() {
            listing.resume();
            let grace = self.grace.min(self.cx.remaining() / 2);
            let seconds = grace.as_secs().to_string();
            let stop = self.podman(&["stop", "--ignore", "--time", &seconds, &listing.id]);
            self.cx.warn_on_error(stop.run());
        }
        self.remove(&listing)
    }

    fn write_env_file(&self) -> Result<PathBuf> {
        if self.env.iter().any(|entry| entry.contains(['\n', '\r'])) {
            return Err(Error::everywhere(
                "a variable of the container has more than one line",
            ));
        }
        let file_name = format!("{}.env", self.name);
        self.cx.secret_file(&file_name, &self.env.join("\n"), None)
    }

    fn ensure_alive(&self) -> Result {
        let mut message = format!("{} ended at once", self.name);
        if let Some(listing) = self.find()? {
            if listing.is_alive() {
                return Ok(());
            }
            message.push_str(&format!(" (exit code {})", listing.exit_code));
            let log = self.podman(&["logs", "--tail=5", &listing.id]).output()?;
            if let Some(line) = log.last_line() {
                message.push_str(&format!(": {line}"));
            }
        }
        Err(Error::attempt(message))
    }

    /// Other commands get its id, since they would take a name such as `db` for the beginning of
    /// another container's id.
    fn find(&self) -> Result<Option<Listing>> {
        if !self.has_valid_name() {
            return Ok(None);
        }
        let filter = format!("--filter=name=^{}$", self.name);
        // Without --sync, podman answers from its records, which miss a death if conmon died too.
        let list = [
            "ps",
            "--all",
            "--sync",
            "--no-trunc",
            &filter,
            LISTING_FORMAT,
        ];
        for line in self.podman(&list).run()?.lines() {
            match Listing::parse(line) {
                Some((name, listing)) if name == self.name => return Ok(Some(listing)),
                Some(_) => {}
                None => return Err(Error::attempt(format!("podman ps printed {line:?}"))),
            }
        }
        Ok(None)
    }

    /// Each container has a process of conmon, which gets its name after `-n`.
    fn has_monitor(&self) -> bool {
        let names_it = |args: &[OsString]| args[0] == "-n" && args[1] == *self.name;
        process::list_others()
            .iter()
            .any(|process| process.args().windows(2).any(names_it))
    }

    fn remove(&self, listing: &Listing) -> Result {
        self.podman(&["rm", "--force", "--time=0", "--ignore", &listing.id])
            .run()?;
        Ok(())
    }

    fn podman(&self, args: &[&str]) -> Command {
        self.cx.command("podman").args(args)
    }

    fn has_valid_name(&self) -> bool {
        let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        let first = self.name.bytes().next();
        first.is_some_and(|byte| byte.is_ascii_alphanumeric()) && self.name.bytes().all(fits)
    }

    fn ensure_valid_name(&self) -> Result {
        if self.has_valid_name() {
            return Ok(());
        }
        Err(Error::everywhere(format!(
            "{:?} cannot name a container",
            self.name
        )))
    }
}

/// Removes a container that has ended, with its mounts and its rules for ports.
pub fn remove_ended(cx: &Context, name: &str) -> Result {
    let container = Container::new(cx, name, "");
    match container.find()? {
        Some(listing) if !listing.is_alive() => container.remove(&listing),
        _ => Ok(()),
    }
}
