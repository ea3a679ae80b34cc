//! What the agent has stored on this node.

use std::fs;
use std::path::{Path, PathBuf};

use ocf_sdk::Result;
use ocfkit_pg_core::model::{FailureKind, Memo, RepairState, WalPoint};
use serde::{Deserialize, Serialize};

use crate::local_node::LocalNode;
use crate::paths::REPAIR_LOG;
use crate::{file_io, migrate, versioned};

pub const MEMO: &str = "memo.json";
pub const LAYOUT: &str = "layout.json";
/// In the data directory, so that it goes with the data that it speaks of.
pub const REQUIRED_POSITION: &str = "ocfkit-restored.json";

/// What must be known in order to copy a data directory that is gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    /// The administrator's primary_conninfo.
    pub conninfo: String,
    pub has_had_data: bool,
    pub wal_dir: Option<PathBuf>,
    pub tablespaces: Vec<PathBuf>,
}

/// How far data from a backup must get, in order to have all that its node had before.
#[derive(Serialize, Deserialize)]
pub struct RequiredPosition {
    pub reach: WalPoint,
}

/// One line of the repair worker's output.
#[derive(Serialize, Deserialize)]
pub struct WorkerMessage {
    pub state: RepairState,
}

/// A note that lies with the system's files, since keep_dir may share the fate of the data's
/// volume.
pub fn outside_the_data(local: LocalNode, name: &str) -> PathBuf {
    Path::new("/var/lib/ocfkit/postgresql").join(format!("{}.{name}", local.cx.instance()))
}

/// All in it can be found out again, so one that cannot be read counts as empty.
pub fn memo(local: LocalNode) -> Memo {
    let Ok(state_dir) = local.cx.state_dir() else {
        return Memo::default();
    };
    match fs::read(state_dir.join(MEMO)) {
        Ok(bytes) => versioned::decode(&bytes).unwrap_or_default(),
        Err(_) => migrate::read_memo(&state_dir),
    }
}

/// Read it as the server's user.
pub fn layout(keep_dir: &Path) -> Result<Layout> {
    match versioned::read(&keep_dir.join(LAYOUT))? {
        Some(layout) => Ok(layout),
        None => Ok(Layout {
            conninfo: migrate::read_conninfo(keep_dir)?,
            ..Layout::default()
        }),
    }
}

/// Read it as the server's user.
pub fn required_position(data: &Path) -> Result<Option<RequiredPosition>> {
    versioned::read(&data.join(REQUIRED_POSITION))
}

pub fn last_worker_message(local: LocalNode) -> Option<RepairState> {
    let log = file_io::tail(&local.state_file(REPAIR_LOG).ok()?);
    let parse = |line: &str| versioned::decode::<WorkerMessage>(line.as_bytes()).ok();
    let message = log.lines().rev().find_map(parse)?;
    Some(message.state)
}

pub fn repair(local: LocalNode) -> Option<RepairState> {
    // Asked first, so that a worker that has gone has written its last message.
    let is_alive = local
        .repair_process("")
        .and_then(|worker| worker.pid())
        .is_ok_and(|pid| pid.is_some());
    match last_worker_message(local) {
        Some(RepairState::Running(_)) if !is_alive => Some(RepairState::Failed(
            FailureKind::Transient,
            "its process has gone".into(),
        )),
        None if is_alive => Some(RepairState::Running("beginning".into())),
        state => state,
    }
}
