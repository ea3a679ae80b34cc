//! One running QEMU, and the choice between KVM and emulation.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ocfkit_findings::UnjudgedCause;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};

use super::image::Image;
use crate::channel::Channel;
use crate::protocol::{HostSpec, SandboxFacts};
use crate::{interruption, sys};

/// A guest that takes this long to boot, or to answer a simple request, hangs.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
/// QEMU's standard input is the socket to ocfkit, its standard output the initramfs, and its
/// standard error the console.
const QEMU_OPTIONS: &str = "-nodefaults -no-user-config -no-reboot -display none -nic none -m 2048 -smp 1 \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -chardev socket,id=control,fd=0 -device virtio-serial-pci -device virtserialport,chardev=control \
    -chardev file,id=console,path=/proc/self/fd/2,append=on -serial chardev:console -initrd /proc/self/fd/1";
/// With fixed addresses, QEMU translates a program once and not each time that it runs, which is
/// three times as fast.
const KERNEL_OPTIONS: &str = "console=ttyS0 loglevel=1 panic=-1 oops=panic norandmaps nokaslr mitigations=off \
    init_on_alloc=0 cryptomgr.notests audit=0 lsm=capability tsc=reliable no_timer_check";

/// How QEMU runs the guest's code.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Accelerator {
    Kvm,
    Emulation,
}

impl Accelerator {
    fn qemu_options(self) -> [&'static str; 4] {
        match self {
            Self::Kvm => ["-accel", "kvm", "-cpu", "host"],
            Self::Emulation => ["-accel", "tcg", "-cpu", "Nehalem,+rdrand"],
        }
    }
}

/// A virtual machine. Dropping it kills QEMU.
pub struct Guest {
    pub qemu_pid: i32,
    accelerator: Accelerator,
    started_at: Instant,
    socket: UnixStream,
    /// What the kernel and QEMU have printed.
    console: File,
    /// `None` only while the guest is dropped.
    parent_thread: Option<ParentThread>,
}

/// The thread that started QEMU. It must live as long as that, since its end makes the kernel kill
/// QEMU.
struct ParentThread {
    /// Dropping it tells the thread to kill QEMU and to wait for it.
    stop: mpsc::Sender<()>,
    handle: JoinHandle<()>,
}

impl Guest {
    /// The first call finds out whether KVM works, while others wait.
    pub fn boot(image: &Image, spec: &HostSpec) -> Result<(Self, SandboxFacts)> {
        static ACCELERATOR: Mutex<Option<Accelerator>> = Mutex::new(None);
        let mut known = ACCELERATOR.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(accelerator) = *known {
            drop(known);
            return Self::start(image, spec, accelerator)?.wait_until_ready();
        }
        let (guest, facts) = Self::boot_with_faster_accelerator(image, spec)?;
        *known = Some(guest.accelerator);
        Ok((guest, facts))
    }

    /// Some hosts offer KVM and then hang a guest on it, so it must beat an emulated one to be
    /// used.
    fn boot_with_faster_accelerator(
        image: &Image,
        spec: &HostSpec,
    ) -> Result<(Self, SandboxFacts)> {
        let has_kvm = File::options()
            .read(true)
            .write(true)
            .open("/dev/kvm")
            .is_ok();
        let emulated = Self::start(image, spec, Accelerator::Emulation)?;
        if has_kvm {
            let native = Self::start(image, spec, Accelerator::Kvm)?;
            if native.answers_before(&emulated)
                && let Ok(ready) = native.wait_until_ready()
            {
                return Ok(ready);
            }
        }
        emulated.wait_until_ready()
    }

