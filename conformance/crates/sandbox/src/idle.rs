//! Measures the time that a program sleeps away while nothing else happens in its sandbox.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::process_memory::ProcessMemory;
use crate::processes::{self, BlockingCall, SleepState};
use crate::protocol::IdleTime;

pub const SAMPLE_INTERVAL: Duration = Duration::from_millis(50);

/// For how long a process has asked to sleep, if that is what it is doing.
pub fn requested_sleep(pid: i32) -> Option<Duration> {
    let BlockingCall { number, arguments } = BlockingCall::read(pid)?;
    let (timespec, is_deadline) = match number {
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
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    time.checked_sub(now)
}

/// Identifies one sleep of one process.
#[derive(Clone, Copy, PartialEq)]
struct SleepId {
    pid: i32,
    number: u64,
}

impl From<&SleepState> for SleepId {
    fn from(process: &SleepState) -> Self {
        Self {
            pid: process.pid,
            number: process.sleep_count,
        }
    }
}

/// One look at every process. On a busy host that takes a while, and the processes go on meanwhile.
struct Sample {
    started_at: Instant,
    ended_at: Instant,
    processes: Vec<SleepState>,
}

impl Sample {
    fn take() -> Self {
        let started_at = Instant::now();
        let processes = processes::sleep_states();
        Self {
            started_at,
            ended_at: Instant::now(),
            processes,
        }
    }

    /// One that was at work may have gone to sleep before its sleeps were counted, so its count
    /// says nothing.
    fn sleepers(&self) -> impl Iterator<Item = &SleepState> {
        self.processes.iter().filter(|process| !process.is_busy)
    }

    fn sleeps(&self) -> impl Iterator<Item = SleepId> {
        self.sleepers().map(SleepId::from)
    }

    fn are_all_asleep(&self) -> bool {
        self.processes.iter().all(|process| !process.is_busy)
    }

    /// Whether no process has run between `earlier` and this.
    fn is_unchanged_since(&self, earlier: &Self) -> bool {
        self.are_all_asleep() && earlier.are_all_asleep() && self.sleeps().eq(earlier.sleeps())
    }

    fn has_process(&self, pid: i32) -> bool {
        self.processes.iter().any(|process| process.pid == pid)
    }
}

/// Works out a program's [`IdleTime`] from samples that are taken while it runs.
pub struct IdleMeter {
    group: i32,
    last_sample: Sample,
    /// Since when no process has woken.
    quiet_since: Instant,
    timed_sleeps: Vec<TimedSleep>,
    /// The processes that are older than the program.
    older_pids: Vec<i32>,
    idle: IdleTime,
}

/// A sleep of known length in the program's group.
#[derive(Clone, Copy)]
struct TimedSleep {
    id: SleepId,
    length: Duration,
    earliest_end: Instant,
}

impl TimedSleep {
    fn has_run_out(&self, sample: &Sample) -> bool {
        self.earliest_end <= sample.ended_at && sample.sleeps().all(|id| id != self.id)
    }
}

impl IdleMeter {
    /// For the process group of a program that was started no earlier than `started_at`.
    pub fn start(group: i32, started_at: Instant) -> Self {
        let mut others = processes::sleep_states();
        others.retain(|process| process.group != group);
        Self {
            group,
            last_sample: Sample {
                started_at,
                ended_at: started_at,
                processes: Vec::new(),
            },
            quiet_since: started_at,
            timed_sleeps: Vec::new(),
            older_pids: others.iter().map(|process| process.pid).collect(),
            idle: IdleTime::default(),
        }
    }

    /// Takes a sample if one is due.
    pub fn sample(&mut self) {
        if self.last_sample.started_at.elapsed() >= SAMPLE_INTERVAL {
            self.add_sample(Sample::take(), requested_sleep);
        }
    }

    pub fn finish(mut self) -> IdleTime {
        self.end_quiet_period(&Sample::take());
        self.idle
    }

    fn add_sample(&mut self, sample: Sample, sleep_length: fn(i32) -> Option<Duration>) {
        if !sample.is_unchanged_since(&self.last_sample) {
            self.end_quiet_period(&sample);
            self.timed_sleeps = sample
                .sleepers()
                .filter(|process| process.group == self.group)
                .filter_map(|process| self.timed_sleep(process.into(), sleep_length))
                .collect();
            self.quiet_since = sample.ended_at;
        }
        self.last_sample = sample;
    }

    fn timed_sleep(
        &self,
        id: SleepId,
        sleep_length: fn(i32) -> Option<Duration>,
    ) -> Option<TimedSleep> {
        if let Some(known) = self.timed_sleeps.iter().find(|sleep| sleep.id == id) {
            return Some(*known);
        }
        let length = sleep_length(id.pid)?;
        let earliest_end = self.last_sample.started_at.checked_add(length)?;
        Some(TimedSleep {
            id,
            length,
            earliest_end,
        })
    }

    fn end_quiet_period(&mut self, sample: &Sample) {
        let period = self
            .last_sample
            .started_at
            .saturating_duration_since(self.quiet_since);
        let finished_sleeps = self
            .timed_sleeps
            .iter()
            .filter(|sleep| sleep.has_run_out(sample));
        if let Some(length) = finished_sleeps.map(|sleep| sleep.length).max() {
            self.idle.longest = self.idle.longest.max(period);
            self.idle.total += length;
        } else if !period.is_zero() {
            // Something other than the program's own timer ended it, so there was something to wait
            // for.
            self.idle = IdleTime::default();
        }
        // The program may also have been waiting for an older process to end.
        let older_count = self.older_pids.len();
        self.older_pids.retain(|pid| sample.has_process(*pid));
        if self.older_pids.len() < older_count {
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

    /// The seconds of sleep in these samples, each with its milliseconds, of a process that sleeps
    /// for a second at a time.
    fn seconds_slept(samples: &[(Range<u64>, Seen)]) -> u64 {
        let began = Instant::now();
        let at = |milliseconds| began + Duration::from_millis(milliseconds);
        let mut meter = IdleMeter::start(7, began);
        meter.older_pids.clear();
        for (span, (is_busy, sleep_count)) in samples.iter().cloned() {
            let processes = vec![SleepState {
                pid: 7,
                group: 7,
                sleep_count,
                is_busy,
            }];
            let sample = Sample {
                started_at: at(span.start),
                ended_at: at(span.end),
                processes,
            };
            meter.add_sample(sample, |_| Some(Duration::from_secs(1)));
        }
        meter.idle.total.as_secs()
    }

    #[test]
    fn a_sleep_counts_once_it_is_over_even_if_the_sleeper_has_yet_to_run() {
        assert_eq!(
            seconds_slept(&[(50..51, ASLEEP), (950..951, ASLEEP), (1000..1001, AT_WORK)]),
            1
        );
        assert_eq!(
            seconds_slept(&[(50..51, ASLEEP), (950..951, ASLEEP), (1000..1001, ASLEEP)]),
            0
        );
    }

    #[test]
    fn a_sleep_that_is_cut_short_shows_that_there_was_something_to_wait_for() {
        let two_sleeps = |end| {
            seconds_slept(&[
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
            seconds_slept(&[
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
            seconds_slept(&[(50..51, ASLEEP), (850..851, ASLEEP), (900..1100, AT_WORK)]),
            1
        );
    }
}
