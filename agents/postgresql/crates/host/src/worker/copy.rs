//! Replacing the data with a copy of the source's.
//!
//! Each volume receives its part in a directory of its own, so a partial copy is never mistaken for
//! data.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ocf_sdk::{Explain, Result};
use ocfkit_pg_core::model::FailureKind;

use super::job::RepairJob;
use super::outcome::{RepairFailure, RepairResult, report_progress};
use super::{clone_command, unfinished};
use crate::file_io::write_durably;
use crate::gather::notes::{self, Layout, RequiredPosition};
use crate::gather::wal::SystemIdentity;
use crate::versioned;
use crate::volumes::{self, Tablespace, entries, relocate, relocate_contents};

const STAGING_DIR: &str = ".ocfkit-copy";

pub fn copy(job: &RepairJob) -> RepairResult {
    // Nothing is touched until the right server has answered.
    let answer = job.ask_source("replication=true", "IDENTIFY_SYSTEM")?;
    let SystemIdentity { system, end: reach } = SystemIdentity::parse(&answer.concat())?;
    if system != job.system {
        return Err(RepairFailure::new(
            FailureKind::Transient,
            "the source holds another database system than that of the cluster",
        ));
    }
    let mut layout = notes::layout(&job.keep_dir)?;
    // A role that may only replicate cannot ask. Then pg_basebackup names the directories that are
    // in its way.
    let listed = job
        .ask_source("", "SELECT pg_tablespace_location(oid) FROM pg_tablespace")
        .unwrap_or_default();
    let tablespaces = listed.iter().filter(|dir| dir.starts_with('/'));
    note_tablespaces(job, &mut layout, tablespaces.map(PathBuf::from))?;

    let aside = job.new_keep_path("data")?;
    let wal = job.data_dir.join("pg_wal");
    let outside = layout.tablespaces.iter().chain(&layout.wal_dir);
    for dir in outside.chain([&job.data_dir, &wal]) {
        volumes::remove_tree(&dir.join(STAGING_DIR)).explain(format_args!(
            "cannot remove the partial copy in {}",
            dir.display()
        ))?;
    }
    check_free_space(job, &layout)?;
    unfinished::mark(job)?;
    report_progress("moving the old data aside");
    set_aside(job, &layout, &aside).explain(format_args!(
        "cannot move the old data to {}",
        aside.display()
    ))?;

    match &job.clone_command {
        Some(command) => {
            clone_command::fill(job, command, &layout, &aside)?;
            write_durably(
                &job.data_dir.join(notes::REQUIRED_POSITION),
                versioned::encode(&RequiredPosition { reach })?.as_bytes(),
            )?;
        }
        None => base_backup(job, &mut layout, &aside)?,
    }
    Ok(unfinished::finish(job)?)
}

fn base_backup(job: &RepairJob, layout: &mut Layout, aside: &Path) -> RepairResult {
    report_progress("waiting for a checkpoint");
    let wal = job.data_dir.join("pg_wal");
    let stage = job.data_dir.join(STAGING_DIR);
    let mut command = job.program("pg_basebackup");
    command
        .args([
            "--no-password",
            "--checkpoint=fast",
            "--progress",
            "--dbname",
            &job.conninfo,
            "--pgdata",
        ])
        .arg(&stage);
    if wal.exists() {
        command
            .arg("--waldir")
            .arg(wal.canonicalize()?.join(STAGING_DIR));
    }
    let escaped = |dir: &Path| dir.to_string_lossy().replace('=', r"\=");
    command.args(layout.tablespaces.iter().map(|dir| {
        format!(
            "--tablespace-mapping={}={}",
            escaped(dir),
            escaped(&dir.join(STAGING_DIR))
        )
    }));
    let output = job.run(&mut command)?;
    let in_the_way = output
        .stderr
        .split_once("directory \"")
        .and_then(|(_, rest)| rest.split_once("\" exists but is not empty"));
    note_tablespaces(
        job,
        layout,
        in_the_way
            .map(|(dir, _)| dir.into())
            .filter(|dir: &PathBuf| !dir.ends_with(STAGING_DIR)),
    )?;
    output.checked()?;
    Ok(install(job, &stage, aside).explain("cannot put the copy in place")?)
}

fn note_tablespaces(
    job: &RepairJob,
    layout: &mut Layout,
    dirs: impl IntoIterator<Item = PathBuf>,
) -> Result {
    layout.tablespaces.extend(dirs);
    layout.tablespaces.sort();
    layout.tablespaces.dedup();
    write_durably(
        &job.keep_dir.join(notes::LAYOUT),
        versioned::encode(layout)?.as_bytes(),
    )
}

