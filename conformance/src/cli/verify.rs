//! `ocfkit verify`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ocfkit_catalogue::RuleCommand;
use ocfkit_source::toml_file::parse_duration;
use ocfkit_verify::{TIME_LIMIT, UNDERSTOOD, Verification, VerifyOptions, load, verify};

use super::conclusion::{RunScope, conclude};
use super::report_args::ReportArgs;
use super::resource_args::HostArgs;

/// Check a CIB or a compiled Puppet catalog against real metadata, and for conflicts
#[derive(clap::Args)]
pub struct VerifyCommand {
    /// CIB XML, also compressed or only its resources, catalog JSON, `crm configure show` or pcs
    /// commands; - is standard input
    file: PathBuf,
    /// The configuration before the change; only problems that it lacks count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// A node of the cluster, for a file that does not list them
    #[arg(long = "node", value_name = "NAME", value_delimiter = ',')]
    nodes: Vec<String>,
    /// The longest search for placements [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    host: HostArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl VerifyCommand {
    pub fn run(self) -> Result<u8> {
        let mut named = vec![self.file.as_path()];
        named.extend(self.baseline.as_deref());
        let mut selection = self.report.validate(RuleCommand::Verify, &named)?;
        if !selection.only.is_empty() {
            // What was not understood is missing from the chosen rules too.
            selection.only.push(UNDERSTOOD.name.into());
        }
        let suite = self.report.read_suite()?.unwrap_or_default();
        let source = load(&self.file, &self.nodes)?;
        let earlier = match &self.baseline {
            Some(path) => Some(load(path, &self.nodes)?),
            None => None,
        };
        let ocf_root = self.host.ocf_root.as_deref().or(suite.ocf_root.as_deref());
        let releases = self.host.releases().or(&suite.releases).releases();
        let options = VerifyOptions {
            earlier: earlier.as_ref(),
            ocf_root,
            settings: &self.host.settings(),
            releases: &releases,
            time_limit: self.time_limit.unwrap_or(TIME_LIMIT),
        };
        let Verification {
            mut subject,
            baseline,
        } = verify(&source, options)?;
        selection.apply(&mut subject);
        let scope = RunScope {
            named: &named,
            baseline: baseline.as_ref(),
            ..RunScope::default()
        };
        self.report
            .finish(&conclude("verify", vec![subject], &suite, &scope))
    }
}
