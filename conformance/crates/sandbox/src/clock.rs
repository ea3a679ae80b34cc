//! Time as it would have passed on a real processor.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use procfs::{Current, Uptime};

/// How many times longer work takes on an emulated processor. Sleep takes no longer.
pub const SLOWDOWN: u32 = 10;

static IS_EMULATED: AtomicBool = AtomicBool::new(false);

/// For a guest with one processor, whose idle time is then the time in which nothing at all was at work.
pub fn allow_for_emulation() {
    IS_EMULATED.store(true, Ordering::Relaxed);
}

#[derive(Clone, Copy)]
pub struct Stopwatch {
    began: Instant,
    idle: Option<Duration>,
}

fn idle() -> Option<Duration> {
    IS_EMULATED
        .load(Ordering::Relaxed)
        .then(Uptime::current)?
        .ok()
        .map(|it| it.idle_duration())
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            began: Instant::now(),
            idle: idle(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        let wall = self.began.elapsed();
        let slept = self
            .idle
            .zip(idle())
            .map_or(wall, |(before, now)| now.saturating_sub(before).min(wall));
        slept + (wall - slept) / SLOWDOWN
    }
}
