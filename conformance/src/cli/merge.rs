//! `ocfkit merge`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ocfkit_findings::{Baseline, Report, Shard, read_report};
use ocfkit_report::Format;

use super::output::{Output, Scope};

/// Make one report from the JSON reports of several shards or runs
#[derive(clap::Args)]
#[command(mut_arg("only", |it| it.hide(true)), mut_arg("skip", |it| it.hide(true)))]
pub struct Merge {
    /// JSON reports; of a run with --shard, those of all its shards
    #[arg(required = true, value_name = "REPORT")]
    parts: Vec<PathBuf>,
    /// The baseline that the runs had
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Merge {
    pub fn run(self) -> Result<u8> {
        let selection = self
            .output
            .selection("check", &Vec::from_iter(self.parts.iter().map(Path::new)))?;
        ensure!(
            selection.only.is_empty() && selection.skip.is_empty(),
            "--only and --skip belong to the runs themselves"
        );
        ensure!(
            !self.output.asks_for(Format::Lcov),
            "JSON reports hold too little for LCOV; let each run write that"
        );
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let parts = self
            .parts
            .iter()
            .map(|path| read_report(path))
            .collect::<Result<Vec<Report>>>()?;
        self.require_one_run(&parts)?;
        let names = Vec::from_iter(
            parts
                .iter()
                .flat_map(|part| &part.subjects)
                .map(|subject| &*subject.name),
        );
        Shard::require_whole(
            &Vec::from_iter(parts.iter().filter_map(|part| part.shard)),
            &names,
        )?;
        // Only a run compares the metadata with a baseline, and only the whole shows what is gone from it.
        for (path, part) in self.parts.iter().map(|path| path.display()).zip(&parts) {
            ensure!(
                part.has_baseline || baseline.is_none(),
                "{path} was made without --baseline; give it to each run too"
            );
            ensure!(
                !part.has_baseline || baseline.is_some(),
                "{path} was made with --baseline; give it to merge too"
            );
        }
        let command = parts[0].command.clone();
        let pacemaker = parts[0].installed_pacemaker.clone();
        let is_distribution = parts.iter().any(|part| part.is_distribution);
        // Each shard has searched the same directories.
        let left_out = Vec::from_iter(BTreeSet::from_iter(
            parts.iter().flat_map(|part| part.left_out.clone()),
        ));
        let mut subjects = Vec::from_iter(parts.into_iter().flat_map(|part| part.subjects));
        subjects.sort_by(|a, b| a.name.cmp(&b.name));
        let suite = self.output.suite()?.unwrap_or_default();
        let scope = Scope {
            baseline: baseline.as_ref(),
            is_distribution,
            left_out: &left_out,
            ..Scope::default()
        };
        let report = Output::conclude(&command, subjects, &suite, &scope);
        let report = Report {
            installed_pacemaker: pacemaker,
            ..report
        };
        self.output
            .write(&report)
            .map(|()| report.exit_code(self.output.deny))
    }

    /// Compares the reports that have a fingerprint, which those of whole runs lack.
    fn require_one_run(&self, reports: &[Report]) -> Result<()> {
        let mut shards = self
            .parts
            .iter()
            .zip(reports)
            .filter_map(|(path, it)| Some((path, it.fingerprint?)));
        let Some((first_path, first)) = shards.next() else {
            return Ok(());
        };
        for (path, fingerprint) in shards {
            if let Some(difference) = first.difference(&fingerprint) {
                let path = path.display();
                let first_path = first_path.display();
                bail!(
                    "the shards are not from one run: {path} was made with {difference} than {first_path}"
                );
            }
        }
        Ok(())
    }
}
