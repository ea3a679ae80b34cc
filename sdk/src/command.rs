//! Commands that end by the deadline.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::{env, panic, thread};

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::process::Signal;
use uzers::User;
use uzers::os::unix::UserExt;

use crate::backend::CommandBackend;
use crate::fakes::{Answer, CommandCall, Responder};
use crate::sys::{self, Attachment};
use crate::{Context, Error, Explain, Output, Result, process};

const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A program with its arguments, from [`Context::command`]. No shell is involved.
///
/// It runs in `/` with `LC_ALL=C`, so that its messages can be read, and does not inherit the
/// resource's parameters. At the deadline, or after 16 MiB of output, it is killed with its
/// children.
///
/// ```no_run
/// # fn example(cx: &ocf_sdk::Context) -> ocf_sdk::Result {
/// let answer = cx.command("redis-cli").arg("ping").user("redis").run()?;
/// # Ok(()) }
/// ```
#[must_use]
#[derive(Clone)]
pub struct Command {
    pub(crate) cx: Context,
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    dir: PathBuf,
    user: Option<String>,
    input: Vec<u8>,
}

/// The standard streams of a child.
pub(crate) struct Streams {
    pub stdin: Stdio,
    pub stdout: Stdio,
    pub stderr: Stdio,
}

/// Where a command's input comes from and its output goes, if that is another command.
#[derive(Default)]
struct Pipes {
    stdin: Option<PipeReader>,
    stdout: Option<PipeWriter>,
}

impl Context {
    /// A command that ends by the deadline.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command {
            cx: self.clone(),
            program: program.as_ref().into(),
            args: Vec::new(),
            env: Vec::new(),
            dir: "/".into(),
            user: None,
            input: Vec::new(),
        }
    }

    /// `None` for the agent's own user. A test without root cannot become another, and stays itself.
    pub(crate) fn find_user(&self, name: Option<&str>) -> Result<Option<User>> {
        if self.is_in_test() && !sys::is_root() {
            return Ok(None);
        }
        name.map(sys::find_user).transpose()
    }
}

