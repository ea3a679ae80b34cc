//! ocfkit's end of the keeper and of each sandbox.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::Signal;
use serde::de::DeserializeOwned;

use super::capacity::{self, Crew};
use super::channel::Channel;
use super::holdings::Holdings;
use super::layers;
use super::protocol::{Booted, Ending, Exec, Facts, Files, KEEPER, Kind, Outcome, Process, Request, SELF, Setup, Spec};

/// The kernel would not give us a sandbox.
#[derive(Debug)]
pub struct Refused(pub String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "this system refuses the namespaces that the sandbox needs ({})", self.0)
    }
}

impl std::error::Error for Refused {}

/// The source of sandboxes. Dropping it ends them all.
pub struct Host {
    keeper: Child,
    socket: UnixStream,
    pub facts: Facts,
    room: usize,
}

impl Host {
    /// Starts the keeper. `needed` are paths that must stay reachable inside a confined sandbox.
    pub fn start(confined: bool, needed: &[PathBuf]) -> Result<Self> {
        let room = capacity::room()?;
        let (socket, theirs) = UnixStream::pair()?;
        let keeper =
            Command::new(SELF).arg0(KEEPER).env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn();
        let keeper = keeper.context("cannot start the sandbox keeper")?;
        let mut channel = Channel::new(socket.try_clone()?);
        let mut host = Self { keeper, socket, facts: Facts::default(), room };
        let setup = Setup { confined, needed: needed.to_vec(), temp_dir: std::env::temp_dir() };
        host.facts = match channel.ask(&setup) {
            Err(error) if confined => return Err(Refused(format!("{error:#}")).into()),
            facts => facts?,
        };
        Ok(host)
    }

    /// Threads for up to so many sandboxes at once.
    pub fn crew(&self, wanted: usize) -> Crew {
        Crew::new(wanted.min(self.room))
    }

    /// The keeper's pid.
    pub fn pid(&self) -> u32 {
        self.keeper.id()
    }

    /// Where ocfkit itself finds the shared directory.
    pub fn shared_dir(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.keeper.id(), layers::stage("shared").display()).into()
    }

    pub fn boot(&self, spec: &Spec) -> Result<Sandbox> {
        let (ours, theirs) = UnixStream::pair()?;
        let descriptors = [theirs.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        rustix::net::sendmsg(&self.socket, &[IoSlice::new(b"+")], &mut control, SendFlags::NOSIGNAL)
            .context("the sandbox keeper is gone")?;
        drop(theirs);
        let mut channel = Channel::new(ours);
        let booted = channel.ask(spec).context("cannot set up a sandbox")?;
        Ok(Sandbox { channel, booted, confined: self.facts.confined })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = self.keeper.wait();
    }
}

/// One disposable machine. Dropping it kills everything inside.
pub struct Sandbox {
    channel: Channel,
    booted: Booted,
    confined: bool,
}

