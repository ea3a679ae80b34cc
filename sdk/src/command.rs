//! Commands that end by the deadline.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::process::Signal;
use uzers::os::unix::UserExt;

use crate::{Context, Error, Result, process, sys};

const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A program with its arguments, from [`Context::command`]. No shell is involved.
///
/// It runs in `/` with `LC_ALL=C`, so that its messages can be read, and does not inherit the
/// resource's parameters. At the deadline, or after 16 MiB of output, it is killed with its children.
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
    pub(crate) user: Option<String>,
    input: Vec<u8>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    name: String,
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

impl Command {
    pub(crate) fn new(cx: Context, program: &OsStr) -> Self {
        Self {
            cx,
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            dir: "/".into(),
            user: None,
            input: Vec::new(),
        }
    }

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

    /// Runs it as this user, by name or number, with their groups and home. `None` leaves it as the agent's user.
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
        if self.locate().is_none() {
            return Err(Error::host(format!(
                "{} is not installed, or not executable",
                self.program.display()
            )));
        } else if !self.dir.is_dir() {
            return Err(Error::host(format!(
                "there is no directory {}",
                self.dir.display()
            )));
        }
        self.user.as_deref().map(sys::user).transpose().map(drop)
    }

    /// Runs it and returns its standard output. Any exit code but 0 is an error, with its last message.
    pub fn run(self) -> Result<String> {
        self.output()?.into_stdout()
    }

    /// Runs it and returns how it ended, whatever the exit code.
    pub fn output(self) -> Result<Output> {
        // Files rather than pipes: a daemon that inherits them can neither hold us up nor die of SIGPIPE.
        let file = || {
            memfd_create(c"ocf-sdk", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)
                .map(File::from)
        };
        let input = file()?;
        let stdout = file()?;
        let stderr = file()?;
        input.write_all_at(&self.input, 0)?;
        let mut child = self.spawn(
            [
                input.into(),
                stdout.try_clone()?.into(),
                stderr.try_clone()?.into(),
            ],
            false,
        )?;
        let mut status = None;
        let waited = self.cx.wait_until(&self.name(), || {
            if stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_OUTPUT_BYTES {
                return Err(Error::attempt(format!(
                    "{} wrote more than {} MiB",
                    self.name(),
                    MAX_OUTPUT_BYTES >> 20
                )));
            }
            status = child.try_wait()?;
            Ok(status.is_some())
        });
        let Some(status) = status else {
            process::family(|process| process.pid.unsigned_abs() == child.id())
                .iter()
                .for_each(|process| process.signal(Signal::KILL));
            // It may be stuck in the kernel, so nothing waits for it here.
            std::thread::spawn(move || child.wait());
            return Err(waited
                .err()
                .unwrap_or_else(|| Error::attempt("the command vanished")));
        };
        let text = |file: File| -> Result<String> {
            fcntl_add_seals(&file, SealFlags::GROW)?;
            let mut bytes = vec![0; file.metadata()?.len().min(MAX_OUTPUT_BYTES) as usize];
            file.read_exact_at(&mut bytes, 0)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        self.cx
            .debug(format_args!("{} ended with {status}", self.name()));
        Ok(Output {
            name: self.name(),
            status,
            stdout: text(stdout)?,
            stderr: text(stderr)?,
        })
    }

    /// The program's file, as running it would find it.
    pub(crate) fn locate(&self) -> Option<PathBuf> {
        let own = self
            .env
            .iter()
            .rfind(|(name, _)| name == "PATH")
            .map(|(_, value)| value.clone());
        let path = match self.program.as_encoded_bytes().contains(&b'/') {
            true => ".".into(),
            false => own
                .or_else(|| std::env::var_os("PATH"))
                .unwrap_or(DEFAULT_PATH.into()),
        };
        let is_program = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
        };
        std::env::split_paths(&path)
            .map(|dir| self.dir.join(dir).join(&self.program))
            .find(is_program)
    }

    pub(crate) fn name(&self) -> String {
        Path::new(&self.program)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub(crate) fn spawn(
        &self,
        [stdin, stdout, stderr]: [Stdio; 3],
        detached: bool,
    ) -> Result<Child> {
        let mut command = std::process::Command::new(&self.program);
        command
            .args(&self.args)
            .current_dir(&self.dir)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr);
        let is_parameter = |name: &[u8]| {
            name.starts_with(b"OCF_RESKEY_")
                && (detached || !name.starts_with(b"OCF_RESKEY_CRM_meta_"))
        };
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| is_parameter(name.as_encoded_bytes()))
        {
            command.env_remove(name);
        }
        // A daemon's locale is its own affair, not Pacemaker's.
        if detached {
            command.env_remove("LC_ALL")
        } else {
            command.env("LC_ALL", "C").env_remove("LANGUAGE")
        };
        let user = self.user.as_deref().map(sys::user).transpose()?;
        if let Some(user) = &user {
            command
                .env("HOME", user.home_dir())
                .env("USER", user.name())
                .env("LOGNAME", user.name());
        }
        command.envs(self.env.iter().cloned());
        sys::prepare(&mut command, user.as_ref(), detached)?;
        command.spawn().map_err(|error| {
            let message = format!("cannot run {}: {error}", self.program.display());
            if error.kind() == ErrorKind::NotFound {
                Error::host(message)
            } else {
                Error::attempt(message)
            }
        })
    }
}

impl Output {
    /// The exit code, or `None` if a signal ended it.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// Whether the exit code was 0.
    pub fn success(&self) -> bool {
        self.status.success()
    }

    /// What it wrote to standard output.
    pub fn stdout(&self) -> &str {
        &self.stdout
    }

    /// What it wrote to standard error.
    pub fn stderr(&self) -> &str {
        &self.stderr
    }

    pub(crate) fn into_stdout(self) -> Result<String> {
        if self.success() {
            return Ok(self.stdout);
        }
        let last = self
            .stdout
            .lines()
            .chain(self.stderr.lines())
            .rfind(|line| !line.trim().is_empty());
        Err(Error::attempt(format!(
            "{} failed: {}",
            self.name,
            last.map_or(self.status.to_string(), String::from)
        )))
    }
}
