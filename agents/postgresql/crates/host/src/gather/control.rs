//! What the data directory says of itself.

use std::fs;

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::config::LIMITS;
use ocfkit_pg_core::model::{WalPoint, parse_lsn};

use crate::file_io::readable_entries;
use crate::local_node::LocalNode;
use crate::paths::{LOST_AND_FOUND, UNFINISHED_MARKER};

/// initdb gives out the object ids below this.
const FIRST_USER_OID: u32 = 16384;

/// What pg_controldata says.
pub struct ControlData {
    pub state: String,
    pub system: u64,
    pub checkpoint: WalPoint,
    /// How far it must replay before it is consistent.
    pub minimum: WalPoint,
    pub is_in_backup: bool,
    pub segment_size: u64,
    pub page_size: u64,
    /// The values of [`LIMITS`] on the primary that wrote its WAL.
    pub limits: [u32; 5],
}

pub fn read(local: LocalNode) -> Result<ControlData> {
    let text = local
        .program("pg_controldata")
        .arg(local.data_dir())
        .run()?;
    let value = |label: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(label)?.strip_prefix(':'))
            .map(str::trim)
    };
    let point = |timeline: &str, lsn: &str| {
        Some(WalPoint {
            timeline: value(timeline)?.parse().ok()?,
            lsn: parse_lsn(value(lsn)?)?,
        })
    };
    let read = || {
        Some(ControlData {
            state: value("Database cluster state")?.into(),
            system: value("Database system identifier")?.parse().ok()?,
            checkpoint: point(
                "Latest checkpoint's TimeLineID",
                "Latest checkpoint location",
            )?,
            minimum: point(
                "Min recovery ending loc's timeline",
                "Minimum recovery ending location",
            )?,
            is_in_backup: parse_lsn(value("Backup start location")?)? != 0,
            segment_size: value("Bytes per WAL segment")?.parse().ok()?,
            page_size: value("WAL block size")?
                .parse()
                .ok()
                .filter(|size| *size > 0)?,
            limits: LIMITS.map(|limit| {
                value(&format!("{} setting", limit.name_in_controldata))
                    .and_then(|number| number.parse().ok())
                    .unwrap_or(0)
            }),
        })
    };
    read()
        .filter(|_| !text.contains("CRC checksum does not match"))
        .ok_or_else(|| {
            Error::host("pg_control cannot be read; is bindir of the same version as the data?")
        })
}

/// What a new volume has, and the links that someone has prepared, do not count.
pub fn is_empty(local: LocalNode) -> bool {
    let is_ignorable = |entry: fs::DirEntry| {
        [LOST_AND_FOUND, "pg_wal"]
            .iter()
            .any(|name| entry.file_name() == *name)
            || entry.path().is_symlink()
    };
    !local.data_dir().exists()
        || (fs::read_dir(local.data_dir()).is_ok()
            && readable_entries(local.data_dir()).all(is_ignorable))
}

pub fn is_unfinished(local: LocalNode) -> bool {
    local.parameters.keep_dir().join(UNFINISHED_MARKER).exists()
}

/// Whether it has no table, database or tablespace but those of initdb.
pub fn is_fresh(local: LocalNode) -> bool {
    let is_users = |entry: &fs::DirEntry| {
        entry
            .file_name()
            .to_string_lossy()
            .parse()
            .is_ok_and(|oid: u32| oid >= FIRST_USER_OID)
    };
    let is_used = |database: fs::DirEntry| {
        is_users(&database) || readable_entries(&database.path()).any(|file| is_users(&file))
    };
    !readable_entries(&local.data_dir().join("pg_tblspc"))
        .chain(readable_entries(&local.data_dir().join("base")))
        .any(is_used)
}
