//! The keeper: holds the outer namespaces and the disks, and forks one supervisor per sandbox.

use std::fs;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::process::exit;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{
    Signal, WaitOptions, getegid, geteuid, getpid, kill_process, set_child_subreaper, wait,
};
use rustix::thread::UnshareFlags;

use crate::channel::Channel;
use crate::equipment::Equipment;
use crate::layers::Layers;
use crate::protocol::{SandboxFacts, SandboxSpec, Setup, WORK_DIR};
use crate::server::{Grounds, Server};
use crate::supervisor::TICK;
use crate::users::mapped_ids;
use crate::vm::sweep::Pristine;
use crate::{files, loans, processes, sys, systemd};

pub fn main() -> Result<()> {
    sys::reset_inheritance();
    // In a session of its own, Ctrl-C reaches only ocfkit, whose exit the keeper then notices.
    rustix::process::setsid()?;
    rustix::process::umask(rustix::fs::Mode::empty());
    let mut channel = Channel::new(std::io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    let setup: Setup = channel.receive()?;
    let prepared = if setup.confined {
        confine(&setup).map(|(facts, layers)| (facts, Some(layers)))
    } else {
        share_host(&setup)
    };
    let (facts, layers) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return channel.reply::<()>(Err(error)),
    };
    let _ = channel.reply(Ok(&facts));
    while let Some(socket) = next_socket(channel.socket()) {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        if let Ok(None) = sys::fork() {
            drop(channel);
            let mut own = Channel::new(socket);
            let served = own
                .receive()
                .and_then(|spec| supervise(own, &spec, &facts, layers.as_ref(), None));
            exit(i32::from(served.is_err()));
        }
    }
    if facts.confined {
        settle_loans();
    } else {
        while wait(WaitOptions::empty()).is_ok() {}
        files::remove(&facts.work_dir)?;
    }
    Ok(())
}

fn share_host(setup: &Setup) -> Result<(SandboxFacts, Option<Layers>)> {
    let work = tempfile::TempDir::with_prefix_in("ocfkit-", &setup.temp_dir)
        .context("cannot make a scratch directory")?;
    [work.path(), &work.path().join("bin")]
        .iter()
        .try_for_each(|dir| files::make_dir(dir, 0o755))?;
    symlink(std::env::current_exe()?, work.path().join("bin/ocfkit"))?;
    let many_users = geteuid().is_root() && mapped_ids() > 1;
    Ok((
        SandboxFacts {
            confined: false,
            many_users,
            work_dir: work.keep(),
            ..SandboxFacts::default()
        },
        None,
    ))
}

/// For a guest too, which shares its one network with its sandboxes: DRBD and iSCSI work in no other.
pub fn confine(setup: &Setup) -> Result<(SandboxFacts, Layers)> {
    let equipment = setup.equipment.clone();
    let namespaces = namespaces(&equipment);
    if sys::unshare(namespaces).is_err() {
        let user = geteuid().as_raw();
        let group = getegid().as_raw();
        sys::unshare(namespaces | UnshareFlags::NEWUSER).context("unshare")?;
        fs::write("/proc/self/setgroups", "deny").context("setgroups")?;
        fs::write("/proc/self/uid_map", format!("0 {user} 1")).context("uid_map")?;
        fs::write("/proc/self/gid_map", format!("0 {group} 1")).context("gid_map")?;
    }
    let ids = mapped_ids();
    let layers = Layers::plan(&setup.needed, ids < u64::from(u32::MAX))?;
    become_init()?;
    super::devices::mount_proc("/proc".as_ref())?;
    if equipment.systemd {
        systemd::show_cgroups()?;
    }
    let many_users = ids > 1;
    let is_emulated = setup.is_emulated;
    Ok((
        SandboxFacts {
            confined: true,
            many_users,
            work_dir: WORK_DIR.into(),
            equipment,
            is_emulated,
        },
        layers,
    ))
}

fn namespaces(equipment: &Equipment) -> UnshareFlags {
    let network = if equipment.vm {
        UnshareFlags::empty()
    } else {
        UnshareFlags::NEWNET
    };
    UnshareFlags::NEWPID | UnshareFlags::NEWNS | network
}

/// Continues as pid 1 of the namespace just unshared. The parent stays until it is empty.
fn become_init() -> Result<()> {
    let (mut lifeline, held) = std::io::pipe()?;
    if let Some(init) = sys::fork().context("fork")? {
        drop(held);
        // If pid 1 has become systemd, only a process outside can end it, once the supervisor has gone.
        let _ = std::io::copy(&mut lifeline, &mut std::io::sink());
        let _ = kill_process(init, Signal::KILL);
        while wait(WaitOptions::empty()).is_ok() {}
        exit(0);
    }
    std::mem::forget(held);
    Ok(())
}

/// Ends the sandboxes, as only their pid 1 may, so that nothing that they borrowed is in use.
fn settle_loans() {
    let _ledger = loans::Ledger::seize();
    let deadline = Instant::now() + Duration::from_secs(10);
    while !loans::give_back() && Instant::now() < deadline {
        processes::signal(&processes::list(), Signal::KILL);
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        std::thread::sleep(TICK);
    }
}

fn next_socket(from: BorrowedFd) -> Option<OwnedFd> {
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

/// Becomes a sandbox, and serves it to its end. `pristine` is for one in a guest.
pub fn supervise(
    mut channel: Channel,
    spec: &SandboxSpec,
    facts: &SandboxFacts,
    layers: Option<&Layers>,
    pristine: Option<Pristine>,
) -> Result<()> {
    let anchor = std::process::id();
    let entered = || -> Result<Server> {
        let Some(layers) = layers else {
            set_child_subreaper(Some(getpid()))?;
            return Server::new(spec, Grounds::shared(&facts.work_dir), &channel);
        };
        let bare = Equipment {
            vm: facts.equipment.vm,
            ..Equipment::default()
        };
        let equipment = if spec.is_equipped {
            &facts.equipment
        } else {
            &bare
        };
        loans::give_back();
        if spec.is_rack {
            sys::unshare(UnshareFlags::NEWNS | UnshareFlags::NEWUTS).context("unshare")?;
        } else {
            sys::unshare(namespaces(equipment) | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS)
                .context("unshare")?;
            become_init()?;
        }
        rustix::process::setsid()?;
        rustix::system::sethostname(spec.hostname.as_bytes())?;
        sys::loopback_up().context("loopback")?;
        equipment.systemd.then(systemd::enter_cgroup).transpose()?;
        let (watched, disks) = layers.enter(spec, equipment)?;
        equipment.systemd.then(systemd::boot).transpose()?;
        let grounds = Grounds {
            watched,
            confined: true,
            disks,
            has_systemd: equipment.systemd,
            pristine,
        };
        Server::new(spec, grounds, &channel)
    };
    match entered() {
        Ok(server) => server.serve(channel, anchor),
        Err(error) => channel.reply::<()>(Err(error)),
    }
}
