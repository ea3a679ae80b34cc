//! A directory that shows several others at once through symbolic links, and never writes to those.

use std::fs::{self, Permissions};
use std::io::Result;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// A tree of links. The paths that its methods take are relative to `root`.
pub struct LinkTree<'a> {
    pub root: &'a Path,
}

impl LinkTree<'_> {
    /// Makes each directory on the way a real one, with links to what it showed before. Returns the
    /// full path of the last.
    pub fn make_real_dir(&self, relative: &Path) -> Result<PathBuf> {
        let mut dir = self.root.to_owned();
        for name in relative {
            dir.push(name);
            let link_target = fs::read_link(&dir).ok();
            if link_target.is_none() && dir.is_dir() {
                continue;
            }
            let _ = fs::remove_file(&dir);
            fs::create_dir(&dir)?;
            fs::set_permissions(&dir, Permissions::from_mode(0o755))?;
            if let Some(link_target) = link_target {
                link_missing_entries(&dir, &link_target)?;
            }
        }
        Ok(dir)
    }

    /// Shows `source` at `relative`. Where both are directories, their entries are merged, and
    /// those of `source` win.
    pub fn overlay(&self, relative: &Path, source: &Path) -> Result<()> {
        // A link in `source` is not followed, because it may lead in a circle.
        let merges = self.root.join(relative).is_dir() && source.is_dir() && !source.is_symlink();
        if !merges {
            return self.link(relative, source);
        }
        self.make_real_dir(relative)?;
        for entry in source.read_dir()?.flatten() {
            self.overlay(&relative.join(entry.file_name()), &entry.path())?;
        }
        Ok(())
    }

    /// Replaces whatever is at `relative` with a link.
    pub fn link(&self, relative: &Path, target: &Path) -> Result<()> {
        symlink(target, self.clear(relative)?)
    }

    /// Replaces whatever is at `relative` with an executable file.
    pub fn write_executable(&self, relative: &Path, bytes: &[u8]) -> Result<()> {
        let path = self.clear(relative)?;
        fs::write(&path, bytes)?;
        fs::set_permissions(path, Permissions::from_mode(0o755))
    }

    /// Makes `relative` a free name in a real directory, and returns its full path.
    fn clear(&self, relative: &Path) -> Result<PathBuf> {
        self.make_real_dir(relative.parent().unwrap_or(relative))?;
        let path = self.root.join(relative);
        match path.symlink_metadata() {
            Ok(stat) if stat.is_dir() => fs::remove_dir_all(&path)?,
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        Ok(path)
    }
}

/// Links the entries of `source` whose names the real directory `dir` does not have yet.
pub fn link_missing_entries(dir: &Path, source: &Path) -> Result<()> {
    let Ok(entries) = source.read_dir() else {
        return Ok(());
    };
    for entry in entries.flatten() {
        let link = dir.join(entry.file_name());
        if link.symlink_metadata().is_err() {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}
