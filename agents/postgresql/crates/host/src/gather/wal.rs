//! How far this node's WAL goes, and which timelines it knows.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::config::fill_placeholders;
use ocfkit_pg_core::model::{
    DataExtent, DataPosition, Replay, Segment, ServerState, TimelineHistory, WalPoint, parse_lsn,
};

use super::{config, control, notes, source};
use crate::file_io::readable_entries;
use crate::local_node::LocalNode;
use crate::sql;

/// For the archive to say whether it has a file.
const ARCHIVE_PATIENCE: Duration = Duration::from_secs(3);
/// In case a restore_command succeeds whatever it is asked.
const MAX_ARCHIVED_TIMELINES: usize = 100;
/// How much of the WAL's end is searched for a commit. With none in it, its beginning is as good a
/// bound.
const COMMIT_WINDOW: u64 = 256 << 10;

pub fn history_file(local: LocalNode, timeline: u32) -> PathBuf {
    local
        .data_dir()
        .join("pg_wal")
        .join(TimelineHistory::file_name(timeline))
}

pub fn history(local: LocalNode, timeline: u32) -> TimelineHistory {
    let path = history_file(local, timeline);
    let bytes = local
        .as_owner(|| fs::read(path).ok())
        .ok()
        .flatten()
        .unwrap_or_default();
    TimelineHistory::parse(&String::from_utf8_lossy(&bytes))
}

/// A file in pg_wal that is named as a segment.
pub struct SegmentFile {
    pub segment: Segment,
    pub path: PathBuf,
}

impl SegmentFile {
    fn from_entry(entry: fs::DirEntry) -> Option<Self> {
        let name = entry.file_name();
        let segment = Segment::parse(name.to_str()?, entry.metadata().ok()?.len())?;
        Some(Self {
            segment,
            path: entry.path(),
        })
    }

    /// The header of each page has its address. One that is yet to be written has none, or in a
    /// recycled file an older one.
    pub fn has_page(&self, address: u64) -> bool {
        let mut header = [0; 16];
        let offset = address - self.segment.start.lsn;
        let read =
            fs::File::open(&self.path).and_then(|file| file.read_exact_at(&mut header, offset));
        read.is_ok() && header[8..] == address.to_ne_bytes()
    }

    pub fn is_written(&self) -> bool {
        self.has_page(self.segment.start.lsn)
    }
}

fn segments(dir: &Path) -> impl Iterator<Item = SegmentFile> + use<> {
    readable_entries(dir).filter_map(SegmentFile::from_entry)
}

/// The files that hold WAL.
pub fn written_segments(dir: &Path) -> impl Iterator<Item = SegmentFile> + use<> {
    segments(dir).filter(SegmentFile::is_written)
}

pub fn oldest(local: LocalNode) -> Option<u64> {
    segments(&local.data_dir().join("pg_wal"))
        .map(|file| file.segment.start.lsn)
        .min()
}

pub fn last_segment(local: LocalNode) -> Option<SegmentFile> {
    let mut files: Vec<SegmentFile> = segments(&local.data_dir().join("pg_wal")).collect();
    files.sort_by_key(|file| file.segment.start);
    files.into_iter().rfind(SegmentFile::is_written)
}

/// Where the last record in a file begins, unless the WAL goes on to its end.
fn last_record(local: LocalNode, segment: Segment, path: &Path) -> Option<u64> {
    let output = local
        .program("pg_waldump")
        .arg("--quiet")
        .arg(path)
        .output()
        .ok()?;
    let (_, rest) = output.stderr().split_once("error in WAL record at ")?;
    parse_lsn(rest.split(':').next()?).filter(|lsn| *lsn >= segment.start.lsn)
}

