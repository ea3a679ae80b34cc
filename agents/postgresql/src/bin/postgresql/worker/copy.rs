//! Replacing the data with a copy of the source's.
//!
//! Each volume receives its part in a directory of its own, so a partial copy is never mistaken for data.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ocf_sdk::{Explain, Result};

use super::volumes::{self, entries, relocate, relocate_contents};
use super::{Failure, Job, Outcome, clone_command, tell_progress};
use crate::act::files;
use crate::gather::notes::{self, Debt, Layout};
use crate::gather::wal::identity;
use crate::model::Trouble;

const STAGE: &str = ".ocfkit-copy";

pub fn copy(job: &Job) -> Outcome {
    // Nothing is touched until the right server has answered.
    let (system, reach) = identity(
        &job.ask_source("replication=true", "IDENTIFY_SYSTEM")?
            .concat(),
    )?;
    if system != job.system {
        return Err(Failure(
            Trouble::Passing,
            "the source holds another database system than that of the cluster".into(),
        ));
    }
    let mut layout = notes::layout(&job.keep)?;
    // A role that may only replicate cannot ask. Then pg_basebackup names the directories that are in its way.
    let listed = job
        .ask_source("", "SELECT pg_tablespace_location(oid) FROM pg_tablespace")
        .unwrap_or_default();
    note_tablespaces(
        job,
        &mut layout,
        listed
            .iter()
            .filter(|dir| dir.starts_with('/'))
            .map(PathBuf::from),
    )?;

    let aside = job.new_place("data")?;
    let wal = job.data.join("pg_wal");
    for dir in layout
        .tablespaces
        .iter()
        .chain(&layout.wal_dir)
        .chain([&job.data, &wal])
    {
        volumes::remove_tree(&dir.join(STAGE)).explain(format_args!(
            "cannot remove the partial copy in {}",
            dir.display()
        ))?;
    }
    check_room(job, &layout)?;
    job.mark_unfinished()?;
    tell_progress("moving the old data aside");
    set_aside(job, &layout, &aside).explain(format_args!(
        "cannot move the old data to {}",
        aside.display()
    ))?;

    match &job.clone_command {
        Some(command) => {
            clone_command::fill(job, command, &layout, &aside)?;
            files::replace(
                &job.data.join(notes::DEBT),
                notes::encode(&Debt { reach })?.as_bytes(),
            )?;
        }
        None => base_backup(job, &mut layout, &aside)?,
    }
    Ok(job.finish()?)
}

fn base_backup(job: &Job, layout: &mut Layout, aside: &Path) -> Outcome {
    tell_progress("waiting for a checkpoint");
    let wal = job.data.join("pg_wal");
    let stage = job.data.join(STAGE);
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
        command.arg("--waldir").arg(wal.canonicalize()?.join(STAGE));
    }
    let escaped = |dir: &Path| dir.to_string_lossy().replace('=', r"\=");
    command.args(layout.tablespaces.iter().map(|dir| {
        format!(
            "--tablespace-mapping={}={}",
            escaped(dir),
            escaped(&dir.join(STAGE))
        )
    }));
    let ran = job.run(&mut command)?;
    let in_the_way = ran
        .said
        .split_once("directory \"")
        .and_then(|(_, rest)| rest.split_once("\" exists but is not empty"));
    note_tablespaces(
        job,
        layout,
        in_the_way
            .map(|(dir, _)| dir.into())
            .filter(|dir: &PathBuf| !dir.ends_with(STAGE)),
    )?;
    ran.checked()?;
    Ok(install(job, &stage, aside).explain("cannot put the copy in place")?)
}

fn note_tablespaces(
    job: &Job,
    layout: &mut Layout,
    dirs: impl IntoIterator<Item = PathBuf>,
) -> Result {
    layout.tablespaces.extend(dirs);
    layout.tablespaces.sort();
    layout.tablespaces.dedup();
    files::replace(
        &job.keep.join(notes::LAYOUT),
        notes::encode(layout)?.as_bytes(),
    )
}

