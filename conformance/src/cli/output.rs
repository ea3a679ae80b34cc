//! The options that all reporting commands share, and the last steps of each.

use std::collections::HashSet;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use ocfkit_findings::{Baseline, Fingerprint, LeftOut, Level, Report, Selection, Shard, Subject};
use ocfkit_report::{Format, Rendering};
use ocfkit_rules::RULE_SET;
use ocfkit_settings::installed;
use ocfkit_suite::{FILE_NAME, Suite};

use super::terminal::print;

#[derive(clap::Args)]
#[command(next_help_heading = "The report")]
pub struct Output {
    /// What to print to standard output
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Also write a report; the extension (.json .xml .sarif .md .html .lcov .txt) or a prefix picks the format
    #[arg(long = "report", value_name = "[FORMAT=]FILE", value_parser = target)]
    reports: Vec<(Format, PathBuf)>,
    /// The mildest level that makes the exit code 1
    #[arg(long, value_name = "must|should|advice", default_value = "must", value_parser = level)]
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

/// What a run was asked to cover, and what it is compared with.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The subjects on the command line.
    pub named: &'a [&'a Path],
    pub baseline: Option<&'a Baseline>,
    pub shard: Option<Shard>,
    pub fingerprint: Option<Fingerprint>,
    pub is_distribution: bool,
    pub left_out: &'a [LeftOut],
}

fn level(text: &str) -> Result<Level, &'static str> {
    Level::ALL
        .into_iter()
        .find(|level| level.name().eq_ignore_ascii_case(text))
        .ok_or("the levels are must, should and advice")
}

fn target(text: &str) -> Result<(Format, PathBuf), &'static str> {
    if let Some((Ok(format), file)) = text
        .split_once('=')
        .map(|(format, file)| (Format::from_str(format, true), file))
    {
        return Ok((format, file.into()));
    }
    let format = match Path::new(text)
        .extension()
        .unwrap_or_default()
        .to_ascii_lowercase()
        .to_str()
    {
        Some("xml") => Ok(Format::Junit),
        Some("md") => Ok(Format::Markdown),
        Some("txt") => Ok(Format::Text),
        other => Format::from_str(other.unwrap_or_default(), true),
    };
    Ok((
        format.map_err(|_| "the extension names no format; write for example junit=FILE")?,
        text.into(),
    ))
}

impl Output {
    /// Refuses, before any work is done, what would fail after it.
    pub fn selection(&self, command: &str, inputs: &[&Path]) -> Result<Selection> {
        let selection = Selection {
            only: self.only.clone(),
            skip: self.skip.clone(),
        };
        ocfkit_catalogue::validate(&selection, command)?;
        let inputs = Vec::from_iter(
            inputs
                .iter()
                .copied()
                .chain(self.suite.as_deref())
                .flat_map(Path::canonicalize),
        );
        for (_, file) in &self.reports {
            let has_place =
                file.parent().is_some_and(|dir| dir.join(".").is_dir()) && !file.is_dir();
            ensure!(
                has_place,
                "cannot write {}: it is not a file in an existing directory",
                file.display()
            );
            let is_input = file.canonicalize().is_ok_and(|file| inputs.contains(&file));
            ensure!(
                !is_input,
                "the report would overwrite the input {}",
                file.display()
            );
        }
        Ok(selection)
    }

    pub fn asks_for(&self, format: Format) -> bool {
        self.format == format || self.reports.iter().any(|it| it.0 == format)
    }

    pub fn suite_file(&self) -> Option<&Path> {
        self.suite
            .as_deref()
            .or_else(|| Some(Path::new(FILE_NAME)).filter(|path| path.exists()))
    }

    pub fn suite(&self) -> Result<Option<Suite>> {
        self.suite_file().map(Suite::read).transpose()
    }

    fn render(&self, report: &Report, format: Format) -> Result<String> {
        Rendering {
            report,
            rules: &ocfkit_catalogue::all(),
            deny: self.deny,
            verbose: self.verbose,
        }
        .render(format)
    }

    pub fn print(&self, report: &Report) -> Result<()> {
        print(&self.render(report, self.format)?)
    }

    /// Writes every report, and returns the exit code. `named` are the subjects on the command line.
    pub fn finish(
        &self,
        command: &str,
        subjects: Vec<Subject>,
        named: &[&Path],
        suite: &Suite,
        baseline: Option<&Baseline>,
    ) -> Result<u8> {
        let report = Self::conclude(
            command,
            subjects,
            suite,
            &Scope {
                named,
                baseline,
                ..Scope::default()
            },
        );
        self.write(&report).map(|()| report.exit_code(self.deny))
    }

    /// Applies the waivers and the baseline. Whether one is stale, or a subject gone, only all shards together show.
    pub fn conclude(
        command: &str,
        mut subjects: Vec<Subject>,
        suite: &Suite,
        scope: &Scope,
    ) -> Report {
        let Scope {
            named,
            baseline,
            shard,
            fingerprint,
            is_distribution,
            left_out,
        } = *scope;
        for waiver in &suite.waivers {
            // `lint` does not know the suite's agents by the suite's names.
            let is_known = suite
                .runs
                .iter()
                .filter_map(|run| run.name.as_ref())
                .any(|name| waiver.is_for(name));
            match shard {
                Some(_) => drop(waiver.mark(&mut subjects)),
                None => waiver.apply(&mut subjects, named.is_empty() && !is_known),
            }
        }
        if let Some(baseline) = baseline {
            subjects
                .iter_mut()
                .for_each(|subject| baseline.compare(subject));
            let mut gone =
                shard.map_or_else(|| baseline.vanished(&subjects, named), |_| Vec::new());
            // A file that never gave metadata, and is now known to be no agent, is not missed.
            let no_agents: HashSet<PathBuf> =
                left_out.iter().flat_map(|it| absolute(&it.file)).collect();
            let is_no_agent = |earlier: &Subject| {
                let file = absolute(earlier.file.as_ref().unwrap_or(&earlier.name));
                earlier.interface.is_none() && file.is_ok_and(|file| no_agents.contains(&file))
            };
            gone.retain(|subject| !baseline.subject(&subject.name).is_some_and(is_no_agent));
            subjects.extend(gone);
        }
        subjects
            .iter_mut()
            .for_each(|subject| RULE_SET.excuse_blocked_rules(subject));
        let report = Report::new(command, subjects, installed::version());
        let has_baseline = baseline.is_some();
        let left_out = left_out.to_vec();
        Report {
            shard,
            fingerprint,
            is_distribution,
            has_baseline,
            left_out,
            ..report
        }
    }

    /// Prints it, and writes every file that is asked for.
    pub fn write(&self, report: &Report) -> Result<()> {
        self.print(report)?;
        for (format, file) in &self.reports {
            if *format == Format::Lcov
                && report
                    .subjects
                    .iter()
                    .all(|subject| subject.coverage.is_none())
            {
                anstream::eprintln!(
                    "warning: {} is empty, since no script's lines were followed",
                    file.display()
                );
            }
            ocfkit_source::files::write(
                file,
                anstream::adapter::strip_str(&self.render(report, *format)?).to_string(),
            )?;
        }
        Ok(())
    }
}
