//! What a rewind or a copy would replace with the source's, though it belongs to this node: its
//! configuration, its keys, and its links. They wait in keep_dir, so that they outlast an
//! interruption too.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ocf_sdk::{Explain, Result};

use super::job::RepairJob;
use crate::paths::UNFINISHED_MARKER;
use crate::volumes;

const EXTENSIONS: [&str; 5] = ["conf", "crt", "key", "pem", "crl"];

fn saved_dir(job: &RepairJob) -> PathBuf {
    job.keep_dir.join("own-files")
}

/// A link in the place of one of the server's own directories leads to data, which is replaced.
fn is_own(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_data =
        name == "base" || name == "global" || (name.starts_with("pg_") && name != "pg_log");
    (path.is_symlink() && !is_data)
        || path
            .extension()
            .is_some_and(|extension| EXTENSIONS.iter().any(|own| extension == *own))
}

/// Copies a file, a link or a tree, over whatever has its name.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if from.is_dir() && !from.is_symlink() {
        return volumes::entries(from)?
            .iter()
            .try_for_each(|(name, path)| copy(path, &to.join(name)));
    } else if to.is_dir() && !to.is_symlink() && from.is_symlink() {
        // It came from the source, where it is no link.
        fs::remove_dir_all(to)?;
    } else if to.symlink_metadata().is_ok() {
        fs::remove_file(to)?;
    }
    if from.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else {
        volumes::copy_file(from, to)
    }
}

pub fn save(job: &RepairJob) -> Result {
    // An unfinished directory may already have the source's.
    if job.keep_dir.join(UNFINISHED_MARKER).exists() && saved_dir(job).exists() {
        return Ok(());
    }
    discard(job)?;
    fs::create_dir(saved_dir(job))?;
    let at_top = volumes::entries(&job.data_dir)?
        .into_iter()
        .filter(|(_, path)| is_own(path))
        .map(|(name, _)| name.into());
    let is_plain = |name: &&PathBuf| {
        let is_behind_link = name
            .ancestors()
            .skip(1)
            .any(|dir| dir != Path::new("") && job.data_dir.join(dir).is_symlink());
        job.data_dir.join(name).exists()
            && !is_behind_link
            && !name
                .components()
                .any(|part| part == std::path::Component::ParentDir)
    };
    for name in at_top.chain(job.own_files.iter().filter(is_plain).cloned()) {
        let path = job.data_dir.join(&name);
        copy(&path, &saved_dir(job).join(name))
            .explain(format_args!("cannot keep {}", path.display()))?;
    }
    Ok(rustix::fs::syncfs(fs::File::open(&job.keep_dir)?)?)
}

pub fn restore(job: &RepairJob) -> Result {
    copy(&saved_dir(job), &job.data_dir).explain("cannot restore the files of this node")?;
    Ok(rustix::fs::syncfs(fs::File::open(&job.data_dir)?)?)
}

pub fn discard(job: &RepairJob) -> Result {
    Ok(volumes::remove_tree(&saved_dir(job))?)
}
