//! Writing to whoever runs the command.

use std::io::{ErrorKind, Write};

use ocfkit_report::style::{BAD, paint};
use ocfkit_source::text::printable;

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
