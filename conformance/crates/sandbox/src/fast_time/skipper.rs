//! The server's side: installs the library, and raises the offset of the clocks.

use std::fs::{self, File};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::blocked::waits_without_timeout;
use crate::clock_page::{PAGE_PATH, Page, Waiter};
use crate::processes::{self, BlockingCall, ThreadState};
use crate::protocol::PRELOAD_LIST;
use crate::{clock, files, sys};

/// It is empty on an architecture that the library does not know.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/clock.so"));
const LIBRARY_PATH: &str = "/ocfkit/bin/clock.so";

/// With this limit, the kernel's own short timers, such as those of TCP, still come in good time.
const MAX_SPEED: u32 = 200;
/// The time between two looks doubles for as long as they find nothing to skip.
const FIRST_INTERVAL: Duration = Duration::from_millis(20);
const INTERVAL_AFTER_SKIP: Duration = Duration::from_millis(2);
const LONGEST_INTERVAL: Duration = Duration::from_millis(200);

pub struct TimeSkipper {
    page: &'static Page,
    last_look: Instant,
    interval: Duration,
    next_pid_at_last_look: u32,
    /// By the kernel's clock.
    pub first_skipped_at: Option<SystemTime>,
    /// How often time was skipped towards a timer that would run out before the awaited end.
    pub hurried_count: u64,
}

impl TimeSkipper {
    /// Every program that starts from now on takes part. `None` where that cannot be arranged.
    pub fn install() -> Result<Option<Self>> {
        if LIBRARY.is_empty() {
            return Ok(None);
        }
        let page_path = PAGE_PATH.to_str()?;
        files::write(page_path.as_ref(), &[0; size_of::<Page>()], 0o666)?;
        let page = sys::map_clock_page(&File::options().read(true).write(true).open(page_path)?)?;
        files::write(LIBRARY_PATH.as_ref(), LIBRARY, 0o755)?;
        let others = fs::read_to_string(PRELOAD_LIST).unwrap_or_default();
        let list = format!("{others}\n{LIBRARY_PATH}\n");
        // Without root, the host's own list cannot be replaced.
        if files::write(PRELOAD_LIST.as_ref(), list.as_bytes(), 0o644).is_err() {
            return Ok(None);
        }
        Ok(Some(Self {
            page,
            last_look: Instant::now(),
            interval: FIRST_INTERVAL,
            next_pid_at_last_look: 0,
            first_skipped_at: None,
            hurried_count: 0,
        }))
    }

    /// For a program that has just been started.
    pub fn begin(&mut self) {
        self.last_look = Instant::now();
        self.interval = FIRST_INTERVAL;
    }

    pub fn time_to_next_look(&self) -> Duration {
        self.interval.saturating_sub(self.last_look.elapsed())
    }

    /// Looks at the threads if that is due. Returns the time that it has skipped, up to `time_left`.
    pub fn update(&mut self, time_left: Duration) -> Duration {
        if !self.time_to_next_look().is_zero() {
            return Duration::ZERO;
        }
        let limit = time_left.min(self.interval * MAX_SPEED);
        let skippable = self.skippable_time();
        let skipped = skippable.min(limit);
        if !skipped.is_zero() {
            self.hurried_count += u64::from(skippable <= time_left);
            self.page
                .offset
                .fetch_add(skipped.as_nanos() as i64, SeqCst);
            self.page.skipped_at.store(kernel_time(), SeqCst);
            self.first_skipped_at.get_or_insert_with(SystemTime::now);
        }
        self.interval = if skipped.is_zero() || skipped == limit {
            LONGEST_INTERVAL.min(self.interval * 2)
        } else {
            INTERVAL_AFTER_SKIP
        };
        self.last_look = Instant::now();
        skipped
    }

    /// For how much longer the thread waits, if it does so through the library.
    pub fn time_left_for(&self, thread: i32) -> Option<Duration> {
        let waiter = self.entries_of(thread).next()?;
        Some(self.time_until_deadline(waiter))
    }

    fn entries_of(&self, thread: i32) -> impl Iterator<Item = &Waiter> {
        let waiters = self.page.waiters.iter();
        waiters.filter(move |waiter| waiter.thread.load(SeqCst) == thread)
    }

    fn time_until_deadline(&self, waiter: &Waiter) -> Duration {
        let now = kernel_time() + self.page.offset.load(SeqCst);
        let time_left = waiter.deadline.load(SeqCst).saturating_sub(now);
        Duration::from_nanos(time_left.max(0).cast_unsigned())
    }

    /// How long it is until anything can happen.
    fn skippable_time(&mut self) -> Duration {
        // This is the cheap way to see that a script is at work.
        let next_pid = processes::next_pid();
        if std::mem::replace(&mut self.next_pid_at_last_look, next_pid) != next_pid {
            return Duration::ZERO;
        }
        self.forget_ended_threads();
        let mut earliest = Duration::MAX;
        let mut threads = Vec::new();
        for thread in processes::threads() {
            earliest = earliest.min(self.time_until_wake(&thread));
            if earliest.is_zero() {
                return earliest;
            }
            threads.push(thread);
        }
        // One thread may have woken another while they were read in turn.
        if processes::threads().ne(threads) || has_network() {
            return Duration::ZERO;
        }
        earliest
    }

    /// Zero if that cannot be known.
    fn time_until_wake(&self, thread: &ThreadState) -> Duration {
        if thread.is_suspended {
            return Duration::MAX;
        }
        if thread.is_busy {
            return Duration::ZERO;
        }
        let deadlines = self.entries_of(thread.id);
        if let Some(time) = deadlines
            .map(|waiter| self.time_until_deadline(waiter))
            .min()
        {
            return time;
        }
        match BlockingCall::read(thread.id) {
            Some(call) if waits_without_timeout(&call) => Duration::MAX,
            _ => Duration::ZERO,
        }
    }

    fn forget_ended_threads(&self) {
        for waiter in &self.page.waiters {
            let thread = waiter.thread.load(SeqCst);
            if thread != 0 && !processes::exists(thread) {
                let _ = waiter.thread.compare_exchange(thread, 0, SeqCst, SeqCst);
            }
        }
    }
}

fn kernel_time() -> i64 {
    clock::monotonic_now().as_nanos() as i64
}

/// Links, addresses and neighbours change by timers of the kernel, which nobody can hurry.
fn has_network() -> bool {
    let is_up = |link: &fs::DirEntry| {
        let flags = fs::read_to_string(link.path().join("flags")).unwrap_or_default();
        let flags = i32::from_str_radix(flags.trim().trim_start_matches("0x"), 16);
        flags.is_ok_and(|flags| flags & libc::IFF_UP != 0)
    };
    // The one link that is always up is the loopback.
    files::readable_entries("/sys/class/net")
        .filter(is_up)
        .count()
        != 1
}
