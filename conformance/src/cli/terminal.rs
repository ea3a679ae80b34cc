//! Writing to whoever runs the command.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use ocfkit_findings::Subject;
use ocfkit_report::style::{self, BAD, DIM, paint};

/// Writes to standard output, with colours only on a terminal. A reader that has left is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn complain(error: &anyhow::Error) {
    anstream::eprintln!(
        "{} {}",
        paint(BAD, "error:"),
        ocfkit_source::text::printable(&format!("{error:#}"))
    );
}

/// One line on a terminal that says what is going on. It is erased when dropped.
pub struct Progress(bool);

impl Progress {
    pub fn new() -> Self {
        Self(
            std::io::stderr().is_terminal()
                && std::env::var_os("TERM").is_some_and(|term| term != "dumb"),
        )
    }

    pub fn unless(is_quiet: bool) -> Self {
        if is_quiet { Self(false) } else { Self::new() }
    }

    pub fn show(&self, text: &str) {
        if self.0 {
            let width = rustix::termios::tcgetwinsize(std::io::stderr())
                .map_or(0, |size| usize::from(size.ws_col));
            let line = ocfkit_source::text::shorten(
                &ocfkit_source::text::printable(text),
                if width > 2 { width - 2 } else { 78 },
            );
            let _ = std::io::stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}

/// The progress of many checks: a line for each that ends, which a log keeps too, above the names of those at work.
pub struct Tally {
    total: usize,
    state: Mutex<(usize, Vec<String>, Progress)>,
}

impl Tally {
    pub fn new(total: usize) -> Self {
        Self {
            total,
            state: Mutex::new((0, Vec::new(), Progress::new())),
        }
    }

    pub fn follow(&self, name: &str, check: impl FnOnce() -> Subject) -> Subject {
        self.update(|_, at_work| at_work.push(name.into()));
        let mut subject = check();
        subject.conclude();
        self.update(|done, at_work| {
            at_work.retain(|other| other != name);
            *done += 1;
            tell(
                &format!("[{done:>0$}/{1}]", self.total.to_string().len(), self.total),
                &subject,
            );
        });
        subject
    }

    /// For one that was counted before.
    pub fn follow_again(&self, check: impl FnOnce() -> Subject) -> Subject {
        let mut subject = check();
        subject.conclude();
        self.update(|_, _| tell("[again]", &subject));
        subject
    }

    fn update(&self, change: impl FnOnce(&mut usize, &mut Vec<String>)) {
        let (done, at_work, progress) =
            &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        progress.show("");
        change(done, at_work);
        let kinds = Vec::from_iter(at_work.iter().filter_map(|name| name.rsplit(':').next()));
        progress.show(&if kinds.is_empty() {
            String::new()
        } else {
            format!("checking {}", kinds.join(", "))
        });
    }
}

fn tell(count: &str, subject: &Subject) {
    let verdict = paint(style::of_verdict(subject.verdict), subject.verdict.name());
    let name = ocfkit_source::text::printable(&subject.name);
    let time = paint(DIM, &format!("in {:.1}s", subject.seconds));
    let _ = writeln!(
        anstream::stderr(),
        "{} {name}: {verdict} {time}",
        paint(DIM, count)
    );
}
