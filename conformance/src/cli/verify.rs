//! `ocfkit verify`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use ocfkit_verify::{TIME_LIMIT, UNDERSTOOD, load, verify};

use super::output::Output;
use super::resource::Where;

/// Check a CIB or a compiled Puppet catalog against real metadata, and for conflicts
#[derive(clap::Args)]
pub struct Verify {
    /// CIB XML, also compressed or only its resources, catalog JSON, `crm configure show` or pcs commands; - is standard input
    file: PathBuf,
    /// The configuration before the change; only problems that it lacks count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// A node of the cluster, for a file that does not list them
    #[arg(long = "node", value_name = "NAME", value_delimiter = ',')]
    nodes: Vec<String>,
    /// The longest search for placements [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = ocfkit_source::toml_file::time)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    place: Where,
    #[command(flatten)]
    output: Output,
}

impl Verify {
    pub fn run(self) -> Result<u8> {
        let named: Vec<&Path> = [&*self.file]
            .into_iter()
            .chain(self.baseline.as_deref())
            .collect();
        let mut selection = self.output.selection("verify", &named)?;
        if !selection.only.is_empty() {
            // What was not read is missing from the chosen rules too.
            selection.only.push(UNDERSTOOD.name.into());
        }
        let suite = self.output.suite()?.unwrap_or_default();
        let sources = named
            .iter()
            .map(|path| load(path, &self.nodes))
            .collect::<Result<Vec<_>>>()?;
        let root = self.place.ocf_root.as_deref().or(suite.ocf_root.as_deref());
        let limit = self.time_limit.unwrap_or(TIME_LIMIT);
        let settings = self.place.settings();
        let releases = self.place.chosen().or(&suite.chosen).releases();
        let (mut subject, baseline) = verify(
            &sources[0],
            sources.get(1),
            root,
            &settings,
            &releases,
            limit,
        )?;
        selection.apply(&mut subject);
        self.output
            .finish("verify", vec![subject], &named, &suite, baseline.as_ref())
    }
}
