//! The data directory of a server that is down.

use ocf_sdk::Result;
use ocfkit_pg_core::model::config::shortfalls;
use ocfkit_pg_core::model::{DataDirectory, StoredData};

use super::{config, control, rollback};
use crate::local_node::LocalNode;

pub fn read(local: LocalNode) -> Result<DataDirectory> {
    if control::is_empty(local) || control::is_unfinished(local) {
        return Ok(DataDirectory::Unusable);
    }
    let control = control::read(local)?;
    Ok(DataDirectory::Whole(StoredData {
        system: control.system,
        is_fresh: control::is_fresh(local),
        checkpoint: control.checkpoint,
        is_shut_down: control.state.starts_with("shut down"),
        was_primary: control.state == "shut down",
        is_backup: control.is_in_backup || local.data_dir().join("backup_label").exists(),
        lost_term: rollback::lost_term(local, &control),
        shortfalls: shortfalls(config::read(local)?.limits(), control.limits),
    }))
}
