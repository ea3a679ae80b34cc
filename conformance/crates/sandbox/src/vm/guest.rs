//! One running QEMU, and the choice between KVM and emulation.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use ocfkit_findings::UnjudgedCause;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::image::Image;
use crate::channel::Channel;
use crate::protocol::{SandboxFacts, Setup};
use crate::sys;

/// A guest that takes this long to boot, or to answer a simple request, hangs.
pub const SILENCE: Duration = Duration::from_secs(300);
const MACHINE: &str = "-nodefaults -no-user-config -no-reboot -display none -nic none -m 2048 -smp 1 \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -chardev socket,id=keeper,fd=0 -device virtio-serial-pci -device virtserialport,chardev=keeper \
    -chardev file,id=console,path=/proc/self/fd/2,append=on -serial chardev:console -initrd /proc/self/fd/1";
/// With fixed addresses, QEMU translates a program once and not each time that it runs, which is three times as fast.
const KERNEL_OPTIONS: &str = "console=ttyS0 loglevel=1 panic=-1 oops=panic norandmaps nokaslr mitigations=off \
    init_on_alloc=0 cryptomgr.notests audit=0 lsm=capability tsc=reliable no_timer_check";

/// Dropping it cuts its power.
pub struct Guest {
    /// QEMU's.
    pub pid: i32,
    socket: UnixStream,
    /// What the kernel and QEMU have said.
    console: File,
    switch: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Guest {
    pub fn boot(image: &Image, setup: &Setup) -> Result<(Self, SandboxFacts)> {
        static IS_EMULATED: Mutex<Option<bool>> = Mutex::new(None);
        let mut known = IS_EMULATED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(is_emulated) = *known {
            drop(known);
            return Self::launch(image, setup, is_emulated)?.greet();
        }
        // Some hosts offer KVM and then hang a guest on it, so it must beat an emulated one to be used.
        let has_kvm = File::options()
            .read(true)
            .write(true)
            .open("/dev/kvm")
            .is_ok();
        let emulated = Self::launch(image, setup, true)?;
        let native = has_kvm
            .then(|| Self::launch(image, setup, false))
            .transpose()?;
        let native = native
            .filter(|native| native.answers_before(&emulated))
            .and_then(|native| native.greet().ok());
        let (guest, facts) = native.map_or_else(|| emulated.greet(), Ok)?;
        *known = Some(facts.is_emulated);
        Ok((guest, facts))
    }

    fn launch(image: &Image, setup: &Setup, is_emulated: bool) -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let console = File::from(rustix::fs::memfd_create(
            "console",
            rustix::fs::MemfdFlags::CLOEXEC,
        )?);
        let processor = if is_emulated {
            ["tcg", "Nehalem,+rdrand"]
        } else {
            ["kvm", "host"]
        };
        let mut qemu = Command::new(&image.qemu);
        qemu.args(MACHINE.split_whitespace())
            .args(["-accel", processor[0], "-cpu", processor[1]]);
        qemu.args(["-append", KERNEL_OPTIONS, "-kernel"])
            .arg(&image.kernel)
            .process_group(0);
        qemu.stdin(OwnedFd::from(theirs))
            .stdout(image.initramfs.try_clone()?)
            .stderr(console.try_clone()?);
        sys::die_with_this_thread(&mut qemu);
        let (switch, switched_off) = mpsc::channel::<()>();
        let (tell, told) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let started = qemu.spawn();
            drop(qemu);
            let _ = tell.send(started.as_ref().map(Child::id).map_err(ToString::to_string));
            if let Ok(mut qemu) = started {
                let _ = (switched_off.recv(), qemu.kill(), qemu.wait());
            }
        })?;
        let started = told.recv()?.map_err(anyhow::Error::msg);
        let pid = started.with_context(|| format!("cannot run {}", image.qemu.display()))?;
        let guest = Self {
            pid: pid.cast_signed(),
            socket,
            console,
            switch: Some((switch, thread)),
        };
        // One that has ended already says why when it is greeted.
        let _ = guest.channel()?.send(&Setup {
            is_emulated,
            ..setup.clone()
        });
        Ok(guest)
    }

    fn answers_before(&self, other: &Self) -> bool {
        let mut sockets =
            [&self.socket, &other.socket].map(|socket| PollFd::new(socket, PollFlags::IN));
        let _ = rustix::io::retry_on_intr(|| {
            poll(&mut sockets, Timespec::try_from(SILENCE).ok().as_ref())
        });
        !sockets[0].revents().is_empty()
    }

    fn greet(self) -> Result<(Self, SandboxFacts)> {
        self.wait_at_most(SILENCE)?;
        let answer = self.channel()?.receive::<Result<SandboxFacts, String>>();
        let facts = answer
            .map_err(|error| self.explain(error.context("the virtual machine does not boot")))?;
        Ok((self, facts.map_err(anyhow::Error::msg)?))
    }

    pub fn channel(&self) -> Result<Channel> {
        Ok(Channel::new(self.socket.try_clone()?))
    }

    /// For each answer from now on.
    pub fn wait_at_most(&self, limit: Duration) -> Result<()> {
        Ok(self.socket.set_read_timeout(Some(limit))?)
    }

    /// Adds the first lines of the console, where a panic gives its cause.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let mut console = &self.console;
        let mut said = Vec::new();
        let _ = console
            .rewind()
            .and_then(|()| console.take(4096).read_to_end(&mut said));
        let said = String::from_iter(
            String::from_utf8_lossy(&said)
                .lines()
                .take(6)
                .map(|line| format!("\n{line}")),
        );
        UnjudgedCause::Host
            .because(format!("{error:#}{said}"))
            .into()
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if let Some((switch, thread)) = self.switch.take() {
            drop(switch);
            let _ = thread.join();
        }
    }
}
