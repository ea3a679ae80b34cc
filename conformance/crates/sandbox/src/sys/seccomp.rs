//! Filters on the system calls of a thread and of all that it starts.

use std::env::consts::ARCH;
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{c_long, c_ulong, seccomp_notif, seccomp_notif_resp, sock_filter};

/// The machine numbers of ELF.
const ARCHITECTURES: [(&str, u32); 8] = [
    ("loongarch64", 258),
    ("x86", 3),
    ("arm", 40),
    ("x86_64", 62),
    ("aarch64", 183),
    ("powerpc64", 21),
    ("s390x", 22),
    ("riscv64", 243),
];

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

/// Loads 32 bits from this offset in `seccomp_data`.
pub fn load(offset: usize) -> sock_filter {
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

/// Skips so many instructions unless the loaded value is `value`.
pub fn skip_unless_equal(value: c_long, instructions: u8) -> sock_filter {
    sock_filter {
        jf: instructions,
        ..instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value as u32)
    }
}

pub fn return_action(action: u32) -> sock_filter {
    instruction(libc::BPF_RET | libc::BPF_K, action)
}

/// The beginning of a filter, which ends with the call's number loaded. `None` on an unknown
/// architecture.
pub fn filter_prologue() -> Option<Vec<sock_filter>> {
    let (_, machine) = ARCHITECTURES.iter().find(|(name, _)| *name == ARCH)?;
    let is_64_bit = cfg!(target_pointer_width = "64");
    let is_little_endian = cfg!(target_endian = "little");
    let audit_arch = machine | u32::from(is_64_bit) << 31 | u32::from(is_little_endian) << 30;
    // The same number is another call in a program for another architecture, which therefore goes
    // unseen.
    Some(vec![
        load(offset_of!(libc::seccomp_data, arch)),
        sock_filter {
            jt: 1,
            ..instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, audit_arch)
        },
        return_action(libc::SECCOMP_RET_ALLOW),
        load(offset_of!(libc::seccomp_data, nr)),
    ])
}

/// Returns a new descriptor if the flags ask for one, and otherwise 0.
fn install(filter: &[sock_filter], flags: c_ulong) -> io::Result<i32> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the program outlives the call, which only reads it.
    let result = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    };
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result as i32)
    }
}

/// Makes the calls fail as they do without the privilege.
pub fn refuse(calls: &[c_long]) -> io::Result<()> {
    let mut filter = filter_prologue().ok_or(io::ErrorKind::Unsupported)?;
    for &call in calls {
        filter.extend([
            skip_unless_equal(call, 1),
            return_action(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        ]);
    }
    filter.push(return_action(libc::SECCOMP_RET_ALLOW));
    install(&filter, 0).map(drop)
}

/// Gets the calls for which a filter returns `SECCOMP_RET_USER_NOTIF`. Each caller waits until it
/// is answered.
pub struct Listener(OwnedFd);

impl Listener {
    /// Puts the filter on the calling thread. `None` if the kernel refuses.
    pub fn install(filter: &[sock_filter]) -> Option<Self> {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // Linux 5.19 added the flag that keeps signals from interrupting a call while we look at
        // it.
        let descriptor = install(filter, flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| install(filter, flags))
            .ok()?;
        // SAFETY: the descriptor is new, and has no other owner.
        Some(Self(unsafe { OwnedFd::from_raw_fd(descriptor) }))
    }

    /// Waits for the next call. `None` if its caller was killed in the meantime.
    pub fn receive(&self) -> Option<seccomp_notif> {
        // SAFETY: the structure is plain data, which the ioctl requires to be zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the ioctl writes only the structure passed.
        let status = unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &mut call,
            )
        };
        (status == 0).then_some(call)
    }

    /// Lets the call go on to the kernel.
    pub fn allow(&self, id: u64) {
        self.respond(&seccomp_notif_resp {
            id,
            val: 0,
            error: 0,
            flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        });
    }

    /// Makes the call fail with EPERM.
    pub fn refuse(&self, id: u64) {
        self.respond(&seccomp_notif_resp {
            id,
            val: 0,
            error: -libc::EPERM,
            flags: 0,
        });
    }

    fn respond(&self, response: &seccomp_notif_resp) {
        // SAFETY: the ioctl reads only the structure passed.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, response) };
    }
}
