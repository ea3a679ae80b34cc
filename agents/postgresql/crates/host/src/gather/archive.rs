//! What this node has yet to archive.

use std::path::{Path, PathBuf};

use ocfkit_pg_core::model::{ArchiveBacklog, TimelineHistory, WalFile, WalPoint};

use super::wal;
use crate::file_io::{self, readable_entries};
use crate::local_node::LocalNode;
use crate::paths::{PUSH_LOG, REFUSED_DIR, SPOOL_DIR, STATUS_DIR};

/// The names in a directory that begin as those of WAL do, sorted.
pub fn wal_files(dir: &Path) -> Vec<WalFile> {
    let names = readable_entries(dir).filter_map(|entry| entry.file_name().into_string().ok());
    let is_wal = |name: &String| {
        name.get(..8)
            .is_some_and(|timeline| u32::from_str_radix(timeline, 16).is_ok())
    };
    let mut files: Vec<WalFile> = names.filter(is_wal).map(WalFile).collect();
    files.sort();
    files
}

pub fn spool(local: LocalNode) -> Vec<WalFile> {
    wal_files(&local.data_dir().join(SPOOL_DIR))
}

/// The files that the server has marked for its archiver, sorted.
pub fn ready(local: LocalNode) -> Vec<WalFile> {
    let markers = wal_files(&local.data_dir().join("pg_wal").join(STATUS_DIR));
    markers
        .iter()
        .filter_map(|marker| marker.0.strip_suffix(".ready"))
        .map(|name| WalFile(name.into()))
        .collect()
}

fn file_name(path: PathBuf) -> WalFile {
    WalFile(
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
    )
}

pub fn backlog(local: LocalNode) -> ArchiveBacklog {
    // Asked first: a file is marked as ready before the next is begun.
    let open = wal::last_segment(local)
        .map(|file| file_name(file.path))
        .unwrap_or_default();
    let refused = local.parameters.keep_dir().join(REFUSED_DIR);
    let push_log = local
        .state_file(PUSH_LOG)
        .map(|log| file_io::tail(&log))
        .unwrap_or_default();
    ArchiveBacklog {
        servers_next: ready(local).into_iter().fold(open, WalFile::min),
        is_pushing: local
            .push_process("")
            .and_then(|pusher| pusher.pid())
            .is_ok_and(|pid| pid.is_some()),
        spool: spool(local),
        last_error: push_log.lines().last().map(String::from),
        refused_in: (!wal_files(&refused).is_empty()).then(|| refused.display().to_string()),
    }
}

pub fn finished_wal(local: LocalNode, history: &TimelineHistory) -> Vec<WalFile> {
    let dir = local.data_dir().join("pg_wal");
    let finished = wal::written_segments(&dir).filter(|file| {
        history.passes(WalPoint {
            lsn: file.segment.end(),
            ..file.segment.start
        })
    });
    let histories = wal_files(&dir).into_iter().filter(WalFile::is_history);
    let mut files: Vec<WalFile> = finished
        .map(|file| file_name(file.path))
        .chain(histories)
        .collect();
    files.sort();
    files
}
