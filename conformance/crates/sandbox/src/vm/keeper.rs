//! The keeper of a guest, which serves one sandbox after another over the one port that it has.

use std::fs::File;
use std::path::Path;
use std::process::exit;
use std::time::Duration;

use anyhow::Result;
use ocfkit_source::files::names_in;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{WaitOptions, wait};

use super::modules;
use super::sweep::Pristine;
use crate::channel::Channel;
use crate::protocol::{Farewell, SandboxSpec, Setup};
use crate::{clock, devices, keeper, sys};

const PAUSE: Duration = Duration::from_millis(10);

/// The host gives up on a guest whose port never comes.
fn port() -> Result<File> {
    let name = loop {
        match names_in("/dev".as_ref())
            .into_iter()
            .find(|name| name.starts_with("vport"))
        {
            Some(name) => break name,
            None => std::thread::sleep(PAUSE),
        }
    };
    let port = File::options()
        .read(true)
        .write(true)
        .open(Path::new("/dev").join(name))?;
    // Until the host is connected, a port reads as ended.
    let mut polled = [PollFd::new(&port, PollFlags::IN)];
    while poll(&mut polled, None).is_err() || !polled[0].revents().contains(PollFlags::IN) {
        std::thread::sleep(PAUSE);
    }
    Ok(port)
}

pub fn main() -> Result<()> {
    sys::reset_inheritance();
    rustix::process::umask(rustix::fs::Mode::empty());
    let mut channel = Channel::new(port()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let setup: Setup = channel.receive()?;
    if setup.is_emulated {
        clock::allow_for_emulation();
    }
    let prepare = || {
        devices::complete_dev("/dev".as_ref()).and_then(|()| modules::make_static_nodes())?;
        sys::loopback_up()?;
        let (facts, layers) = keeper::confine(&setup)?;
        anyhow::Ok((facts, layers, Pristine::survey()?))
    };
    let (facts, layers, pristine) = match prepare() {
        Ok(prepared) => prepared,
        // Ending now would stop the guest before its answer has left it.
        Err(error) => {
            return channel
                .reply::<()>(Err(error))
                .and_then(|()| channel.receive());
        }
    };
    channel.reply(Ok(&facts))?;
    loop {
        let spec: SandboxSpec = channel.receive()?;
        let Some(_) = sys::fork()? else {
            exit(i32::from(
                keeper::supervise(channel, &spec, &facts, Some(&layers), Some(pristine)).is_err(),
            ));
        };
        while wait(WaitOptions::empty()).is_ok() {}
        channel.reply(Ok(Farewell::SandboxEnded(pristine.restore())))?;
    }
}
