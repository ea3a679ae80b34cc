//! Filters on the system calls of a thread and of all that it starts.

use std::env::consts::ARCH;
use std::io;
use std::mem::offset_of;

use libc::{c_long, c_ulong, sock_filter};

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

pub fn load(offset: usize) -> sock_filter {
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

pub fn unless_equal_skip(value: c_long, instructions: u8) -> sock_filter {
    sock_filter {
        jf: instructions,
        ..instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value as u32)
    }
}

pub fn decide(action: u32) -> sock_filter {
    instruction(libc::BPF_RET | libc::BPF_K, action)
}

/// The beginning of a filter, which ends with the call's number loaded. `None` on an unknown architecture.
pub fn opening() -> Option<Vec<sock_filter>> {
    let (_, machine) = ARCHITECTURES.iter().find(|(name, _)| *name == ARCH)?;
    let is_wide = cfg!(target_pointer_width = "64");
    let is_little = cfg!(target_endian = "little");
    let ours = machine | u32::from(is_wide) << 31 | u32::from(is_little) << 30;
    // The same number is another call in a program for another architecture, which therefore goes unseen.
    Some(vec![
        load(offset_of!(libc::seccomp_data, arch)),
        sock_filter {
            jt: 1,
            ..instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, ours)
        },
        decide(libc::SECCOMP_RET_ALLOW),
        load(offset_of!(libc::seccomp_data, nr)),
    ])
}

/// Returns what the kernel does, which is a descriptor if the flags ask for one.
pub fn install(filter: &[sock_filter], flags: c_ulong) -> io::Result<i32> {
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
    let mut filter = opening().ok_or(io::ErrorKind::Unsupported)?;
    for &call in calls {
        filter.extend([
            unless_equal_skip(call, 1),
            decide(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        ]);
    }
    filter.push(decide(libc::SECCOMP_RET_ALLOW));
    install(&filter, 0).map(drop)
}
