//! The trace of one action, which the parameter `trace_ra` turns on.
//!
//! It goes where the shell library would put it, so that `crm resource trace` and reports find it.

use std::cmp::Reverse;
use std::fmt::Display;
use std::fs::{DirBuilder, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::sys;
use crate::value::{SECRET_MASK, parse_boolean};

const DEFAULT_DIR: &str = "/var/lib/heartbeat/trace_ra";
const STANDARD_ERROR: &str = "/dev/stderr";
/// The most of one entry that is kept.
const MAX_ENTRY_CHARACTERS: usize = 4096;

/// The variables that ask for a trace, and what names its file.
pub struct TraceRequest<'a> {
    /// `OCF_TRACE_RA`, or else the parameter `trace_ra`.
    pub switch: Option<&'a str>,
    /// `OCF_TRACE_FILE`, or else the parameter `trace_file`.
    pub file: Option<&'a str>,
    /// The parameter `trace_dir`.
    pub dir: Option<&'a str>,
    pub agent: &'a str,
    pub instance: &'a str,
    pub action: &'a str,
}

impl TraceRequest<'_> {
    /// `None` if no trace is wanted.
    pub fn path(&self) -> Option<PathBuf> {
        if self.switch.and_then(parse_boolean) != Some(true) {
            return None;
        }
        Some(match self.file {
            Some(path) if path.starts_with('/') => path.into(),
            Some(descriptor) if descriptor.parse::<u8>().is_ok() => {
                Path::new("/dev/fd").join(descriptor)
            }
            _ if self.dir.is_none() && io::stdin().is_terminal() => STANDARD_ERROR.into(),
            _ => {
                let time = sys::format_local_time(c"%F.%T");
                let name = format!("{}.{}.{time}", self.instance, self.action);
                Path::new(self.dir.unwrap_or(DEFAULT_DIR))
                    .join(self.agent)
                    .join(name.replace('/', "_"))
            }
        })
    }
}

/// An open trace. It never shows the value of a secret parameter.
pub struct Trace {
    file: File,
    pub is_on_standard_error: bool,
    started_at: Instant,
    secrets: Vec<String>,
}

impl Trace {
    pub fn open(path: &Path, mut secrets: Vec<String>) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(path.parent().unwrap_or(path))?;
        // What a command prints may be confidential too.
        let file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)?;
        // One secret may be a part of another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Ok(Self {
            file,
            is_on_standard_error: path == Path::new(STANDARD_ERROR),
            started_at: Instant::now(),
            secrets,
        })
    }

    /// Writes one entry, whose further lines are indented. A failure to write fails no action.
    pub fn write(&self, message: &dyn Display) {
        let mut text = message.to_string();
        for secret in &self.secrets {
            text = text.replace(secret, SECRET_MASK);
        }
        if let Some((end, _)) = text.char_indices().nth(MAX_ENTRY_CHARACTERS) {
            text.replace_range(end.., " [...]");
        }
        let lines: Vec<String> = text
            .trim_end()
            .lines()
            .map(|line| line.replace(char::is_control, " "))
            .collect();
        let seconds = self.started_at.elapsed().as_secs_f64();
        let entry = format!("+{seconds:.3} {}\n", lines.join("\n         "));
        let _ = (&self.file).write_all(entry.as_bytes());
    }
}
