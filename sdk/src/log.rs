//! Logging by the conventions of the shell library. No failure to log fails an action.

use std::io::{IsTerminal, Write};
use std::os::unix::net::UnixDatagram;
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Context, sys};

/// With syslog's numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Error = 3,
    Warning = 4,
    Info = 6,
    Debug = 7,
}

pub enum Sink {
    Host,
    Memory(Arc<Mutex<String>>),
}

/// Text that cannot forge a second entry, nor steer a terminal.
pub fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}

/// The first of Pacemaker 2.1.8.
const MODERN_FEATURE_SET: [u32; 3] = [3, 19, 5];

/// An exit reason that nodes of every release write into the CIB alike.
///
/// Before 2.1.8, Pacemaker escapes an apostrophe, and nothing after a character that is not ASCII. A newer node then
/// computes another digest, and refuses the CIB. The feature set is that of the oldest node.
pub fn exit_reason(text: &str, feature_set: Option<&str>) -> String {
    let line = one_line(text);
    if !feature_set.is_some_and(|it| {
        it.split('.')
            .flat_map(str::parse::<u32>)
            .lt(MODERN_FEATURE_SET)
    }) {
        return line;
    }
    let (escaped, raw) = line.split_at(line.find(|c: char| !c.is_ascii()).unwrap_or(line.len()));
    escaped.replace('\'', "`") + &raw.replace(['"', '<', '>', '&'], "`")
}

fn facility(cx: &Context) -> Option<u8> {
    match cx.variable("HA_LOGFACILITY")? {
        "none" => None,
        "user" => Some(1),
        name => Some(
            name.strip_prefix("local")
                .and_then(|number| number.parse::<u8>().ok())
                .map_or(3, |number| 16 + number % 8),
        ),
    }
}

/// Whether entries go anywhere but to standard error.
pub fn has_destination(cx: &Context) -> bool {
    (facility(cx).is_some() || cx.variable("HA_LOGFILE").is_some())
        && !std::io::stdin().is_terminal()
}

impl Sink {
    pub fn write(&self, cx: &Context, severity: Severity, tag: &str, message: &str) {
        let label = match severity {
            Severity::Error => "ERROR",
            Severity::Warning => "WARNING",
            Severity::Info => "INFO",
            Severity::Debug => "DEBUG",
        };
        let text = format!("{label}: {}", one_line(message));
        if let Self::Memory(memory) = self {
            return memory
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend([&text, "\n"]);
        } else if !has_destination(cx) {
            return drop(std::io::stderr().write_all(format!("{text}\n").as_bytes()));
        }
        let time = sys::timestamp();
        if let (Some(facility), Ok(socket)) = (facility(cx), UnixDatagram::unbound()) {
            let entry = format!("<{}>{time} {tag}: {text}", facility * 8 + severity as u8);
            let _ = socket
                .set_nonblocking(true)
                .and_then(|()| socket.send_to(entry.as_bytes(), "/dev/log"));
        }
        let mut files = vec![cx.variable("HA_LOGFILE"), cx.variable("HA_DEBUGLOG")];
        files.dedup();
        for path in files.into_iter().flatten() {
            let file = std::fs::File::options()
                .append(true)
                .create(true)
                .open(path);
            let _ = file
                .and_then(|mut file| file.write_all(format!("{time} {tag}: {text}\n").as_bytes()));
        }
    }
}
