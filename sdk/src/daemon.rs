//! Supervising a process that outlives the agent.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use libc::{O_NOFOLLOW, O_NONBLOCK};
use rustix::process::Signal;

use crate::pid_file::{Identity, PidFile};
use crate::process::{self, Orphans, Process};
use crate::{Choice, Command, Error, Explain, Result, State, sys};

/// Every process of a daemon inherits this variable, by which strays are found.
const MARK: &str = "OCF_SDK_DAEMON";
/// A program that cannot run at all usually ends within this time.
const SETTLING: Duration = Duration::from_millis(100);

/// The signal that asks a daemon to end. It can be a parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Choice)]
#[non_exhaustive]
pub enum StopSignal {
    /// SIGTERM.
    Term,
    /// SIGINT.
    Int,
    /// SIGQUIT.
    Quit,
    /// SIGHUP.
    Hup,
}

/// A long-running process with a pid file.
///
/// The process gets a session and output of its own. Beside the pid file, a second with the
/// extension `.id` records the boot and its start time, so a stranger with the same pid is never
/// taken for it. Its tree is its descendants, its session, and whatever inherited its environment.
///
/// ```no_run
/// # use ocf_sdk::*;
/// # fn example(cx: &Context) -> Result<State> {
/// let daemon = Daemon::new(cx.command("/usr/bin/memcached").user("memcache"), "/run/cache.pid");
/// daemon.ready_when(|| Ok(std::net::TcpStream::connect("127.0.0.1:11211").map(drop)?)).observe()
/// # }
/// ```
#[must_use]
pub struct Daemon<'a> {
    command: Command,
    pid_file: PidFile,
    logs: [Option<PathBuf>; 2],
    forks: bool,
    signal: StopSignal,
    grace: Option<Duration>,
    ready: Option<Box<dyn Fn() -> Result + 'a>>,
}

impl<'a> Daemon<'a> {
    /// A daemon that `command` runs in the foreground. The pid file's directory is made if need be.
    pub fn new(command: Command, pid_file: impl Into<PathBuf>) -> Self {
        Self {
            command,
            pid_file: PidFile(pid_file.into()),
            logs: [None, None],
            forks: false,
            signal: StopSignal::Term,
            grace: None,
            ready: None,
        }
    }

    /// Appends its standard output to a file instead of discarding it, and its errors unless they have their own.
    pub fn log(mut self, path: impl Into<PathBuf>) -> Self {
        self.logs[0] = Some(path.into());
        self
    }

    /// Appends its standard error to a file.
    pub fn error_log(mut self, path: impl Into<PathBuf>) -> Self {
        self.logs[1] = Some(path.into());
        self
    }

    /// Says that the program goes into the background by itself, and writes the pid file.
    ///
    /// A process that the file names is then adopted if it is older than the file and runs the same
    /// program. That covers a daemon started by hand, and one that replaces its main process.
    pub fn forking(self) -> Self {
        Self {
            forks: true,
            ..self
        }
    }

    /// The signal that asks it to end, instead of SIGTERM.
    pub fn stop_signal(self, signal: StopSignal) -> Self {
        Self { signal, ..self }
    }

    /// The longest wait before SIGKILL. It never exceeds three quarters of the time left, which is the default.
    pub fn grace(self, grace: Duration) -> Self {
        Self {
            grace: Some(grace),
            ..self
        }
    }

    /// A test that passes only while it really serves. Until then it is failed, so start keeps waiting.
    pub fn ready_when(self, test: impl Fn() -> Result + 'a) -> Self {
        Self {
            ready: Some(Box::new(test)),
            ..self
        }
    }

    /// Checks that this host has the program and the user, for [`Agent::check_host`](crate::Agent::check_host).
    pub fn check(&self) -> Result {
        self.command.check()
    }

    /// The pid of the main process, if that is alive.
    pub fn pid(&self) -> Result<Option<u32>> {
        Ok(self
            .identity()?
            .and_then(|identity| identity.process())
            .map(|process| process.pid.unsigned_abs()))
    }

    /// Running if the main process is alive and ready, stopped if nothing of its tree is, and otherwise failed.
    pub fn observe(&self) -> Result<State> {
        let name = self.command.name();
        let Some(identity) = self.identity()? else {
            return Ok(State::Stopped);
        };
        Ok(match identity.process() {
            Some(process) if process.is_suspended => State::Failed(format!("{name} is suspended")),
            Some(_) => match self.ready.as_ref().map(|test| test()) {
                Some(Err(error)) => State::Failed(format!("{name} does not serve: {error}")),
                _ => State::Running,
            },
            None if self.tree(&identity, &[]).is_empty() => State::Stopped,
            None => State::Failed(format!("{name} has died and left other processes")),
        })
    }

