//! How far this node's WAL goes, and which timelines it knows.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ocf_sdk::{Error, Result};

use super::{config, control, notes, source};
use crate::model::config::filled_in;
use crate::model::{History, Place, Point, Reach, Replay, Segment, Server, parse_lsn};
use crate::site::Site;
use crate::sql;

/// For the archive to say whether it has a file.
const ARCHIVE_PATIENCE: Duration = Duration::from_secs(3);
/// In case a restore_command succeeds whatever it is asked.
const MAX_ARCHIVED_TIMELINES: usize = 100;
/// How much of the WAL's end is searched for a commit. With none in it, its beginning is as good a bound.
const COMMIT_WINDOW: u64 = 256 << 10;

pub fn history_file(site: Site, timeline: u32) -> PathBuf {
    site.data()
        .join("pg_wal")
        .join(History::file_name(timeline))
}

pub fn history(site: Site, timeline: u32) -> History {
    let path = history_file(site, timeline);
    let bytes = site
        .as_owner(|| fs::read(path).ok())
        .ok()
        .flatten()
        .unwrap_or_default();
    History::parse(&String::from_utf8_lossy(&bytes))
}

fn segments(dir: &Path) -> impl Iterator<Item = (Segment, PathBuf)> + use<> {
    let segment = |entry: fs::DirEntry| {
        Some((
            Segment::parse(entry.file_name().to_str()?, entry.metadata().ok()?.len())?,
            entry.path(),
        ))
    };
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(segment)
}

/// The header of each page has its address. One that is yet to be written has none, or in a recycled file an older one.
pub fn has_page(segment: Segment, path: &Path, address: u64) -> bool {
    let mut header = [0; 16];
    let read = fs::File::open(path)
        .and_then(|file| file.read_exact_at(&mut header, address - segment.start.lsn));
    read.is_ok() && header[8..] == address.to_ne_bytes()
}

pub fn is_written(segment: Segment, path: &Path) -> bool {
    has_page(segment, path, segment.start.lsn)
}

/// The files that hold WAL.
pub fn written_segments(dir: &Path) -> impl Iterator<Item = (Segment, PathBuf)> + use<> {
    segments(dir).filter(|(segment, path)| is_written(*segment, path))
}

pub fn oldest(site: Site) -> Option<u64> {
    segments(&site.data().join("pg_wal"))
        .map(|(segment, _)| segment.start.lsn)
        .min()
}

pub fn last_segment(site: Site) -> Option<(Segment, PathBuf)> {
    let mut all: Vec<(Segment, PathBuf)> = segments(&site.data().join("pg_wal")).collect();
    all.sort_by_key(|(segment, _)| segment.start);
    all.into_iter()
        .rfind(|(segment, path)| is_written(*segment, path))
}

/// Where the last record in a file begins, unless the WAL goes on to its end.
fn last_record(site: Site, segment: Segment, path: &Path) -> Option<u64> {
    let output = site
        .program("pg_waldump")
        .arg("--quiet")
        .arg(path)
        .output()
        .ok()?;
    let (_, rest) = output.stderr().split_once("error in WAL record at ")?;
    parse_lsn(rest.split(':').next()?).filter(|lsn| *lsn >= segment.start.lsn)
}

/// A point that only those have reached who hold the last record of this node's WAL.
fn bound(site: Site) -> Option<Point> {
    let (segment, path) = last_segment(site)?;
    let lsn = last_record(site, segment, &path).map_or(segment.end(), |lsn| lsn + 1);
    Some(Point {
        lsn,
        ..segment.start
    })
}

/// How far the record in a line of pg_waldump goes at least, if it is one that a client waits for.
fn end_of_commit(line: &str) -> Option<u64> {
    let after = |label: &str| line.split_once(label).map(|(_, rest)| rest.trim_start());
    let kind = after("desc:")?.split(' ').next()?;
    let length: u64 = after("(rec/tot):")?
        .split(['/', ','])
        .nth(1)?
        .trim()
        .parse()
        .ok()?;
    let start = parse_lsn(after("lsn:")?.split(',').next()?)?;
    (kind.contains("COMMIT") || kind.contains("PREPARE")).then_some(start + length)
}

/// After a crash the WAL ends in records that no standby has, and that no client was told of. They do not count.
pub fn last_commit(site: Site) -> Option<Point> {
    let (segment, path) = last_segment(site)?;
    // The record must not speak of what a power loss could still take away.
    let _ = site.as_owner(|| fs::File::open(&path)?.sync_data());
    let end = last_record(site, segment, &path).unwrap_or(segment.end());
    let from = end.saturating_sub(COMMIT_WINDOW).max(segment.start.lsn);
    let start = format!("--start={:X}/{:X}", from >> 32, from as u32);
    let dump = site
        .program("pg_waldump")
        .args(["--rmgr=Transaction", &start])
        .arg(&path)
        .output()
        .ok()?;
    let lsn = dump
        .stdout()
        .lines()
        .rev()
        .find_map(end_of_commit)
        .unwrap_or(from);
    Some(Point {
        lsn,
        ..segment.start
    })
}