    fn start(image: &Image, spec: &HostSpec, accelerator: Accelerator) -> Result<Self> {
        let started_at = Instant::now();
        let (socket, qemus_end) = UnixStream::pair()?;
        let console = File::from(memfd_create("console", MemfdFlags::CLOEXEC)?);
        let mut qemu = Command::new(&image.qemu);
        qemu.args(QEMU_OPTIONS.split_whitespace())
            .args(accelerator.qemu_options())
            .args(["-append", KERNEL_OPTIONS, "-kernel"])
            .arg(&image.kernel)
            .process_group(0)
            .stdin(OwnedFd::from(qemus_end))
            .stdout(image.initramfs.try_clone()?)
            .stderr(console.try_clone()?);
        let (parent_thread, pid) = ParentThread::spawn(qemu)?;
        let guest = Self {
            qemu_pid: pid.cast_signed(),
            accelerator,
            started_at,
            socket,
            console,
            parent_thread: Some(parent_thread),
        };
        let spec = HostSpec {
            is_emulated: accelerator == Accelerator::Emulation,
            ..spec.clone()
        };
        // If it has ended already, `wait_until_ready` says why.
        let _ = guest.channel()?.send(&spec);
        Ok(guest)
    }

    fn answers_before(&self, other: &Self) -> bool {
        let mut sockets =
            [&self.socket, &other.socket].map(|socket| PollFd::new(socket, PollFlags::IN));
        let timeout = Timespec::try_from(ANSWER_TIMEOUT).ok();
        let _ = rustix::io::retry_on_intr(|| poll(&mut sockets, timeout.as_ref()));
        !sockets[0].revents().is_empty()
    }

    fn wait_until_ready(self) -> Result<(Self, SandboxFacts)> {
        self.set_answer_timeout(ANSWER_TIMEOUT)?;
        interruption::wait_for_answer(self.socket.as_fd())
            .map_err(|error| self.with_console_output(error))?;
        let answer: Result<SandboxFacts, String> = self.channel()?.receive().map_err(|error| {
            self.with_console_output(error.context("the virtual machine does not boot"))
        })?;
        let facts = answer.map_err(anyhow::Error::msg)?;
        log::debug!(
            "booted virtual machine {} ({:?}) in {:.1?}",
            self.qemu_pid,
            self.accelerator,
            self.started_at.elapsed()
        );
        Ok((self, facts))
    }

    pub fn channel(&self) -> Result<Channel> {
        Ok(Channel::new(self.socket.try_clone()?))
    }

    pub fn set_answer_timeout(&self, limit: Duration) -> Result<()> {
        Ok(self.socket.set_read_timeout(Some(limit))?)
    }

    /// Adds the first lines of the console, where a panic gives its cause.
    pub fn with_console_output(&self, error: anyhow::Error) -> anyhow::Error {
        if interruption::has_happened() {
            return error;
        }
        let mut console = &self.console;
        let mut output = Vec::new();
        if console.rewind().is_ok() {
            let _ = console.take(4096).read_to_end(&mut output);
        }
        let mut message = format!("{error:#}");
        for line in String::from_utf8_lossy(&output).lines().take(6) {
            message.push('\n');
            message.push_str(line);
        }
        UnjudgedCause::Host.because(message).into()
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if let Some(ParentThread { stop, handle }) = self.parent_thread.take() {
            drop(stop);
            let _ = handle.join();
        }
        log::debug!(
            "ended virtual machine {} after {:.1?}",
            self.qemu_pid,
            self.started_at.elapsed()
        );
    }
}

impl ParentThread {
    /// Also returns the program's pid.
    fn spawn(mut command: Command) -> Result<(Self, u32)> {
        let failure = format!("cannot run {}", command.get_program().display());
        sys::die_with_this_thread(&mut command);
        let (stop, stop_receiver) = mpsc::channel::<()>();
        let (pid_sender, pid_receiver) = mpsc::channel();
        let handle = std::thread::Builder::new().spawn(move || {
            let spawned = command.spawn();
            // This closes our copy of the program's end of the socket.
            drop(command);
            let _ = pid_sender.send(spawned.as_ref().map(Child::id).map_err(ToString::to_string));
            if let Ok(mut child) = spawned {
                let _ = stop_receiver.recv();
                let _ = child.kill();
                let _ = child.wait();
            }
        })?;
        let pid = pid_receiver
            .recv()?
            .map_err(anyhow::Error::msg)
            .context(failure)?;
        Ok((Self { stop, handle }, pid))
    }
}
