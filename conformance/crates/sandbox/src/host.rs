//! ocfkit's end of the keeper and of each sandbox.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::Signal;
use serde::de::DeserializeOwned;

use crate::capacity::{self, WorkerPool};
use crate::channel::Channel;
use crate::equipment::{DiskFault, Equipment};
use crate::files::stage;
use crate::host_object::HostObjects;
use crate::protocol::{
    Booted, DamagedFile, Exec, ExecResult, FileKind, Files, ForbiddenCalls, KEEPER, Process,
    Request, SELF, SandboxFacts, SandboxSpec, Setup, Termination,
};
use crate::sys::block;
use crate::vm::{Image, Lease, Pool};
use crate::{systemd, users};

/// The kernel would not give us a sandbox.
#[derive(Debug)]
pub struct SandboxRefused(pub String);

impl std::fmt::Display for SandboxRefused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "this system refuses the namespaces that the sandbox needs ({})",
            self.0
        )
    }
}

impl std::error::Error for SandboxRefused {}

/// The source of sandboxes. Dropping it ends them all.
pub struct SandboxHost {
    source: Source,
    pub facts: SandboxFacts,
    room: usize,
}

enum Source {
    Keeper(Keeper),
    Guests(Arc<Pool>),
}

struct Keeper {
    process: Child,
    socket: UnixStream,
}

impl SandboxHost {
    /// Starts the keeper. `needed` are paths that must stay reachable inside a confined sandbox.
    pub fn start(confined: bool, needed: &[PathBuf]) -> Result<Self> {
        Self::equipped(confined, needed, &Equipment::default())
    }

    pub fn equipped(confined: bool, needed: &[PathBuf], equipment: &Equipment) -> Result<Self> {
        ensure!(
            equipment.disks.len() <= Equipment::MAX_DISKS,
            "there can be at most {} disks",
            Equipment::MAX_DISKS
        );
        if let Some((option, lack)) = Self::lack(confined, equipment) {
            bail!("{option} needs {lack}");
        }
        let room = capacity::room()?;
        let needed = needed.to_vec();
        let equipment = equipment.clone();
        let setup = Setup {
            confined,
            needed,
            temp_dir: std::env::temp_dir(),
            equipment,
            is_emulated: false,
        };
        if setup.equipment.vm {
            let (pool, facts) = Pool::start(Setup {
                confined: true,
                ..setup
            })?;
            return Ok(Self {
                source: Source::Guests(pool),
                facts,
                room: room.min(capacity::guests()),
            });
        }
        let (socket, theirs) = UnixStream::pair()?;
        let process = Command::new(SELF)
            .arg0(KEEPER)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn();
        let keeper = Keeper {
            process: process.context("cannot start the sandbox keeper")?,
            socket,
        };
        let facts = match Channel::new(keeper.socket.try_clone()?).ask(&setup) {
            Err(error) if confined => return Err(SandboxRefused(format!("{error:#}")).into()),
            facts => facts?,
        };
        Ok(Self {
            source: Source::Keeper(keeper),
            facts,
            room,
        })
    }

    /// An option that this host cannot grant, with what it needs.
    pub fn lack(confined: bool, equipment: &Equipment) -> Option<(&'static str, String)> {
        let is_root =
            || rustix::process::geteuid().is_root() && users::mapped_ids() == u64::from(u32::MAX);
        let has_loops = || {
            std::fs::File::options()
                .write(true)
                .open(block::CONTROL)
                .is_ok()
        };
        let option = if equipment.disks.is_empty() {
            "--systemd"
        } else {
            "--disk"
        };
        Some(match equipment {
            Equipment { systemd: true, .. } if !systemd::is_installed() => {
                ("--systemd", "the package systemd".into())
            }
            Equipment { vm: true, .. } => ("--vm", Image::lack()?),
            _ if *equipment == Equipment::default() => return None,
            _ if !confined => (option, "the sandbox, or --vm".into()),
            _ if !is_root() => (option, "root, or --vm".into()),
            Equipment { disks, .. } if !disks.is_empty() && !has_loops() => {
                (option, "loop devices, or --vm".into())
            }
            _ => return None,
        })
    }

    /// Threads for up to so many sandboxes at once.
    pub fn crew(&self, wanted: usize) -> WorkerPool {
        WorkerPool::new(wanted.min(self.room))
    }

    pub fn remark(&self) -> Option<String> {
        if let Source::Guests(pool) = &self.source {
            pool.remark()
        } else {
            None
        }
    }

    /// The keeper's pid, unless it is in a guest.
    pub fn pid(&self) -> u32 {
        match &self.source {
            Source::Keeper(keeper) => keeper.process.id(),
            Source::Guests(_) => 0,
        }
    }

    /// Where ocfkit itself finds the shared directory.
    pub fn shared_dir(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.pid(), stage("shared").display()).into()
    }

    pub fn boot(&self, spec: &SandboxSpec) -> Result<Sandbox> {
        let (link, booted) = match &self.source {
            Source::Keeper(keeper) => {
                let mut channel = keeper.connect()?;
                let booted = channel.ask(spec).context("cannot set up a sandbox")?;
                (Link::Own(channel), booted)
            }
            Source::Guests(pool) => pool
                .lend(spec)
                .map(|(lease, booted)| (Link::Lent(Box::new(lease)), booted))?,
        };
        Ok(Sandbox {
            link,
            booted,
            confined: self.facts.confined,
        })
    }
}

