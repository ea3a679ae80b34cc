//! Shows on standard error how far a long run has come.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ocfkit_findings::Subject;
use ocfkit_report::style::{self, DIM, paint};
use ocfkit_source::text::{printable, shorten};

use super::debug_log;

/// How often a line is added to a log.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Says what is going on: in one line on a terminal, which is erased when this is dropped, and
/// elsewhere in a new line every few seconds.
pub struct ProgressLine {
    display: Display,
    latest_text: Arc<Mutex<String>>,
}

enum Display {
    Hidden,
    Terminal,
    Log {
        /// Dropping it ends the thread that writes the lines.
        _stop: mpsc::Sender<()>,
    },
}

fn lock(text: &Mutex<String>) -> MutexGuard<'_, String> {
    text.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ProgressLine {
    pub fn new() -> Self {
        let mut line = Self::hidden();
        if debug_log::is_enabled() {
            return line;
        }
        let can_erase =
            stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        if can_erase {
            line.display = Display::Terminal;
            return line;
        }
        let (stop, stopped) = mpsc::channel();
        let latest_text = line.latest_text.clone();
        // A host that cannot start this thread is told so when the real work begins.
        let _ = std::thread::Builder::new().spawn(move || log_until(&stopped, &latest_text));
        line.display = Display::Log { _stop: stop };
        line
    }

    pub fn hidden() -> Self {
        Self {
            display: Display::Hidden,
            latest_text: Arc::default(),
        }
    }

    pub fn show(&self, text: &str) {
        let mut latest_text = lock(&self.latest_text);
        *latest_text = printable(text);
        self.draw(&latest_text);
    }

    /// Prints a line that stays.
    pub fn print_above(&self, line: &str) {
        let latest_text = lock(&self.latest_text);
        self.draw("");
        let _ = writeln!(anstream::stderr(), "{line}");
        self.draw(&latest_text);
    }

    fn draw(&self, text: &str) {
        if !matches!(self.display, Display::Terminal) {
            return;
        }
        let columns = rustix::termios::tcgetwinsize(stderr()).map_or(0, |size| size.ws_col);
        let width = if columns > 2 { columns - 2 } else { 78 };
        let line = shorten(text, width.into());
        let _ = stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.show("");
    }
}

fn log_until(stopped: &mpsc::Receiver<()>, latest_text: &Mutex<String>) {
    let started_at = Instant::now();
    while stopped.recv_timeout(LOG_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let text = lock(latest_text);
        if !text.is_empty() {
            let _ = writeln!(stderr(), "[{}s] {text}", started_at.elapsed().as_secs());
        }
    }
}

/// The progress of many checks: a lasting line for each that ends, above the names of those that
/// run.
pub struct BatchProgress {
    total: usize,
    state: Mutex<BatchState>,
}

struct BatchState {
    finished: usize,
    running: Vec<String>,
    line: ProgressLine,
}

impl BatchProgress {
    pub fn new(total: usize) -> Self {
        let state = BatchState {
            finished: 0,
            running: Vec::new(),
            line: ProgressLine::new(),
        };
        Self {
            total,
            state: Mutex::new(state),
        }
    }

    pub fn track(&self, name: &str, check: impl FnOnce() -> Subject) -> Subject {
        self.update(|state| state.running.push(name.into()));
        let mut subject = check();
        subject.conclude();
        let total = self.total;
        let digits = total.to_string().len();
        self.update(|state| {
            state.running.retain(|other| other != name);
            state.finished += 1;
            print_verdict(&format!("[{:>digits$}/{total}]", state.finished), &subject);
        });
        subject
    }

    /// For a check that was counted before.
    pub fn track_retry(&self, check: impl FnOnce() -> Subject) -> Subject {
        let mut subject = check();
        subject.conclude();
        self.update(|_| print_verdict("[again]", &subject));
        subject
    }

    /// The progress line is erased meanwhile, so `change` may print.
    fn update(&self, change: impl FnOnce(&mut BatchState)) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.line.show("");
        change(&mut state);
        let types: Vec<&str> = state
            .running
            .iter()
            .filter_map(|name| name.rsplit(':').next())
            .collect();
        if !types.is_empty() {
            state.line.show(&format!("checking {}", types.join(", ")));
        }
    }
}

fn print_verdict(counter: &str, subject: &Subject) {
    let counter = paint(DIM, counter);
    let name = printable(&subject.name);
    let verdict = paint(
        style::verdict_style(subject.verdict),
        subject.verdict.name(),
    );
    let time = paint(DIM, &format!("in {:.1}s", subject.seconds));
    let _ = writeln!(anstream::stderr(), "{counter} {name}: {verdict} {time}");
}
