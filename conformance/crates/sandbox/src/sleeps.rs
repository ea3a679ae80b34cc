//! Reads from a system call for how long a process has asked to sleep.

use std::time::{Duration, Instant};

use crate::clock;
use crate::process_memory::ProcessMemory;
use crate::processes::{self, BlockingCall};
use crate::protocol::Process;

/// One sleep, as the tracer has seen it begin.
#[derive(Clone)]
pub struct Sleep {
    pub pid: i32,
    pub began: Instant,
    pub length: Duration,
    /// What it might be waiting for.
    pub others: Vec<Process>,
}

impl Sleep {
    /// For a process that is about to make this call.
    pub fn begin(pid: i32, call: &BlockingCall) -> Option<Self> {
        Some(Self {
            pid,
            length: length_of(pid, call)?,
            others: processes::list_beside(pid),
            began: Instant::now(),
        })
    }

    /// Whether it has run out by then, unless it was cut short.
    pub fn is_over_at(&self, time: Instant) -> bool {
        time.saturating_duration_since(self.began) >= self.length
    }
}

/// For how long a process has asked to sleep, if that is what it is doing.
pub fn requested_by(pid: i32) -> Option<Duration> {
    length_of(pid, &BlockingCall::read(pid)?)
}

fn length_of(pid: i32, call: &BlockingCall) -> Option<Duration> {
    let arguments = call.arguments;
    let (timespec, is_deadline) = match call.number {
        libc::SYS_nanosleep => (arguments[0], false),
        libc::SYS_clock_nanosleep => (arguments[2], arguments[1] == libc::TIMER_ABSTIME as u64),
        libc::SYS_pselect6 if arguments[0] == 0 => (arguments[4], false),
        _ => return None,
    };
    let memory = ProcessMemory::open(pid.cast_unsigned())?;
    let seconds = Duration::from_secs(memory.read_word(timespec, 0)?);
    let nanoseconds = Duration::from_nanos(memory.read_word(timespec, 1)?);
    let time = seconds.checked_add(nanoseconds)?;
    if !is_deadline {
        return Some(time);
    }
    time.checked_sub(clock::monotonic_now())
}
