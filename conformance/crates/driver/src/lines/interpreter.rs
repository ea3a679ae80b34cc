//! The `#!` line of a script.

use std::path::Path;
use std::time::Duration;

use ocfkit_sandbox::Exec;
use ocfkit_source::files;
use ocfkit_source::text::file_name;

const TIMEOUT: Duration = Duration::from_secs(60);

/// The languages whose statements can be followed.
pub enum Language {
    Python,
    Shell,
}

/// The command on the first line of a script, such as `/usr/bin/env python3`.
pub struct Interpreter {
    pub words: Vec<String>,
}

impl Interpreter {
    /// `None` if the file has no `#!` line.
    pub fn read(script: &Path) -> Option<Self> {
        let head = files::read_head(script);
        let head = String::from_utf8_lossy(&head);
        let first_line = head.strip_prefix("#!")?.split('\n').next()?;
        let words = first_line
            .split([' ', '\t'])
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect();
        Some(Self { words })
    }

    pub fn language(&self) -> Option<Language> {
        let mut names = self.words.iter().map(|word| file_name(word));
        let program = names.find(|name| *name != "env" && !name.starts_with('-'))?;
        match program {
            "sh" | "dash" | "bash" => Some(Language::Shell),
            _ if program.starts_with("python") => Some(Language::Python),
            _ => None,
        }
    }

    pub fn is_bash(&self) -> bool {
        self.words.iter().any(|word| file_name(word) == "bash")
    }

    /// The command with more arguments. It must have a known [`Language`].
    pub fn command(&self, more_args: &[&str]) -> Exec {
        let mut args: Vec<&str> = self.words[1..].iter().map(String::as_str).collect();
        args.extend(more_args);
        Exec::new(&self.words[0], &args, TIMEOUT)
    }
}

/// How a followed script reports the statements that it runs.
pub struct TraceOptions<'a> {
    /// The directory for the files that following needs.
    pub dir: &'a Path,
    /// The file to which it appends a record for each statement.
    pub trace_file: &'a Path,
    /// Whether a record also holds the variables that the statement names.
    pub with_values: bool,
}
