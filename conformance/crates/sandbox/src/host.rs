//! ocfkit's end of the namespace owner or the virtual machines, from which it gets sandboxes.

use std::fmt;
use std::fs::File;
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::channel::Channel;
use crate::equipment::Equipment;
use crate::protocol::{
    HostSpec, NAMESPACE_OWNER_PROGRAM, OWN_EXECUTABLE, SandboxFacts, SandboxSpec,
};
use crate::sandbox::{Connection, Sandbox};
use crate::sys::block;
use crate::vm::{GuestPool, Image};
use crate::worker_pool::{PoolSize, WorkerPool};
use crate::{capacity, interruption, staging, systemd, users};

/// The kernel would not give us a sandbox, for this reason.
#[derive(Debug)]
pub struct SandboxRefused(pub String);

impl fmt::Display for SandboxRefused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "this system refuses the namespaces that the sandbox needs ({})",
            self.0
        )
    }
}

impl std::error::Error for SandboxRefused {}

/// Whether programs run in namespaces of their own, or on the real host.
#[derive(Clone, Copy, PartialEq)]
pub enum Confinement {
    Confined,
    Unconfined,
}

/// An option that this host cannot grant, with what it needs.
pub struct UnmetRequirement {
    pub option: &'static str,
    pub requirement: String,
}

/// The source of sandboxes. Dropping it ends them all.
pub struct SandboxHost {
    backend: Backend,
    pub facts: SandboxFacts,
    max_sandboxes: usize,
}

enum Backend {
    Namespaces(NamespaceOwner),
    VirtualMachines(Arc<GuestPool>),
}

impl SandboxHost {
    /// Starts the namespace owner. `needed_paths` must stay reachable inside a confined sandbox.
    pub fn start(confinement: Confinement, needed_paths: &[PathBuf]) -> Result<Self> {
        Self::start_with_equipment(confinement, needed_paths, &Equipment::default())
    }

    /// Like [`Self::start`], for sandboxes with disks, systemd or a kernel of their own.
    pub fn start_with_equipment(
        confinement: Confinement,
        needed_paths: &[PathBuf],
        equipment: &Equipment,
    ) -> Result<Self> {
        ensure!(
            equipment.disks.len() <= Equipment::MAX_DISKS,
            "there can be at most {} disks",
            Equipment::MAX_DISKS
        );
        if let Some(UnmetRequirement {
            option,
            requirement,
        }) = Self::unmet_requirement(confinement, equipment)
        {
            bail!("{option} needs {requirement}");
        }
        let max_sandboxes = capacity::max_sandboxes()?;
        let spec = HostSpec {
            confined: confinement == Confinement::Confined || equipment.vm,
            needed_paths: needed_paths.to_vec(),
            temp_dir: std::env::temp_dir(),
            equipment: equipment.clone(),
            is_emulated: false,
        };
        if equipment.vm {
            let (pool, facts) = GuestPool::start(spec)?;
            return Ok(Self {
                backend: Backend::VirtualMachines(pool),
                facts,
                max_sandboxes: max_sandboxes.min(capacity::max_guests()),
            });
        }
        let (owner, facts) = NamespaceOwner::start(&spec)?;
        Ok(Self {
            backend: Backend::Namespaces(owner),
            facts,
            max_sandboxes,
        })
    }

    pub fn unmet_requirement(
        confinement: Confinement,
        equipment: &Equipment,
    ) -> Option<UnmetRequirement> {
        if equipment.systemd && !systemd::is_installed() {
            return Some(UnmetRequirement {
                option: "--systemd",
                requirement: "the package systemd".into(),
            });
        }
        if equipment.vm {
            return Some(UnmetRequirement {
                option: "--vm",
                requirement: Image::unmet_requirement()?,
            });
        }
        if *equipment == Equipment::default() {
            return None;
        }
        let has_disks = !equipment.disks.is_empty();
        let requirement = if confinement == Confinement::Unconfined {
            "the sandbox, or --vm"
        } else if !(rustix::process::geteuid().is_root() && users::are_all_ids_mapped()) {
            "root, or --vm"
        } else if has_disks && !can_add_loop_devices() {
            "loop devices, or --vm"
        } else {
            return None;
        };
        let option = if has_disks { "--disk" } else { "--systemd" };
        Some(UnmetRequirement {
            option,
            requirement: requirement.into(),
        })
    }

