//! `ocfkit lint`.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output::Output;
use super::resource::Where;
use crate::driver::{Agent, Description, Settings, describe_all};
use crate::finding::Subject;
use crate::finding::policy::{Baseline, Selection};
use crate::{metadata, rules, text};

/// Check metadata only: of agents, directories of agents, or XML files
#[derive(clap::Args)]
pub struct Lint {
    /// Agents, ocf:PROVIDER:TYPE, XML files or directories [default: those in ocfkit.toml]
    paths: Vec<String>,
    /// An earlier JSON report; only failures that it lacks count, and breaking changes are reported
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The longest wait for one agent [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = crate::toml_file::time)]
    timeout: Option<std::time::Duration>,
    #[command(flatten)]
    place: Where,
    #[command(flatten)]
    output: Output,
}

impl Lint {
    pub fn run(self) -> Result<u8> {
        let selection = self.output.selection(&self.paths.iter().map(Path::new).collect::<Vec<_>>())?;
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let mut suite = self.output.suite()?.unwrap_or_default();
        let listed = || suite.lint.iter().chain(suite.runs.iter().map(|run| &run.agent)).cloned().collect();
        let paths: Vec<String> = if self.paths.is_empty() { listed() } else { self.paths.clone() };
        ensure!(!paths.is_empty(), "name an agent, an XML file or a directory");
        let root = self.place.ocf_root.as_deref().or(suite.ocf_root.as_deref());
        let settings = Settings {
            timeouts: self.timeout.map(|time| (String::new(), time)).into_iter().collect(),
            ..self.place.settings()
        };
        let subjects = subjects(&paths, root, &settings, &selection, baseline.as_ref())?;
        for run in &suite.runs {
            let name = Agent::find(&run.agent, root).ok().map(|agent| agent.name());
            suite.waivers.extend(
                run.waivers
                    .iter()
                    .filter(|_| name.is_some())
                    .map(|waiver| crate::finding::policy::Waiver { subject: name.clone(), ..waiver.clone() }),
            );
        }
        self.output.finish("lint", subjects, &suite, baseline.as_ref())
    }
}

pub fn subjects(
    paths: &[String],
    root: Option<&Path>,
    settings: &Settings,
    selection: &Selection,
    baseline: Option<&Baseline>,
) -> Result<Vec<Subject>> {
    let (mut agents, mut documents, mut unusable, mut seen) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for path in paths {
        for name in expand(path)? {
            if is_xml(name.as_ref())
                || (Path::new(&name).is_file() && !is_executable(name.as_ref()) && !starts_as_program(&name))
            {
                documents.extend(seen.insert(PathBuf::from(&name)).then_some(name));
            } else {
                match Agent::find(&name, root) {
                    Ok(agent) => agents.extend(seen.insert(agent.path.clone()).then_some(agent)),
                    // One bad file in a directory must not hide the findings of the rest.
                    Err(error) if name != *path => unusable.push(Subject::obstructed(name, format!("{error:#}"))),
                    Err(error) => return Err(error),
                }
            }
        }
    }
    let judge = |name: String, description: Description| {
        let earlier = baseline.and_then(|baseline| baseline.get(&name)?.interface.clone());
        let mut subject = rules::lint(name, &Description { earlier, ..description });
        selection.apply(&mut subject);
        subject
    };
    let mut subjects = describe_all(&agents, settings, |agent, description| judge(agent.name(), description))?;
    for name in documents {
        subjects.push(match text::read_file(name.as_ref(), metadata::MAX_BYTES) {
            Ok(text) => judge(name.clone(), Description::of_file(name, text)),
            Err(error) if seen.len() == 1 => return Err(error),
            Err(error) => Subject::obstructed(name, format!("{error:#}")),
        });
    }
    subjects.extend(unusable);
    Ok(subjects)
}

fn is_xml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
}

fn starts_as_program(path: &str) -> bool {
    let mut head = [0; 2];
    std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut head)).is_ok()
        && matches!(&head, b"#!" | b"\x7fE")
}

/// The agents and XML files in a directory, or else the path itself.
fn expand(given: &str) -> Result<Vec<String>> {
    let path = Path::new(given);
    if !path.is_dir() {
        return Ok(vec![given.into()]);
    }
    // A staged tree also holds programs that are no agents.
    let dir = ["usr/lib/ocf/resource.d", "resource.d"]
        .iter()
        .map(|inner| path.join(inner))
        .find(|dir| dir.is_dir())
        .unwrap_or(path.into());
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let path = entry.with_context(|| format!("cannot list {given}"))?.into_path();
        let name = path.to_string_lossy().into_owned();
        // A program in a provider's directory is meant as an agent, even if it has lost its mode.
        let is_installed =
            path.ancestors().nth(2).is_some_and(|dir| dir.ends_with("resource.d")) && path.extension().is_none();
        if path.is_file() && (is_executable(&path) || is_xml(&path) || (is_installed && starts_as_program(&name))) {
            found.push(name);
        }
    }
    ensure!(!found.is_empty(), "{given} holds no executable agent and no XML file");
    Ok(found)
}
