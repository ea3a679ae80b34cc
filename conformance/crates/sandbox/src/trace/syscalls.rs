//! The system calls that are traced, and the filter that picks them out.

use std::mem::offset_of;

use libc::{c_int, c_long, seccomp_data, sock_filter};

use crate::protocol::Tracing;
use crate::sys::seccomp::{self, load, return_action, skip_unless_equal};

const EXECS: [c_long; 2] = [libc::SYS_execve, libc::SYS_execveat];
const SLEEPS: [c_long; 2] = [libc::SYS_nanosleep, libc::SYS_clock_nanosleep];
/// These are sleeps when they watch no descriptor.
const SELECTS: &[c_long] = &[
    libc::SYS_pselect6,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_select,
];
/// The calls that open a file or ask for permission, as `test -x` and `which` do.
const FILE_CALLS: &[c_long] = &[
    libc::SYS_openat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_access,
];
/// The calls that ask whether a file is there, as `test -f` and `command -v` do.
const STATS: &[c_long] = &[
    libc::SYS_statx,
    #[cfg(not(target_arch = "loongarch64"))]
    libc::SYS_newfstatat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_stat,
];
const SENDS: [c_long; 3] = [libc::SYS_sendto, libc::SYS_sendmsg, libc::SYS_sendmmsg];

/// A traced call. `path`, `argv` and `envp` are addresses in the caller's memory.
#[derive(Clone, Copy)]
pub enum Syscall {
    Execve {
        path: u64,
        argv: u64,
        envp: u64,
    },
    Execveat {
        argv: u64,
    },
    Open {
        path: u64,
        flags: c_int,
    },
    Access {
        path: u64,
        mode: c_int,
    },
    Stat {
        path: u64,
    },
    Send {
        socket: c_int,
        names_destination: bool,
    },
    Sleep,
}

impl Syscall {
    pub fn decode(call: &seccomp_data) -> Self {
        let [first, second, third, _, fifth, _] = call.args;
        match c_long::from(call.nr) {
            libc::SYS_execve => Self::Execve {
                path: first,
                argv: second,
                envp: third,
            },
            libc::SYS_execveat => Self::Execveat { argv: third },
            libc::SYS_openat => Self::Open {
                path: second,
                flags: third as c_int,
            },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => Self::Open {
                path: first,
                flags: second as c_int,
            },
            libc::SYS_faccessat | libc::SYS_faccessat2 => Self::Access {
                path: second,
                mode: third as c_int,
            },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_access => Self::Access {
                path: first,
                mode: second as c_int,
            },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_stat => Self::Stat { path: first },
            number if STATS.contains(&number) => Self::Stat { path: second },
            number if SENDS.contains(&number) => Self::Send {
                socket: first as c_int,
                names_destination: number == libc::SYS_sendto && fifth != 0,
            },
            // The filter passes on no other calls.
            _ => Self::Sleep,
        }
    }

    /// The address of the arguments, if it runs a program.
    pub fn argv(self) -> Option<u64> {
        match self {
            Self::Execve { argv, .. } | Self::Execveat { argv } => Some(argv),
            _ => None,
        }
    }
}

/// `None` if nothing is to be traced, or the architecture is unknown.
pub fn build_filter(tracing: Tracing) -> Option<Vec<sock_filter>> {
    let (other_calls, selects): (&[c_long], &[c_long]) = match tracing {
        Tracing::Off => return None,
        Tracing::Commands => (&[], &[]),
        Tracing::CommandsAndPauses => (&SLEEPS, SELECTS),
        Tracing::Usage => (&[FILE_CALLS, &SLEEPS, &SENDS].concat(), SELECTS),
        Tracing::Lookups => (&[FILE_CALLS, STATS].concat(), &[]),
    };
    let notify = return_action(libc::SECCOMP_RET_USER_NOTIF);
    let allow = return_action(libc::SECCOMP_RET_ALLOW);
    let mut filter = seccomp::filter_prologue()?;
    for &call in EXECS.iter().chain(other_calls) {
        filter.extend([skip_unless_equal(call, 1), notify]);
    }
    // A filter loads 32 bits at a time, so this is the lower half of the first argument.
    let descriptor_count =
        offset_of!(seccomp_data, args) + if cfg!(target_endian = "little") { 0 } else { 4 };
    for &call in selects {
        filter.extend([
            skip_unless_equal(call, 4),
            load(descriptor_count),
            skip_unless_equal(0, 1),
            notify,
            allow,
        ]);
    }
    filter.push(allow);
    Some(filter)
}
