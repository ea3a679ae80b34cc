//! The flags that all reporting commands share, and the writing of reports.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use ocfkit_catalogue::RuleCommand;
use ocfkit_findings::{Level, Report, Selection};
use ocfkit_report::{Format, Rendering};
use ocfkit_source::files;
use ocfkit_suite::{FILE_NAME, Suite};

use super::terminal::print;

#[derive(clap::Args)]
#[command(next_help_heading = "The report")]
pub struct ReportArgs {
    /// What to print to standard output
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Also write a report; the extension (.json .xml .sarif .md .html .lcov .txt) or a prefix
    /// picks the format
    #[arg(long = "report", value_name = "[FORMAT=]FILE", value_parser = ReportFile::parse)]
    reports: Vec<ReportFile>,
    /// The mildest level that makes the exit code 1
    #[arg(long, value_name = "must|should|advice", default_value = "must", value_parser = parse_level)]
    pub deny: Level,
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

fn parse_level(text: &str) -> Result<Level, &'static str> {
    Level::ALL
        .into_iter()
        .find(|level| level.name().eq_ignore_ascii_case(text))
        .ok_or("the levels are must, should and advice")
}

#[derive(Clone)]
struct ReportFile {
    format: Format,
    path: PathBuf,
}

impl ReportFile {
    fn parse(text: &str) -> Result<Self, &'static str> {
        if let Some((prefix, path)) = text.split_once('=')
            && let Ok(format) = Format::from_str(prefix, true)
        {
            let path = path.into();
            return Ok(Self { format, path });
        }
        let path = PathBuf::from(text);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let format = match extension.to_str().unwrap_or_default() {
            "xml" => Format::Junit,
            "md" => Format::Markdown,
            "txt" => Format::Text,
            other => Format::from_str(other, true)
                .map_err(|_| "the extension names no format; write for example junit=FILE")?,
        };
        Ok(Self { format, path })
    }
}

impl ReportArgs {
    /// Refuses, before any work is done, what would fail after it. Returns the rules to run.
    pub fn validate(&self, command: RuleCommand, inputs: &[&Path]) -> Result<Selection> {
        let selection = Selection {
            only: self.only.clone(),
            skip: self.skip.clone(),
        };
        ocfkit_catalogue::validate(&selection, command)?;
        let inputs: Vec<PathBuf> = inputs
            .iter()
            .copied()
            .chain(self.suite.as_deref())
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        for ReportFile { path, .. } in &self.reports {
            let has_dir = path.parent().is_some_and(|dir| dir.join(".").is_dir());
            ensure!(
                has_dir && !path.is_dir(),
                "cannot write {}: it is not a file in an existing directory",
                path.display()
            );
            let is_input = path.canonicalize().is_ok_and(|path| inputs.contains(&path));
            ensure!(
                !is_input,
                "the report would overwrite the input {}",
                path.display()
            );
        }
        Ok(selection)
    }

    pub fn asks_for(&self, format: Format) -> bool {
        self.format == format || self.reports.iter().any(|file| file.format == format)
    }

    /// The suite that is named, or else the one in the working directory.
    pub fn suite_file(&self) -> Option<&Path> {
        let default = Path::new(FILE_NAME);
        self.suite
            .as_deref()
            .or_else(|| default.exists().then_some(default))
    }

    pub fn read_suite(&self) -> Result<Option<Suite>> {
        self.suite_file().map(Suite::read).transpose()
    }

    fn render(&self, report: &Report, format: Format) -> Result<String> {
        let rendering = Rendering {
            report,
            rules: &ocfkit_catalogue::all(),
            deny: self.deny,
            verbose: self.verbose,
            folds_advice: report.command == "check"
                && self.only.is_empty()
                && self.deny != Level::Advice,
        };
        rendering.render(format)
    }

    pub fn print(&self, report: &Report) -> Result<()> {
        print(&self.render(report, self.format)?)
    }

    /// Prints the report, and writes every file that is asked for.
    pub fn write(&self, report: &Report) -> Result<()> {
        self.print(report)?;
        let has_coverage = report
            .subjects
            .iter()
            .any(|subject| subject.agent.coverage.is_some());
        for ReportFile { format, path } in &self.reports {
            if *format == Format::Lcov && !has_coverage {
                anstream::eprintln!(
                    "warning: {} is empty, since no script's lines were followed",
                    path.display()
                );
            }
            let coloured = self.render(report, *format)?;
            files::write(path, anstream::adapter::strip_str(&coloured).to_string())?;
        }
        Ok(())
    }

    /// Writes the report, and returns the command's exit code.
    pub fn finish(&self, report: &Report) -> Result<u8> {
        self.write(report)?;
        Ok(report.exit_code(self.deny))
    }
}
