//! A directory that shows several others at once through symbolic links, and never writes to those.

use std::fs::{self, Permissions};
use std::io::Result;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Makes each directory on the way a real one, with links to what it showed before. Returns the last.
pub fn open_dir(root: &Path, inner: &Path) -> Result<PathBuf> {
    let mut dir = root.to_owned();
    for name in inner {
        dir.push(name);
        let shown = fs::read_link(&dir).ok();
        if shown.is_none() && dir.is_dir() {
            continue;
        }
        let _ = fs::remove_file(&dir);
        fs::create_dir(&dir)?;
        fs::set_permissions(&dir, Permissions::from_mode(0o755))?;
        if let Some(shown) = shown {
            fill(&dir, &shown)?;
        }
    }
    Ok(dir)
}

/// Links the entries of `source` whose names the real directory `dir` does not have yet.
pub fn fill(dir: &Path, source: &Path) -> Result<()> {
    for entry in source.read_dir().into_iter().flatten().flatten() {
        let link = dir.join(entry.file_name());
        if link.symlink_metadata().is_err() {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}

/// Shows `source` at `inner`. Where both are directories, the entries of `source` replace their namesakes.
pub fn lay_over(root: &Path, inner: &Path, source: &Path) -> Result<()> {
    let place = root.join(inner);
    // A link in `source` is not followed, because it may lead in a circle.
    if place.is_dir() && source.is_dir() && !source.is_symlink() {
        open_dir(root, inner)?;
        for entry in source.read_dir()?.flatten() {
            lay_over(root, &inner.join(entry.file_name()), &entry.path())?;
        }
        return Ok(());
    }
    symlink(source, make_room(root, inner)?)
}

/// Writes an executable file.
pub fn write(root: &Path, inner: &Path, bytes: &[u8]) -> Result<()> {
    let path = make_room(root, inner)?;
    fs::write(&path, bytes)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Returns a free place in a real directory.
pub fn make_room(root: &Path, inner: &Path) -> Result<PathBuf> {
    open_dir(root, inner.parent().unwrap_or(inner))?;
    let path = root.join(inner);
    match path.symlink_metadata() {
        Ok(facts) if facts.is_dir() => fs::remove_dir_all(&path)?,
        Ok(_) => fs::remove_file(&path)?,
        Err(_) => {}
    }
    Ok(path)
}
