//! What the data directory says of itself.

use std::fs;
use std::path::Path;

use ocf_sdk::{Error, Result};

use super::{config, rollback};
use crate::model::config::{LIMITS, shortfalls};
use crate::model::{Disk, Point, Stored, parse_lsn};
use crate::site::Site;
use crate::worker::{LOST_AND_FOUND, UNFINISHED};

/// initdb gives out the object ids below this.
const FIRST_USER_OID: u32 = 16384;

/// What pg_controldata says.
pub struct Control {
    pub state: String,
    pub system: u64,
    pub checkpoint: Point,
    /// How far it must replay before it is consistent.
    pub minimum: Point,
    pub is_in_backup: bool,
    pub segment_size: u64,
    pub page_size: u64,
    /// The values of [`LIMITS`] on the primary that wrote its WAL.
    pub limits: [u32; 5],
}

pub fn read(site: Site) -> Result<Control> {
    let text = site.program("pg_controldata").arg(site.data()).run()?;
    let get = |label: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(label)?.strip_prefix(':'))
            .map(str::trim)
    };
    let point = |timeline: &str, lsn: &str| {
        Some(Point {
            timeline: get(timeline)?.parse().ok()?,
            lsn: parse_lsn(get(lsn)?)?,
        })
    };
    let read = || {
        Some(Control {
            state: get("Database cluster state")?.into(),
            system: get("Database system identifier")?.parse().ok()?,
            checkpoint: point(
                "Latest checkpoint's TimeLineID",
                "Latest checkpoint location",
            )?,
            minimum: point(
                "Min recovery ending loc's timeline",
                "Minimum recovery ending location",
            )?,
            is_in_backup: parse_lsn(get("Backup start location")?)? != 0,
            segment_size: get("Bytes per WAL segment")?.parse().ok()?,
            page_size: get("WAL block size")?
                .parse()
                .ok()
                .filter(|size| *size > 0)?,
            limits: LIMITS.map(|(_, label, _)| {
                get(&format!("{label} setting"))
                    .and_then(|it| it.parse().ok())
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

fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// What a new volume has, and the links that someone has prepared, do not count.
pub fn is_empty(site: Site) -> bool {
    let is_furniture = |entry: fs::DirEntry| {
        [LOST_AND_FOUND, "pg_wal"]
            .iter()
            .any(|name| entry.file_name() == *name)
            || entry.path().is_symlink()
    };
    !site.data().exists()
        || (fs::read_dir(site.data()).is_ok() && entries(site.data()).all(is_furniture))
}

pub fn is_unfinished(site: Site) -> bool {
    site.parameters.keep_dir().join(UNFINISHED).exists()
}

/// Whether it has no table, database or tablespace but those of initdb.
pub fn is_fresh(site: Site) -> bool {
    let is_users = |entry: &fs::DirEntry| {
        entry
            .file_name()
            .to_string_lossy()
            .parse()
            .is_ok_and(|oid: u32| oid >= FIRST_USER_OID)
    };
    let is_used = |database: fs::DirEntry| {
        is_users(&database) || entries(&database.path()).any(|file| is_users(&file))
    };
    !entries(&site.data().join("pg_tblspc"))
        .chain(entries(&site.data().join("base")))
        .any(is_used)
}

pub fn disk(site: Site) -> Result<Disk> {
    if is_empty(site) || is_unfinished(site) {
        return Ok(Disk::Unusable);
    }
    let control = read(site)?;
    Ok(Disk::Whole(Stored {
        system: control.system,
        is_fresh: is_fresh(site),
        checkpoint: control.checkpoint,
        is_shut_down: control.state.starts_with("shut down"),
        was_primary: control.state == "shut down",
        is_backup: control.is_in_backup || site.data().join("backup_label").exists(),
        lost_term: rollback::lost_term(site, &control),
        shortfalls: shortfalls(config::read(site)?.limits(), control.limits),
    }))
}
