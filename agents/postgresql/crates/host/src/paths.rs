//! The names of the files that several parts of the agent share.

use std::path::{Path, PathBuf};

/// In the data directory. It holds hard links, so it must be on the WAL's file system.
pub const SPOOL_DIR: &str = "pg_wal/ocfkit-spool";

pub const STATUS_DIR: &str = "archive_status";

/// In keep_dir.
pub const REFUSED_DIR: &str = "refused-wal";

/// The note with what the last push said.
pub const PUSH_LOG: &str = "push";

/// It exists while the data directory is being rewritten, and lies outside it, where pg_rewind
/// cannot remove it.
pub const UNFINISHED_MARKER: &str = "unfinished";

pub const LOST_AND_FOUND: &str = "lost+found";

/// The note with what the repair worker said.
pub const REPAIR_LOG: &str = "repair";

/// The path with a dot and `suffix` added to its last part.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let Some(name) = path.file_name() else {
        return path.into();
    };
    let mut name = name.to_owned();
    name.push(".");
    name.push(suffix);
    path.with_file_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_goes_after_the_last_name() {
        for path in ["/srv/15.data", "/srv/15.data/", "/srv/15.data/."] {
            assert_eq!(
                with_suffix(Path::new(path), "kept"),
                Path::new("/srv/15.data.kept")
            );
        }
    }
}
