//! Replaces a project's copy of the SDK with the installed one, whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ocfkit_source::text::list;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use super::installed::InstalledSdk;
use super::locate::find_vendor_dir;
use super::migrate::record_of_53a6b34;
use super::record::{RECORD_FILE, Record, SdkBuild};
use super::vendored::VendoredSdk;

/// What to do if the copy has been edited, or is newer than the installed SDK.
#[derive(Clone, Copy, PartialEq)]
pub enum Risks {
    Refuse,
    /// An edited copy is still kept, beside the new one.
    Accept,
}

pub struct Update {
    /// The project's copy.
    pub dir: PathBuf,
    /// What it is now.
    pub sdk: SdkBuild,
    /// `None` if there was nothing to do.
    pub replacement: Option<Replacement>,
}

pub struct Replacement {
    /// `None` if the copy was missing, or was of an unknown build.
    pub previous: Option<SdkBuild>,
    /// Where the edited copy is now.
    pub kept_in: Option<PathBuf>,
    pub lock_file_may_be_stale: bool,
}

/// Updates the project that `start` is in. Nothing outside its copy of the SDK changes.
pub fn update_sdk(start: &Path, risks: Risks) -> Result<Update> {
    let dir = find_vendor_dir(start)?;
    let installed = InstalledSdk::render()?;
    let sdk = installed.record.sdk.clone();
    let replacement = if dir.try_exists()? {
        replace(&dir, installed, risks)?
    } else {
        Some(restore(&dir, &installed)?)
    };
    Ok(Update {
        dir,
        sdk,
        replacement,
    })
}

fn restore(dir: &Path, installed: &InstalledSdk) -> Result<Replacement> {
    let cannot_write = || format!("cannot write {}", dir.display());
    let draft = write_draft(dir, installed).with_context(cannot_write)?;
    fs::rename(&draft, dir).with_context(cannot_write)?;
    Ok(Replacement {
        previous: None,
        kept_in: None,
        lock_file_may_be_stale: true,
    })
}

fn replace(dir: &Path, mut installed: InstalledSdk, risks: Risks) -> Result<Option<Replacement>> {
    let vendored = VendoredSdk::read(dir)?;
    if vendored.is_exactly(&installed.record) {
        return Ok(None);
    }
    let released = record_of_53a6b34()?;
    let old_record = vendored.record.as_ref().unwrap_or(&released);
    let edited = vendored.edited_files(&[old_record, &installed.record]);
    if risks == Risks::Refuse {
        refuse_downgrade(dir, old_record, &installed.record.sdk)?;
        refuse_edits(dir, &vendored, &edited)?;
    }
    let is_old_build_known =
        vendored.record.is_some() || vendored.edited_files(&[&released]).is_empty();
    if is_old_build_known {
        installed.record.continue_history_of(old_record);
    }

    let unchanged = || format!("cannot replace {}, which is unchanged", dir.display());
    let draft = write_draft(dir, &installed).with_context(unchanged)?;
    // Whenever this is interrupted, the project has one whole SDK, and the old one still exists.
    renameat_with(CWD, draft.path(), CWD, dir, RenameFlags::EXCHANGE)
        .with_context(|| format!("{}; move it away, and run this again", unchanged()))?;
    let old_copy = draft;
    let kept_in = if edited.is_empty() {
        old_copy
            .close()
            .context("the SDK was updated, but its old copy cannot be removed")?;
        None
    } else {
        Some(old_copy.keep())
    };
    Ok(Some(Replacement {
        previous: is_old_build_known.then(|| old_record.sdk.clone()),
        kept_in,
        lock_file_may_be_stale: !vendored.locks_like(&installed),
    }))
}

fn refuse_downgrade(dir: &Path, old_record: &Record, installed: &SdkBuild) -> Result<()> {
    ensure!(
        !old_record.is_newer_than(installed),
        "{} is {}, which is newer than the installed {installed}; \
         install a newer ocfkit, or add --force to go back",
        dir.display(),
        old_record.sdk
    );
    Ok(())
}

fn refuse_edits(dir: &Path, vendored: &VendoredSdk, edited: &[String]) -> Result<()> {
    let cause = match vendored.record {
        Some(_) => "has been edited".into(),
        None => format!("has no {RECORD_FILE}, and is either edited or not of a release"),
    };
    ensure!(
        edited.is_empty(),
        "{} {cause}: see {}. Nothing was changed. With --force, it is updated and the present copy is kept beside it",
        dir.display(),
        list(edited)
    );
    Ok(())
}

/// Writes the SDK beside `dir`. The name is for the old copy, which takes the draft's place.
fn write_draft(dir: &Path, installed: &InstalledSdk) -> Result<TempDir> {
    let parent = dir.parent().unwrap_or(dir);
    fs::create_dir_all(parent)?;
    let draft = tempfile::Builder::new()
        .prefix("ocf-sdk.old-")
        .tempdir_in(parent)?;
    installed.write_in(draft.path())?;
    Ok(draft)
}
