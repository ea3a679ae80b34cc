//! The helper process that holds the outer namespaces and the volumes, and forks a server for each
//! sandbox.

use std::fs;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::process::exit;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Signal, getegid, geteuid, getpid, kill_process, set_child_subreaper};
use rustix::thread::UnshareFlags;
use tempfile::TempDir;

use crate::channel::Channel;
use crate::cleanup::{self, RegistryLock};
use crate::equipment::Equipment;
use crate::protocol::{HostSpec, SandboxFacts, SandboxSpec, WORK_DIR};
use crate::rootfs::RootLayout;
use crate::server::{SandboxParts, Server};
use crate::supervisor::TICK;
use crate::vm::kernel_snapshot::KernelSnapshot;
use crate::{files, mounting, processes, sys, systemd, users};

const CLEANUP_LIMIT: Duration = Duration::from_secs(10);

/// The `main` of the namespace owner, whose standard input is a socket to ocfkit.
pub fn namespace_owner_main() -> Result<()> {
    sys::reset_inheritance();
    // In a session of its own, Ctrl-C reaches only ocfkit, whose exit this process then notices.
    rustix::process::setsid()?;
    rustix::process::umask(rustix::fs::Mode::empty());
    let mut channel = Channel::new(std::io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    let spec: HostSpec = channel.receive()?;
    let prepared = if spec.confined {
        SandboxFactory::prepare_confined(&spec)
    } else {
        SandboxFactory::prepare_unconfined(&spec)
    };
    let factory = match prepared {
        Ok(factory) => factory,
        Err(error) => return channel.reply::<()>(Err(error)),
    };
    let _ = channel.reply(Ok(&factory.facts));
    while let Some(socket) = receive_socket(channel.socket()) {
        processes::reap_ended_children();
        let is_child = matches!(sys::fork(), Ok(None));
        if is_child {
            drop(channel);
            let mut sandbox_channel = Channel::new(socket);
            let served = sandbox_channel
                .receive()
                .and_then(|spec| factory.run_sandbox(sandbox_channel, &spec, None));
            exit(i32::from(served.is_err()));
        }
    }
    if factory.facts.confined {
        release_kernel_resources();
    } else {
        processes::wait_for_all_children();
        files::remove(&factory.facts.work_dir)?;
    }
    Ok(())
}

/// What the namespace owner prepares once, and each of its children makes a sandbox from.
pub struct SandboxFactory {
    pub facts: SandboxFacts,
    /// `None` if sandboxes are not confined.
    layout: Option<RootLayout>,
}

impl SandboxFactory {
    fn prepare_unconfined(spec: &HostSpec) -> Result<Self> {
        let work_dir = TempDir::with_prefix_in("ocfkit-", &spec.temp_dir)
            .context("cannot make a scratch directory")?;
        files::make_dir(work_dir.path(), 0o755)?;
        files::make_dir(&work_dir.path().join("bin"), 0o755)?;
        symlink(std::env::current_exe()?, work_dir.path().join("bin/ocfkit"))?;
        let facts = SandboxFacts {
            confined: false,
            can_switch_users: geteuid().is_root() && users::mapped_id_count() > 1,
            work_dir: work_dir.keep(),
            ..SandboxFacts::default()
        };
        Ok(Self {
            facts,
            layout: None,
        })
    }

    /// Moves into the outer namespaces, and returns in a child that is their pid 1.
    pub fn prepare_confined(spec: &HostSpec) -> Result<Self> {
        let namespaces = common_namespaces(&spec.equipment);
        if sys::unshare(namespaces).is_err() {
            unshare_as_mapped_root(namespaces)?;
        }
        let can_switch_users = users::mapped_id_count() > 1;
        let layout = RootLayout::plan(&spec.needed_paths)?;
        become_init()?;
        mounting::mount_proc("/proc".as_ref())?;
        if spec.equipment.systemd {
            systemd::mount_owners_cgroup()?;
        }
        let facts = SandboxFacts {
            confined: true,
            can_switch_users,
            work_dir: WORK_DIR.into(),
            equipment: spec.equipment.clone(),
            is_emulated: spec.is_emulated,
        };
        Ok(Self {
            facts,
            layout: Some(layout),
        })
    }

    /// Turns this process, which was just forked, into a sandbox, and serves that to its end.
    /// Only a sandbox in a guest has a `guest_kernel`.
    pub fn run_sandbox(
        &self,
        mut channel: Channel,
        spec: &SandboxSpec,
        guest_kernel: Option<KernelSnapshot>,
    ) -> Result<()> {
        let network_pid = std::process::id();
        let parts = self.enter_sandbox(spec, guest_kernel);
        match parts.and_then(|parts| Server::start(spec, parts, &channel)) {
            Ok(server) => server.serve(channel, network_pid),
            Err(error) => channel.reply::<()>(Err(error)),
        }
    }

    fn enter_sandbox(
        &self,
        spec: &SandboxSpec,
        guest_kernel: Option<KernelSnapshot>,
    ) -> Result<SandboxParts> {
        let Some(layout) = &self.layout else {
            set_child_subreaper(Some(getpid()))?;
            return Ok(SandboxParts::unconfined(&self.facts.work_dir));
        };
        let equipment = self.equipment_for(spec);
        cleanup::release_unused();
        if spec.is_network_hub {
            sys::unshare(UnshareFlags::NEWNS | UnshareFlags::NEWUTS).context("unshare")?;
        } else {
            sys::unshare(
                common_namespaces(&equipment) | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS,
            )
            .context("unshare")?;
            become_init()?;
            forget_promotion_of_secondaries();
        }
        rustix::process::setsid()?;
        rustix::system::sethostname(spec.hostname.as_bytes())?;
        sys::bring_loopback_up().context("loopback")?;
        if equipment.systemd {
            systemd::enter_cgroup()?;
        }
        let (write_layers, disks) = layout.enter(spec, &equipment)?;
        if equipment.systemd {
            systemd::boot()?;
        }
        Ok(SandboxParts {
            write_layers,
            confined: true,
            disks,
            has_systemd: equipment.systemd,
            guest_kernel,
        })
    }

    fn equipment_for(&self, spec: &SandboxSpec) -> Equipment {
        if spec.is_equipped {
            self.facts.equipment.clone()
        } else {
            Equipment {
                vm: self.facts.equipment.vm,
                ..Equipment::default()
            }
        }
    }
}

/// The namespaces that the owner takes, and each sandbox takes again.
fn common_namespaces(equipment: &Equipment) -> UnshareFlags {
    let mut namespaces = UnshareFlags::NEWPID | UnshareFlags::NEWNS;
    // A guest shares its one network with its sandboxes: DRBD and iSCSI work in no other.
    if !equipment.vm {
        namespaces |= UnshareFlags::NEWNET;
    }
    namespaces
}

/// A new network inherits this setting from the host. It decides whether an address takes others
/// with it, so the kernel's own default is put back, and a verdict is the same on every host.
fn forget_promotion_of_secondaries() {
    for link in ["all", "default", "lo"] {
        let setting = format!("/proc/sys/net/ipv4/conf/{link}/promote_secondaries");
        // A container may have these settings read-only.
        let _ = std::fs::write(setting, "0");
    }
}

/// Takes the namespaces within a new user namespace, in which this user is root.
fn unshare_as_mapped_root(namespaces: UnshareFlags) -> Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    sys::unshare(namespaces | UnshareFlags::NEWUSER).context("unshare")?;
    fs::write("/proc/self/setgroups", "deny").context("setgroups")?;
    fs::write("/proc/self/uid_map", format!("0 {user} 1")).context("uid_map")?;
    fs::write("/proc/self/gid_map", format!("0 {group} 1")).context("gid_map")
}

/// Continues as pid 1 of the namespace just unshared. The parent stays until that is empty.
fn become_init() -> Result<()> {
    // Nothing is written to this pipe. The parent sees its end when the server has exited.
    let (mut reader, writer) = std::io::pipe()?;
    if let Some(init) = sys::fork().context("fork")? {
        drop(writer);
        let _ = std::io::copy(&mut reader, &mut std::io::sink());
        // If pid 1 has become systemd, only a process outside can end it.
        let _ = kill_process(init, Signal::KILL);
        processes::wait_for_all_children();
        exit(0);
    }
    std::mem::forget(writer);
    Ok(())
}

/// Kills the sandboxes, as only their pid 1 may, until none of their loop devices and control
/// groups is in use.
fn release_kernel_resources() {
    let _lock = RegistryLock::exclusive();
    let deadline = Instant::now() + CLEANUP_LIMIT;
    while !cleanup::release_unused() && Instant::now() < deadline {
        processes::signal(&processes::list(), Signal::KILL);
        processes::reap_ended_children();
        std::thread::sleep(TICK);
    }
}

/// Waits for the socket of the next sandbox. `None` once ocfkit has hung up.
fn receive_socket(from: BorrowedFd) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        from,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )
    .ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }
}
