//! Supervising a process that outlives the agent.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt, chown, fchown};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use libc::O_NOFOLLOW;
use rustix::process::Signal;

use crate::command::Streams;
use crate::pid_file::{Identity, PidFile};
use crate::process::{self, Process, Subreaper};
use crate::readiness::Readiness;
use crate::{Choice, Command, Error, Explain, Result, State, files};

/// Every process of a daemon inherits this variable, by which those that leave its tree are found.
const MARKER_VARIABLE: &str = "OCF_SDK_DAEMON";
/// A program that cannot run at all usually ends within this time.
const SETTLING_TIME: Duration = Duration::from_millis(100);
/// How much of the end of its log is searched for a daemon's last line.
const LOG_TAIL_BYTES: usize = 1024;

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

impl StopSignal {
    fn to_signal(self) -> Signal {
        match self {
            Self::Term => Signal::TERM,
            Self::Int => Signal::INT,
            Self::Quit => Signal::QUIT,
            Self::Hup => Signal::HUP,
        }
    }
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
    output_log: Option<PathBuf>,
    error_log: Option<PathBuf>,
    forks: bool,
    signal: StopSignal,
    grace: Option<Duration>,
    readiness: Readiness<'a>,
}

/// A daemon between its launch and the moment when it serves.
struct Launch {
    child: Child,
    /// When the child started, in clock ticks since boot.
    start_ticks: u64,
    /// For a forking daemon, this is unknown until it writes its pid file.
    main_process: Option<Process>,
    /// Only for a forking daemon.
    subreaper: Option<Subreaper>,
    /// The length of its error log before the launch.
    log_offset: u64,
}

impl Launch {
    fn oldest_orphan(&self) -> Option<Process> {
        self.subreaper.as_ref()?.oldest_orphan(self.start_ticks)
    }
}

impl<'a> Daemon<'a> {
    /// A daemon that `command` runs in the foreground. The pid file's directory is made if need be.
    pub fn new(command: Command, pid_file: impl Into<PathBuf>) -> Self {
        Self {
            command,
            pid_file: PidFile::new(pid_file.into()),
            output_log: None,
            error_log: None,
            forks: false,
            signal: StopSignal::Term,
            grace: None,
            readiness: Readiness::default(),
        }
    }

    /// Appends its standard output to a file instead of discarding it, and its errors unless they
    /// have their own.
    pub fn log(mut self, path: impl Into<PathBuf>) -> Self {
        self.output_log = Some(path.into());
        self
    }

