//! `ocfkit verify`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::output::Output;
use super::resource::Where;
use crate::cib::{Cib, source};
use crate::cluster::fence_agent;
use crate::driver::{Agent, describe_all};
use crate::finding::Outcome;
use crate::finding::policy::Baseline;
use crate::metadata::Metadata;
use crate::scenario::Scenario;
use crate::verify::{self, Input, Known, Library};

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Check a CIB or a compiled Puppet catalog against real metadata, and for conflicts
#[derive(clap::Args)]
pub struct Verify {
    /// CIB XML, a compressed scheduler input, or catalog JSON; - is standard input
    file: PathBuf,
    /// The configuration before the change; only problems that it lacks count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// A node of the cluster, for a file that does not list them
    #[arg(long = "node", value_name = "NAME", value_delimiter = ',')]
    nodes: Vec<String>,
    /// The longest search for placements [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = crate::toml_file::time)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    place: Where,
    #[command(flatten)]
    output: Output,
}

impl Verify {
    pub fn run(self) -> Result<u8> {
        let selection =
            self.output.selection(&[&*self.file].into_iter().chain(self.baseline.as_deref()).collect::<Vec<_>>())?;
        let suite = self.output.suite()?.unwrap_or_default();
        let (document, cib) = source::load(&self.file, &self.nodes)?;
        let earlier = self.baseline.as_deref().map(|path| source::load(path, &self.nodes)).transpose()?;
        let library = self.library(
            [&cib].into_iter().chain(earlier.as_ref().map(|(_, cib)| cib)),
            self.place.ocf_root.as_deref().or(suite.ocf_root.as_deref()),
        )?;
        let judge = |document, cib, earlier| {
            verify::verify(&Input {
                cib,
                document,
                library: &library,
                earlier,
                deadline: Instant::now() + self.time_limit.unwrap_or(TIME_LIMIT),
            })
        };
        let mut subject = judge(&document, &cib, earlier.as_ref().map(|(_, cib)| cib));
        subject.notes.extend(cib.resources.is_empty().then(|| "it defines no resources".into()));
        selection.apply(&mut subject);
        let baseline = earlier.as_ref().map(|(document, cib)| {
            Baseline::of(vec![crate::finding::Subject { name: subject.name.clone(), ..judge(document, cib, None) }])
        });
        self.output.finish("verify", vec![subject], &suite, baseline.as_ref())
    }

    fn library<'a>(&self, configurations: impl Iterator<Item = &'a Cib>, root: Option<&Path>) -> Result<Library> {
        let names: BTreeSet<&str> =
            configurations.flat_map(Cib::primitives).map(|(_, resource)| &*resource.agent).collect();
        let (mut library, mut found) = (own_library(), Vec::new());
        for name in names.into_iter().filter(|name| !library.contains_key(*name)).collect::<Vec<_>>() {
            // A name in a configuration is never a path.
            let agent = match name.split(':').collect::<Vec<_>>()[..] {
                ["ocf", ..] if name.contains('/') => Err(anyhow!("{name} is not the name of an agent")),
                ["ocf", _, _] => Agent::find(name, root),
                ["ocf", ..] => Err(anyhow!("{name} lacks a provider or a type")),
                ["stonith", kind] if kind.starts_with("fence_") && !kind.contains('/') => find_fence_agent(kind, root),
                ["stonith" | "systemd" | "service" | "lsb" | "upstart" | "nagios", ..] => continue,
                _ => Err(anyhow!("{name:?} has no class that Pacemaker knows, such as ocf, stonith or systemd")),
            };
            match agent {
                Ok(agent) => found.push((name, agent)),
                Err(error) => drop(library.insert(name.into(), Known::Missing(format!("{error:#}")))),
            }
        }
        let (names, agents): (Vec<&str>, Vec<Agent>) = found.into_iter().unzip();
        let described =
            describe_all(&agents, &self.place.settings(), |agent, description| match description.usable() {
                Some(metadata) => Known::Described(Box::new(metadata.clone())),
                None => Known::Missing(format!("{}: {}", agent.name(), description.trouble().unwrap_or_default())),
            })?;
        library.extend(names.into_iter().map(String::from).zip(described));
        Ok(library)
    }
}

/// In the staged tree that holds the OCF root, or else on this host.
fn find_fence_agent(kind: &str, root: Option<&Path>) -> Result<Agent> {
    let dirs = root
        .and_then(|root| root.ancestors().nth(2))
        .map(|usr| usr.join("sbin"))
        .into_iter()
        .chain(["/usr/sbin".into()]);
    let path = dirs
        .map(|dir| dir.join(kind))
        .find(|path| path.exists())
        .ok_or_else(|| anyhow!("{kind} is not installed in /usr/sbin"))?;
    Agent::find(&path.to_string_lossy(), None)
}

fn own_library() -> Library {
    Metadata::parse(fence_agent::METADATA)
        .into_iter()
        .map(|metadata| (format!("stonith:{}", fence_agent::NAME), Known::Described(Box::new(metadata))))
        .collect()
}

/// Shows what is wrong with a scenario's configuration. That may be the very thing that it sets out to show.
pub fn warn_of(scenario: &Scenario) {
    let mut library = own_library();
    library.extend(
        scenario.metadata.iter().map(|(name, metadata)| (name.clone(), Known::Described(Box::new(metadata.clone())))),
    );
    let subject = verify::verify(&Input {
        cib: &scenario.cib,
        document: &scenario.source,
        library: &library,
        earlier: None,
        deadline: Instant::now() + TIME_LIMIT,
    });
    // Scenarios shorten timeouts to be quick.
    for finding in subject
        .with(Outcome::Fail)
        .filter(|finding| finding.level < crate::finding::Level::Advice && finding.rule != "operation-timeout")
    {
        anstream::eprintln!("{}\n", crate::report::text::finding(finding, false));
    }
}