/// The old data needs its room again: in keep_dir, or if that is on its file system, for the copy.
fn check_room(job: &Job, layout: &Layout) -> Outcome {
    let room = rustix::fs::statvfs(&job.keep)?;
    let dirs = layout
        .tablespaces
        .iter()
        .chain(&layout.wal_dir)
        .filter(|dir| !dir.starts_with(&job.data))
        .chain([&job.data]);
    let needed: u64 = dirs
        .filter_map(|dir| dir.canonicalize().ok())
        .map(|dir| volumes::size(&dir))
        .sum();
    if needed > room.f_bavail * room.f_frsize / 10 * 9 {
        let reason = format!(
            "there is no room to keep {} MB of old data; set keep_dir, or empty the data directory",
            needed >> 20
        );
        return Err(Failure(Trouble::Unclear, reason));
    }
    Ok(())
}

/// Leaves in `aside` a data directory without links, and in the data directory only the way to a separate pg_wal.
fn set_aside(job: &Job, layout: &Layout, aside: &Path) -> std::io::Result<()> {
    let version = fs::read_to_string(job.data.join("PG_VERSION")).unwrap_or_default();
    for (link, dir) in volumes::tablespaces(&job.data) {
        let place = aside
            .join("pg_tblspc")
            .join(link.file_name().unwrap_or_default());
        for (name, path) in volumes::part_of(&dir, version.trim())? {
            relocate(&path, &place.join(name))?;
        }
        fs::remove_file(link)?;
    }
    let wal = job.data.join("pg_wal");
    relocate_contents(&wal, &aside.join("pg_wal"))?;
    let _ = fs::remove_dir(&wal);
    let others = entries(&job.data)?
        .into_iter()
        .filter(|(name, _)| name != "pg_wal");
    others
        .into_iter()
        .try_for_each(|(name, path)| relocate(&path, &aside.join(name)))?;

    if let Ok(target) = fs::read_link(&wal) {
        return fs::create_dir_all(job.data.join(target));
    }
    // A new node takes after the source, if that directory is there to be had.
    let is_free = |dir: &&PathBuf| {
        !layout.has_had_data
            && fs::create_dir_all(dir).is_ok()
            && rustix::fs::access(*dir, rustix::fs::Access::WRITE_OK).is_ok()
            && entries(dir).is_ok_and(|entries| entries.is_empty())
    };
    let wanted = (!wal.exists())
        .then(|| {
            layout
                .wal_dir
                .as_ref()
                .or(job.sources_wal_dir.as_ref().filter(is_free))
        })
        .flatten();
    wanted.map_or(Ok(()), |dir| {
        fs::create_dir_all(dir)?;
        relocate_contents(dir, &aside.join("pg_wal"))?;
        symlink(dir, &wal)
    })
}

fn install(job: &Job, stage: &Path, aside: &Path) -> std::io::Result<()> {
    let unstage = |staged: &Path| {
        relocate_contents(staged, staged.parent().unwrap_or(staged))
            .and_then(|()| fs::remove_dir(staged))
    };
    for (link, staged) in volumes::tablespaces(stage)
        .into_iter()
        .filter(|(_, dir)| dir.ends_with(STAGE))
    {
        let dir = staged.parent().unwrap_or(&staged);
        let place = aside
            .join("pg_tblspc")
            .join(link.file_name().unwrap_or_default());
        for (name, _) in entries(&staged)?
            .into_iter()
            .filter(|(name, _)| dir.join(name).exists())
        {
            relocate(&dir.join(&name), &place.join(name))?;
        }
        unstage(&staged)?;
        fs::remove_file(&link).and_then(|()| symlink(dir, &link))?;
        rustix::fs::syncfs(fs::File::open(dir)?)?;
    }
    if let Ok(staged) = fs::read_link(stage.join("pg_wal")) {
        unstage(&staged).and_then(|()| fs::remove_file(stage.join("pg_wal")))?;
        rustix::fs::syncfs(fs::File::open(job.data.join("pg_wal"))?)?;
    }
    // The server takes from this whether the group may read its files.
    fs::set_permissions(
        &job.data,
        fs::Permissions::from_mode(stage.metadata()?.mode() & 0o750),
    )?;
    unstage(stage)
}
