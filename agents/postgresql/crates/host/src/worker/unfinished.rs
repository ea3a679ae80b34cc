//! The marker that keeps a data directory from being started while it is rewritten.

use ocf_sdk::{Explain, Result};

use super::job::RepairJob;
use super::own_files;
use crate::file_io::write_durably;
use crate::paths::{SPOOL_DIR, UNFINISHED_MARKER};
use crate::{versioned, volumes};

/// Where in keep_dir the spool waits meanwhile.
const PARKED_SPOOL: &str = "spool";

/// Puts what must survive aside, and then sets the marker.
pub fn mark(job: &RepairJob) -> Result {
    own_files::save(job)?;
    volumes::merge(
        &job.data_dir.join(SPOOL_DIR),
        &job.keep_dir.join(PARKED_SPOOL),
    )
    .explain("cannot keep unarchived WAL")?;
    write_durably(
        &job.keep_dir.join(UNFINISHED_MARKER),
        versioned::encode(&serde_json::json!({ "repair": job.kind }))?.as_bytes(),
    )
}

/// Removes the marker from a data directory that is whole.
pub fn unmark(job: &RepairJob) -> Result {
    volumes::merge(
        &job.keep_dir.join(PARKED_SPOOL),
        &job.data_dir.join(SPOOL_DIR),
    )
    .explain("cannot restore unarchived WAL")?;
    std::fs::remove_file(job.keep_dir.join(UNFINISHED_MARKER))?;
    std::fs::File::open(&job.keep_dir)?.sync_all()?;
    own_files::discard(job)
}

/// Makes the rewritten directory this node's own, as a standby's, and removes the marker.
pub fn finish(job: &RepairJob) -> Result {
    own_files::restore(job)?;
    write_durably(&job.data_dir.join("standby.signal"), b"")?;
    unmark(job)
}
