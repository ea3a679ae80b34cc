//! Supervising a process that outlives the agent.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use nix::sys::signal::Signal;

use crate::process::{self, Process};
use crate::{Choice, Command, Error, Explain, Result, State, sys};

/// Every process of a daemon inherits this variable, by which strays are found.
const MARK: &str = "OCF_SDK_DAEMON";
const VERSION: &str = "1";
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
    pid_file: PathBuf,
    logs: [Option<PathBuf>; 2],
    forks: bool,
    signal: StopSignal,
    grace: Option<Duration>,
    ready: Option<Box<dyn Fn() -> Result + 'a>>,
}

/// The recorded main process. Its pid is 0 while it is being launched.
struct Identity {
    pid: i32,
    started: u64,
}

impl<'a> Daemon<'a> {
    /// A daemon that `command` runs in the foreground. The pid file's directory is made if need be.
    pub fn new(command: Command, pid_file: impl Into<PathBuf>) -> Self {
        Self {
            command,
            pid_file: pid_file.into(),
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
    pub fn forking(self) -> Self {
        Self { forks: true, ..self }
    }

    /// The signal that asks it to end, instead of SIGTERM.
    pub fn stop_signal(self, signal: StopSignal) -> Self {
        Self { signal, ..self }
    }

    /// The longest wait before SIGKILL. It never exceeds three quarters of the time left, which is the default.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: Some(grace), ..self }
    }

    /// A test that passes only while it really serves. Until then it is failed, so start keeps waiting.
    pub fn ready_when(self, test: impl Fn() -> Result + 'a) -> Self {
        Self { ready: Some(Box::new(test)), ..self }
    }

    /// Checks that this host has the program and the user, for [`Agent::check_host`](crate::Agent::check_host).
    pub fn check(&self) -> Result {
        self.command.check()
    }

    /// The pid of the main process, if that is alive.
    pub fn pid(&self) -> Result<Option<u32>> {
        Ok(self.identity()?.and_then(|identity| identity.process()).map(|process| process.pid.unsigned_abs()))
    }

    /// Running if the main process is alive and ready, stopped if nothing of its tree is, and otherwise failed.
    pub fn observe(&self) -> Result<State> {
        let name = self.command.name();
        let Some(identity) = self.identity()? else { return Ok(State::Stopped) };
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
        let (cx, name) = (&self.command.cx, self.command.name());
        self.prepare_directory()?;
        let (stdout, stderr) = (self.open_log(self.logs[0].as_deref())?, self.open_log(self.errors_path())?);
        let logged = stderr.metadata()?.len();
        // Should the agent be killed in the next moment, stop will still know to search.
        self.record(None)?;
        let _ = fs::remove_file(&self.pid_file);
        let mut child = self
            .command
            .clone()
            .env(MARK, &self.pid_file)
            .spawn([Stdio::null(), stdout.into(), stderr.into()], true)?;
        let launched = Process::find(child.id().cast_signed());
        let mut main = launched.filter(|_| !self.forks);
        self.record(main)?;

        let began = std::time::Instant::now();
        let mut lack = String::from("its pid file");
        let waited = cx.wait_until("", || {
            let status = child.try_wait()?;
            if self.forks && main.is_none() {
                let pid =
                    read_small(&self.pid_file).ok().and_then(|(text, _)| text.split_whitespace().next()?.parse().ok());
                main = pid
                    .and_then(Process::find)
                    .filter(|found| launched.is_none_or(|launched| found.started >= launched.started));
                main.map(|found| self.record(Some(found))).transpose()?;
            }
            if status.is_some_and(|status| !status.success() || !self.forks)
                || main.is_some_and(|main| !main.is_alive())
            {
                let how = status
                    .filter(|status| !status.success() || !self.forks)
                    .map(|status| format!(" ({status})"))
                    .unwrap_or_default();
                return Err(Error::attempt(format!("{name} ended at once{how}{}", self.last_words(logged))));
            }
            match (main, &self.ready) {
                (None, _) => Ok(false),
                (_, None) => Ok(began.elapsed() >= SETTLING),
                (_, Some(test)) => Ok(test().inspect_err(|error| lack = format!("it to serve: {error}")).is_ok()),
            }
        });
        // Only a test outlives the daemon, and must not collect zombies.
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
        let Some(identity) = self.identity()? else { return Ok(()) };
        let signal = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGHUP][self.signal as usize];
        let polite = cx.within((cx.remaining() * 3 / 4).min(self.grace.unwrap_or(Duration::MAX)));
        let mut known = self.tree(&identity, &[]);
        // The main process goes first, so that it can wind down its workers in its own order.
        if let Some(main) = identity.process() {
            main.signal(signal);
            known.iter().filter(|process| process.is_suspended).for_each(|process| process.signal(Signal::SIGCONT));
            let _ = polite.wait_until("", || Ok(!main.is_alive()));
        }
        known = self.tree(&identity, &known);
        known.iter().for_each(|process| {
            [Signal::SIGTERM, Signal::SIGCONT].into_iter().for_each(|signal| process.signal(signal))
        });
        if polite.wait_until("", || Ok(!known.iter().any(Process::is_alive))).is_err() {
            cx.warn(format_args!("{} did not end in time, so it is killed", self.command.name()));
        }
        cx.wait_until(&format!("{} to die", self.command.name()), || {
            known = self.tree(&identity, &known);
            known.iter().for_each(|process| process.signal(Signal::SIGKILL));
            Ok(known.is_empty())
        })?;
        let _ = fs::remove_file(&self.pid_file);
        Ok(fs::remove_file(self.identity_path())?)
    }

