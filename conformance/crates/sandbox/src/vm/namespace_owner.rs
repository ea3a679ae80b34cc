//! The namespace owner of a guest, which serves one sandbox after another over the one port that it
//! has.

use std::fs::File;
use std::path::Path;
use std::process::exit;
use std::time::Duration;

use anyhow::Result;
use ocfkit_source::files::list_dir;
use rustix::event::{PollFd, PollFlags, poll};

use super::kernel_snapshot::KernelSnapshot;
use super::modules;
use crate::channel::Channel;
use crate::namespace_owner::SandboxFactory;
use crate::protocol::{GuestNotice, HostSpec, SandboxSpec};
use crate::rootfs::devices;
use crate::{clock, processes, sys};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The `main` of a guest's first process.
pub fn guest_main() -> Result<()> {
    sys::reset_inheritance();
    rustix::process::umask(rustix::fs::Mode::empty());
    let mut channel = Channel::new(open_port()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let spec: HostSpec = channel.receive()?;
    if spec.is_emulated {
        clock::allow_for_emulation();
    }
    let (factory, kernel) = match prepare(&spec) {
        Ok(prepared) => prepared,
        Err(error) => {
            channel.reply::<()>(Err(error))?;
            // Ending here would stop the guest before its answer has left it.
            return channel.receive();
        }
    };
    channel.reply(Ok(&factory.facts))?;
    loop {
        let spec: SandboxSpec = channel.receive()?;
        let is_child = sys::fork()?.is_none();
        if is_child {
            let served = factory.run_sandbox(channel, &spec, Some(kernel));
            exit(i32::from(served.is_err()));
        }
        processes::wait_for_all_children();
        let leftover = kernel.restore();
        channel.reply(Ok(GuestNotice::SandboxEnded { leftover }))?;
    }
}

fn prepare(spec: &HostSpec) -> Result<(SandboxFactory, KernelSnapshot)> {
    devices::add_dirs_and_links("/dev".as_ref())?;
    modules::make_static_nodes()?;
    sys::bring_loopback_up()?;
    let factory = SandboxFactory::prepare_confined(spec)?;
    Ok((factory, KernelSnapshot::take()?))
}

/// Waits without limit: the host gives up on a guest whose port never comes.
fn open_port() -> Result<File> {
    let dev = Path::new("/dev");
    let name = loop {
        match list_dir(dev)
            .into_iter()
            .find(|name| name.starts_with("vport"))
        {
            Some(name) => break name,
            None => std::thread::sleep(POLL_INTERVAL),
        }
    };
    let port = File::options()
        .read(true)
        .write(true)
        .open(dev.join(name))?;
    // Until the host is connected, a port reads as ended.
    let mut polled = [PollFd::new(&port, PollFlags::IN)];
    while poll(&mut polled, None).is_err() || !polled[0].revents().contains(PollFlags::IN) {
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(port)
}
