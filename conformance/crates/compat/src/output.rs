//! Standard output that may be closed early.

use std::fmt::Display;
use std::io::Write;

/// Prints a line. A reader that has left is no reason to leave a resource half started.
pub fn print_line(line: impl Display) {
    let _ = writeln!(anstream::stdout(), "{line}");
}
