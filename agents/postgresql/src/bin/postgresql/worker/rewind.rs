//! Bringing a diverged data directory back into the source's history.

use std::fs;
use std::path::{Component, Path};

use ocf_sdk::{Explain, Result};

use super::{Failure, Job, Outcome, tell_progress, volumes};
use crate::gather::wal::written_segments;
use crate::model::{Trouble, parse_lsn};

/// pg_rewind says this just before it changes anything.
const POINT_OF_NO_RETURN: &str = "need to copy ";

pub fn rewind(job: &Job) -> Outcome {
    // pg_rewind takes the source's timeline from its last checkpoint.
    let timeline = job
        .ask_source("", "SELECT timeline_id FROM pg_control_checkpoint()")?
        .concat();
    if timeline
        .parse()
        .is_ok_and(|timeline: u32| timeline < job.timeline)
    {
        return Err(Failure(
            Trouble::Passing,
            "the primary is yet to finish its first checkpoint".into(),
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
            .arg(&job.data);
        job.run(&mut command)
    };
    tell_progress("finding the fork");
    let said = pg_rewind("--dry-run")?.checked()?;
    if said.contains("on the same timeline") {
        return Err(Failure(
            Trouble::Lasting,
            "its timeline has the same number as the primary's".into(),
        ));
    } else if said.contains("no rewind required") {
        return Ok(());
    }
    let fork = said
        .split_once("diverged at WAL location ")
        .and_then(|(_, rest)| parse_lsn(rest.split(' ').next()?));
    let kept = job.new_place("wal")?;
    let keeping = keep_wal(job, fork.unwrap_or(0), &kept)
        .explain(format_args!("cannot keep the WAL in {}", kept.display()));
    keeping
        .and_then(|()| job.mark_unfinished())
        .inspect_err(|_| drop(volumes::remove_tree(&kept)))?;
    keep_log(job).explain("cannot keep the server's log")?;
    let ran = pg_rewind("--progress")?;
    if !ran.success && !ran.said.contains(POINT_OF_NO_RETURN) {
        job.unmark()?;
        volumes::remove_tree(&kept)?;
    }
    ran.checked()?;
    Ok(job.finish()?)
}

/// The log tells why this server failed, and pg_rewind would replace it with the source's.
fn keep_log(job: &Job) -> Result {
    let Some(name) = &job.log_dir else {
        return Ok(());
    };
    let is_of_its_own = name.file_name().is_some()
        && name
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
    let dir = job.data.join(name);
    if is_of_its_own && !dir.is_symlink() {
        volumes::relocate_contents(&dir, &job.new_place("log")?)?;
    }
    Ok(())
}

/// Copies the WAL that the rewind discards.
fn keep_wal(job: &Job, fork: u64, place: &Path) -> Result {
    let wal = job.data.join("pg_wal");
    fs::create_dir(place)?;
    let segments = written_segments(&wal)
        .filter(|(segment, _)| segment.end() > fork)
        .map(|(_, path)| path);
    let histories = volumes::entries(&wal)?
        .into_iter()
        .map(|(_, path)| path)
        .filter(|path| path.extension().is_some_and(|it| it == "history"));
    for path in segments.chain(histories) {
        volumes::copy_file(&path, &place.join(path.file_name().unwrap_or_default()))?;
    }
    Ok(fs::File::open(place)?.sync_all()?)
}
