//! What a test puts in the place of real commands.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// A command that the agent has run in a test.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandCall {
    /// The program's file name, without its directory.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its standard input.
    pub input: String,
    /// The variables that the agent has set for it.
    pub env: BTreeMap<String, String>,
    /// The user that it is to run as.
    pub user: Option<String>,
}

impl CommandCall {
    /// Whether it runs the program that is the pattern's first word, and has the other words among
    /// its arguments, in that order.
    pub fn matches(&self, pattern: &str) -> bool {
        let mut words = pattern.split_whitespace();
        let mut args = self.args.iter();
        words.next() == Some(&self.program) && words.all(|word| args.any(|arg| arg == word))
    }

    /// The program and its arguments, with a space between each.
    pub(crate) fn line(&self) -> String {
        let mut words = vec![self.program.as_str()];
        words.extend(self.args.iter().map(String::as_str));
        words.join(" ")
    }
}

/// What a faked command does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// It ends by itself. [`Answer::success`] and [`Answer::failure`] are short for this.
    Exit {
        /// The exit code.
        code: u8,
        /// The standard output.
        stdout: String,
        /// The standard error.
        stderr: String,
    },
    /// It runs into the deadline. The test does not wait for that.
    Timeout,
    /// The program is not installed.
    NotInstalled,
    /// The real program runs.
    Real,
}

impl Answer {
    /// It prints this, and exits with 0.
    pub fn success(stdout: impl Into<String>) -> Self {
        Self::Exit {
            code: 0,
            stdout: stdout.into(),
            stderr: String::new(),
        }
    }

    /// It writes this to standard error, and exits with the code.
    pub fn failure(code: u8, stderr: impl Into<String>) -> Self {
        Self::Exit {
            code,
            stdout: String::new(),
            stderr: stderr.into(),
        }
    }
}

/// How a fake comes to its answer.
#[derive(Clone)]
pub enum Responder {
    Fixed(Answer),
    Computed(Arc<dyn Fn(&CommandCall) -> Answer + Send + Sync>),
}

/// The fakes of one harness, and the commands that have run there.
#[derive(Default)]
pub struct Fakes {
    /// Patterns with their answers. The last that matches wins.
    pub responders: Vec<(String, Responder)>,
    pub calls: Vec<CommandCall>,
    /// Where the files of a faked systemd go.
    pub unit_dir: PathBuf,
}

impl Fakes {
    /// `None` if the test fakes commands, but not this one.
    pub fn find(&self, call: &CommandCall) -> Option<Responder> {
        if self.responders.is_empty() {
            return Some(Responder::Fixed(Answer::Real));
        }
        let (_, responder) = self
            .responders
            .iter()
            .rfind(|(pattern, _)| call.matches(pattern))?;
        Some(responder.clone())
    }

    /// Whether the fakes have the program installed. `None` if that is up to the host.
    pub fn has_program(&self, program: &str) -> Option<bool> {
        let (_, responder) = self
            .responders
            .iter()
            .rfind(|(pattern, _)| pattern.split_whitespace().next() == Some(program))?;
        match responder {
            Responder::Fixed(Answer::Real) => None,
            Responder::Fixed(Answer::NotInstalled) => Some(false),
            _ => Some(true),
        }
    }
}
