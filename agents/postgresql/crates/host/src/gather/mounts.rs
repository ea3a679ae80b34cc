//! The volumes that hold the data: whether they are mounted, and whether they have room.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::FreeSpace;
use ocfkit_pg_core::node::Gather;
use rustix::fs::{StatVfsMountFlags, statvfs};
use serde::{Deserialize, Serialize};

use super::{control, notes, wal};
use crate::file_io::read_if_there;
use crate::local_node::LocalNode;
use crate::{versioned, volumes};

/// With less, a server cannot even open a connection for certain.
const LEAST_BYTES: u64 = 1 << 20;
/// Three files of WAL.
const FEW_BYTES: u64 = 48 << 20;

/// For each directory of the database, the mount point under which it was last seen.
#[derive(Default, Serialize, Deserialize)]
pub struct Mounts {
    directories: BTreeMap<PathBuf, PathBuf>,
}

pub fn file(local: LocalNode) -> PathBuf {
    notes::outside_the_data(local, "mounts.json")
}

/// Both tables write a space or a backslash in a path as an octal escape.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at(part.len().min(3));
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8).ok());
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// The mount points in a table of the form of /etc/fstab.
fn mount_points(table: &[u8]) -> Vec<PathBuf> {
    let point = |line: &[u8]| {
        let mut fields = line
            .split(u8::is_ascii_whitespace)
            .filter(|field| !field.is_empty());
        fields.next().filter(|device| !device.starts_with(b"#"))?;
        Some(unescape(fields.next()?)).filter(|path| path.is_absolute())
    };
    table
        .split(|&byte| byte == b'\n')
        .filter_map(point)
        .collect()
}

fn read_table(path: &str) -> Result<Vec<PathBuf>> {
    Ok(mount_points(&read_if_there(Path::new(path))?))
}

/// The path without links, as far as it exists.
fn resolve(path: &Path) -> PathBuf {
    let real = |ancestor: &Path| {
        Some(
            ancestor
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(ancestor).ok()?),
        )
    };
    path.ancestors()
        .find_map(real)
        .unwrap_or_else(|| path.into())
}

/// The innermost of the mount points that lie on the way to a directory.
fn innermost(points: &[PathBuf], dir: &Path) -> Option<PathBuf> {
    let dir = resolve(dir);
    points
        .iter()
        .filter(|point| dir.starts_with(point))
        .max_by_key(|point| point.components().count())
        .cloned()
}

fn directories(local: LocalNode) -> Vec<PathBuf> {
    let wal = wal::separate_dir(local).unwrap_or_else(|| local.data_dir().join("pg_wal"));
    let tablespaces = volumes::tablespace_dirs(local.data_dir()).into_iter();
    [local.data_dir().into(), wal]
        .into_iter()
        .chain(tablespaces)
        .collect()
}

pub fn current(local: LocalNode) -> Result<Mounts> {
    let mounted = read_table("/proc/self/mounts")?;
    let with_point = |dir: PathBuf| innermost(&mounted, &dir).map(|point| (dir, point));
    Ok(Mounts {
        directories: directories(local)
            .into_iter()
            .filter_map(with_point)
            .collect(),
    })
}

fn read_noted(local: LocalNode) -> Result<Mounts> {
    Ok(versioned::read(&file(local))?.unwrap_or_default())
}

/// A volume that has failed to mount leaves an empty directory, which must not be filled. So this
/// fails if a directory of the database is empty, and a volume that it was on, or that /etc/fstab
/// has for it, is missing.
pub fn check(local: LocalNode) -> Result {
    let mounted = read_table("/proc/self/mounts")?;
    let declared: Vec<PathBuf> = read_table("/etc/fstab")?
        .iter()
        .map(|point| resolve(point))
        .collect();
    let own = directories(local);
    let mut expected: Vec<(PathBuf, PathBuf)> =
        read_noted(local)?.directories.into_iter().collect();
    // Without the data, only the note knows of its other directories. Under another pgdata it is
    // void.
    let is_data_gone =
        control::is_empty(local) && expected.iter().any(|(dir, _)| dir == local.data_dir());
    expected.retain(|(dir, _)| is_data_gone || own.contains(dir));
    expected.extend(
        own.into_iter()
            .filter_map(|dir| innermost(&declared, &dir).map(|point| (dir, point))),
    );

    let is_empty = |dir: &Path| {
        if dir == local.data_dir() {
            control::is_empty(local)
        } else {
            fs::read_dir(dir).into_iter().flatten().next().is_none()
        }
    };
    let is_missing = |(dir, point): &&(PathBuf, PathBuf)| {
        let is_covered = innermost(&mounted, dir).is_some_and(|present| present.starts_with(point));
        !is_covered && is_empty(dir)
    };
    let Some((_, point)) = expected.iter().find(is_missing) else {
        return Ok(());
    };
    if local.copy_request().is_ok_and(|request| request.is_some()) {
        return Ok(());
    }
    let point = point.display();
    let node = local.cx.node();
    Err(Error::host(format!(
        "{point} is not mounted; mount it, or to do without it run `ocfkit-pg copy {node}`"
    )))
}

fn free_space_in(dir: &Path) -> FreeSpace {
    let Ok(volume) = statvfs(dir) else {
        return FreeSpace::Enough;
    };
    let free = volume.f_bavail.saturating_mul(volume.f_frsize);
    // Some file systems count neither blocks nor files, and say 0 for all.
    let has_blocks = volume.f_blocks > 0;
    let is_out_of_files = volume.f_files > 0 && volume.f_favail == 0;
    if volume.f_flag.contains(StatVfsMountFlags::RDONLY) {
        FreeSpace::ReadOnly
    } else if is_out_of_files || (has_blocks && free < LEAST_BYTES) {
        FreeSpace::Full
    } else if has_blocks && free < FEW_BYTES {
        FreeSpace::Low
    } else {
        FreeSpace::Enough
    }
}

pub fn free_space(local: LocalNode) -> FreeSpace {
    free_space_in(local.data_dir()).max(free_space_in(&local.data_dir().join("pg_wal")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_read_as_mount_reads_it() {
        let table =
            b"# <device> /not/this\r\n\nUUID=1\t/srv/my\\040data  xfs nofail 0 2\r\n/swap none swap\n /dev/a / ext4";
        let points = mount_points(table);
        assert_eq!(points, ["/srv/my data", "/"].map(PathBuf::from));
        assert_eq!(
            innermost(&points, Path::new("/srv/my data/15")),
            Some("/srv/my data".into())
        );
        assert_eq!(
            innermost(&points, Path::new("/srv/my database")),
            Some("/".into())
        );
    }
}
