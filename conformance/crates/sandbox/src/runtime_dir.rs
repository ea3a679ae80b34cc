//! /run: the host's directories without its sockets and pid files, or what a boot leaves there.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{files, systemd, users};

pub struct Dir {
    path: PathBuf,
    mode: u32,
    owner: Option<u32>,
    group: Option<u32>,
}

/// The directories that the host has in /run, and those that it would make at boot.
pub fn survey() -> Vec<Dir> {
    let present = walkdir::WalkDir::new("/run")
        .min_depth(1)
        .max_depth(2)
        .same_file_system(true)
        .into_iter()
        .flatten();
    let present = present
        .filter(|entry| entry.file_type().is_dir())
        .filter_map(|entry| {
            let like = fs::metadata(entry.path()).ok()?;
            Some(Dir {
                path: entry.into_path(),
                mode: like.mode(),
                owner: Some(like.uid()),
                group: Some(like.gid()),
            })
        });
    // Programs take these as proof that systemd and udev are running.
    let is_proof = |dir: &Dir| {
        ["/run/systemd", "/run/udev"]
            .iter()
            .any(|tree| dir.path.starts_with(tree))
    };
    present
        .chain(made_at_boot())
        .filter(|dir| !is_proof(dir))
        .collect()
}

fn made_at_boot() -> Vec<Dir> {
    // Pacemaker itself makes the agents' state directory.
    let mut lines = String::from("d /run/lock 1777\nd /run/resource-agents 1755\n");
    for dir in ["/usr/lib/tmpfiles.d", "/etc/tmpfiles.d"] {
        for file in fs::read_dir(dir).into_iter().flatten().flatten() {
            lines += &fs::read_to_string(file.path()).unwrap_or_default();
            lines.push('\n');
        }
    }
    lines.lines().filter_map(parse_tmpfiles_line).collect()
}

fn parse_tmpfiles_line(line: &str) -> Option<Dir> {
    let mut fields = line.split_whitespace();
    fields.next().filter(|kind| kind.starts_with(['d', 'D']))?;
    let path = fields.next()?;
    let path =
        Some(path.strip_prefix("/var").unwrap_or(path)).filter(|path| path.starts_with("/run/"))?;
    Some(Dir {
        path: path.into(),
        mode: fields
            .next()
            .and_then(|mode| u32::from_str_radix(mode, 8).ok())
            .unwrap_or(0o755),
        owner: fields.next().and_then(users::user).map(|(user, _)| user),
        group: fields.next().and_then(users::group),
    })
}

pub fn populate(root: &Path, dirs: &[Dir]) {
    for dir in dirs {
        let path = root.join(dir.path.strip_prefix("/").unwrap_or(&dir.path));
        // With one mapped user, other owners do not exist.
        let _ = files::make_dir(&path, dir.mode);
        let _ = chown(&path, dir.owner, dir.group);
    }
}

/// A systemd that is running keeps its own state.
pub fn empty(has_systemd: bool) -> Result<()> {
    for dir in ["/run", "/dev/shm"]
        .into_iter()
        .chain(has_systemd.then_some(systemd::RUNTIME_UNITS))
    {
        for path in fs::read_dir(dir)?
            .flatten()
            .map(|it| it.path())
            .filter(|it| !has_systemd || !systemd::keeps(it))
        {
            // What cannot go is a host directory that the agent itself lives in.
            let _ = files::remove(&path);
        }
    }
    populate("/".as_ref(), &made_at_boot());
    Ok(())
}
