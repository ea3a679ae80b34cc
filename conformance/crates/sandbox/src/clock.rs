//! Time as it would have passed on a real processor.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use procfs::{Current, Uptime};
use rustix::time::{ClockId, clock_gettime};

/// How many times longer work takes on an emulated processor. Sleep takes no longer.
pub const EMULATION_SLOWDOWN: u32 = 10;

static IS_EMULATED: AtomicBool = AtomicBool::new(false);

/// For a guest with one processor, whose idle time is then the time in which nothing at all was at
/// work.
pub fn allow_for_emulation() {
    IS_EMULATED.store(true, Ordering::Relaxed);
}

/// The reading of the kernel's monotonic clock, against which programs set their deadlines.
pub fn monotonic_now() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
}

/// Measures elapsed time, with the time that an emulated processor was at work scaled down.
#[derive(Clone, Copy)]
pub struct Stopwatch {
    started_at: Instant,
    idle_at_start: Option<Duration>,
}

/// How long the processor has been idle since boot. `None` unless it is emulated.
fn emulated_idle_time() -> Option<Duration> {
    if !IS_EMULATED.load(Ordering::Relaxed) {
        return None;
    }
    Some(Uptime::current().ok()?.idle_duration())
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            started_at: Instant::now(),
            idle_at_start: emulated_idle_time(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        let wall_time = self.started_at.elapsed();
        let (Some(idle_at_start), Some(idle_now)) = (self.idle_at_start, emulated_idle_time())
        else {
            return wall_time;
        };
        let idle_time = idle_now.saturating_sub(idle_at_start).min(wall_time);
        let working_time = wall_time - idle_time;
        idle_time + working_time / EMULATION_SLOWDOWN
    }
}