impl Sandbox {
    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        self.channel.ask(&request)
    }

    /// Whether every command line is recorded, not only those of lasting processes.
    pub fn traced(&self) -> bool {
        self.booted.traced
    }

    /// The pid by which a rack names this sandbox's network.
    pub fn anchor(&self) -> u32 {
        self.booted.anchor
    }

    /// Runs a program until it exits or its time is up.
    pub fn exec(&mut self, exec: Exec) -> Result<Outcome> {
        self.ask(Request::Exec(exec))
    }

    /// Starts a program and leaves it running, with its output appended to `log`.
    pub fn spawn(&mut self, exec: Exec, log: &Path) -> Result<i32> {
        self.ask(Request::Spawn(exec, log.into()))
    }

    /// How a program that was left running has ended, if it has.
    pub fn ending(&mut self, pid: i32) -> Result<Option<Ending>> {
        self.ask(Request::Ending(pid))
    }

    /// Live processes, without those that are already exiting.
    pub fn processes(&mut self) -> Result<Vec<Process>> {
        self.ask(Request::Processes)
    }

    /// Waits until no process has work to do, and lists those that are left.
    pub fn settle(&mut self) -> Result<Vec<Process>> {
        self.ask(Request::Settle)
    }

    /// Waits up to `limit` for the processes to end, and returns the survivors.
    pub fn outlive(&mut self, processes: &[Process], limit: Duration) -> Result<Vec<Process>> {
        self.ask(Request::Outlive(processes.to_vec(), limit))
    }

    pub fn signal(&mut self, processes: &[Process], signal: Signal) -> Result<()> {
        self.ask(Request::Signal(processes.to_vec(), signal.as_raw()))
    }

    /// Every path written since the sandbox booted.
    pub fn files(&mut self) -> Result<Files> {
        self.ask(Request::Files)
    }

    /// What the path leads to, if anything.
    pub fn kind(&mut self, path: &Path) -> Result<Option<Kind>> {
        self.ask(Request::Kind(path.into()))
    }

    /// Up to `limit` bytes of a regular file from `offset` on; empty if there is none.
    pub fn read(&mut self, path: &Path, offset: u64, limit: u64) -> Result<String> {
        self.ask(Request::Read { path: path.into(), offset: Some(offset), limit })
    }

    pub fn read_end(&mut self, path: &Path, limit: u64) -> Result<String> {
        self.ask(Request::Read { path: path.into(), offset: None, limit })
    }

    /// The end of a file, which is then emptied.
    pub fn drain(&mut self, path: &Path, limit: u64) -> Result<String> {
        self.ask(Request::Drain(path.into(), limit))
    }

    /// Where a path leads in the end, if it is a symbolic link.
    pub fn link_target(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        self.ask(Request::LinkTarget(path.into()))
    }

    /// Writes a file. `mode` applies if it is new.
    pub fn write(&mut self, path: &Path, bytes: impl AsRef<[u8]>, mode: u32) -> Result<()> {
        self.ask(Request::Write { path: path.into(), bytes: bytes.as_ref().into(), mode })
    }

    pub fn make_dir(&mut self, path: &Path, mode: u32) -> Result<()> {
        self.ask(Request::MakeDir(path.into(), mode))
    }

    /// Makes `link` a symbolic link, replacing a file of that name.
    pub fn symlink(&mut self, target: &Path, link: &Path) -> Result<()> {
        self.ask(Request::Symlink { target: target.into(), link: link.into() })
    }

    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.ask(Request::Remove(path.into()))
    }

    /// Lets every user reach `path` through its parent directories.
    pub fn expose(&mut self, path: &Path) -> Result<()> {
        self.ask(Request::Expose(path.into()))
    }

    /// All but processes. Of files, only those at `paths`; and on a shared host, only files and sockets.
    pub fn holdings(&mut self, paths: Vec<String>) -> Result<Holdings> {
        self.ask(Request::Holdings(paths))
    }

    /// For how long the process has asked to sleep, if that is what it is doing.
    pub fn timer(&mut self, process: &Process) -> Result<Option<Duration>> {
        self.ask(Request::Timer(process.pid))
    }

    /// Shows `stand_in` in the place of a program, which shows at `aside` meanwhile.
    pub fn cover(&mut self, program: &Path, stand_in: &Path, aside: &Path) -> Result<()> {
        self.ask(Request::Cover { program: program.into(), stand_in: stand_in.into(), aside: aside.into() })
    }

    pub fn uncover(&mut self, program: &Path, aside: &Path) -> Result<()> {
        self.ask(Request::Uncover { program: program.into(), aside: aside.into() })
    }

    /// Returns /run to what a freshly booted system has.
    pub fn empty_run(&mut self) -> Result<()> {
        self.ask(Request::EmptyRun)
    }

    /// A digest of what a copy of the files would lose: processes, network, mounts and IPC.
    pub fn live_state(&mut self) -> Result<u64> {
        self.ask(Request::LiveState)
    }

    /// Ends the sandbox and waits until nothing of it is left.
    pub fn close(mut self) {
        self.channel.close();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Unconfined sandboxes share the host, so the next must not overlap with this one.
        if !self.confined {
            self.channel.close();
        }
    }
}
