//! Measures for how long nothing in a sandbox has had work to do.
//!
//! Unlike the time on the clock, that does not grow when the host is busy.

use std::time::{Duration, Instant};

use crate::processes;
use crate::protocol::IdleLimit;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// The interval grows to this fraction of the time so far, so that a long wait costs little.
const INTERVAL_DIVISOR: u32 = 16;

pub struct WaitMeter {
    started_at: Instant,
    last_look: Instant,
    /// Without the skipped time.
    really_waited: Duration,
    skipped: Duration,
    has_skipped_since_look: bool,
}

impl WaitMeter {
    pub fn start() -> Self {
        let now = Instant::now();
        Self {
            started_at: now,
            last_look: now,
            really_waited: Duration::ZERO,
            skipped: Duration::ZERO,
            has_skipped_since_look: false,
        }
    }

    pub fn waited(&self) -> Duration {
        self.really_waited + self.skipped
    }

    pub fn really_waited(&self) -> Duration {
        self.really_waited
    }

    pub fn skipped(&self) -> Duration {
        self.skipped
    }

    pub fn add_skipped(&mut self, time: Duration) {
        self.skipped += time;
        self.has_skipped_since_look |= !time.is_zero();
    }

    pub fn has_reached(&self, limit: IdleLimit) -> bool {
        match limit {
            IdleLimit::InAll(length) => self.waited() >= length,
            IdleLimit::BeyondSkipped(length) => self.really_waited >= length + self.skipped,
        }
    }

    fn interval(&self) -> Duration {
        let time_so_far = self.last_look - self.started_at;
        SHORTEST_INTERVAL.max(time_so_far / INTERVAL_DIVISOR)
    }

    pub fn time_to_next_look(&self) -> Duration {
        self.interval().saturating_sub(self.last_look.elapsed())
    }

    /// Looks at the processes if that is due. A look that comes late counts as one on time.
    pub fn update(&mut self) {
        if !self.time_to_next_look().is_zero() {
            return;
        }
        let has_skipped = std::mem::take(&mut self.has_skipped_since_look);
        if !has_skipped && !processes::is_any_busy() {
            self.really_waited += self.interval();
        }
        self.last_look = Instant::now();
    }
}