/// The old data needs its room again: in keep_dir, or if that is on its file system, for the copy.
fn check_free_space(job: &RepairJob, layout: &Layout) -> RepairResult {
    let volume = rustix::fs::statvfs(&job.keep_dir)?;
    let dirs = layout
        .tablespaces
        .iter()
        .chain(&layout.wal_dir)
        .filter(|dir| !dir.starts_with(&job.data_dir))
        .chain([&job.data_dir]);
    let needed: u64 = dirs
        .filter_map(|dir| dir.canonicalize().ok())
        .map(|dir| volumes::size(&dir))
        .sum();
    if needed > volume.f_bavail * volume.f_frsize / 10 * 9 {
        let reason = format!(
            "there is no room to keep {} MB of old data; set keep_dir, or empty the data directory",
            needed >> 20
        );
        return Err(RepairFailure::new(FailureKind::Unclear, reason));
    }
    Ok(())
}

/// Leaves in `aside` a data directory without links, and in the data directory only the way to a
/// separate pg_wal.
fn set_aside(job: &RepairJob, layout: &Layout, aside: &Path) -> std::io::Result<()> {
    let version = fs::read_to_string(job.data_dir.join("PG_VERSION")).unwrap_or_default();
    for Tablespace { link, dir } in volumes::tablespaces(&job.data_dir) {
        let place = aside
            .join("pg_tblspc")
            .join(link.file_name().unwrap_or_default());
        for (name, path) in volumes::version_entries(&dir, version.trim())? {
            relocate(&path, &place.join(name))?;
        }
        fs::remove_file(link)?;
    }
    let wal = job.data_dir.join("pg_wal");
    relocate_contents(&wal, &aside.join("pg_wal"))?;
    let _ = fs::remove_dir(&wal);
    for (name, path) in entries(&job.data_dir)? {
        if name != "pg_wal" {
            relocate(&path, &aside.join(name))?;
        }
    }
    prepare_wal_dir(job, layout, aside)
}

/// Makes sure that a separate directory for the WAL is there and linked, if this node is to have
/// one.
fn prepare_wal_dir(job: &RepairJob, layout: &Layout, aside: &Path) -> std::io::Result<()> {
    let wal = job.data_dir.join("pg_wal");

    if let Ok(target) = fs::read_link(&wal) {
        return fs::create_dir_all(job.data_dir.join(target));
    }
    if wal.exists() {
        return Ok(());
    }
    // A new node takes after the source, if that directory is there to be had.
    let is_free = |dir: &&PathBuf| {
        !layout.has_had_data
            && fs::create_dir_all(dir).is_ok()
            && rustix::fs::access(*dir, rustix::fs::Access::WRITE_OK).is_ok()
            && entries(dir).is_ok_and(|entries| entries.is_empty())
    };
    let like_source = job.sources_wal_dir.as_ref().filter(is_free);
    let Some(dir) = layout.wal_dir.as_ref().or(like_source) else {
        return Ok(());
    };
    fs::create_dir_all(dir)?;
    relocate_contents(dir, &aside.join("pg_wal"))?;
    symlink(dir, &wal)
}

fn install(job: &RepairJob, stage: &Path, aside: &Path) -> std::io::Result<()> {
    let unstage = |staged: &Path| {
        relocate_contents(staged, staged.parent().unwrap_or(staged))
            .and_then(|()| fs::remove_dir(staged))
    };
    for Tablespace { link, dir: staged } in volumes::tablespaces(stage) {
        if !staged.ends_with(STAGING_DIR) {
            continue;
        }
        let dir = staged.parent().unwrap_or(&staged);
        let place = aside
            .join("pg_tblspc")
            .join(link.file_name().unwrap_or_default());
        for (name, _) in entries(&staged)? {
            let in_the_way = dir.join(&name);
            if in_the_way.exists() {
                relocate(&in_the_way, &place.join(name))?;
            }
        }
        unstage(&staged)?;
        fs::remove_file(&link)?;
        symlink(dir, &link)?;
        rustix::fs::syncfs(fs::File::open(dir)?)?;
    }
    if let Ok(staged) = fs::read_link(stage.join("pg_wal")) {
        unstage(&staged)?;
        fs::remove_file(stage.join("pg_wal"))?;
        rustix::fs::syncfs(fs::File::open(job.data_dir.join("pg_wal"))?)?;
    }
    // The server takes from this whether the group may read its files.
    fs::set_permissions(
        &job.data_dir,
        fs::Permissions::from_mode(stage.metadata()?.mode() & 0o750),
    )?;
    unstage(stage)
}