    /// Appends its standard error to a file.
    pub fn error_log(mut self, path: impl Into<PathBuf>) -> Self {
        self.error_log = Some(path.into());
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

    /// The longest wait before SIGKILL. It never exceeds three quarters of the time left, which is
    /// the default.
    pub fn grace(self, grace: Duration) -> Self {
        Self {
            grace: Some(grace),
            ..self
        }
    }

    /// A test that passes only while it really serves. Until then it is failed, so start keeps
    /// waiting, unless the error is [final](Error::into_final).
    pub fn ready_when(self, test: impl Fn() -> Result + 'a) -> Self {
        Self {
            readiness: Readiness::new(test),
            ..self
        }
    }

    /// Checks that this host has the program and the user, for
    /// [`Agent::check_host`](crate::Agent::check_host).
    pub fn check(&self) -> Result {
        self.command.check()
    }

    /// The pid of the main process, if that is alive.
    pub fn pid(&self) -> Result<Option<u32>> {
        let main_process = self
            .identify()?
            .and_then(|identity| identity.find_process());
        Ok(main_process.map(|process| process.pid.unsigned_abs()))
    }

    /// Running if the main process is alive and ready, stopped if nothing of its tree is, and
    /// otherwise failed.
    pub fn observe(&self) -> Result<State> {
        let name = self.command.name();
        let Some(identity) = self.identify()? else {
            return Ok(State::Stopped);
        };
        let Some(main_process) = identity.find_process() else {
            if self.find_tree(&identity, &[]).is_empty() {
                return Ok(State::Stopped);
            }
            return Ok(State::Failed(format!(
                "{name} has died and left other processes"
            )));
        };
        if main_process.is_suspended {
            return Ok(State::Failed(format!("{name} is suspended")));
        }
        Ok(self.readiness.observe(&name))
    }

    /// Launches it, and waits until it is ready. If it ends meanwhile, the error quotes its log.
    pub fn start(&self) -> Result {
        let mut launch = self.launch()?;
        let waited = self.wait_until_ready(&mut launch);
        // Nothing else may lead the stop that follows to a process that has yet to write its pid.
        if launch.main_process.is_none()
            && let Some(orphan) = launch.oldest_orphan()
        {
            self.pid_file.record_identity(orphan.into())?;
        }
        // A caller that outlives the daemon must not collect zombies.
        let mut child = launch.child;
        std::thread::spawn(move || child.wait());
        waited
    }

    /// Asks the main process to end, then the rest of its tree, and kills what is left after the
    /// grace period.
    pub fn stop(&self) -> Result {
        let cx = &self.command.cx;
        let name = self.command.name();
        let Some(identity) = self.identify()? else {
            return Ok(());
        };
        // An adopted process may remove its pid file long before it ends.
        let _ = self.pid_file.record_identity(identity);
        let grace = (cx.remaining() * 3 / 4).min(self.grace.unwrap_or(Duration::MAX));
        let grace_cx = cx.within(grace);
        let mut tree = self.find_tree(&identity, &[]);

        // The main process goes first, so that it can wind down its workers in its own order.
        if let Some(main_process) = identity.find_process() {
            main_process.signal(self.signal.to_signal());
            for process in tree.iter().filter(|process| process.is_suspended) {
                process.signal(Signal::CONT);
            }
            let _ = grace_cx.wait_until("", || Ok(!main_process.is_alive()));
        }

        tree = self.find_tree(&identity, &tree);
        for process in &tree {
            process.signal(Signal::TERM);
            process.signal(Signal::CONT);
        }
        let ended = grace_cx.wait_until("", || Ok(!tree.iter().any(Process::is_alive)));
        if ended.is_err() {
            cx.warn(format_args!("{name} did not end in time, so it is killed"));
        }

        process::kill_tree(cx, &format!("{name} to die"), tree, |known| {
            self.find_tree(&identity, known)
        })?;
        self.pid_file.remove()
    }

    fn launch(&self) -> Result<Launch> {
        self.create_pid_directory()?;
        let stdout = self.open_log(self.output_log.as_deref())?;
        let stderr = self.open_log(self.error_log_path())?;
        let log_offset = stderr.metadata()?.len();
        // Should the agent be killed in the next moment, stop will still know to search.
        self.pid_file.record_identity(Identity::default())?;
        let _ = fs::remove_file(self.pid_file.path());
        let subreaper = if self.forks {
            Some(Subreaper::enable(MARKER_VARIABLE, self.marker())?)
        } else {
            None
        };

        let command = self
            .command
            .clone()
            .env(MARKER_VARIABLE, self.pid_file.path());
        let streams = Streams {
            stdin: Stdio::null(),
            stdout: stdout.into(),
            stderr: stderr.into(),
        };
        let child = command.spawn_detached(streams)?;
        let launched = Process::find(child.id().cast_signed());
        let start_ticks = launched.map_or(0, |process| process.start_ticks);
        let main_process = if self.forks { None } else { launched };
        match main_process {
            Some(process) => {
                self.pid_file.record_identity(process.into())?;
                self.pid_file.write(process.pid)?;
            }
            None => self
                .pid_file
                .record_identity(Identity::launching(start_ticks))?,
        }
        Ok(Launch {
            child,
            start_ticks,
            main_process,
            subreaper,
            log_offset,
        })
    }

    fn wait_until_ready(&self, launch: &mut Launch) -> Result {
        let cx = &self.command.cx;
        let name = self.command.name();
        let launched_at = Instant::now();
        cx.wait_until(&format!("the pid file of {name}"), || {
            self.follow_launch(launch)?;
            Ok(launch.main_process.is_some())
        })?;
        if self.readiness.has_test() {
            return self
                .readiness
                .wait(cx, &name, || self.follow_launch(launch));
        }
        cx.wait_until(&format!("{name} to settle"), || {
            self.follow_launch(launch)?;
            Ok(launched_at.elapsed() >= SETTLING_TIME)
        })
    }

    /// Adopts the main process once a forking daemon has one. It is an error if the daemon has ended.
    fn follow_launch(&self, launch: &mut Launch) -> Result {
        // Asked first, so that the exit status of a child that is found dead is there to be had.
        let has_died = launch
            .main_process
            .is_some_and(|process| !process.is_alive());
        let status = launch.child.try_wait()?;
        let mut has_vanished = false;
        if self.forks && launch.main_process.is_none() {
            // Likewise asked first, since a process may write the pid file and end at any moment.
            let has_left_nothing = status.is_some() && launch.oldest_orphan().is_none();
            launch.main_process = self.adopt_forked_process(launch.start_ticks)?;
            has_vanished = has_left_nothing && launch.main_process.is_none();
        }
        let failed_status = status.filter(|status| !status.success() || !self.forks);
        if failed_status.is_some() || has_died || has_vanished {
            return Err(self.early_end_error(failed_status, launch.log_offset));
        }
        Ok(())
    }

    /// Records the process in the pid file, if that has started since the launch.
    fn adopt_forked_process(&self, launch_ticks: u64) -> Result<Option<Process>> {
        match self.pid_file.read_process() {
            Some(process) if process.start_ticks >= launch_ticks => {
                self.pid_file.record_identity(process.into())?;
                Ok(Some(process))
            }
            _ => Ok(None),
        }
    }

    fn early_end_error(&self, status: Option<ExitStatus>, log_offset: u64) -> Error {
        let mut message = format!("{} ended at once", self.command.name());
        if let Some(status) = status {
            message.push_str(&format!(" ({status})"));
        }
        if let Some(line) = self.read_last_log_line(log_offset) {
            message.push_str(&format!(": {line}"));
        }
        Error::attempt(message)
    }

    /// The recorded process, or if that is gone, the one in the pid file if it is the daemon.
    fn identify(&self) -> Result<Option<Identity>> {
        let recorded = self.pid_file.read_identity()?;
        if recorded.is_some_and(|identity| identity.find_process().is_some()) {
            return Ok(recorded);
        }
        match self.pid_file.read_process() {
            Some(process) if self.is_daemon(&process, recorded) => Ok(Some(process.into())),
            _ => Ok(recorded),
        }
    }

    /// Whether the process that the pid file names is this daemon, and no stranger with a recycled
    /// pid.
    fn is_daemon(&self, process: &Process, recorded: Option<Identity>) -> bool {
        if process.has_variable(&self.marker()) {
            return true;
        }
        // One in the foreground is known by its record, unless that has been lost.
        let goes_by_pid_file = self.forks || recorded.is_none();
        if !goes_by_pid_file || !self.pid_file.may_be_written_by(process) {
            return false;
        }
        let is_from_launch = recorded.is_some_and(|identity| identity.is_launch_before(process));
        is_from_launch
            || self
                .command
                .locate()
                .is_some_and(|program| process.runs(&program))
    }

    /// The entry in the environment of each of its processes.
    fn marker(&self) -> Vec<u8> {
        let pid_path = self.pid_file.path().as_os_str().as_bytes();
        [MARKER_VARIABLE.as_bytes(), b"=", pid_path].concat()
    }

    /// All its live processes. Those that are `known` from an earlier search count, wherever they
    /// have moved since.
    fn find_tree(&self, identity: &Identity, known: &[Process]) -> Vec<Process> {
        let marker = self.marker();
        // A session keeps its leader's pid from being reused, so a stranger with that pid means
        // that ours is over.
        let owns_session = identity.pid != 0 && !identity.is_pid_recycled();
        process::find_with_descendants(|process| {
            let is_in_session = process.pid == identity.pid || process.session == identity.pid;
            let is_ours =
                owns_session && is_in_session && process.start_ticks >= identity.start_ticks;
            is_ours || known.contains(process) || process.has_variable(&marker)
        })
    }

    fn create_pid_directory(&self) -> Result {
        let Some(dir) = self.pid_file.path().parent().filter(|dir| !dir.exists()) else {
            return Ok(());
        };
        fs::create_dir_all(dir)
            .and_then(|()| fs::set_permissions(dir, fs::Permissions::from_mode(0o755)))
            .explain(format_args!("cannot create {}", dir.display()))?;
        // A forking daemon writes the pid file itself.
        if self.forks
            && let Some(user) = self.command.find_user()?
        {
            chown(dir, Some(user.uid()), Some(user.primary_group_id()))?;
        }
        Ok(())
    }

    fn error_log_path(&self) -> Option<&Path> {
        self.error_log.as_deref().or(self.output_log.as_deref())
    }

    fn open_log(&self, path: Option<&Path>) -> Result<File> {
        let path = path.unwrap_or("/dev/null".as_ref());
        let is_new = !path.exists();
        let mut options = File::options();
        options.append(true).create(true).mode(0o640);
        // Its directory may belong to the daemon's user, who must not lead root to another file.
        options.custom_flags(O_NOFOLLOW);
        let file = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| options.open(path))
            .map_err(|error| Error::host(format!("cannot open {}: {error}", path.display())))?;
        if is_new && let Some(user) = self.command.find_user()? {
            fchown(&file, Some(user.uid()), Some(user.primary_group_id()))?;
        }
        Ok(file)
    }

    /// The last line that it logged beyond `offset`.
    fn read_last_log_line(&self, offset: u64) -> Option<String> {
        let file = files::open_untrusted(self.error_log_path()?).ok()?;
        let tail_start = file
            .metadata()
            .ok()?
            .len()
            .saturating_sub(LOG_TAIL_BYTES as u64);
        let mut tail = [0; LOG_TAIL_BYTES];
        let length = file.read_at(&mut tail, offset.max(tail_start)).ok()?;
        let text = String::from_utf8_lossy(&tail[..length]);
        text.lines()
            .rfind(|line| !line.trim().is_empty())
            .map(String::from)
    }
}