    /// Threads for up to `wanted` sandboxes at once.
    pub fn worker_pool(&self, wanted: PoolSize) -> WorkerPool {
        let size = wanted.capped_at(self.max_sandboxes);
        match self.backend {
            Backend::Namespaces(_) => WorkerPool::new(size),
            Backend::VirtualMachines(_) => WorkerPool::for_guests(size),
        }
    }

    /// A note for the report, if virtual machines had to be replaced and so slowed the check.
    pub fn reboot_note(&self) -> Option<String> {
        match &self.backend {
            Backend::Namespaces(_) => None,
            Backend::VirtualMachines(pool) => pool.reboot_note(),
        }
    }

    /// The namespace owner's pid, or 0 if that is in a virtual machine.
    pub fn pid(&self) -> u32 {
        match &self.backend {
            Backend::Namespaces(owner) => owner.process.id(),
            Backend::VirtualMachines(_) => 0,
        }
    }

    /// Where ocfkit itself finds the shared directory.
    pub fn shared_dir(&self) -> PathBuf {
        let in_owner = staging::path(staging::SHARED);
        format!("/proc/{}/root{}", self.pid(), in_owner.display()).into()
    }

    /// Makes a sandbox, and waits until it takes requests.
    pub fn boot(&self, spec: &SandboxSpec) -> Result<Sandbox> {
        interruption::check()?;
        let started_at = Instant::now();
        let (connection, reply) = match &self.backend {
            Backend::Namespaces(owner) => {
                let mut channel = owner.fork_server()?;
                let reply = channel.ask(spec).context("cannot set up a sandbox")?;
                (Connection::Direct(channel), reply)
            }
            Backend::VirtualMachines(pool) => {
                let (lease, reply) = pool.lease(spec)?;
                (Connection::Guest(Box::new(lease)), reply)
            }
        };
        let sandbox = Sandbox::new(connection, reply, self.facts.confined);
        log::debug!(
            "made sandbox {} in {:.1?}",
            sandbox.network_pid(),
            started_at.elapsed()
        );
        Ok(sandbox)
    }
}

fn can_add_loop_devices() -> bool {
    File::options()
        .write(true)
        .open(block::LOOP_CONTROL)
        .is_ok()
}

/// The helper process that holds the outer namespaces. Dropping this ends it.
struct NamespaceOwner {
    process: Child,
    socket: UnixStream,
}

impl NamespaceOwner {
    fn start(spec: &HostSpec) -> Result<(Self, SandboxFacts)> {
        let started_at = Instant::now();
        let (socket, owners_end) = UnixStream::pair()?;
        let process = Command::new(OWN_EXECUTABLE)
            .arg0(NAMESPACE_OWNER_PROGRAM)
            .env_clear()
            .stdin(OwnedFd::from(owners_end))
            .stdout(Stdio::null())
            .spawn()
            .context("cannot start the sandbox keeper")?;
        let owner = Self { process, socket };
        let facts = match Channel::new(owner.socket.try_clone()?).ask(spec) {
            Ok(facts) => facts,
            Err(error) if spec.confined && !interruption::has_happened() => {
                return Err(SandboxRefused(format!("{error:#}")).into());
            }
            Err(error) => return Err(error),
        };
        log::debug!(
            "started the namespace owner in {:.1?}",
            started_at.elapsed()
        );
        Ok((owner, facts))
    }

    /// Sends it one end of a new socket, for which it forks a sandbox's server.
    fn fork_server(&self) -> Result<Channel> {
        let (our_end, servers_end) = UnixStream::pair()?;
        let descriptors = [servers_end.as_fd()];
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
        Ok(Channel::new(our_end))
    }
}

impl Drop for NamespaceOwner {
    fn drop(&mut self) {
        let started_at = Instant::now();
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = self.process.wait();
        log::debug!("ended the namespace owner in {:.1?}", started_at.elapsed());
    }
}