impl Command {
    /// Adds an argument. Other users of the host can read it.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Adds the argument `NAME=VALUE`, such as `--config=/etc/web.conf`.
    pub fn option(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut arg = OsString::from(format!("{name}="));
        arg.push(value);
        self.arg(arg)
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Sets the working directory.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            ..self
        }
    }

    /// Runs it as this user, by name or number, with their groups and home. `None` leaves it as the
    /// agent's user.
    pub fn user<'a>(self, name: impl Into<Option<&'a str>>) -> Self {
        Self {
            user: name.into().map(String::from),
            ..self
        }
    }

    /// Gives it this as standard input.
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            input: bytes.into(),
            ..self
        }
    }

    /// Checks, without running it, that this host has the program, the user and the directory.
    pub fn check(&self) -> Result {
        let is_faked_as_installed = match self.cx.command_backend() {
            CommandBackend::Host => None,
            CommandBackend::Test { fakes, .. } => fakes.lock().has_program(&self.name()),
        };
        if !is_faked_as_installed.unwrap_or_else(|| self.locate().is_some()) {
            return Err(Error::host(format!(
                "{} is not installed, or not executable",
                self.program.display()
            )));
        }
        if is_faked_as_installed.is_some() {
            return Ok(());
        }
        if !self.dir.is_dir() {
            return Err(Error::host(format!(
                "there is no directory {}",
                self.dir.display()
            )));
        }
        self.find_user()?;
        Ok(())
    }

    /// Runs it and returns its standard output. Any exit code but 0 is an error, with its last
    /// message.
    pub fn run(self) -> Result<String> {
        self.output()?.into_stdout()
    }

    /// Runs it and returns how it ended, whatever the exit code.
    pub fn output(self) -> Result<Output> {
        self.output_through(Pipes::default())
    }

    /// Runs both, with this one's standard output as the input of the next, as for a dump that is
    /// loaded at once. It returns the output of the next, and is an error if either fails.
    ///
    /// The pipe carries any amount. In a test, a faked command neither reads nor writes it.
    pub fn pipe_to(self, next: Command) -> Result<String> {
        let (reader, writer) = io::pipe()?;
        let writing_end = Pipes {
            stdout: Some(writer),
            ..Pipes::default()
        };
        let reading_end = Pipes {
            stdin: Some(reader),
            ..Pipes::default()
        };
        let writing = thread::spawn(move || self.output_through(writing_end)?.into_stdout());
        let read = next
            .output_through(reading_end)
            .and_then(Output::into_stdout);
        let written = writing
            .join()
            .unwrap_or_else(|payload| panic::resume_unwind(payload));
        match (written, read) {
            // Either failure may be the cause of the other.
            (Err(first), Err(second)) => Err(second).explain(first),
            (written, read) => written.and(read),
        }
    }

    fn output_through(self, pipes: Pipes) -> Result<Output> {
        let name = self.name();
        let output = match self.begin()? {
            Answer::Real => self.run_real_program(pipes)?,
            Answer::Exit {
                code,
                stdout,
                stderr,
            } => Output {
                name: self.name(),
                status: ExitStatus::from_raw(i32::from(code) << 8),
                stdout,
                stderr,
            },
            Answer::Timeout => return Err(Error::timeout(format!("timed out waiting for {name}"))),
            Answer::NotInstalled => return Err(self.spawn_error(ErrorKind::NotFound.into())),
        };
        let ending = format!("{name} ended with {}", output.status);
        match self.cx.open_trace() {
            Some(trace) => trace.write(&ending),
            None => self.cx.debug(ending),
        }
        for (stream, text) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            if !text.is_empty() {
                self.cx.trace(format_args!("{stream}: {text}"));
            }
        }
        Ok(output)
    }

    /// Notes the command in the trace and in a test, and finds out whether that fakes it.
    fn begin(&self) -> Result<Answer> {
        // Nobody reads the description, which copies all of the input.
        let is_on_host = matches!(self.cx.command_backend(), CommandBackend::Host);
        if is_on_host && self.cx.open_trace().is_none() {
            return Ok(Answer::Real);
        }
        let to_text = |text: &OsString| text.to_string_lossy().into_owned();
        let args = self.args.iter().map(to_text);
        let env = self
            .env
            .iter()
            .map(|(name, value)| (to_text(name), to_text(value)));
        let call = CommandCall {
            env: env.collect(),
            user: self.user.clone(),
            program: self.name(),
            args: args.collect(),
            input: String::from_utf8_lossy(&self.input).into(),
        };
        self.cx.trace(format_args!("running {}", call.line()));
        let CommandBackend::Test { fakes, .. } = self.cx.command_backend() else {
            return Ok(Answer::Real);
        };
        fakes.lock().calls.push(call.clone());
        let responder = fakes.lock().find(&call);
        match responder {
            Some(Responder::Fixed(answer)) => Ok(answer),
            Some(Responder::Computed(respond)) => Ok(respond(&call)),
            None => {
                let message = format!("the test has no fake for: {}", call.line());
                Err(Error::attempt(message).into_final())
            }
        }
    }

    fn run_real_program(&self, pipes: Pipes) -> Result<Output> {
        // Files rather than pipes: a daemon that inherits them can neither hold us up nor die of
        // SIGPIPE.
        let stdin = create_memory_file()?;
        let stdout = create_memory_file()?;
        let stderr = create_memory_file()?;
        stdin.write_all_at(&self.input, 0)?;
        let streams = Streams {
            stdin: pipes.stdin.map_or(stdin.into(), Stdio::from),
            stdout: pipes.stdout.map_or(stdout.try_clone()?.into(), Stdio::from),
            stderr: stderr.try_clone()?.into(),
        };
        let mut child = self.spawn(streams, Attachment::Attached)?;
        let status = match self.wait_for_exit(&mut child, &stdout, &stderr) {
            Ok(status) => status,
            Err(error) => {
                kill_with_descendants(child);
                return Err(error);
            }
        };
        Ok(Output {
            name: self.name(),
            status,
            stdout: seal_and_read(&stdout)?,
            stderr: seal_and_read(&stderr)?,
        })
    }

    /// Fails at the deadline, or once the child has written too much.
    fn wait_for_exit(&self, child: &mut Child, stdout: &File, stderr: &File) -> Result<ExitStatus> {
        let name = self.name();
        let mut status = None;
        self.cx.wait_until(&name, || {
            if stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_OUTPUT_BYTES {
                let mebibytes = MAX_OUTPUT_BYTES >> 20;
                return Err(Error::attempt(format!(
                    "{name} wrote more than {mebibytes} MiB"
                )));
            }
            status = child.try_wait()?;
            Ok(status.is_some())
        })?;
        status.ok_or_else(|| Error::attempt("the command vanished"))
    }

    /// The program's file, as running it would find it.
    pub(crate) fn locate(&self) -> Option<PathBuf> {
        env::split_paths(&self.search_path())
            .map(|dir| self.dir.join(dir).join(&self.program))
            .find(|path| is_executable(path))
    }

    fn search_path(&self) -> OsString {
        if self.program.as_encoded_bytes().contains(&b'/') {
            return ".".into();
        }
        match self.env.iter().rfind(|(name, _)| name == "PATH") {
            Some((_, path)) => path.clone(),
            None => env::var_os("PATH").unwrap_or(DEFAULT_PATH.into()),
        }
    }

    /// `None` if it runs as the agent's user.
    pub(crate) fn find_user(&self) -> Result<Option<User>> {
        self.cx.find_user(self.user.as_deref())
    }

    pub(crate) fn name(&self) -> String {
        Path::new(&self.program)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Starts it in a session of its own. No fake can stand in for that.
    pub(crate) fn spawn_detached(&self, streams: Streams) -> Result<Child> {
        match self.begin()? {
            Answer::Real => self.spawn(streams, Attachment::Detached),
            Answer::NotInstalled => Err(self.spawn_error(ErrorKind::NotFound.into())),
            Answer::Exit { .. } | Answer::Timeout => Err(Error::attempt(format!(
                "{} is a daemon, whose fake must be Answer::Real or Answer::NotInstalled",
                self.name()
            ))),
        }
    }

    fn spawn(&self, streams: Streams, attachment: Attachment) -> Result<Child> {
        let mut command = std::process::Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir);
        command
            .stdin(streams.stdin)
            .stdout(streams.stdout)
            .stderr(streams.stderr);
        clean_environment(&mut command, attachment);
        let user = self.find_user()?;
        if let Some(user) = &user {
            command
                .env("HOME", user.home_dir())
                .env("USER", user.name())
                .env("LOGNAME", user.name());
        }
        command.envs(self.env.iter().cloned());
        sys::set_user_and_session(&mut command, user.as_ref(), attachment)?;
        command.spawn().map_err(|error| self.spawn_error(error))
    }

    fn spawn_error(&self, error: io::Error) -> Error {
        let program = self.program.display();
        let message = match &self.user {
            Some(user) => format!("cannot run {program} as {user}: {error}"),
            None => format!("cannot run {program}: {error}"),
        };
        if error.kind() == ErrorKind::NotFound {
            Error::host(message)
        } else {
            Error::attempt(message)
        }
    }
}

