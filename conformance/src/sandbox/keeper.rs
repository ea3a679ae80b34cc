//! The keeper: holds the outer namespaces and the disks, and forks one supervisor per sandbox.

use std::fs;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::process::exit;

use anyhow::{Context, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{WaitOptions, getegid, geteuid, getpid, set_child_subreaper, wait};
use rustix::thread::UnshareFlags;

use super::channel::Channel;
use super::layers::Layers;
use super::protocol::{Facts, Setup, Spec, WORK_DIR};
use super::server::Server;
use super::users::mapped_ids;
use super::{files, sys};

const NAMESPACES: UnshareFlags = UnshareFlags::NEWPID.union(UnshareFlags::NEWNS).union(UnshareFlags::NEWNET);

pub fn main() -> Result<()> {
    sys::reset_inheritance();
    // In a session of its own, Ctrl-C reaches only ocfkit, whose exit the keeper then notices.
    rustix::process::setsid()?;
    rustix::process::umask(rustix::fs::Mode::empty());
    let mut channel = Channel::new(UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?));
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    let setup: Setup = channel.receive()?;
    let prepared = if setup.confined { confine(&setup) } else { share_host(&setup) };
    let (facts, layers) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return channel.reply::<()>(Err(error)),
    };
    let _ = channel.reply(Ok(&facts));
    while let Some(socket) = next_socket(channel.socket()) {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        if let Ok(None) = sys::fork() {
            drop(channel);
            exit(i32::from(supervise(socket, &facts, layers.as_ref()).is_err()));
        }
    }
    if !facts.confined {
        while wait(WaitOptions::empty()).is_ok() {}
        files::remove(&facts.work_dir)?;
    }
    Ok(())
}

fn share_host(setup: &Setup) -> Result<(Facts, Option<Layers>)> {
    let work =
        tempfile::TempDir::with_prefix_in("ocfkit-", &setup.temp_dir).context("cannot make a scratch directory")?;
    [work.path(), &work.path().join("bin")].iter().try_for_each(|dir| files::make_dir(dir, 0o755))?;
    symlink(std::env::current_exe()?, work.path().join("bin/ocfkit"))?;
    let many_users = geteuid().is_root() && mapped_ids() > 1;
    Ok((Facts { confined: false, many_users, work_dir: work.keep() }, None))
}

fn confine(setup: &Setup) -> Result<(Facts, Option<Layers>)> {
    if sys::unshare(NAMESPACES).is_err() {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        sys::unshare(NAMESPACES | UnshareFlags::NEWUSER).context("unshare")?;
        fs::write("/proc/self/setgroups", "deny").context("setgroups")?;
        fs::write("/proc/self/uid_map", format!("0 {user} 1")).context("uid_map")?;
        fs::write("/proc/self/gid_map", format!("0 {group} 1")).context("gid_map")?;
    }
    let ids = mapped_ids();
    let layers = Layers::plan(&setup.needed, ids < u64::from(u32::MAX))?;
    become_init()?;
    super::devices::mount_proc("/proc".as_ref())?;
    Ok((Facts { confined: true, many_users: ids > 1, work_dir: WORK_DIR.into() }, Some(layers)))
}

/// Continues as pid 1 of the namespace just unshared. The parent stays until it is empty.
fn become_init() -> Result<()> {
    if sys::fork().context("fork")?.is_some() {
        while wait(WaitOptions::empty()).is_ok() {}
        exit(0);
    }
    Ok(())
}

fn next_socket(from: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(from, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }
}

fn supervise(socket: OwnedFd, facts: &Facts, layers: Option<&Layers>) -> Result<()> {
    let mut channel = Channel::new(socket.into());
    let spec: Spec = channel.receive()?;
    let anchor = std::process::id();
    let entered = || -> Result<Server> {
        let Some(layers) = layers else {
            set_child_subreaper(Some(getpid()))?;
            return Server::new(&spec, files::Watched::plain(&facts.work_dir), false, &channel);
        };
        if spec.is_rack {
            sys::unshare(UnshareFlags::NEWNS | UnshareFlags::NEWUTS).context("unshare")?;
        } else {
            sys::unshare(NAMESPACES | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS).context("unshare")?;
            become_init()?;
        }
        rustix::process::setsid()?;
        rustix::system::sethostname(spec.hostname.as_bytes())?;
        sys::loopback_up().context("loopback")?;
        Server::new(&spec, layers.enter(&spec)?, true, &channel)
    };
    match entered() {
        Ok(server) => server.serve(channel, anchor),
        Err(error) => channel.reply::<()>(Err(error)),
    }
}