    fn identity_path(&self) -> PathBuf {
        self.pid_file.with_added_extension("id")
    }

    fn identity(&self) -> Result<Option<Identity>> {
        let path = self.identity_path();
        let (text, owner) = match read_small(&path) {
            Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            other => other.explain(format_args!("cannot read {}", path.display()))?,
        };
        // What the daemon's own user could have forged, or a crash has garbled, names no process.
        let is_trusted = owner == nix::unistd::geteuid().as_raw();
        Ok(match text.split_whitespace().collect::<Vec<_>>()[..] {
            [VERSION, boot, _, _] if is_trusted && boot != boot_id()? => None,
            [VERSION, _, pid, started] if is_trusted => {
                Some(Identity { pid: pid.parse().unwrap_or(0), started: started.parse().unwrap_or(0) })
            }
            _ => Some(Identity { pid: 0, started: 0 }),
        })
    }

    fn record(&self, process: Option<Process>) -> Result {
        let write = |path: &Path, text: String| {
            sys::replace_file(path, &text, 0o644).explain(format_args!("cannot write {}", path.display()))
        };
        let (pid, started) = process.map_or((0, 0), |process| (process.pid, process.started));
        write(&self.identity_path(), format!("{VERSION} {} {pid} {started}\n", boot_id()?))?;
        if process.is_some() && !self.forks { write(&self.pid_file, format!("{pid}\n")) } else { Ok(()) }
    }

    fn tree(&self, identity: &Identity, known: &[Process]) -> Vec<Process> {
        let mark = [MARK.as_bytes(), b"=", self.pid_file.as_os_str().as_bytes()].concat();
        // A session keeps its leader's pid from being reused, so a stranger with that pid means that ours is over.
        let owns_session =
            identity.pid != 0 && Process::find(identity.pid).is_none_or(|found| found.started == identity.started);
        process::family(|process| {
            let is_ours = owns_session
                && (process.pid == identity.pid || process.session == identity.pid)
                && process.started >= identity.started;
            is_ours || known.contains(process) || process.has_variable(&mark)
        })
    }

    fn prepare_directory(&self) -> Result {
        let Some(dir) = self.pid_file.parent().filter(|dir| !dir.exists()) else { return Ok(()) };
        fs::create_dir_all(dir)
            .and_then(|()| fs::set_permissions(dir, fs::Permissions::from_mode(0o755)))
            .explain(format_args!("cannot create {}", dir.display()))?;
        match self.command.user.as_deref().filter(|_| self.forks).map(sys::user).transpose()? {
            Some(user) => Ok(nix::unistd::chown(dir, Some(user.uid), Some(user.gid))?),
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
        let open = || File::options().append(true).create(true).mode(0o640).custom_flags(O_NOFOLLOW).open(path);
        let file = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| open())
            .map_err(|error| Error::host(format!("cannot open {}: {error}", path.display())))?;
        if let Some(user) = self.command.user.as_deref().filter(|_| is_new).map(sys::user).transpose()? {
            fchown(&file, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Ok(file)
    }

    /// The last line that it logged beyond `offset`.
    fn last_words(&self, offset: u64) -> String {
        let read = || {
            let file =
                File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(self.errors_path()?).ok()?;
            let mut tail = [0; 1024];
            let length = file.read_at(&mut tail, offset.max(file.metadata().ok()?.len().saturating_sub(1024))).ok()?;
            String::from_utf8_lossy(&tail[..length])
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .map(|line| format!(": {line}"))
        };
        read().unwrap_or_default()
    }
}

impl Identity {
    fn process(&self) -> Option<Process> {
        Process::find(self.pid).filter(|process| process.started == self.started)
    }
}

fn boot_id() -> Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().into())
}

/// The beginning of a file, and its owner.
fn read_small(path: &Path) -> std::io::Result<(String, u32)> {
    let file = File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)?;
    let mut bytes = Vec::new();
    (&file).take(256).read_to_end(&mut bytes)?;
    Ok((String::from_utf8_lossy(&bytes).into_owned(), file.metadata()?.uid()))
}
