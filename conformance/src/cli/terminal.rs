//! Writing to whoever runs the command.

use std::io::{IsTerminal, Write};

use crate::report::style::{BAD, paint};

/// Writes to standard output, with colours only on a terminal. A reader that has left is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn complain(error: &anyhow::Error) {
    anstream::eprintln!("{} {}", paint(BAD, "error:"), crate::text::printable(&format!("{error:#}")));
}

/// One line on a terminal that says what is going on. It is erased when dropped.
pub struct Progress(bool);

impl Progress {
    pub fn new() -> Self {
        Self(std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb"))
    }

    pub fn show(&self, text: &str) {
        if self.0 {
            let width = rustix::termios::tcgetwinsize(std::io::stderr()).map_or(0, |size| usize::from(size.ws_col));
            let line = crate::text::shorten(&crate::text::printable(text), if width > 2 { width - 2 } else { 78 });
            let _ = std::io::stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