/// The system and the end of the WAL that the server could send. Only the replication protocol tells a standby's timeline.
fn identify(site: Site) -> Result<(u64, Point)> {
    identity(
        &source::psql(site, source::way_home(site), "database")
            .args(["-c", "IDENTIFY_SYSTEM"])
            .run()?,
    )
}

/// Reads the answer to IDENTIFY_SYSTEM.
pub fn identity(answer: &str) -> Result<(u64, Point)> {
    let read = || match answer.split('|').collect::<Vec<_>>()[..] {
        [system, timeline, lsn, ..] => Some((
            system.parse().ok()?,
            Point {
                timeline: timeline.parse().ok()?,
                lsn: parse_lsn(lsn)?,
            },
        )),
        _ => None,
    };
    read().ok_or_else(|| {
        Error::attempt(format!(
            "cannot read the position of the server from {answer:?}"
        ))
    })
}

pub fn place(site: Site, server: &Server, reads_wal: bool) -> Result<Place> {
    let bounded = || {
        reads_wal
            .then(|| bound(site))
            .flatten()
            .map_or(Reach::Unknown, Reach::AtMost)
    };
    let (system, point, reach) = match server {
        Server::Standby(replica) => {
            let (system, end) = identify(site)?;
            let point = Point {
                lsn: replica.replayed,
                ..end
            };
            let reach = match replica.replay {
                _ if replica.has_source || replica.has_receiver => Reach::Unknown,
                Replay::Idle => Reach::At(end),
                // It turns to streaming only when it has read all its own WAL, so none lies beyond what it has received.
                _ if replica.received.is_some_and(|received| received <= end.lsn) => Reach::At(end),
                _ => bounded(),
            };
            (system, point, reach)
        }
        Server::Primary(primary) => {
            let [system] = sql::row(site, "SELECT system_identifier FROM pg_control_system()")?;
            (
                system.parse::<i64>()?.cast_unsigned(),
                primary.point,
                Reach::Unknown,
            )
        }
        _ => {
            let control = control::read(site)?;
            (control.system, control.checkpoint, bounded())
        }
    };
    let held = if let Reach::At(held) | Reach::AtMost(held) = reach {
        held.max(point)
    } else {
        point
    };
    let data = site.data();
    Ok(Place {
        is_incomplete: site
            .as_owner(|| notes::debt(data))??
            .is_some_and(|debt| held < debt.reach),
        system,
        point,
        reach,
        is_fresh: control::is_fresh(site),
        history: history(site, point.timeline),
        has_archive: config::read(site)?.value("restore_command").is_some(),
        wal_dir: separate_dir(site).and_then(|dir| dir.to_str().map(String::from)),
    })
}

/// Where pg_wal leads, if it is a link.
pub fn separate_dir(site: Site) -> Option<PathBuf> {
    fs::read_link(site.data().join("pg_wal"))
        .ok()
        .map(|target| site.data().join(target))
}

/// PostgreSQL would ask the archive itself, but without a limit on time, and after the record has been written.
fn is_archived(site: Site, command: &str, name: &str) -> bool {
    // A plain relative path, as the server gives, since the command may or may not put quotes around it.
    let file = "pg_wal/RECOVERYHISTORY.ocfkit";
    let script = format!(
        "rm -f {file}; ({}\n) && test -s {file} && rm {file}",
        filled_in(command, name, file)
    );
    let shell = site
        .cx
        .within(ARCHIVE_PATIENCE)
        .command("/bin/sh")
        .args(["-c", &script])
        .dir(site.data());
    shell
        .user(&*site.parameters.system_user)
        .output()
        .is_ok_and(|output| output.success())
}

pub fn free_timeline(site: Site, taken: u32) -> u32 {
    let config = config::read(site).unwrap_or_default();
    let is_known = |timeline: &u32| {
        history_file(site, *timeline).exists()
            || config
                .value("restore_command")
                .is_some_and(|command| is_archived(site, command, &History::file_name(*timeline)))
    };
    let mut timeline = (taken + 1..)
        .take(MAX_ARCHIVED_TIMELINES)
        .find(|timeline| !is_known(timeline))
        .unwrap_or(taken + 1);
    while history_file(site, timeline).exists() {
        timeline += 1;
    }
    timeline
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_record_that_a_client_waits_for_is_a_commit() {
        let line = |desc: &str| {
            format!(
                "rmgr: Transaction len (rec/tot):     34/    40, tx:    7, lsn: 1/00000100, prev 1/000000C0, desc: {desc}"
            )
        };
        let ends = [
            "COMMIT 2026-01-01",
            "ABORT_PREPARED 7: 2026",
            "ABORT 2026-01-01",
            "INVALIDATION ; COMMIT",
        ];
        assert_eq!(
            ends.map(|desc| end_of_commit(&line(desc))),
            [Some(0x1_0000_0128), Some(0x1_0000_0128), None, None]
        );
    }
}