    /// Launches it, and waits until it is ready. If it ends meanwhile, the error quotes its log.
    pub fn start(&self) -> Result {
        let cx = &self.command.cx;
        let name = self.command.name();
        self.prepare_directory()?;
        let stdout = self.open_log(self.logs[0].as_deref())?;
        let stderr = self.open_log(self.errors_path())?;
        let logged = stderr.metadata()?.len();
        // Should the agent be killed in the next moment, stop will still know to search.
        self.pid_file.record(Identity::default())?;
        let _ = fs::remove_file(&self.pid_file.0);
        let orphans = self
            .forks
            .then(|| Orphans::collect(MARK, self.mark()))
            .transpose()?;
        let command = self.command.clone().env(MARK, &self.pid_file.0);
        let mut child = command.spawn([Stdio::null(), stdout.into(), stderr.into()], true)?;
        let launched = Process::find(child.id().cast_signed());
        let since = launched.map_or(0, |launched| launched.started);
        let mut main = launched.filter(|_| !self.forks);
        self.pid_file.record(main.map_or(
            Identity {
                pid: 0,
                started: since,
            },
            Identity::of,
        ))?;
        main.map(|main| self.pid_file.write(main.pid)).transpose()?;

        let began = std::time::Instant::now();
        let mut lack = String::from("its pid file");
        let waited = cx.wait_until("", || {
            // Asked first, so that the exit status of a child that is found dead is there to be had.
            let has_died = main.is_some_and(|main| !main.is_alive());
            let status = child.try_wait()?;
            let has_vanished = status.is_some()
                && main.is_none()
                && orphans
                    .as_ref()
                    .is_some_and(|all| all.oldest(since).is_none());
            if self.forks && main.is_none() {
                main = self.pid_file.named().filter(|found| found.started >= since);
                main.map(|found| self.pid_file.record(Identity::of(found)))
                    .transpose()?;
            }
            let failure = status.filter(|status| !status.success() || !self.forks);
            if failure.is_some() || has_died || (main.is_none() && has_vanished) {
                let how = failure
                    .map(|status| format!(" ({status})"))
                    .unwrap_or_default();
                return Err(Error::attempt(format!(
                    "{name} ended at once{how}{}",
                    self.last_words(logged)
                )));
            }
            match (main, &self.ready) {
                (None, _) => Ok(false),
                (_, None) => Ok(began.elapsed() >= SETTLING),
                (_, Some(test)) => Ok(test()
                    .inspect_err(|error| lack = format!("it to serve: {error}"))
                    .is_ok()),
            }
        });
        // Nothing else may lead the stop that follows to a process that has yet to write its pid.
        if let Some(orphan) = orphans
            .filter(|_| main.is_none())
            .and_then(|all| all.oldest(since))
        {
            self.pid_file.record(Identity::of(orphan))?;
        }
        // A caller that outlives the daemon must not collect zombies.
        std::thread::spawn(move || child.wait());
        waited.map_err(|error| {
            if cx.remaining().is_zero() {
                Error::attempt(format!("{name}: timed out waiting for {lack}"))
            } else {
                error
            }
        })
    }

    /// Asks the main process to end, then the rest of its tree, and kills what is left after the grace period.
    pub fn stop(&self) -> Result {
        let cx = &self.command.cx;
        let Some(identity) = self.identity()? else {
            return Ok(());
        };
        // An adopted process may remove its pid file long before it ends.
        let _ = self.pid_file.record(identity);
        let signal = [Signal::TERM, Signal::INT, Signal::QUIT, Signal::HUP][self.signal as usize];
        let polite = cx.within((cx.remaining() * 3 / 4).min(self.grace.unwrap_or(Duration::MAX)));
        let mut known = self.tree(&identity, &[]);
        // The main process goes first, so that it can wind down its workers in its own order.
        if let Some(main) = identity.process() {
            main.signal(signal);
            known
                .iter()
                .filter(|process| process.is_suspended)
                .for_each(|process| process.signal(Signal::CONT));
            let _ = polite.wait_until("", || Ok(!main.is_alive()));
        }
        known = self.tree(&identity, &known);
        known.iter().for_each(|process| {
            [Signal::TERM, Signal::CONT]
                .into_iter()
                .for_each(|signal| process.signal(signal))
        });
        if polite
            .wait_until("", || Ok(!known.iter().any(Process::is_alive)))
            .is_err()
        {
            cx.warn(format_args!(
                "{} did not end in time, so it is killed",
                self.command.name()
            ));
        }
        cx.wait_until(&format!("{} to die", self.command.name()), || {
            known = self.tree(&identity, &known);
            known
                .iter()
                .for_each(|process| process.signal(Signal::KILL));
            Ok(known.is_empty())
        })?;
        self.pid_file.remove()
    }

