//! `ocfkit merge`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ocfkit_catalogue::RuleCommand;
use ocfkit_findings::{Baseline, LeftOutFile, Report, Shard, Subject, read_report};
use ocfkit_report::Format;

use super::conclusion::{RunScope, conclude};
use super::report_args::ReportArgs;

/// Make one report from the JSON reports of several shards or runs
#[derive(clap::Args)]
#[command(mut_arg("only", |arg| arg.hide(true)), mut_arg("skip", |arg| arg.hide(true)))]
pub struct MergeCommand {
    /// JSON reports; of a run with --shard, those of all its shards
    #[arg(required = true, value_name = "REPORT")]
    parts: Vec<PathBuf>,
    /// The baseline that the runs had
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

impl MergeCommand {
    pub fn run(self) -> Result<u8> {
        let paths: Vec<&Path> = self.parts.iter().map(PathBuf::as_path).collect();
        let selection = self.report.validate(RuleCommand::Check, &paths)?;
        ensure!(
            selection.only.is_empty() && selection.skip.is_empty(),
            "--only and --skip belong to the runs themselves"
        );
        ensure!(
            !self.report.asks_for(Format::Lcov),
            "JSON reports hold too little for LCOV; let each run write that"
        );
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let parts: Vec<Report> = paths.into_iter().map(read_report).collect::<Result<_>>()?;
        self.require_one_run(&parts)?;
        require_all_shards(&parts)?;
        self.require_baseline_everywhere_or_nowhere(&parts)?;

        let command = parts[0].command.clone();
        let installed_pacemaker = parts[0].installed_pacemaker.clone();
        let is_distribution = parts.iter().any(|part| part.is_distribution);
        // Each shard has searched the same directories.
        let left_out: BTreeSet<LeftOutFile> = parts
            .iter()
            .flat_map(|part| part.left_out.clone())
            .collect();
        let left_out: Vec<LeftOutFile> = left_out.into_iter().collect();
        let mut subjects: Vec<Subject> = parts.into_iter().flat_map(|part| part.subjects).collect();
        subjects.sort_by(|a, b| a.name.cmp(&b.name));

        let suite = self.report.read_suite()?.unwrap_or_default();
        let scope = RunScope {
            baseline: baseline.as_ref(),
            is_distribution,
            left_out: &left_out,
            ..RunScope::default()
        };
        let mut report = conclude(&command, subjects, &suite, &scope);
        report.installed_pacemaker = installed_pacemaker;
        self.report.finish(&report)
    }

    /// Compares the reports that have a fingerprint, which those of whole runs lack.
    fn require_one_run(&self, reports: &[Report]) -> Result<()> {
        let mut shards = self
            .parts
            .iter()
            .zip(reports)
            .filter_map(|(path, report)| Some((path.display(), report.fingerprint?)));
        let Some((first_path, first)) = shards.next() else {
            return Ok(());
        };
        for (path, fingerprint) in shards {
            if let Some(difference) = first.difference(&fingerprint) {
                bail!(
                    "the shards are not from one run: {path} was made with {difference} than {first_path}"
                );
            }
        }
        Ok(())
    }

    /// Both need it: only a run compares the metadata with it, and only `merge` sees what is gone.
    fn require_baseline_everywhere_or_nowhere(&self, reports: &[Report]) -> Result<()> {
        for (path, report) in self.parts.iter().zip(reports) {
            let path = path.display();
            match (report.has_baseline, self.baseline.is_some()) {
                (false, true) => {
                    bail!("{path} was made without --baseline; give it to each run too")
                }
                (true, false) => bail!("{path} was made with --baseline; give it to merge too"),
                _ => {}
            }
        }
        Ok(())
    }
}

fn require_all_shards(reports: &[Report]) -> Result<()> {
    let shards: Vec<Shard> = reports.iter().filter_map(|report| report.shard).collect();
    let subjects = reports.iter().flat_map(|report| &report.subjects);
    let names: Vec<&str> = subjects.map(|subject| subject.name.as_str()).collect();
    Shard::require_complete(&shards, &names)
}
