//! Puts a substitute in the place of a program, and keeps the program itself able to run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::mount::{self, UnmountFlags};

use crate::files::{make_dir, under_root};
use crate::mounting::mount_tmpfs;

/// Shows the program in `mirror_dir` too, and returns the path to call it by.
///
/// Programs look for their libraries and helpers relative to their own path, and scripts learn
/// their name from it. So each directory on the way to the program is mirrored, with links to all
/// else that is there.
pub fn preserve(program: &Path, mirror_dir: &Path) -> Result<PathBuf> {
    let name = program.file_name().context("a program has a name")?;
    let dir = program.parent().context("a program lies in a directory")?;
    let called_path = dir.canonicalize()?.join(name);
    let real_path = program.canonicalize()?;

    // On a file system of their own, the links are not listed after every call.
    make_dir(mirror_dir, 0o755)?;
    mount_tmpfs(mirror_dir, 0o755)?;
    mirror(Path::new("/"), &[&called_path, &real_path], mirror_dir)?;

    let mirrored_real_path = under_root(mirror_dir, &real_path);
    fs::write(&mirrored_real_path, "")?;
    mount::mount_bind(&real_path, &mirrored_real_path)
        .with_context(|| format!("setting {} aside", program.display()))?;
    let mirrored_called_path = under_root(mirror_dir, &called_path);
    if called_path != real_path {
        symlink(&mirrored_real_path, &mirrored_called_path)?;
    }
    Ok(mirrored_called_path)
}

/// Repeats the directories from `dir` down to the programs. The programs' own places stay free.
fn mirror(dir: &Path, programs: &[&Path], mirror_dir: &Path) -> Result<()> {
    for entry in fs::read_dir(dir).with_context(|| format!("cannot list {}", dir.display()))? {
        let path = entry?.path();
        if programs.contains(&path.as_path()) {
            continue;
        }
        let mirrored = under_root(mirror_dir, &path);
        if programs.iter().any(|program| program.starts_with(&path)) {
            make_dir(&mirrored, 0o755)?;
            mirror(&path, programs, mirror_dir)?;
        } else {
            symlink(&path, &mirrored)?;
        }
    }
    Ok(())
}

/// Shows `substitute` in the place of a program, under each of its names.
pub fn replace(program: &Path, substitute: &Path) -> Result<()> {
    mount::mount_bind(substitute, program)
        .with_context(|| format!("covering {}", program.display()))
}

/// Shows the program in its place again, and empties `mirror_dir`.
pub fn restore(program: &Path, mirror_dir: &Path) -> Result<()> {
    for mount_point in [program, mirror_dir] {
        mount::unmount(mount_point, UnmountFlags::DETACH)
            .with_context(|| format!("uncovering {}", program.display()))?;
    }
    Ok(())
}