/// A point that only those have reached who hold the last record of this node's WAL.
fn bound(local: LocalNode) -> Option<WalPoint> {
    let SegmentFile { segment, path } = last_segment(local)?;
    let lsn = last_record(local, segment, &path).map_or(segment.end(), |lsn| lsn + 1);
    Some(WalPoint {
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

/// After a crash the WAL ends in records that no standby has, and that no client was told of. They
/// do not count.
pub fn last_commit(local: LocalNode) -> Option<WalPoint> {
    let SegmentFile { segment, path } = last_segment(local)?;
    // The record must not speak of what a power loss could still take away.
    let _ = local.as_owner(|| fs::File::open(&path)?.sync_data());
    let end = last_record(local, segment, &path).unwrap_or(segment.end());
    let from = end.saturating_sub(COMMIT_WINDOW).max(segment.start.lsn);
    let start = format!("--start={:X}/{:X}", from >> 32, from as u32);
    let dump = local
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
    Some(WalPoint {
        lsn,
        ..segment.start
    })
}

/// Only the replication protocol tells a standby's timeline.
fn identify(local: LocalNode) -> Result<SystemIdentity> {
    let psql = source::psql(local, source::local_target(local), "database");
    SystemIdentity::parse(&psql.args(["-c", "IDENTIFY_SYSTEM"]).run()?)
}

/// The answer to IDENTIFY_SYSTEM.
pub struct SystemIdentity {
    pub system: u64,
    /// The end of the WAL that the server could send.
    pub end: WalPoint,
}

impl SystemIdentity {
    pub fn parse(answer: &str) -> Result<Self> {
        Self::from_fields(answer.split('|')).ok_or_else(|| {
            Error::attempt(format!(
                "cannot read the position of the server from {answer:?}"
            ))
        })
    }

    fn from_fields<'a>(mut fields: impl Iterator<Item = &'a str>) -> Option<Self> {
        let system = fields.next()?.parse().ok()?;
        let timeline = fields.next()?.parse().ok()?;
        let lsn = parse_lsn(fields.next()?)?;
        Some(Self {
            system,
            end: WalPoint { timeline, lsn },
        })
    }
}

pub fn position(local: LocalNode, server: &ServerState, reads_wal: bool) -> Result<DataPosition> {
    let bounded = || {
        if reads_wal && let Some(bound) = bound(local) {
            DataExtent::AtMost(bound)
        } else {
            DataExtent::Unknown
        }
    };
    let (system, point, reach) = match server {
        ServerState::Standby(replica) => {
            let SystemIdentity { system, end } = identify(local)?;
            let point = WalPoint {
                lsn: replica.replayed,
                ..end
            };
            let reach = match replica.replay {
                _ if replica.has_source || replica.has_receiver => DataExtent::Unknown,
                Replay::Idle => DataExtent::At(end),
                // It turns to streaming only when it has read all its own WAL, so none lies beyond
                // what it has received.
                _ if replica.received.is_some_and(|received| received <= end.lsn) => {
                    DataExtent::At(end)
                }
                _ => bounded(),
            };
            (system, point, reach)
        }
        ServerState::Primary(primary) => {
            let [system] = sql::row(local, "SELECT system_identifier FROM pg_control_system()")?;
            (
                system.parse::<i64>()?.cast_unsigned(),
                primary.point,
                DataExtent::Unknown,
            )
        }
        _ => {
            let control = control::read(local)?;
            (control.system, control.checkpoint, bounded())
        }
    };
    let held = if let DataExtent::At(held) | DataExtent::AtMost(held) = reach {
        held.max(point)
    } else {
        point
    };
    let data = local.data_dir();
    Ok(DataPosition {
        is_incomplete: local
            .as_owner(|| notes::required_position(data))??
            .is_some_and(|required| held < required.reach),
        system,
        point,
        reach,
        is_fresh: control::is_fresh(local),
        history: history(local, point.timeline),
        has_archive: config::read(local)?.value("restore_command").is_some(),
        wal_dir: separate_dir(local).and_then(|dir| dir.to_str().map(String::from)),
    })
}

/// Where pg_wal leads, if it is a link.
pub fn separate_dir(local: LocalNode) -> Option<PathBuf> {
    fs::read_link(local.data_dir().join("pg_wal"))
        .ok()
        .map(|target| local.data_dir().join(target))
}

/// PostgreSQL would ask the archive itself, but without a limit on time, and after the record has
/// been written.
fn is_archived(local: LocalNode, command: &str, name: &str) -> bool {
    // A plain relative path, as the server gives, since the command may or may not put quotes
    // around it.
    let file = "pg_wal/RECOVERYHISTORY.ocfkit";
    let script = format!(
        "rm -f {file}; ({}\n) && test -s {file} && rm {file}",
        fill_placeholders(command, name, file)
    );
    let shell = local
        .cx
        .within(ARCHIVE_PATIENCE)
        .command("/bin/sh")
        .args(["-c", &script])
        .dir(local.data_dir());
    shell
        .user(&*local.parameters.system_user)
        .output()
        .is_ok_and(|output| output.success())
}

pub fn free_timeline(local: LocalNode, taken: u32) -> u32 {
    let config = config::read(local).unwrap_or_default();
    let is_known = |timeline: &u32| {
        history_file(local, *timeline).exists()
            || config.value("restore_command").is_some_and(|command| {
                is_archived(local, command, &TimelineHistory::file_name(*timeline))
            })
    };
    let mut timeline = (taken + 1..)
        .take(MAX_ARCHIVED_TIMELINES)
        .find(|timeline| !is_known(timeline))
        .unwrap_or(taken + 1);
    while history_file(local, timeline).exists() {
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
