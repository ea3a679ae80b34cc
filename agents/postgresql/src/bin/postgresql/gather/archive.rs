//! What this node has yet to archive.

use std::fs;
use std::path::{Path, PathBuf};

use super::{notes, wal};
use crate::model::{Backlog, History, Point, WalFile};
use crate::site::Site;

/// In the data directory. It holds hard links, so it must be on the WAL's file system.
pub const SPOOL: &str = "pg_wal/ocfkit-spool";
pub const STATUS: &str = "archive_status";
/// In keep_dir.
pub const REFUSED: &str = "refused-wal";
/// The note with what the last push said.
pub const PUSH_LOG: &str = "push";

/// The names in a directory that begin as those of WAL do, sorted.
pub fn wal_files(dir: &Path) -> Vec<WalFile> {
    let names = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().into_string().ok());
    let is_wal = |name: &String| {
        name.get(..8)
            .is_some_and(|timeline| u32::from_str_radix(timeline, 16).is_ok())
    };
    let mut files: Vec<WalFile> = names.filter(is_wal).map(WalFile).collect();
    files.sort();
    files
}

pub fn spool(site: Site) -> Vec<WalFile> {
    wal_files(&site.data().join(SPOOL))
}

/// The files that the server has marked for its archiver, sorted.
pub fn ready(site: Site) -> Vec<WalFile> {
    let markers = wal_files(&site.data().join("pg_wal").join(STATUS));
    markers
        .iter()
        .filter_map(|marker| marker.0.strip_suffix(".ready"))
        .map(|name| WalFile(name.into()))
        .collect()
}

fn name_of(path: PathBuf) -> WalFile {
    WalFile(
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
    )
}

pub fn backlog(site: Site) -> Backlog {
    // Asked first: a file is marked as ready before the next is begun.
    let open = wal::last_segment(site)
        .map(|(_, path)| name_of(path))
        .unwrap_or_default();
    let refused = site.parameters.keep_dir().join(REFUSED);
    let said = site
        .note(PUSH_LOG)
        .map(|log| notes::tail(&log))
        .unwrap_or_default();
    Backlog {
        servers_next: ready(site).into_iter().fold(open, WalFile::min),
        is_pushing: site
            .pusher("")
            .and_then(|pusher| pusher.pid())
            .is_ok_and(|pid| pid.is_some()),
        spool: spool(site),
        last_error: said.lines().last().map(String::from),
        refused_in: (!wal_files(&refused).is_empty()).then(|| refused.display().to_string()),
    }
}

pub fn finished_wal(site: Site, way: &History) -> Vec<WalFile> {
    let dir = site.data().join("pg_wal");
    let finished = wal::written_segments(&dir).filter(|(it, _)| {
        way.passes(Point {
            lsn: it.end(),
            ..it.start
        })
    });
    let histories = wal_files(&dir).into_iter().filter(WalFile::is_history);
    let mut files: Vec<WalFile> = finished
        .map(|(_, path)| name_of(path))
        .chain(histories)
        .collect();
    files.sort();
    files
}
