//! Finds the time that a program sleeps away while nothing else happens in its sandbox.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::processes::{self, Naps};
use super::protocol::Idle;

pub const SAMPLE: Duration = Duration::from_millis(50);

/// For how long a process has asked to sleep, if that is what it is doing.
pub fn timer(pid: i32) -> Option<Duration> {
    let call = fs::read_to_string(format!("/proc/{pid}/syscall")).ok()?;
    let (number, arguments) = call.split_once(' ')?;
    let argument = |index: usize| u64::from_str_radix(arguments.split(' ').nth(index)?.strip_prefix("0x")?, 16).ok();
    let (address, is_deadline) = match number.parse().ok()? {
        libc::SYS_nanosleep => (argument(0)?, false),
        libc::SYS_clock_nanosleep => (argument(2)?, argument(1)? == libc::TIMER_ABSTIME as u64),
        libc::SYS_pselect6 if argument(0)? == 0 => (argument(4)?, false),
        _ => return None,
    };
    let memory = File::open(format!("/proc/{pid}/mem")).ok()?;
    let word = |index: u64| {
        let mut bytes = [0; size_of::<usize>()];
        memory.read_exact_at(&mut bytes, address + index * size_of::<usize>() as u64).ok()?;
        Some(usize::from_ne_bytes(bytes) as u64)
    };
    let time = Duration::from_secs(word(0)?).checked_add(Duration::from_nanos(word(1)?))?;
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).ok().filter(|_| is_deadline);
    time.checked_sub(now.unwrap_or_default())
}

/// A process, and how often it has gone to sleep.
type Nap = (i32, u64);

/// Is given a sample now and then, for as long as the program runs.
pub struct Stillness {
    group: i32,
    last_sample: Instant,
    naps: Vec<Nap>,
    /// Since when no process has woken.
    since: Instant,
    alarms: Vec<Alarm>,
    /// The processes that are older than the program.
    elders: Vec<i32>,
    idle: Idle,
}

/// A sleep in the program's group.
#[derive(Clone, Copy)]
struct Alarm {
    nap: Nap,
    length: Duration,
    /// It cannot run out before this.
    due: Instant,
}

impl Stillness {
    pub fn new(group: i32, now: Instant) -> Self {
        let elders = processes::naps().iter().filter(|it| it.group != group).map(|it| it.pid).collect();
        Self {
            group,
            last_sample: now,
            naps: Vec::new(),
            since: now,
            alarms: Vec::new(),
            elders,
            idle: Idle::default(),
        }
    }

    pub fn sample(&mut self) {
        let now = Instant::now();
        if now < self.last_sample + SAMPLE {
            return;
        }
        let all = processes::naps();
        let naps: Vec<Nap> = all.iter().map(|it| (it.pid, it.count)).collect();
        if naps != self.naps || all.iter().any(|it| it.is_busy) {
            self.end_stretch(&all, now);
            let members = all.iter().filter(|it| it.group == self.group && !it.is_busy).map(|it| (it.pid, it.count));
            let known = |nap: Nap| self.alarms.iter().find(|alarm| alarm.nap == nap).copied();
            let new = |nap: Nap| {
                timer(nap.0).and_then(|length| Some(Alarm { nap, length, due: self.last_sample.checked_add(length)? }))
            };
            let alarms = members.filter_map(|nap| known(nap).or_else(|| new(nap))).collect();
            (self.alarms, self.naps, self.since) = (alarms, naps, now);
        }
        self.last_sample = now;
    }

    /// If anything but its own alarm ended the stillness, the program had something to wait for up to now.
    fn end_stretch(&mut self, all: &[Naps], now: Instant) {
        // One that has woken may still be waiting for a processor.
        let goes_on = |nap: Nap| all.iter().any(|it| (it.pid, it.count) == nap && !it.is_busy);
        let rung = self.alarms.iter().filter(|alarm| alarm.due <= now && !goes_on(alarm.nap));
        if let Some(length) = rung.map(|alarm| alarm.length).max() {
            self.idle =
                Idle { longest: self.idle.longest.max(self.last_sample - self.since), total: self.idle.total + length };
        } else if self.last_sample > self.since {
            self.idle = Idle::default();
        }
        if self.elders.extract_if(.., |pid| all.iter().all(|it| it.pid != *pid)).count() > 0 {
            self.idle.total = Duration::ZERO;
        }
    }

    pub fn finish(mut self) -> Idle {
        self.end_stretch(&processes::naps(), Instant::now());
        self.idle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_counts_once_it_is_over_even_if_the_sleeper_has_yet_to_run() {
        let total = |is_busy, after| {
            let (began, length) = (Instant::now(), Duration::from_secs(1));
            let mut stillness = Stillness::new(7, began);
            stillness.elders.clear();
            stillness.alarms = vec![Alarm { nap: (7, 1), length, due: began + length }];
            (stillness.last_sample, stillness.idle.total) = (began + after - SAMPLE, length);
            stillness.end_stretch(&[Naps { pid: 7, group: 7, count: 1, is_busy }], began + after);
            stillness.idle.total.as_secs()
        };
        assert_eq!(total(true, Duration::from_secs(1)), 2);
        // Something else has happened, so there was something to wait for.
        assert_eq!(total(true, Duration::from_millis(500)), 0);
        assert_eq!(total(false, Duration::from_secs(1)), 0);
    }
}
