//! Puts a stand-in in the place of a program, and keeps the program itself able to run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::mount::{self, UnmountFlags};

use crate::devices::tmpfs;
use crate::files::{beneath, make_dir};

/// Shows the program on `shelf` too, and returns the path to call it by.
///
/// Programs look for their libraries and helpers relative to their own path, and scripts learn their name from it.
/// So the shelf mirrors each directory on the way to the program, with links to all else that is there.
pub fn set_aside(program: &Path, shelf: &Path) -> Result<PathBuf> {
    let name = program.file_name().context("a program has a name")?;
    let dir = program.parent().context("a program lies in a directory")?;
    let called = dir.canonicalize()?.join(name);
    let real = program.canonicalize()?;

    // On a file system of their own, the links are not listed after every call.
    make_dir(shelf, 0o755)?;
    tmpfs(shelf, 0o755)?;
    mirror(Path::new("/"), &[&called, &real], shelf)?;

    let real_aside = beneath(shelf, &real);
    fs::write(&real_aside, "")?;
    mount::mount_bind(&real, &real_aside)
        .with_context(|| format!("setting {} aside", program.display()))?;
    let called_aside = beneath(shelf, &called);
    if called != real {
        symlink(&real_aside, &called_aside)?;
    }
    Ok(called_aside)
}

/// Repeats on the shelf the directories from `dir` down to the programs. The programs' own places stay free.
fn mirror(dir: &Path, programs: &[&Path], shelf: &Path) -> Result<()> {
    for entry in fs::read_dir(dir).with_context(|| format!("cannot list {}", dir.display()))? {
        let path = entry?.path();
        let mirrored = beneath(shelf, &path);
        if programs.contains(&path.as_path()) {
            continue;
        } else if programs.iter().any(|program| program.starts_with(&path)) {
            make_dir(&mirrored, 0o755)?;
            mirror(&path, programs, shelf)?;
        } else {
            symlink(&path, &mirrored)?;
        }
    }
    Ok(())
}

/// Shows `stand_in` in the place of a program, under each of its names.
pub fn cover(program: &Path, stand_in: &Path) -> Result<()> {
    mount::mount_bind(stand_in, program).with_context(|| format!("covering {}", program.display()))
}

/// Shows the program in its place again, and empties its shelf.
pub fn uncover(program: &Path, shelf: &Path) -> Result<()> {
    let uncovered = [program, shelf]
        .into_iter()
        .try_for_each(|path| mount::unmount(path, UnmountFlags::DETACH));
    uncovered.with_context(|| format!("uncovering {}", program.display()))
}
