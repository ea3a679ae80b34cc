//! The options that all reporting commands share, and the last steps of each.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::{catalogue, print};
use crate::finding::policy::{self, Baseline, Selection};
use crate::finding::{Level, Report, Subject};
use crate::report::{Format, Rendering};
use crate::suite::{FILE_NAME, Suite};

#[derive(clap::Args)]
#[command(next_help_heading = "The report")]
pub struct Output {
    /// What to print to standard output
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Also write a report; the extension (.json .xml .sarif .md .html .txt) or a prefix picks the format
    #[arg(long = "report", value_name = "[FORMAT=]FILE", value_parser = target)]
    reports: Vec<(Format, PathBuf)>,
    /// The mildest level that makes the exit code 1
    #[arg(long, value_name = "must|should|advice", default_value = "must", value_parser = level)]
    deny: Level,
    /// Run only these rules; * stands for any text
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave these rules out
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    skip: Vec<String>,
    /// The suite, with its waivers [default: ocfkit.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub suite: Option<PathBuf>,
    /// Show every rule and every call
    #[arg(short, long)]
    pub verbose: bool,
}

fn level(text: &str) -> Result<Level, &'static str> {
    Level::ALL
        .into_iter()
        .find(|level| level.name().eq_ignore_ascii_case(text))
        .ok_or("the levels are must, should and advice")
}

fn target(text: &str) -> Result<(Format, PathBuf), &'static str> {
    if let Some((Ok(format), file)) = text.split_once('=').map(|(format, file)| (Format::from_str(format, true), file))
    {
        return Ok((format, file.into()));
    }
    let format = match Path::new(text).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("xml") => Ok(Format::Junit),
        Some("md") => Ok(Format::Markdown),
        Some("txt") => Ok(Format::Text),
        other => Format::from_str(other.unwrap_or_default(), true),
    };
    Ok((format.map_err(|_| "the extension names no format; write for example junit=FILE")?, text.into()))
}

impl Output {
    /// Refuses, before any work is done, what would fail after it.
    pub fn selection(&self, inputs: &[&Path]) -> Result<Selection> {
        self.only.iter().chain(&self.skip).try_for_each(|pattern| policy::require_rule(pattern, &catalogue()))?;
        for (_, file) in &self.reports {
            ensure!(
                file.parent().is_some_and(|dir| dir.join(".").is_dir()) && !file.is_dir(),
                "cannot write {}: it is not a file in an existing directory",
                file.display()
            );
            let is_input = file.canonicalize().is_ok_and(|file| {
                inputs
                    .iter()
                    .copied()
                    .chain(self.suite.as_deref())
                    .any(|input| input.canonicalize().is_ok_and(|input| input == file))
            });
            ensure!(!is_input, "the report would overwrite the input {}", file.display());
        }
        Ok(Selection { only: self.only.clone(), skip: self.skip.clone() })
    }

    pub fn suite(&self) -> Result<Option<Suite>> {
        let found = || Some(Path::new(FILE_NAME)).filter(|path| path.exists());
        self.suite.as_deref().or_else(found).map(|path| Suite::read(path, &catalogue())).transpose()
    }

    /// Writes every report, and returns the exit code.
    pub fn finish(
        &self,
        command: &str,
        mut subjects: Vec<Subject>,
        suite: &Suite,
        baseline: Option<&Baseline>,
    ) -> Result<u8> {
        policy::waive(&mut subjects, &suite.waivers);
        for subject in &mut subjects {
            baseline.inspect(|baseline| baseline.compare(subject));
            subject.conclude();
        }
        let report = Report::new(command, subjects);
        let rendering = Rendering { report: &report, rules: &catalogue(), deny: self.deny, verbose: self.verbose };
        print(&rendering.render(self.format)?)?;
        for (format, file) in &self.reports {
            let text = rendering.render(*format)?;
            std::fs::write(file, anstream::adapter::strip_str(&text).to_string())
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(policy::exit_code(&report, self.deny))
    }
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
