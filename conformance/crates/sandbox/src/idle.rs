//! Works out how long a program has slept with nothing to wait for.
//!
//! The tracer reports each sleep with the length that was asked for, so none is missed and none
//! seems longer on a busy host.

use std::time::{Duration, Instant};

use crate::packets::{Packet, find_pauses};
use crate::processes::{self, ThreadState};
use crate::protocol::{IdleTime, Process};
use crate::sleeps::Sleep;

/// How soon the meter must hear of a sleep.
const UPDATE_INTERVAL: Duration = Duration::from_millis(50);
/// A shorter sleep counts only towards the total.
const LONG_SLEEP: Duration = Duration::from_millis(500);
/// A long sleep is idle if nothing runs in its last two thirds, or in so much of its end.
const LONGEST_WINDOW: Duration = Duration::from_millis(1500);
/// The window closes this early, so that it is surely still asleep then.
const WINDOW_MARGIN: Duration = Duration::from_millis(100);

pub struct IdleMeter {
    /// All that the program starts has a greater one.
    program_pid: i32,
    sleeps: Vec<Sleep>,
    watched: Vec<WatchedSleep>,
    idle_sleeps: Vec<IdleSleep>,
}

/// The sleeps since the last process ended that they might have been waiting for.
#[derive(Default)]
struct SleepTotal {
    earlier: Duration,
    latest: Option<Sleep>,
}

/// A long sleep that has yet to end.
struct WatchedSleep {
    sleep: Sleep,
    /// As they were when the window opened. Their counters show any run in between.
    threads: Option<Vec<ThreadState>>,
}

struct IdleSleep {
    sleep: Sleep,
    /// The program's other processes meanwhile. If one ends later, it was what the program waited
    /// for.
    own_processes: Vec<Process>,
}

fn all_survive(processes: &[Process], alive: &[Process]) -> bool {
    processes.iter().all(|process| alive.contains(process))
}

impl SleepTotal {
    fn add(&mut self, sleep: Sleep) {
        self.earlier = self.at(sleep.began, &sleep.others);
        self.latest = Some(sleep);
    }

    fn at(&self, time: Instant, alive: &[Process]) -> Duration {
        match &self.latest {
            Some(latest) if latest.is_over_at(time) && all_survive(&latest.others, alive) => {
                self.earlier + latest.length
            }
            _ => Duration::ZERO,
        }
    }
}

impl WatchedSleep {
    /// For how long the sleep must have gone on before the next look.
    fn next_look(&self) -> Duration {
        let length = self.sleep.length;
        match self.threads {
            None => length - LONGEST_WINDOW.min(length / 3 * 2),
            Some(_) => length - WINDOW_MARGIN,
        }
    }

    fn time_to_next_look(&self) -> Duration {
        self.next_look().saturating_sub(self.sleep.began.elapsed())
    }
}

impl IdleMeter {
    pub fn new(program_pid: i32) -> Self {
        Self {
            program_pid,
            sleeps: Vec::new(),
            watched: Vec::new(),
            idle_sleeps: Vec::new(),
        }
    }

    pub fn time_to_next_update(&self) -> Duration {
        let looks = self.watched.iter().map(WatchedSleep::time_to_next_look);
        looks.fold(UPDATE_INTERVAL, Duration::min)
    }

    /// Takes the sleeps that have begun since the last time.
    pub fn update(&mut self, sleeps: Vec<Sleep>) {
        for sleep in sleeps {
            if sleep.length >= LONG_SLEEP {
                self.watched.push(WatchedSleep {
                    sleep: sleep.clone(),
                    threads: None,
                });
            }
            self.sleeps.push(sleep);
        }
        for watched in std::mem::take(&mut self.watched) {
            if watched.time_to_next_look().is_zero() {
                self.look_at(watched);
            } else {
                self.watched.push(watched);
            }
        }
    }

    fn look_at(&mut self, mut watched: WatchedSleep) {
        let threads: Vec<ThreadState> = processes::threads().collect();
        let Some(earlier_threads) = &watched.threads else {
            watched.threads = Some(threads);
            self.watched.push(watched);
            return;
        };
        let sleep = watched.sleep;
        let is_still_asleep = threads.iter().any(|thread| thread.id == sleep.pid);
        let has_nothing_run =
            *earlier_threads == threads && threads.iter().all(|thread| !thread.is_busy);
        if is_still_asleep && has_nothing_run {
            let mut own_processes = processes::list_beside(sleep.pid);
            own_processes.retain(|process| process.pid > self.program_pid);
            self.idle_sleeps.push(IdleSleep {
                sleep,
                own_processes,
            });
        }
    }

    /// For when the program has ended.
    pub fn finish(mut self, last_sleeps: Vec<Sleep>, mut packets: Vec<Packet>) -> IdleTime {
        self.update(last_sleeps);
        packets.retain(|packet| packet.pid >= self.program_pid);
        let pauses = find_pauses(&self.sleeps, &packets);
        self.idle_sleeps
            .retain(|idle| !pauses.contains(&idle.sleep.began));
        let mut total = SleepTotal::default();
        for mut sleep in self.sleeps {
            // A pause adds nothing, but still shows which processes were there.
            if pauses.contains(&sleep.began) {
                sleep.length = Duration::ZERO;
            }
            total.add(sleep);
        }

        let now = Instant::now();
        let alive = processes::list();
        let longest = self
            .idle_sleeps
            .iter()
            .filter(|idle| idle.sleep.is_over_at(now) && all_survive(&idle.own_processes, &alive))
            .map(|idle| idle.sleep.length)
            .max();
        IdleTime {
            longest: longest.unwrap_or_default(),
            total: total.at(now, &alive),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn process(pid: i32) -> Process {
        Process {
            pid,
            started: 0,
            parent: 1,
            command: String::new(),
            busy: false,
        }
    }

    /// The total after sleeps of a second each, given by when they begin and who else is there. The
    /// program ends after ten seconds, and leaves the process 1.
    fn seconds_slept(sleeps: &[(f32, &[i32])]) -> u64 {
        let start = Instant::now();
        let mut total = SleepTotal::default();
        for (began, others) in sleeps {
            total.add(Sleep {
                pid: 7,
                began: start + Duration::from_secs_f32(*began),
                length: SECOND,
                others: others.iter().copied().map(process).collect(),
            });
        }
        total.at(start + 10 * SECOND, &[process(1)]).as_secs()
    }

    #[test]
    fn sleeps_add_up_by_what_they_ask_for_however_late_they_come() {
        assert_eq!(seconds_slept(&[(0.0, &[]), (1.0, &[1]), (5.0, &[1])]), 3);
    }

    #[test]
    fn sleeps_until_a_process_has_ended_were_a_wait_for_it() {
        assert_eq!(seconds_slept(&[(0.0, &[2]), (1.0, &[2]), (2.0, &[])]), 1);
        assert_eq!(seconds_slept(&[(0.0, &[1, 2]), (1.0, &[1, 2])]), 0);
    }

    #[test]
    fn a_sleep_that_is_cut_short_shows_that_there_was_something_to_wait_for() {
        assert_eq!(seconds_slept(&[(0.0, &[]), (1.0, &[]), (1.5, &[])]), 1);
        assert_eq!(seconds_slept(&[(0.0, &[]), (9.5, &[])]), 0);
    }
}
