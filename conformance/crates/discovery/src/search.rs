//! Finds the agents and the files of metadata in a directory, and says what else it has left out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ocfkit_findings::{LeftOutFile, LeftOutReason};
use walkdir::WalkDir;

use crate::file_role::{FileRole, classify_file};
use crate::script_index::ScriptIndex;
use crate::template;
use crate::tree::{self, Tree};

/// What a directory holds. The paths begin as the one that was searched.
#[derive(Default)]
pub struct Search {
    pub agents: Vec<PathBuf>,
    /// The files of metadata.
    pub documents: Vec<PathBuf>,
    /// The files that someone might take for agents, with the reason why they are none.
    pub left_out: Vec<LeftOutFile>,
}

impl Search {
    /// `is_known_agent` names files that count whatever they hold.
    pub fn run(dir: &Path, is_known_agent: &dyn Fn(&Path) -> bool) -> Result<Self> {
        let files = classify_all(dir, is_known_agent)?;
        let mut scripts = ScriptIndex::default();
        for (path, role) in &files {
            if let FileRole::Script(signs) = role {
                scripts.add(path, signs);
            }
        }

        let mut search = Self::default();
        for (path, role) in &files {
            match role {
                FileRole::Agent => search.agents.push(path.clone()),
                FileRole::Metadata => search.documents.push(path.clone()),
                FileRole::Script(signs) => match scripts.reason_to_leave_out(path, signs) {
                    Some(reason) => search.leave_out(path, reason),
                    None => search.agents.push(path.clone()),
                },
                FileRole::LeftOut(reason) => search.leave_out(path, *reason),
                FileRole::Unrelated => {}
            }
        }
        Ok(search)
    }

    fn leave_out(&mut self, path: &Path, reason: LeftOutReason) {
        let file = path.to_string_lossy().into();
        self.left_out.push(LeftOutFile { file, reason });
    }
}

fn classify_all(
    dir: &Path,
    is_known_agent: &dyn Fn(&Path) -> bool,
) -> Result<Vec<(PathBuf, FileRole)>> {
    let is_source_tree = Tree::detect(dir).is_source();
    // A staging tree may hold a whole system, of which Pacemaker sees only this.
    let providers_dir = dir.join("usr/lib/ocf/resource.d");
    let is_staging_tree = providers_dir.is_dir() && !tree::is_repository(dir);
    let searched_dir = if is_staging_tree { &providers_dir } else { dir };

    let mut files = Vec::new();
    for path in list_files(searched_dir)? {
        let role = match path.metadata() {
            Ok(stat) if stat.is_file() => classify_file(&path, is_known_agent(&path)),
            Ok(stat) if stat.is_dir() => FileRole::LeftOut(LeftOutReason::Link),
            Ok(_) => FileRole::Unrelated,
            // A source tree links to what its build makes.
            Err(_) if is_source_tree && !tree::is_in_provider_dir(&path) => {
                FileRole::LeftOut(LeftOutReason::Link)
            }
            // Elsewhere, a broken link may have led to an agent.
            Err(_) => FileRole::Agent,
        };
        files.push((path, role));
    }
    Ok(files)
}

/// All but the directories, in order.
fn list_files(dir: &Path) -> Result<Vec<PathBuf>> {
    // A link in a stranger's clone could lead anywhere.
    let follows_links = !tree::is_repository(dir);
    let entries = WalkDir::new(dir)
        .follow_links(follows_links)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !tree::is_ignored(entry));
    let mut paths = Vec::new();
    for entry in entries {
        match entry {
            Ok(entry) if entry.file_type().is_dir() || entry.depth() == 0 => {}
            Ok(entry) => paths.push(entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => {
                let Some(link) = error.path().filter(|path| is_broken_link(path)) else {
                    return Err(error).with_context(|| format!("cannot list {}", dir.display()));
                };
                let is_hidden = template::installed_name(link).starts_with('.');
                if !is_hidden {
                    paths.push(link.into());
                }
            }
        }
    }
    Ok(paths)
}

fn is_broken_link(path: &Path) -> bool {
    path.is_symlink() && !path.exists()
}
