//! Whether QEMU has waited for the host's processors.
//!
//! A guest cannot tell. Its clock runs on, and it even seems idle while the thread that fetches its
//! files waits.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use procfs::process::Process;

/// Measures how long one process waits for a processor, from the call of `start` on.
pub struct StarvationMeter {
    pid: i32,
    started_at: Instant,
    delays_before: HashMap<i32, Duration>,
}

impl StarvationMeter {
    pub fn start(pid: i32) -> Self {
        Self {
            pid,
            started_at: Instant::now(),
            delays_before: run_delays(pid),
        }
    }

    /// Whether the process has waited for more than half of the time. Its threads wait for each
    /// other, so they add up.
    pub fn is_severe(&self) -> bool {
        let mut total_delay = Duration::ZERO;
        for (thread, delay) in run_delays(self.pid) {
            let before = self.delays_before.get(&thread).copied().unwrap_or_default();
            total_delay += delay.saturating_sub(before);
        }
        total_delay > self.started_at.elapsed() / 2
    }
}

/// For how long each thread has been ready to run, with no processor free.
fn run_delays(pid: i32) -> HashMap<i32, Duration> {
    let Ok(threads) = Process::new(pid).and_then(|process| process.tasks()) else {
        return HashMap::new();
    };
    let mut delays = HashMap::new();
    for thread in threads.flatten() {
        if let Ok(schedstat) = thread.schedstat() {
            delays.insert(thread.tid, Duration::from_nanos(schedstat.run_delay));
        }
    }
    delays
}

#[cfg(test)]
mod tests {
    use std::process::{Child, Command};

    use super::*;

    struct Spinner(Child);

    impl Spinner {
        fn on_first_processor() -> Self {
            Self(
                Command::new("taskset")
                    .args(["-c", "0", "sh", "-c", "while :; do :; done"])
                    .spawn()
                    .unwrap(),
            )
        }
    }

    impl Drop for Spinner {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }

    fn eventually(what: &str, condition: impl Fn() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !condition() {
            assert!(Instant::now() < deadline, "timed out waiting until {what}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[test]
    fn a_process_starves_in_a_crowd_and_not_once_it_rests() {
        let crowd: Vec<Spinner> = (0..5).map(|_| Spinner::on_first_processor()).collect();
        let pid = crowd[0].0.id() as i32;
        let in_crowd = StarvationMeter::start(pid);
        eventually("it starves", || in_crowd.is_severe());

        let process = rustix::process::Pid::from_child(&crowd[0].0);
        rustix::process::kill_process(process, rustix::process::Signal::STOP).unwrap();
        eventually("it rests", || {
            Process::new(pid).unwrap().stat().unwrap().state == 'T'
        });
        assert!(!StarvationMeter::start(pid).is_severe());
    }
}