impl Keeper {
    /// Has it fork a supervisor.
    fn connect(&self) -> Result<Channel> {
        let (ours, theirs) = UnixStream::pair()?;
        let descriptors = [theirs.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        rustix::net::sendmsg(
            &self.socket,
            &[IoSlice::new(b"+")],
            &mut control,
            SendFlags::NOSIGNAL,
        )
        .context("the sandbox keeper is gone")?;
        Ok(Channel::new(ours))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = self.process.wait();
    }
}

/// One disposable machine. Dropping it kills everything inside.
pub struct Sandbox {
    link: Link,
    booted: Booted,
    confined: bool,
}

enum Link {
    Own(Channel),
    Lent(Box<Lease>),
}

impl Sandbox {
    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        match &mut self.link {
            Link::Own(channel) => channel.ask(&request),
            Link::Lent(lease) => lease.ask(request),
        }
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
    pub fn exec(&mut self, exec: Exec) -> Result<ExecResult> {
        self.ask(Request::Exec(exec))
    }

    /// Starts a program and leaves it running, with its output appended to `log`.
    pub fn spawn(&mut self, exec: Exec, log: &Path) -> Result<i32> {
        self.ask(Request::Spawn(exec, log.into()))
    }

    /// How a program that was left running has ended, if it has.
    pub fn ending(&mut self, pid: i32) -> Result<Option<Termination>> {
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

    /// Notes how all files are by now.
    pub fn mark_files(&mut self) -> Result<()> {
        self.ask(Request::MarkFiles)
    }

    /// What has become of the files since they were marked. New files are left out.
    pub fn damage(&mut self) -> Result<Vec<DamagedFile>> {
        self.ask(Request::Damage)
    }

    /// Takes the place of the calls that were barred before. It holds only in a sandbox that is traced.
    pub fn bar(&mut self, barred: ForbiddenCalls) -> Result<()> {
        self.ask(Request::Bar(barred))
    }

    /// What the path leads to, if anything.
    pub fn kind(&mut self, path: &Path) -> Result<Option<FileKind>> {
        self.ask(Request::Kind(path.into()))
    }

    /// Up to `limit` bytes of a regular file from `offset` on; empty if there is none.
    pub fn read(&mut self, path: &Path, offset: u64, limit: u64) -> Result<String> {
        self.ask(Request::Read {
            path: path.into(),
            offset: Some(offset),
            limit,
        })
    }

    pub fn read_end(&mut self, path: &Path, limit: u64) -> Result<String> {
        self.ask(Request::Read {
            path: path.into(),
            offset: None,
            limit,
        })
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
        self.ask(Request::Write {
            path: path.into(),
            bytes: bytes.as_ref().into(),
            mode,
        })
    }

    pub fn make_dir(&mut self, path: &Path, mode: u32) -> Result<()> {
        self.ask(Request::MakeDir(path.into(), mode))
    }

    /// Makes `link` a symbolic link, replacing a file of that name.
    pub fn symlink(&mut self, target: &Path, link: &Path) -> Result<()> {
        self.ask(Request::Symlink {
            target: target.into(),
            link: link.into(),
        })
    }

    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.ask(Request::Remove(path.into()))
    }

    /// Lets every user reach `path` through its parent directories.
    pub fn expose(&mut self, path: &Path) -> Result<()> {
        self.ask(Request::Expose(path.into()))
    }

    /// All but processes. Of files, only those at `paths`; and on a shared host, only files and sockets.
    pub fn holdings(&mut self, paths: Vec<String>) -> Result<HostObjects> {
        self.ask(Request::Holdings(paths))
    }

    /// For how long the process has asked to sleep, if that is what it is doing.
    pub fn timer(&mut self, process: &Process) -> Result<Option<Duration>> {
        self.ask(Request::Timer(process.pid))
    }

    /// Returns a path on `shelf` by which the program can be run while it is covered.
    pub fn set_aside(&mut self, program: &Path, shelf: &Path) -> Result<PathBuf> {
        self.ask(Request::SetAside {
            program: program.into(),
            shelf: shelf.into(),
        })
    }

    /// Shows `stand_in` in the place of a program.
    pub fn cover(&mut self, program: &Path, stand_in: &Path) -> Result<()> {
        self.ask(Request::Cover {
            program: program.into(),
            stand_in: stand_in.into(),
        })
    }

    pub fn uncover(&mut self, program: &Path, shelf: &Path) -> Result<()> {
        self.ask(Request::Uncover {
            program: program.into(),
            shelf: shelf.into(),
        })
    }

    /// Returns /run to what a freshly booted system has.
    pub fn empty_run(&mut self) -> Result<()> {
        self.ask(Request::EmptyRun)
    }

    /// A digest of what a copy of the files would lose: processes, network, mounts and IPC.
    pub fn live_state(&mut self) -> Result<u64> {
        self.ask(Request::LiveState)
    }

    /// Brings a fault on a scratch disk, counted from 1.
    pub fn disk_fault(&mut self, number: usize, fault: DiskFault) -> Result<()> {
        self.ask(Request::DiskFault(number, fault))
    }

    /// Ends the sandbox and waits until nothing of it is left.
    pub fn close(mut self) {
        self.hang_up();
    }

    /// A lease waits when it is dropped.
    fn hang_up(&mut self) {
        if let Link::Own(channel) = &mut self.link {
            channel.close();
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Unconfined sandboxes share the host, so the next must not overlap with this one.
        if !self.confined {
            self.hang_up();
        }
    }
}