    /// The recorded process, or if that is gone, the one in the pid file if it is the daemon.
    fn identity(&self) -> Result<Option<Identity>> {
        let recorded = self.pid_file.recorded()?;
        if recorded.is_some_and(|identity| identity.process().is_some()) {
            return Ok(recorded);
        }
        let is_daemon = |process: &Process| {
            let is_launch = recorded
                .is_some_and(|it| it.pid == 0 && (1..=process.started).contains(&it.started));
            let is_program = || {
                self.command
                    .locate()
                    .is_some_and(|program| process.runs(&program))
            };
            process.has_variable(&self.mark())
                || (self.forks
                    && self.pid_file.may_come_from(process)
                    && (is_launch || is_program()))
        };
        Ok(self
            .pid_file
            .named()
            .filter(is_daemon)
            .map(Identity::of)
            .or(recorded))
    }

    fn mark(&self) -> Vec<u8> {
        [
            MARK.as_bytes(),
            b"=",
            self.pid_file.0.as_os_str().as_bytes(),
        ]
        .concat()
    }

    fn tree(&self, identity: &Identity, known: &[Process]) -> Vec<Process> {
        let mark = self.mark();
        // A session keeps its leader's pid from being reused, so a stranger with that pid means that ours is over.
        let owns_session = identity.pid != 0
            && Process::find(identity.pid).is_none_or(|found| found.started == identity.started);
        process::family(|process| {
            let is_ours = owns_session
                && (process.pid == identity.pid || process.session == identity.pid)
                && process.started >= identity.started;
            is_ours || known.contains(process) || process.has_variable(&mark)
        })
    }

    fn prepare_directory(&self) -> Result {
        let Some(dir) = self.pid_file.0.parent().filter(|dir| !dir.exists()) else {
            return Ok(());
        };
        fs::create_dir_all(dir)
            .and_then(|()| fs::set_permissions(dir, fs::Permissions::from_mode(0o755)))
            .explain(format_args!("cannot create {}", dir.display()))?;
        match self
            .command
            .user
            .as_deref()
            .filter(|_| self.forks)
            .map(sys::user)
            .transpose()?
        {
            Some(user) => Ok(std::os::unix::fs::chown(
                dir,
                Some(user.uid()),
                Some(user.primary_group_id()),
            )?),
            None => Ok(()),
        }
    }

    fn errors_path(&self) -> Option<&Path> {
        self.logs[1].as_deref().or(self.logs[0].as_deref())
    }

    fn open_log(&self, path: Option<&Path>) -> Result<File> {
        let path = path.unwrap_or("/dev/null".as_ref());
        let is_new = !path.exists();
        // Its directory may belong to the daemon's user, who must not lead root to another file.
        let open = || {
            File::options()
                .append(true)
                .create(true)
                .mode(0o640)
                .custom_flags(O_NOFOLLOW)
                .open(path)
        };
        let file = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| open())
            .map_err(|error| Error::host(format!("cannot open {}: {error}", path.display())))?;
        if let Some(user) = self
            .command
            .user
            .as_deref()
            .filter(|_| is_new)
            .map(sys::user)
            .transpose()?
        {
            fchown(&file, Some(user.uid()), Some(user.primary_group_id()))?;
        }
        Ok(file)
    }

    /// The last line that it logged beyond `offset`.
    fn last_words(&self, offset: u64) -> String {
        let read = || {
            let file = File::options()
                .read(true)
                .custom_flags(O_NOFOLLOW | O_NONBLOCK)
                .open(self.errors_path()?)
                .ok()?;
            let mut tail = [0; 1024];
            let length = file
                .read_at(
                    &mut tail,
                    offset.max(file.metadata().ok()?.len().saturating_sub(1024)),
                )
                .ok()?;
            String::from_utf8_lossy(&tail[..length])
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .map(|line| format!(": {line}"))
        };
        read().unwrap_or_default()
    }
}
