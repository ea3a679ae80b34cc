//! The agents and XML files that the paths on a command line stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ocfkit_discovery::{Agent, Search};
use ocfkit_findings::{Baseline, FileListing, LeftOutFile, Subject};
use ocfkit_source::files;

#[derive(Default)]
pub struct Targets {
    pub agents: Vec<Agent>,
    pub documents: Vec<String>,
    /// What is meant as an agent, and cannot be run.
    pub unusable: Vec<Subject>,
    pub left_out: Vec<LeftOutFile>,
    files: HashSet<PathBuf>,
    names: HashSet<String>,
}

impl Targets {
    /// A file that is named is taken at its word. In a directory, the contents of the files decide.
    pub fn find(
        paths: &[String],
        root: Option<&Path>,
        baseline: Option<&Baseline>,
    ) -> Result<Self> {
        let mut targets = Self::default();
        for given in paths {
            let path = Path::new(given);
            if path.is_dir() {
                targets.add_dir(path, root, baseline)?;
            } else if is_document(path) {
                targets.add_document(path);
            } else {
                targets.add_agent(Agent::find(given, root)?);
            }
        }
        let is_taken = |file: &str| {
            targets.files.contains(Path::new(file))
                || std::path::absolute(file).is_ok_and(|absolute| targets.files.contains(&absolute))
        };
        targets
            .left_out
            .retain(|left_out| !is_taken(&left_out.file));
        Ok(targets)
    }

    fn add_dir(
        &mut self,
        dir: &Path,
        root: Option<&Path>,
        baseline: Option<&Baseline>,
    ) -> Result<()> {
        // A file that once gave metadata is an agent, however broken it is now.
        let gave_metadata = |path: &Path| {
            baseline.is_some_and(|baseline| baseline.interface(&path.to_string_lossy()).is_some())
        };
        let search = Search::run(dir, &gave_metadata)?;
        if search.agents.is_empty() && search.documents.is_empty() {
            let mut lines = vec![format!("{} holds no agent and no metadata", dir.display())];
            lines.extend(LeftOutFile::summarise(
                &search.left_out,
                FileListing::FirstFew,
            ));
            bail!("{}", lines.join("\n"));
        }
        for path in &search.agents {
            let name = path.to_string_lossy();
            match Agent::find(&name, root) {
                Ok(agent) => self.add_agent(agent),
                // One bad file in a directory must not hide the findings of the rest.
                Err(error) => self.unusable.push(Subject::from_error(name, error)),
            }
        }
        for path in &search.documents {
            self.add_document(path);
        }
        self.left_out.extend(search.left_out);
        Ok(())
    }

    fn add_agent(&mut self, mut agent: Agent) {
        if !self.files.insert(agent.source.clone()) {
            return;
        }
        // Two trees may hold the same provider and type. The later one then goes by its path.
        if !self.names.insert(agent.name()) {
            agent.is_installed = false;
        }
        self.agents.push(agent);
    }

    fn add_document(&mut self, path: &Path) {
        if self.files.insert(path.into()) {
            self.documents.push(path.to_string_lossy().into());
        }
    }
}

fn is_document(path: &Path) -> bool {
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
    {
        return true;
    }
    let head = files::read_head(path);
    let is_program =
        files::is_executable(path) || head.starts_with(b"#") || head.starts_with(b"\x7fELF");
    path.is_file() && !is_program
}
