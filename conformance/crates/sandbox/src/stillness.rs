//! Finds the time that a program sleeps away while nothing else happens in its sandbox.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::processes::{self, Naps};
use crate::protocol::Idle;

pub const SAMPLE: Duration = Duration::from_millis(50);

/// For how long a process has asked to sleep, if that is what it is doing.
pub fn timer(pid: i32) -> Option<Duration> {
    let call = fs::read_to_string(format!("/proc/{pid}/syscall")).ok()?;
    let (number, arguments) = call.split_once(' ')?;
    let argument = |index: usize| {
        u64::from_str_radix(arguments.split(' ').nth(index)?.strip_prefix("0x")?, 16).ok()
    };
    let (address, is_deadline) = match number.parse().ok()? {
        libc::SYS_nanosleep => (argument(0)?, false),
        libc::SYS_clock_nanosleep => (argument(2)?, argument(1)? == libc::TIMER_ABSTIME as u64),
        libc::SYS_pselect6 if argument(0)? == 0 => (argument(4)?, false),
        _ => return None,
    };
    let memory = File::open(format!("/proc/{pid}/mem")).ok()?;
    let word = |index: u64| {
        let mut bytes = [0; size_of::<usize>()];
        memory
            .read_exact_at(&mut bytes, address + index * size_of::<usize>() as u64)
            .ok()?;
        Some(usize::from_ne_bytes(bytes) as u64)
    };
    let time = Duration::from_secs(word(0)?).checked_add(Duration::from_nanos(word(1)?))?;
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic))
        .ok()
        .filter(|_| is_deadline);
    time.checked_sub(now.unwrap_or_default())
}

/// A process, and how often it has gone to sleep.
type Nap = (i32, u64);

/// One look at every process. On a busy host that takes a while, and the processes go on meanwhile.
struct Sample {
    began: Instant,
    ended: Instant,
    processes: Vec<Naps>,
}

impl Sample {
    fn take() -> Self {
        let began = Instant::now();
        let processes = processes::naps();
        Self {
            began,
            ended: Instant::now(),
            processes,
        }
    }

    /// One that was at work may have gone to sleep before its naps were counted, so its count says nothing.
    fn sleepers(&self) -> impl Iterator<Item = &Naps> {
        self.processes.iter().filter(|process| !process.is_busy)
    }

    fn naps(&self) -> impl Iterator<Item = Nap> {
        self.sleepers().map(|process| (process.pid, process.count))
    }

    fn is_quiet(&self) -> bool {
        self.processes.iter().all(|process| !process.is_busy)
    }

    fn has(&self, pid: i32) -> bool {
        self.processes.iter().any(|process| process.pid == pid)
    }
}

/// Is given a sample now and then, for as long as the program runs.
pub struct Stillness {
    group: i32,
    last: Sample,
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
    /// For the process group of a program that was started no earlier than `began`.
    pub fn new(group: i32, began: Instant) -> Self {
        let elders = processes::naps()
            .iter()
            .filter(|it| it.group != group)
            .map(|it| it.pid)
            .collect();
        let last = Sample {
            began,
            ended: began,
            processes: Vec::new(),
        };
        Self {
            group,
            last,
            since: began,
            alarms: Vec::new(),
            elders,
            idle: Idle::default(),
        }
    }

    pub fn sample(&mut self) {
        if self.last.began.elapsed() >= SAMPLE {
            self.note(Sample::take(), timer);
        }
    }

    pub fn finish(mut self) -> Idle {
        self.end_stretch(&Sample::take());
        self.idle
    }

    fn note(&mut self, sample: Sample, timer: impl Fn(i32) -> Option<Duration>) {
        let is_still =
            sample.is_quiet() && self.last.is_quiet() && sample.naps().eq(self.last.naps());
        if !is_still {
            self.end_stretch(&sample);
            let members = sample
                .sleepers()
                .filter(|process| process.group == self.group);
            self.alarms = members
                .filter_map(|member| self.alarm_of(member, &timer))
                .collect();
            self.since = sample.ended;
        }
        self.last = sample;
    }

