//! How a command ended.

use std::process::ExitStatus;

use crate::{Error, Result};

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    pub(crate) name: String,
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    /// The exit code, or `None` if a signal ended it.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// Whether the exit code was 0.
    pub fn success(&self) -> bool {
        self.status.success()
    }

    /// What it wrote to standard output.
    pub fn stdout(&self) -> &str {
        &self.stdout
    }

    /// What it wrote to standard error.
    pub fn stderr(&self) -> &str {
        &self.stderr
    }

    /// The last line that is not blank, by preference of standard error.
    pub(crate) fn last_line(&self) -> Option<&str> {
        let mut lines = self.stdout.lines().chain(self.stderr.lines());
        lines.rfind(|line| !line.trim().is_empty())
    }

    pub(crate) fn into_stdout(self) -> Result<String> {
        if self.success() {
            return Ok(self.stdout);
        }
        let cause = match self.last_line() {
            Some(last_line) => last_line.into(),
            None => self.status.to_string(),
        };
        Err(Error::attempt(format!("{} failed: {cause}", self.name)))
    }
}
