//! The overlays that give one sandbox a writable view of the host's directories.

use std::ffi::CString;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::mount::{self, MountFlags};

use crate::files::make_dir;
use crate::staging;
use crate::write_layers::WriteLayer;

/// Directories that agents and ocfkit write to.
const WRITABLE: [&str; 10] = [
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/lib/ocf/resource.d",
    "/var/tmp",
    "/var/lib/heartbeat",
    "/var/lib/pacemaker/cores",
    "/var/log/pacemaker",
    "/etc",
];

/// What all the overlays of one sandbox have in common.
pub struct OverlayMounter<'a> {
    /// Takes the upper directories.
    pub volume: &'a Path,
    /// Has the upper directories of an earlier sandbox, which lie between ours and the host's
    /// files.
    pub base_volume: Option<&'a Path>,
    pub needed_paths: &'a [PathBuf],
    pub in_user_namespace: bool,
}

impl OverlayMounter<'_> {
    /// Mounts an overlay of `lower` at `target`, which is `mount_point` once the root has been
    /// changed. `index` names its directories in the volumes.
    pub fn mount(
        &self,
        index: usize,
        mount_point: &Path,
        lower: &Path,
        target: &Path,
    ) -> Result<WriteLayer> {
        let upper = self.volume.join(index.to_string());
        let work = self.volume.join(format!("{index}.work"));
        let original = fs::metadata(lower)?;
        make_dir_with_owner_of(&original, &upper, original.mode())?;
        make_dir(&work, 0o700)?;
        if !target.exists() {
            make_dir(target, 0o755)?;
        }
        let mut lowers = escape_for_options(lower);
        if let Some(base) = self.base_volume {
            lowers = format!("{}/{index}:{lowers}", base.display());
        } else if self.in_user_namespace {
            self.copy_up_writable_dirs(mount_point, &upper)?;
        }
        let dirs = format!(
            "lowerdir={lowers},upperdir={},workdir={}",
            upper.display(),
            work.display()
        );
        self.mount_dirs(&dirs, target, mount_point)?;

        // Without an upper layer, the same files stay as they were. Only a case, which has a base,
        // is compared with them.
        let mut untouched = None;
        if self.base_volume.is_some() {
            let view = staging::path(staging::SANDBOX).join(format!("{index}.untouched"));
            make_dir(&view, 0o755)?;
            self.mount_dirs(&format!("lowerdir={lowers}"), &view, mount_point)?;
            untouched = Some(view);
        }
        Ok(WriteLayer {
            upper,
            lower: untouched,
            mount_point: mount_point.into(),
        })
    }

    fn mount_dirs(&self, dirs: &str, target: &Path, mount_point: &Path) -> Result<()> {
        let feature = if self.in_user_namespace {
            "userxattr"
        } else {
            "redirect_dir=on"
        };
        let options = CString::new(format!("{dirs},index=off,{feature}"))?;
        mount::mount(
            "overlay",
            target,
            "overlay",
            MountFlags::NODEV,
            options.as_c_str(),
        )
        .with_context(|| format!("overlay on {}", mount_point.display()))
    }

    /// The kernel cannot itself copy up a directory whose owner has no id in the user namespace.
    fn copy_up_writable_dirs(&self, mount_point: &Path, upper: &Path) -> Result<()> {
        let mut paths: Vec<&Path> = WRITABLE.iter().map(Path::new).collect();
        paths.extend(self.needed_paths.iter().map(PathBuf::as_path));
        for path in paths {
            let ancestors: Vec<&Path> = path.ancestors().collect();
            for dir in ancestors.into_iter().rev() {
                if let Ok(relative) = dir.strip_prefix(mount_point)
                    && let Ok(original) = fs::symlink_metadata(dir)
                    && original.is_dir()
                    && dir.canonicalize().is_ok_and(|real| real == dir)
                    && !upper.join(relative).exists()
                {
                    make_dir_with_owner_of(
                        &original,
                        &upper.join(relative),
                        original.mode() | 0o700,
                    )?;
                }
            }
        }
        Ok(())
    }
}

fn make_dir_with_owner_of(original: &Metadata, dir: &Path, mode: u32) -> Result<()> {
    make_dir(dir, mode)?;
    // With one mapped user, other owners do not exist.
    let _ = chown(dir, Some(original.uid()), Some(original.gid()));
    Ok(())
}

fn escape_for_options(dir: &Path) -> String {
    dir.to_string_lossy()
        .replace('\\', "\\\\")
        .replace(':', "\\:")
        .replace(',', "\\,")
}