/// Keeps the resource's parameters from the child, and sets its locale.
fn clean_environment(command: &mut std::process::Command, attachment: Attachment) {
    for (name, _) in env::vars_os() {
        let bytes = name.as_encoded_bytes();
        let is_kept =
            attachment == Attachment::Attached && bytes.starts_with(b"OCF_RESKEY_CRM_meta_");
        if bytes.starts_with(b"OCF_RESKEY_") && !is_kept {
            command.env_remove(name);
        }
    }
    match attachment {
        Attachment::Attached => command.env("LC_ALL", "C").env_remove("LANGUAGE"),
        // A daemon's locale is its own affair, not Pacemaker's.
        Attachment::Detached => command.env_remove("LC_ALL"),
    };
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

fn create_memory_file() -> io::Result<File> {
    let descriptor = memfd_create(c"ocf-sdk", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    Ok(descriptor.into())
}

/// The seal keeps a daemon that has inherited the file from filling the memory.
fn seal_and_read(file: &File) -> Result<String> {
    fcntl_add_seals(file, SealFlags::GROW)?;
    let length = file.metadata()?.len().min(MAX_OUTPUT_BYTES);
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn kill_with_descendants(mut child: Child) {
    for process in
        process::find_with_descendants(|process| process.pid.unsigned_abs() == child.id())
    {
        process.signal(Signal::KILL);
    }
    // It may be stuck in the kernel, so nothing waits for it here.
    thread::spawn(move || child.wait());
}