    fn alarm_of(&self, member: &Naps, timer: impl Fn(i32) -> Option<Duration>) -> Option<Alarm> {
        let nap = (member.pid, member.count);
        if let Some(known) = self.alarms.iter().find(|alarm| alarm.nap == nap) {
            return Some(*known);
        }
        let length = timer(member.pid)?;
        Some(Alarm {
            nap,
            length,
            due: self.last.began.checked_add(length)?,
        })
    }

    /// If anything but its own alarm ended the stillness, the program had something to wait for up to now.
    fn end_stretch(&mut self, sample: &Sample) {
        let stretch = self.last.began.saturating_duration_since(self.since);
        let goes_on = |alarm: &Alarm| sample.naps().any(|nap| nap == alarm.nap);
        let rung = self
            .alarms
            .iter()
            .filter(|alarm| alarm.due <= sample.ended && !goes_on(alarm));
        if let Some(length) = rung.map(|alarm| alarm.length).max() {
            self.idle.longest = self.idle.longest.max(stretch);
            self.idle.total += length;
        } else if !stretch.is_zero() {
            self.idle = Idle::default();
        }
        if self.elders.extract_if(.., |pid| !sample.has(*pid)).count() > 0 {
            self.idle.total = Duration::ZERO;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Whether the one process is at work, and how often it has gone to sleep.
    type Seen = (bool, u64);
    const ASLEEP: Seen = (false, 1);
    const AT_WORK: Seen = (true, 1);
    const ASLEEP_AGAIN: Seen = (false, 2);

    /// The seconds of sleep in these samples, each with its milliseconds, of a process that sleeps for a second at a time.
    fn slept(samples: &[(Range<u64>, Seen)]) -> u64 {
        let began = Instant::now();
        let at = |milliseconds| began + Duration::from_millis(milliseconds);
        let mut stillness = Stillness::new(7, began);
        stillness.elders.clear();
        for (span, (is_busy, count)) in samples.iter().cloned() {
            let processes = vec![Naps {
                pid: 7,
                group: 7,
                count,
                is_busy,
            }];
            let sample = Sample {
                began: at(span.start),
                ended: at(span.end),
                processes,
            };
            stillness.note(sample, |_| Some(Duration::from_secs(1)));
        }
        stillness.idle.total.as_secs()
    }

    #[test]
    fn a_sleep_counts_once_it_is_over_even_if_the_sleeper_has_yet_to_run() {
        assert_eq!(
            slept(&[(50..51, ASLEEP), (950..951, ASLEEP), (1000..1001, AT_WORK)]),
            1
        );
        assert_eq!(
            slept(&[(50..51, ASLEEP), (950..951, ASLEEP), (1000..1001, ASLEEP)]),
            0
        );
    }

    #[test]
    fn a_sleep_that_is_cut_short_shows_that_there_was_something_to_wait_for() {
        let two_sleeps = |end| {
            slept(&[
                (50..51, ASLEEP),
                (1000..1001, AT_WORK),
                (1050..1051, ASLEEP_AGAIN),
                (1400..1401, ASLEEP_AGAIN),
                (end..end + 1, (true, 2)),
            ])
        };
        assert_eq!(two_sleeps(2000), 2);
        assert_eq!(two_sleeps(1500), 0);
    }

    #[test]
    fn a_sleep_counts_if_it_begins_in_the_middle_of_a_sample() {
        assert_eq!(
            slept(&[
                (50..200, AT_WORK),
                (250..251, ASLEEP),
                (950..951, ASLEEP),
                (1150..1151, AT_WORK)
            ]),
            1
        );
    }

    #[test]
    fn a_sleep_counts_if_it_ends_in_the_middle_of_a_sample() {
        assert_eq!(
            slept(&[(50..51, ASLEEP), (850..851, ASLEEP), (900..1100, AT_WORK)]),
            1
        );
    }
}
