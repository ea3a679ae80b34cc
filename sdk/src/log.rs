//! Logging by the conventions of the shell library. No failure to log fails an action.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::net::UnixDatagram;

use crate::backend::LogBackend;
use crate::value::parse_boolean;
use crate::{Context, Result, sys};

/// The first feature set of Pacemaker 2.1.8.
const MODERN_FEATURE_SET: [u32; 3] = [3, 19, 5];
const DEBUG_SWITCHES: [&str; 3] = ["HA_debug", "OCF_TRACE_RA", "OCF_RESKEY_trace_ra"];

const FACILITY_USER: u8 = 1;
const FACILITY_DAEMON: u8 = 3;
const FACILITY_LOCAL0: u8 = 16;

/// With syslog's numbers.
#[derive(Clone, Copy)]
enum Severity {
    Error = 3,
    Warning = 4,
    Info = 6,
    Debug = 7,
}

impl Severity {
    fn label(self) -> &'static str {
        match self {
            Self::Error => "ERROR",
            Self::Warning => "WARNING",
            Self::Info => "INFO",
            Self::Debug => "DEBUG",
        }
    }
}

impl Context {
    /// Logs an error: to syslog and the log file if the cluster names them, otherwise to standard
    /// error.
    pub fn error(&self, message: impl Display) {
        self.log(Severity::Error, &message);
    }

    /// Logs a warning.
    pub fn warn(&self, message: impl Display) {
        self.log(Severity::Warning, &message);
    }

    /// Logs something that happened.
    pub fn info(&self, message: impl Display) {
        self.log(Severity::Info, &message);
    }

    /// Logs a detail, if `HA_debug` or the parameter `trace_ra` is on.
    pub fn debug(&self, message: impl Display) {
        let mut switches = DEBUG_SWITCHES.iter().filter_map(|name| self.variable(name));
        if switches.any(|value| parse_boolean(value) != Some(false)) {
            self.log(Severity::Debug, &message);
        }
    }

    /// Logs what is also the exit reason, and so reaches standard error anyway.
    pub(crate) fn log_failure(&self, message: impl Display) {
        if has_destination(self) {
            self.error(message);
        } else {
            self.trace(format_args!("ERROR: {message}"));
        }
    }

    /// Logs the error, if there is one, of work whose failure must not fail the action.
    pub fn warn_on_error<T>(&self, result: Result<T>) {
        if let Err(error) = result {
            self.warn(error);
        }
    }

    fn log(&self, severity: Severity, message: &dyn Display) {
        let text = format!(
            "{}: {}",
            severity.label(),
            to_one_line(&message.to_string())
        );
        let goes_to_standard_error = !has_destination(self);
        if let Some(trace) = self.open_trace()
            && !(trace.is_on_standard_error && goes_to_standard_error)
        {
            trace.write(&text);
        }
        match self.log_backend() {
            LogBackend::Memory(log) => log.lock().push_str(&format!("{text}\n")),
            LogBackend::Host if !goes_to_standard_error => {
                write_to_destinations(self, severity, &text)
            }
            LogBackend::Host => {
                let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
            }
        }
    }
}

/// Text that cannot forge a second entry, nor steer a terminal.
fn to_one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}

/// An exit reason that nodes of every release write into the CIB alike.
///
/// Before 2.1.8, Pacemaker escapes an apostrophe, and nothing after a character that is not ASCII.
/// A newer node then computes another digest, and refuses the CIB. The feature set is that of the
/// oldest node.
pub fn format_exit_reason(text: &str, feature_set: Option<&str>) -> String {
    let line = to_one_line(text);
    if !feature_set.is_some_and(is_before_modern_feature_set) {
        return line;
    }
    let first_non_ascii = line.find(|character: char| !character.is_ascii());
    let (escaped, raw) = line.split_at(first_non_ascii.unwrap_or(line.len()));
    escaped.replace('\'', "`") + &raw.replace(['"', '<', '>', '&'], "`")
}

fn is_before_modern_feature_set(feature_set: &str) -> bool {
    let numbers = feature_set.split('.').flat_map(str::parse::<u32>);
    numbers.lt(MODERN_FEATURE_SET)
}

fn syslog_facility(cx: &Context) -> Option<u8> {
    let name = cx.variable("HA_LOGFACILITY")?;
    let local_number = name
        .strip_prefix("local")
        .and_then(|number| number.parse::<u8>().ok());
    match (name, local_number) {
        ("none", _) => None,
        ("user", _) => Some(FACILITY_USER),
        (_, Some(number)) => Some(FACILITY_LOCAL0 + number % 8),
        (_, None) => Some(FACILITY_DAEMON),
    }
}

/// Whether entries go anywhere but to standard error.
fn has_destination(cx: &Context) -> bool {
    let is_configured = syslog_facility(cx).is_some() || cx.variable("HA_LOGFILE").is_some();
    is_configured && !io::stdin().is_terminal()
}

fn write_to_destinations(cx: &Context, severity: Severity, text: &str) {
    let tag = match cx.variable("HA_LOGTAG") {
        Some(tag) => tag.into(),
        None => format!(
            "{}({})[{}]",
            cx.agent_name(),
            cx.instance(),
            std::process::id()
        ),
    };
    let entry = format!("{} {tag}: {text}", sys::format_local_time(c"%b %e %T"));
    if let Some(facility) = syslog_facility(cx) {
        let _ = send_to_syslog(facility * 8 + severity as u8, &entry);
    }
    let mut paths = vec![cx.variable("HA_LOGFILE"), cx.variable("HA_DEBUGLOG")];
    paths.dedup();
    for path in paths.into_iter().flatten() {
        let _ = append_line(path, &entry);
    }
}

fn send_to_syslog(priority: u8, entry: &str) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to(format!("<{priority}>{entry}").as_bytes(), "/dev/log")?;
    Ok(())
}

fn append_line(path: &str, line: &str) -> io::Result<()> {
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())
}
