//! Writing to whoever runs the command.

use std::io::{ErrorKind, IsTerminal, Write, stderr};
use std::sync::{Mutex, PoisonError};

use ocfkit_findings::Subject;
use ocfkit_report::style::{self, BAD, DIM, paint};
use ocfkit_source::text::{printable, shorten};

use super::debug_log;

/// Writes to standard output, with colours only on a terminal. A reader that has left is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_error(error: &anyhow::Error) {
    let message = printable(&format!("{error:#}"));
    anstream::eprintln!("{} {message}", paint(BAD, "error:"));
}

/// One line on a terminal that says what is going on. It is erased when dropped.
pub struct ProgressLine {
    is_visible: bool,
}

impl ProgressLine {
    pub fn new() -> Self {
        let can_erase =
            stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self {
            is_visible: can_erase && !debug_log::is_enabled(),
        }
    }

    pub fn hidden() -> Self {
        Self { is_visible: false }
    }

    pub fn show(&self, text: &str) {
        if !self.is_visible {
            return;
        }
        let columns = rustix::termios::tcgetwinsize(stderr()).map_or(0, |size| size.ws_col);
        let width = if columns > 2 { columns - 2 } else { 78 };
        let line = shorten(&printable(text), width.into());
        let _ = stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.show("");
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
