//! The files that were written or damaged in a sandbox.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Dir,
    /// A link, socket or pipe.
    Other,
    Removed,
}

/// Enough of a file's metadata to tell that it has been written again.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub kind: FileKind,
    pub size: u64,
    /// Its ctime, in seconds and nanoseconds.
    pub changed: (i64, i64),
}

/// The paths that have been written in a sandbox.
pub type WrittenFiles = BTreeMap<String, FileStamp>;

/// A file that was there at the snapshot, and has changed since.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DamagedFile {
    pub path: String,
    pub change: FileChange,
    /// Whether a process has a file in its directory open, or a service works in a directory above it.
    pub is_in_use: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum FileChange {
    Removed,
    Rewritten,
    /// It still begins with all that it held.
    Extended,
    /// Its owner or mode.
    Access {
        from: String,
        to: String,
    },
}

impl fmt::Display for DamagedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the file {} ", self.path)?;
        match &self.change {
            FileChange::Removed => write!(f, "is gone"),
            FileChange::Rewritten => write!(f, "has other content"),
            FileChange::Extended => write!(f, "has been added to"),
            FileChange::Access { from, to } => write!(f, "went from {from} to {to}"),
        }
    }
}
