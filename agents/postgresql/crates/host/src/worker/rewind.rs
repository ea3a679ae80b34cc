//! Bringing a diverged data directory back into the source's history.

use std::fs;
use std::path::{Component, Path};

use ocf_sdk::{Explain, Result};
use ocfkit_pg_core::model::{FailureKind, parse_lsn};

use super::job::RepairJob;
use super::outcome::{RepairFailure, RepairResult, report_progress};
use super::unfinished;
use crate::gather::wal::written_segments;
use crate::volumes;

/// pg_rewind says this just before it changes anything.
const POINT_OF_NO_RETURN: &str = "need to copy ";

pub fn rewind(job: &RepairJob) -> RepairResult {
    // pg_rewind takes the source's timeline from its last checkpoint.
    let timeline = job
        .ask_source("", "SELECT timeline_id FROM pg_control_checkpoint()")?
        .concat();
    if timeline
        .parse()
        .is_ok_and(|timeline: u32| timeline < job.timeline)
    {
        return Err(RepairFailure::new(
            FailureKind::Transient,
            "the primary is yet to finish its first checkpoint",
        ));
    }
    let pg_rewind = |option: &str| {
        let mut command = job.program("pg_rewind");
        command
            .args([
                option,
                "--no-ensure-shutdown",
                "--source-server",
                &job.conninfo,
                "--target-pgdata",
            ])
            .arg(&job.data_dir);
        job.run(&mut command)
    };
    report_progress("finding the fork");
    let stderr = pg_rewind("--dry-run")?.checked()?;
    if stderr.contains("on the same timeline") {
        return Err(RepairFailure::new(
            FailureKind::Permanent,
            "its timeline has the same number as the primary's",
        ));
    } else if stderr.contains("no rewind required") {
        return Ok(());
    }
    let fork = stderr
        .split_once("diverged at WAL location ")
        .and_then(|(_, rest)| parse_lsn(rest.split(' ').next()?));
    let kept = job.new_keep_path("wal")?;
    let prepared = keep_wal(job, fork.unwrap_or(0), &kept)
        .explain(format_args!("cannot keep the WAL in {}", kept.display()))
        .and_then(|()| unfinished::mark(job));
    if prepared.is_err() {
        let _ = volumes::remove_tree(&kept);
    }
    prepared?;
    keep_log(job).explain("cannot keep the server's log")?;
    let output = pg_rewind("--progress")?;
    if !output.success && !output.stderr.contains(POINT_OF_NO_RETURN) {
        unfinished::unmark(job)?;
        volumes::remove_tree(&kept)?;
    }
    output.checked()?;
    Ok(unfinished::finish(job)?)
}

/// The log tells why this server failed, and pg_rewind would replace it with the source's.
fn keep_log(job: &RepairJob) -> Result {
    let Some(name) = &job.log_dir else {
        return Ok(());
    };
    let is_of_its_own = name.file_name().is_some()
        && name
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
    let dir = job.data_dir.join(name);
    if is_of_its_own && !dir.is_symlink() {
        volumes::relocate_contents(&dir, &job.new_keep_path("log")?)?;
    }
    Ok(())
}

/// Copies the WAL that the rewind discards.
fn keep_wal(job: &RepairJob, fork: u64, place: &Path) -> Result {
    let wal = job.data_dir.join("pg_wal");
    fs::create_dir(place)?;
    let segments = written_segments(&wal)
        .filter(|file| file.segment.end() > fork)
        .map(|file| file.path);
    let histories = volumes::entries(&wal)?
        .into_iter()
        .map(|(_, path)| path)
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "history")
        });
    for path in segments.chain(histories) {
        volumes::copy_file(&path, &place.join(path.file_name().unwrap_or_default()))?;
    }
    Ok(fs::File::open(place)?.sync_all()?)
}
